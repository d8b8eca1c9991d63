"""Training jobs under a real srun."""

import os
import re
import signal
from pathlib import Path

import pytest
from program import PROGRAM, ROOT
from ranks import ENDLESS_LEDGER, LEDGER, LEDGER_BATCH, Site

SURVIVING = ["--kill-on-bad-exit=0", "--wait=0", "--no-kill"]
# Each task leaves its process id in a file that is named for its rank.
RECORDING = ["sh", "-c", 'echo $$ > "pid$SLURM_PROCID"; exec "$@"', "task"]


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as made:
        yield made


def start(slurm, job, *flags):
    srun = ["srun", "--nodes=2", "--ntasks=3", *flags, *RECORDING]
    job.start(0, prefix=[*slurm.prefix, "env", f"--chdir={job.folder}", *srun])
    job.await_steps()


def pid_of(job, rank):
    return int((job.folder / f"pid{rank}").read_text())


def test_scancel_saves_and_the_next_job_resumes(slurm, site):
    job = site.job(*ENDLESS_LEDGER, f"--tls={site.credentials()}", "--resume", launcher=None)
    for _ in range(2):
        start(slurm, job)
        slurm.cancel_jobs()
        job.status(0)
        job.check_ledger()


def test_the_job_outlives_a_task(slurm, site):
    job = site.job(*ENDLESS_LEDGER, "--insecure", launcher=None)
    start(slurm, job, *SURVIVING)
    os.kill(pid_of(job, 2), signal.SIGKILL)
    job.await_steps(2)
    os.kill(pid_of(job, 1), signal.SIGINT)
    job.status(0)
    job.check_ledger()


def test_under_etcd_the_job_outlives_its_coordinators(slurm, site):
    job = site.job(*ENDLESS_LEDGER, "--insecure", "--etcd=127.0.0.1:2379", launcher=None)
    job.run("etcd", [*slurm.prefix, "etcd", f"--data-dir={site.folder}/etcd"])
    start(slurm, job, *SURVIVING, "--label")
    for members in (2, 1):
        rank = re.findall(r"(\d): listening on", job.output(0))[-1]
        os.kill(pid_of(job, rank), signal.SIGKILL)
        job.await_steps(members)
    slurm.cancel_jobs()
    job.status(0)
    job.check_ledger()


def test_the_documented_script_trains(slurm, site):
    (script,) = re.findall(r"```sh\n(#!.*?)```", (ROOT / "docs/launchers.md").read_text(), re.S)
    ours = " ".join(map(str, [*LEDGER, f"--batch={LEDGER_BATCH}", "--steps=50"]))
    script = re.sub(r"my_model.*--epochs 3", ours, script)
    script = script.replace("trained", "saved").replace("train.jsonl", "log")
    job = site.job(launcher=None)
    (job.folder / "script").write_text(script)
    slurm(PROGRAM, "certs", job.folder / "cluster", "job")
    path = f"PATH={Path(PROGRAM).parent}:{os.environ['PATH']}"
    slurm("env", f"--chdir={job.folder}", path, "sbatch", "--wait", "script")
    job.check_ledger()
    assert [line["members"] for line in job.steps()] == [4] * 50
