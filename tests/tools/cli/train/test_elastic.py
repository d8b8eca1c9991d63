import os
import signal
import time
from itertools import groupby

import numpy as np
import pytest

ENDLESS = ["--batch=24", "--steps=1000000000"]


def sizes(job):
    return [size for size, _ in groupby(line["members"] for line in job.steps())]


def check_ending(job, members):
    """Each step is logged once, and those who are left agree."""
    assert job.finish() == 0, job.output()
    assert [line["step"] for line in job.steps()] == list(range(1, len(job.steps()) + 1))
    hashes = job.lines[-1]["weight_hashes"]
    assert hashes == hashes[:1] * members


def interrupt_and_check(job, members):
    job.process.send_signal(signal.SIGINT)
    check_ending(job, members)


def await_status(process, event):
    assert any(f'"{event}"' in line for line in process.stderr)


@pytest.fixture
def endless(watch, classifier, tmp_path):
    return lambda *flags: watch(*classifier, *ENDLESS, f"--save={tmp_path}/saved", *flags)


@pytest.mark.parametrize(
    ("rank", "fault"), [(0, signal.SIGKILL), (2, signal.SIGTERM), (1, signal.SIGSTOP)]
)
def test_survivors_take_the_steps_of_one_process(troupe, watch, classifier, log, rank, fault):
    flags = [*classifier, "--batch=24", "--steps=150"]
    job = watch(*flags, "--workers=3")
    job.await_step(10)
    os.kill(job.pids[rank], fault)
    assert job.await_event("lost")["nodes"] == [job.lines[0]["workers"][rank]["address"]]
    check_ending(job, 2)
    assert sizes(job) == [3, 2]
    assert "going on with 2 workers" in job.output()
    troupe(*flags, log.flag)
    np.testing.assert_allclose([x["outputs"]["loss"] for x in job.steps()], log.losses(), 0.002)


def test_a_thawed_worker_takes_the_current_state(endless):
    job = endless("--workers=2")
    job.await_step()
    os.kill(job.pids[0], signal.SIGSTOP)
    job.await_step(members=1)
    os.kill(job.pids[0], signal.SIGCONT)
    job.await_step(members=2)
    interrupt_and_check(job, 2)


def test_a_worker_that_is_only_slow_stays(endless):
    job = endless("--workers=3", "--peer-timeout=60")
    for _ in range(3):
        step = job.await_step()["step"]
        os.kill(job.pids[1], signal.SIGSTOP)
        time.sleep(0.3)
        os.kill(job.pids[1], signal.SIGCONT)
        job.await_step(step + 100)
    interrupt_and_check(job, 3)
    assert [line["event"] for line in job.lines if "nodes" in line] == ["formed"]


@pytest.mark.parametrize("is_noticed", [False, True])
def test_a_node_that_restarts_at_its_address_rejoins(troupe, endless, is_noticed):
    (first, address), (_, other) = troupe.node(), troupe.node()
    job = endless(f"--connect={address},{other}", "--peer-timeout=60")
    job.await_step()
    if not is_noticed:
        job.process.send_signal(signal.SIGSTOP)
    first.kill()
    first.wait()
    if is_noticed:
        job.await_step(members=1)
    assert troupe.node(f"--listen={address}")[1] == address
    if not is_noticed:
        job.process.send_signal(signal.SIGCONT)
        job.await_event("lost")
    job.await_step(members=2)
    interrupt_and_check(job, 2)


def test_more_nodes_join_than_a_batch_has_rows(troupe, watch, classifier, tmp_path):
    flags = ["--workers=0", "--listen=127.0.0.1:0", "--batch=2", f"--save={tmp_path}/saved"]
    job = watch(*classifier, ENDLESS[1], *flags)
    job.await_event("waiting")
    assert f"listening on {job.address}\n" in job.output()
    for members in (1, 2, 3):
        troupe.node(f"--join={job.address}")
        job.await_step(members=members)
    interrupt_and_check(job, 3)
    assert all(np.isfinite(line["outputs"]["loss"]) for line in job.steps())


@pytest.mark.parametrize("cue", ["lost", "formed"])
def test_a_member_dies_while_the_group_forms_again(endless, cue):
    job = endless("--workers=4")
    job.await_step()
    os.kill(job.pids[3], signal.SIGKILL)
    job.await_event(cue)
    os.kill(job.pids[0], signal.SIGKILL)
    job.await_step(members=2)
    interrupt_and_check(job, 2)


def test_too_few_workers_wait_for_another(troupe, endless):
    job = endless("--workers=2", "--min-workers=2")
    job.await_step()
    os.kill(job.pids[0], signal.SIGKILL)
    assert job.await_event("waiting")["reason"] == "1 of at least 2 members are there"
    troupe.node(f"--join={job.address}")
    job.await_step()
    interrupt_and_check(job, 2)
    assert sizes(job) == [2]


def test_a_job_that_waits_in_vain_saves_and_fails(endless):
    job = endless("--workers=2", "--min-workers=2", "--timeout=5")
    job.await_step()
    os.kill(job.pids[1], signal.SIGKILL)
    assert job.finish() == 1
    assert "error: Unavailable: 1 of at least 2 members are there, after waiting" in job.output()
    last = job.lines[-1]
    assert (last["event"], last["steps_done"]) == ("saved", job.steps()[-1]["step"])


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_nodes_outlive_the_coordinator_and_serve_its_successor(troupe, endless, fault):
    nodes = [troupe.node() for _ in range(2)]
    flags = ["--connect=" + ",".join(address for _, address in nodes), "--checkpoint-every=25"]
    job = endless(*flags)
    job.await_event("saved")
    job.process.send_signal(fault)
    for node, _ in nodes:
        await_status(node, "session_closed")
    job.process.kill()
    job.finish()

    successor = endless(*flags, "--resume")
    first = successor.await_step(members=2)["step"]
    assert first % 25 == 1
    assert 25 < first <= job.steps()[-1]["step"] + 1


def test_a_node_says_why_it_cannot_join(troupe):
    process, address = troupe.node()
    process.kill()
    process.wait()
    await_status(troupe.node(f"--join={address}")[0], "job_not_found")
    assert "nonsense" in troupe.finish("node", "--join=nonsense")[2]
