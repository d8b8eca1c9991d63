"""Jobs under a launcher, without faults: how they start, what they compute and how they end."""

import json
import os
import re
import signal

import numpy as np
from launchers import mpirun
from program import PROGRAM, ROOT
from ranks import ENDLESS_LEDGER, LEDGER, MODELS, Scenarios, on_own_rows
from saves import ENDLESS
from tfrecords import example, framed

scenario = Scenarios()
CLASSIFIER = [MODELS / "classifier", *on_own_rows("classifier"), "--batch=10"]


def losses(job):
    return [line["outputs"]["loss"] for line in job.steps()]


def alone(site, *arguments):
    job = site.job(*arguments, name="alone", size=1, launcher=None).start_all()
    job.expect_exit(0)
    return job


def check_any_order(site, launcher, *flags):
    expected = losses(alone(site, *CLASSIFIER, "--steps=12"))
    for order in ([0, 1, 2], [2, 1, 0]):
        job = site.job(*CLASSIFIER, "--steps=12", *flags, name=str(order[0]), launcher=launcher)
        for rank in order:
            job.start(rank)
            job.address(rank)
        job.expect_exit(0)
        np.testing.assert_allclose(losses(job), expected, 1e-4)
        assert {line["members"] for line in job.steps()} == {3}
        assert ["train loss" in job.output(rank) for rank in range(3)] == [True, False, False]
        assert job.saved_step() == 12


@scenario
def tf_config_tasks_start_in_any_order(site):
    check_any_order(site, "TF_CONFIG")


@scenario
def slurm_tasks_start_in_any_order_with_tls(site):
    check_any_order(site, "srun", f"--tls={site.credentials()}")


@scenario
def mpirun_trains_and_traces(site):
    job = site.job(*CLASSIFIER, "--steps=12", "--trace=trace.json", launcher=None)
    job.start(0, prefix=mpirun(3, "--bind-to", "none"))
    job.expect_exit(0, [0])
    np.testing.assert_allclose(losses(job), losses(alone(site, *CLASSIFIER, "--steps=12")), 1e-4)
    spans = json.loads((job.folder / "trace.json").read_text())["traceEvents"]
    assert len({span["pid"] for span in spans if span.get("cat") == "collective"}) == 3


@scenario
def sigterm_to_mpirun_saves(site):
    job = site.job(*ENDLESS_LEDGER, launcher=None)
    # Open MPI kills its ranks a second after SIGTERM, which a busy machine may need.
    job.start(0, prefix=mpirun(3, "--bind-to", "none", "--mca", "odls_base_sigkill_timeout", "3"))
    job.await_steps()
    job.signal(0, signal.SIGTERM)
    job.status(0)
    job.check_ledger()


@scenario
def sigterm_to_all_saves_and_resume_goes_on(site):
    job = site.job(*ENDLESS_LEDGER, "--resume")
    for order in ([0, 1, 2], [2, 1, 0]):
        job.start_all().await_steps()
        for rank in order:
            job.signal(rank, signal.SIGTERM)
        job.expect_exit(0)
        job.check_ledger()


@scenario
def a_save_that_only_rank_0_sees_resumes(site):
    job = site.job(*CLASSIFIER, "--resume")
    for steps in (5, 12):
        job.start(0, f"--steps={steps}")
        for rank in (1, 2):
            own = [each for each in job.arguments if each != "--save=saved"]
            job.start(rank, f"--steps={steps}", f"--save=private{rank}", arguments=own)
        job.expect_exit(0)
    np.testing.assert_allclose(losses(job), losses(alone(site, *CLASSIFIER, "--steps=12")), 1e-4)
    # The same command has nothing left to do.
    job.start_all("--steps=12").expect_exit(0)
    assert len(job.steps()) == 12


@scenario
def a_difference_at_the_start_ends_all_ranks(site):
    np.save(site.folder / "labels.npy", np.load(MODELS / "classifier/labels.npy")[::-1])
    other_data = [*CLASSIFIER[:2], f"--data=labels={site.folder}/labels.npy", "--batch=10"]
    other_model = [MODELS / "regressor", *on_own_rows("regressor"), "--batch=10"]
    cases = {
        "--batch differs": (1, [*CLASSIFIER[:-1], "--batch=20"]),
        "--data labels differs": (0, other_data),
        "differs": (2, other_model),
    }
    for index, (message, (odd, arguments)) in enumerate(cases.items()):
        job = site.job(*CLASSIFIER, name=str(index), launcher=("srun", "TF_CONFIG")[index % 2])
        for rank in range(3):
            own = [*arguments, *job.arguments[-3:]] if rank == odd else None
            job.start(rank, "--steps=5", arguments=own)
            # The last rank starts when the first two may have failed.
            job.address(rank)
        job.expect_exit(1, saying=message)
        assert not job.read()


@scenario
def a_missing_rank_is_waited_for_until_the_timeout(site):
    job = site.job(*CLASSIFIER, "--steps=3", "--timeout=3", size=2)
    job.start(1)
    job.expect_exit(1, [1], f"rank 0 at {job.addresses[0]} has not been heard from for 3 s")
    job.start(0)
    job.expect_exit(0, [0], "1 of 2 workers are there")


@scenario
def a_step_that_fails_on_one_rank_ends_all_with_a_save(site):
    rows = np.arange(60, dtype="int32")
    rows[-1] = 1000
    np.save(site.folder / "row.npy", rows)
    job = site.job(LEDGER[0], f"--data={site.folder}/row.npy", LEDGER[2], "--batch=6", "--epochs=1")
    job.start_all().expect_exit(1, saying="step 10: /job:worker/task:2")
    assert job.saved_step() == len(job.steps()) == 9


@scenario
def each_rank_reads_only_its_own_rows(site):
    """Each has its own copy of data that is too large to be held in memory."""
    job = site.job(LEDGER[0], LEDGER[2], "--batch=30", "--steps=1")
    for rank in range(3):
        rows = np.lib.format.open_memmap(job.folder / f"{rank}.npy", "w+", "int32", (80_000_000,))
        rows[:30] = np.repeat([1, 2, 3], 10)
        job.start(rank, f"--data=row={rank}.npy")
        job.address(rank)
        # The rank has hashed its data by now, and a step fails on these rows of the later ranks.
        rows[10 * (rank + 1) : 30] = 1000
    job.expect_exit(0)
    assert losses(job)[-1] == 10 * (1 + 2 + 3)


@scenario
def a_record_that_one_rank_finds_damaged_ends_all_with_a_save(site):
    job = site.job(ROOT / "examples/fashion_mnist/model", "--batch=6", ENDLESS, size=2)
    records = framed(example(images=bytes(784), labels=1) for _ in range(900))
    for rank in range(2):
        (job.folder / f"{rank}-0.tfrecord").write_bytes(records)
        for shard in range(1, 300):
            os.link(job.folder / f"{rank}-0.tfrecord", job.folder / f"{rank}-{shard}.tfrecord")
        job.start(rank, f"--data={rank}-*.tfrecord")
    job.await_steps()
    with (job.folder / "1-0.tfrecord").open("r+b") as file:
        file.write(b"\xff" * (len(records) // 10))
    job.expect_exit(1)
    assert all(re.search(r"1-\d+.tfrecord: record \d+ at offset", job.output(it)) for it in (0, 1))
    assert job.saved_step() == len(job.steps())


@scenario
def evaluation_and_early_stopping_are_those_of_one_process(site):
    labels = np.load(MODELS / "detector/labels.npy")
    labels[::4] = 1 - labels[::4]
    np.save(site.folder / "flipped.npy", labels)
    evaluation = [on_own_rows("detector", "--eval")[0], f"--eval=labels={site.folder}/flipped.npy"]
    flags = [*on_own_rows("detector"), *evaluation, "--batch=10", "--class-weights=1=3"]
    flags += ["--epochs=200", "--patience=2"]
    expected = alone(site, MODELS / "detector", *flags)
    job = site.job(MODELS / "detector", *flags, "--min-workers=4", launcher="srun").start_all()
    # This node has no files, so rank 0 sends it its rows.
    job.run("node", [PROGRAM, "node", "--threads=1", f"--join={job.addresses[0]}"])
    job.expect_exit(0)
    assert len(job.events("stopped")) == 1
    assert job.steps()[-1]["members"] == 4
    for ours, theirs in zip(job.events("epoch"), expected.events("epoch"), strict=True):
        assert ours["outputs"].keys() == theirs["outputs"].keys()
        np.testing.assert_allclose([*ours["outputs"].values()], [*theirs["outputs"].values()], 1e-4)
    assert job.saved_step("saved/best") == expected.saved_step("saved/best")


test_ranks = scenario.as_test()
