"""However a job ends, it leaves a good save."""

import ctypes
import errno
import os
import platform
import random
import re
import signal
import struct
import time

import numpy as np
import pytest
from saves import ENDLESS, check_resumes_as_if_unbroken, saved_step


@pytest.mark.parametrize(
    ("workers", "ending"),
    [
        (1, signal.SIGINT),
        (3, signal.SIGINT),
        (3, signal.SIGTERM),
        (2, signal.SIGHUP),
        (1, signal.SIGQUIT),
        (2, signal.SIGUSR1),
        (1, signal.SIGXCPU),
    ],
)
def test_a_signal_to_the_whole_job_saves_it(troupe, watch, saving, folder, log, workers, ending):
    job = watch(
        *saving, f"--workers={workers}", ENDLESS, prepare=lambda: restore_default_action(ending)
    )
    job.await_step(5)
    os.killpg(job.process.pid, ending)
    assert job.finish() == 0, job.output()
    assert saved_step(folder) == job.steps()[-1]["step"]
    check_resumes_as_if_unbroken(troupe, saving, folder, log, f"--workers={workers}")


def restore_default_action(ending):
    """The tests themselves may have been started with it ignored."""
    signal.signal(ending, signal.SIG_DFL)


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGTERM, 1), (signal.SIGINT, 0)])
def test_a_signal_to_the_workers_alone_saves_the_job(watch, saving, folder, ending, status):
    job = watch(*saving, "--workers=2", ENDLESS)
    job.await_step(5)
    for pid in job.pids:
        os.kill(pid, ending)
    assert job.finish() == status, job.output()
    assert saved_step(folder) == job.steps()[-1]["step"]


def test_a_job_whose_nodes_all_drain_saves_while_it_waits(troupe, watch, saving):
    nodes = dict(troupe.node("--quiet") for _ in range(2))
    job = watch(*saving, "--connect=" + ",".join(nodes.values()), ENDLESS)
    job.await_step(5)
    for node in nodes:
        node.terminate()
    assert job.await_event("saved")["steps_done"] == job.steps()[-1]["step"]
    assert [node.wait(60) for node in nodes] == [0, 0]


def test_a_closed_pipe_saves_the_job(troupe, saving, folder, log):
    job = troupe.start(*saving, "--steps=1000", log.flag)
    job.stderr.close()
    job.stderr = None
    job.wait(120)
    assert saved_step(folder) == len(log.losses()) < 1000


def test_a_job_saves_unasked_from_time_to_time(watch, saving, folder):
    job = watch(*saving, ENDLESS, "--checkpoint-seconds=0.01")
    first, second = (job.await_event("saved")["steps_done"] for _ in range(2))
    job.process.kill()
    job.finish()
    assert 0 < first < second <= saved_step(folder)


@pytest.mark.parametrize(
    ("signature", "workers"), [("averaged", 1), ("averaged", 2), ("diverging", 2)]
)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_loss_that_is_not_finite_ends_the_job_before_its_step(
    troupe, training, folder, tmp_path, signature, workers, bad
):
    np.save(tmp_path / "labels.npy", np.float32([0, 0, 0, 0, 0, bad, 0])[:, None])
    flags = [f"--data=labels={tmp_path}/labels.npy", "--batch=2", "--no-shuffle", ENDLESS]
    flags += [f"--signature={signature}", f"--workers={workers}", f"--save={folder}"]
    status, _, stderr = troupe.finish(*training("steps")[:-1], *flags)
    assert (status, saved_step(folder)) == (1, 2)
    assert re.search("step 3: .* the loss is not finite", stderr)


def test_ctrl_c_without_a_folder_says_that_nothing_is_saved(watch, saving):
    job = watch(*saving[:-1], ENDLESS)
    job.await_step()
    job.process.send_signal(signal.SIGINT)
    assert job.finish() == 1
    assert "error: Cancelled" in job.output()


def refuse_exchanges():
    """Has the kernel answer this process's renameat2(RENAME_EXCHANGE) with EINVAL, as NFS does."""
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    call, flags, exchange = 0, 48, 2
    program = [
        (load, 0, 0, call),
        (jump_if_equal, 0, 3, {"x86_64": 316, "aarch64": 276}[platform.machine()]),
        (load, 0, 0, flags),
        (jump_if_equal, 0, 1, exchange),
        (give, 0, 0, 0x50000 | errno.EINVAL),
        (give, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    prctl, no_new_privileges, seccomp, by_filter = ctypes.CDLL(None).prctl, 38, 22, 2
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(seccomp, by_filter, struct.pack("HP", len(program), ctypes.addressof(code))) == 0


@pytest.mark.parametrize("prepare", [None, refuse_exchanges])
def test_kills_while_saving_leave_a_whole_save(troupe, watch, saving, folder, log, prepare):
    troupe(*saving, "--steps=1")
    confirmed = 1
    for delay in random.Random(1).sample(range(100), 15):
        job = watch(*saving, ENDLESS, "--checkpoint-every=1", "--resume", prepare=prepare)
        assert job.lines[0]["steps_done"] >= confirmed
        confirmed = job.await_event("saved")["steps_done"]
        time.sleep(delay / 20_000)
        job.process.kill()
        job.finish()
        assert prepare or saved_step(folder) >= confirmed
    troupe(*saving, "--steps=1", "--resume")
    check_resumes_as_if_unbroken(troupe, saving, folder, log)


def test_a_failed_job_saves_the_steps_before_its_failure(troupe, classifier, folder, tmp_path):
    np.save(tmp_path / "labels.npy", np.arange(40) // 39 * 3)
    flags = [f"--data=labels={tmp_path}/labels.npy", "--workers=2", "--batch=4", "--no-shuffle"]
    status, _, stderr = troupe.finish(*classifier[:-1], *flags, ENDLESS, f"--save={folder}")
    assert (status, saved_step(folder)) == (1, 9)
    assert "label 3 is not in [0, 3)" in stderr
