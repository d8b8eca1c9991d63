"""Jobs under a launcher and without etcd, whose ranks die, leave, pause and come back."""

import signal

from program import PROGRAM
from ranks import ENDLESS_LEDGER, Scenarios

scenario = Scenarios()


def check_ranks_come_back(site, launcher, *flags):
    job = site.job(*ENDLESS_LEDGER, *flags, launcher=launcher).start_all()
    job.await_steps()
    for rank, number, status in [(1, signal.SIGKILL, -9), (2, signal.SIGTERM, 0)]:
        job.signal(rank, number)
        job.expect_exit(status, [rank])
        job.await_steps(2)
        job.start(rank, "--min-workers=2")
        job.expect_exit(1, [rank], "--min-workers differs")
        job.start(rank)
        job.await_steps()
    for _ in range(2):
        job.kill(0)
        job.wait_until(lambda: "it has saved step" in job.output(1) + job.output(2))
        job.start(0, "--min-workers=2")
        job.expect_exit(1, [0], "--min-workers differs")
        job.start(0)
        job.await_steps()
    job.stop()
    assert len(job.events("takeover")) == 2


@scenario
def tf_config_tasks_come_back(site):
    check_ranks_come_back(site, "TF_CONFIG")


@scenario
def slurm_tasks_come_back_with_resume(site):
    check_ranks_come_back(site, "srun", "--resume", "--checkpoint-every=100")


@scenario
def a_survivor_that_has_only_received_the_state_completes_the_log(site):
    job = site.job(*ENDLESS_LEDGER, "--min-workers=3").start_all()
    job.await_line(lambda line: line.get("step") == 10, since=0)
    job.kill(1)
    job.kill(2)
    job.await_line(lambda line: "1 of at least 3" in line.get("reason", ""), since=0)
    since = len(job.read())
    job.start(1)
    job.await_line(lambda line: "2 of at least 3" in line.get("reason", ""), since)
    job.kill(0)
    # The log is as if rank 0 had died before it wrote its last steps.
    lines = (job.folder / "log").read_text().splitlines(keepends=True)
    (job.folder / "log").write_text("".join(lines[: job.read().index(job.steps()[-3])]))
    job.reread()
    job.start(0)
    job.start(2)
    job.await_line(lambda line: line.get("event") == "takeover", since=0)
    job.await_steps()
    job.stop()


@scenario
def without_rank_0_the_others_save_and_fail(site):
    job = site.job(*ENDLESS_LEDGER, "--timeout=5").start_all()
    job.await_steps()
    job.kill(0)
    job.expect_exit(1, [1, 2], "has not been heard from for 5 s")
    assert job.saved_step() >= len(job.steps())
    job.check_save()


@scenario
def a_paused_rank_loses_nothing(site):
    job = site.job(*ENDLESS_LEDGER, "--peer-timeout=2", launcher="srun").start_all()
    job.await_steps()
    job.signal(0, signal.SIGSTOP)
    job.wait_until(lambda: all("waiting for rank 0" in job.output(rank) for rank in (1, 2)))
    job.signal(0, signal.SIGCONT)
    job.await_line(lambda line: line.get("event") == "formed")
    job.await_steps()
    job.signal(1, signal.SIGSTOP)
    job.await_steps(2)
    job.signal(1, signal.SIGCONT)
    job.await_steps()
    job.stop([1, 2, 0])


@scenario
def a_node_joins_and_outlives_rank_0(site):
    job = site.job(*ENDLESS_LEDGER, size=2).start_all()
    job.await_steps()
    job.run("node", [PROGRAM, "node", "--threads=1", f"--join={job.addresses[0]}"])
    job.await_steps(3)
    job.kill(0)
    job.start(0)
    job.await_steps(3)
    job.stop()


@scenario
def a_signal_ends_a_rank_that_waits_for_the_others(site):
    job = site.job(*ENDLESS_LEDGER)
    for rank, number in [(0, signal.SIGTERM), (1, signal.SIGINT), (2, signal.SIGTERM)]:
        job.start(rank)
        job.address(rank)
        job.signal(rank, number)
        job.expect_exit(*((1, [0], "interrupted") if rank == 0 else (0, [rank], "leaving")))


@scenario
def a_rank_that_thaws_after_the_last_step_ends(site):
    job = site.job(*ENDLESS_LEDGER[:-1], "--steps=3000", "--peer-timeout=2").start_all()
    job.await_line(lambda line: "step" in line, since=0)
    job.signal(2, signal.SIGSTOP)
    job.expect_exit(0, [0, 1])
    job.signal(2, signal.SIGCONT)
    job.expect_exit(0)
    job.check_ledger()


test_rank_faults = scenario.as_test()
