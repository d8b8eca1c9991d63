"""Jobs under etcd, whose coordinator dies, freezes or leaves, or whose etcd is lost."""

import signal

from ranks import ENDLESS_LEDGER, MODELS, Scenarios, on_own_rows
from saves import ENDLESS, contents

scenario = Scenarios()


def check_takeovers(job):
    job.start_all().await_steps()
    for number in (signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM):
        rank = job.coordinator()
        since = len(job.read())
        job.signal(rank, number)
        job.await_line(lambda line: line.get("event") == "takeover", since)
        job.await_steps(2)
        if number == signal.SIGSTOP:
            job.signal(rank, signal.SIGCONT)
            job.wait_until(lambda rank=rank: "no longer the coordinator" in job.output(rank))
        else:
            job.expect_exit(0 if number == signal.SIGTERM else -9, [rank])
            job.start(rank)
        job.await_steps()
    job.stop()


@scenario
def any_process_takes_over(site):
    # The coordinator is saving nearly all the time.
    flags = [*site.etcd().flags, "--checkpoint-every=20"]
    check_takeovers(site.job(*ENDLESS_LEDGER, *flags, launcher=None))


@scenario
def any_rank_takes_over_with_tls(site):
    flags = [*site.etcd(tls=True).flags, f"--tls={site.credentials()}", "--resume"]
    check_takeovers(site.job(*ENDLESS_LEDGER, *flags))


@scenario
def a_coordinator_that_thaws_after_the_end_writes_nothing(site):
    job = site.job(*ENDLESS_LEDGER, *site.etcd().flags, launcher="srun").start_all()
    job.await_steps()
    frozen = job.coordinator()
    job.signal(frozen, signal.SIGSTOP)
    job.await_steps(2)
    job.stop([rank for rank in range(3) if rank != frozen])
    before = contents(job.folder / "saved"), (job.folder / "log").read_bytes()
    job.signal(frozen, signal.SIGCONT)
    job.expect_exit(0, [frozen])
    assert before == (contents(job.folder / "saved"), (job.folder / "log").read_bytes())


@scenario
def without_etcd_the_job_saves_and_waits(site):
    etcd = site.etcd()
    job = site.job(*ENDLESS_LEDGER, *etcd.flags, launcher=None).start_all()
    job.await_steps()
    for lose in (etcd.kill, etcd.members[0].wipe):
        since = len(job.read())
        lose()
        waiting = job.await_line(lambda line: line.get("event") == "waiting", since)
        saved = job.await_line(lambda line: line.get("event") == "saved", since)
        assert saved["steps_done"] == waiting["steps_done"] == len(job.steps())
        # A process without a state must not begin the job anew.
        newcomer = (job.coordinator() + 1) % 3
        job.kill(newcomer)
        job.start(newcomer)
        job.address(newcomer)
        etcd.start()
        job.await_steps()
    job.stop()


@scenario
def a_job_whose_etcd_stays_away_fails_with_a_save(site):
    etcd = site.etcd()
    job = site.job(*ENDLESS_LEDGER, *etcd.flags, "--timeout=5").start_all()
    job.await_steps()
    etcd.kill()
    job.expect_exit(1, saying=etcd.addresses[0])
    job.check_ledger()


@scenario
def a_rank_that_restarts_after_the_end_waits_for_nobody(site):
    job = site.job(*ENDLESS_LEDGER[:-1], "--steps=20", *site.etcd().flags, "--resume").start_all()
    job.expect_exit(0)
    job.start(1)
    job.expect_exit(0)
    job.check_ledger()


@scenario
def sigterm_to_all_saves(site):
    job = site.job(*ENDLESS_LEDGER, *site.etcd().flags, "--resume")
    for _ in range(2):
        job.start_all().await_steps()
        for rank in range(3):
            job.signal(rank, signal.SIGTERM)
        job.expect_exit(0)
        job.check_ledger()


@scenario
def each_epoch_is_logged_once_across_takeovers(site):
    """Every step ends an epoch, so the coordinator is mostly evaluating."""
    data = [*on_own_rows("detector"), *on_own_rows("detector", "--eval"), "--batch=40"]
    flags = [*site.etcd().flags, ENDLESS, "--checkpoint-every=1", "--class-weights=1=3"]
    job = site.job(MODELS / "detector", *data, *flags).start_all()
    for number in (signal.SIGKILL, *[signal.SIGTERM] * 4):
        job.await_steps()
        rank = job.coordinator()
        job.signal(rank, number)
        job.status(rank)
        job.start(rank)
    job.await_steps()
    job.signal(0, signal.SIGINT)
    job.expect_exit(0)
    steps = [line["step"] for line in job.steps()]
    assert steps == list(range(1, len(steps) + 1))
    assert [line["epoch"] for line in job.events("epoch")] in (steps, steps[:-1])
    best = min(job.events("epoch"), key=lambda line: line["outputs"]["val_loss"])
    assert job.saved_step("saved/best") == best["steps_done"]


test_takeover = scenario.as_test()
