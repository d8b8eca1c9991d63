import ctypes
import errno
import json
import os
import platform
import random
import resource
import shutil
import signal
import struct
import subprocess
import time

import numpy as np
import pytest
from program import PROGRAM

POSITION = "variables/troupe_training.json"
ENDLESS = "--steps=1000000000"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "saved"


@pytest.fixture
def saving(training, folder):
    """A job whose state includes momentum, batch-norm statistics and dropout's seed."""
    return [*training("regressor"), "--batch=14", f"--save={folder}"]


def saved_step(folder):
    return json.loads((folder / POSITION).read_text())["step"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def check_resumes_as_if_unbroken(troupe, saving, folder, log, *flags):
    last = f"--steps={saved_step(folder) + 10}"
    troupe(*saving, *flags, last, "--resume", log.flag)
    resumed = log.losses()[-10:], log.hashes()
    troupe(*saving[:-1], *flags, last, log.flag)
    assert resumed == (log.losses()[-10:], log.hashes())


@pytest.mark.parametrize("flag", ["--seed=3", "--no-shuffle", "--workers=2"])
def test_a_resumed_job_equals_an_unbroken_one(troupe, saving, folder, log, flag):
    troupe(*saving, flag, "--steps=11", "--checkpoint-every=4", log.flag)
    saves = [line["steps_done"] for line in log.lines() if line.get("event") == "saved"]
    assert saves == [4, 8, 11]
    check_resumes_as_if_unbroken(troupe, saving, folder, log, flag)


def test_version_1_of_the_position_keeps_its_meaning(troupe, saving, folder, log):
    troupe(*saving, "--seed=3", "--steps=11")
    position = {"format_version": 1, "step": 11, "rows_taken": 154, "rows": 40, "seed": 3}
    assert json.loads((folder / POSITION).read_text()) == position
    # 46 rows are left of five epochs.
    troupe(*saving, "--epochs=5", "--resume", log.flag)
    assert [line["step"] for line in log.lines() if "step" in line] == [12, 13, 14, 15]


def test_a_finished_job_resumes_to_nothing(troupe, saving, folder, log):
    troupe(*saving, "--steps=5")
    before = contents(folder)
    troupe(*saving, "--steps=5", "--resume", log.flag)
    assert (log.losses(), contents(folder)) == ([], before)


@pytest.mark.parametrize("workers", [1, 3])
def test_ctrl_c_saves_and_exits(troupe, watch, saving, folder, log, workers):
    job = watch(*saving, f"--workers={workers}", ENDLESS)
    job.await_step(5)
    os.killpg(job.process.pid, signal.SIGINT)
    assert job.finish() == 0, job.output()
    assert saved_step(folder) == job.steps()[-1]["step"]
    check_resumes_as_if_unbroken(troupe, saving, folder, log, f"--workers={workers}")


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
def test_m9_kills_while_saving_leave_a_whole_save(troupe, watch, saving, folder, log, prepare):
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


def test_a_job_that_starts_over_says_so(troupe, saving):
    assert "--resume" not in troupe.finish(*saving, "--steps=1")[2]
    assert "--resume would go on from it" in troupe.finish(*saving, "--steps=1")[2]


def test_m9_a_save_without_room_leaves_the_last_one(troupe, saving, folder):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    troupe(*saving, "--steps=3")
    before = contents(folder)
    command = [PROGRAM, *saving, "--steps=6", "--resume"]
    failed = subprocess.run(
        command, preexec_fn=limit_files, capture_output=True, text=True, timeout=300
    )
    assert failed.returncode == 1
    assert f"error: ResourceExhausted: {folder}" in failed.stderr
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"format_version": 2}, "format version 2"),
        ({"rows": 41}, "was trained with 41 rows, not 40"),
        ({"seed": None}, "was trained with --no-shuffle, not --seed 3"),
        ({"step": -1}, "DataLoss"),
    ],
)
def test_another_job_is_not_resumed(troupe, saving, folder, change, expected):
    troupe(*saving, "--seed=3", "--steps=1")
    (folder / POSITION).write_text(json.dumps(json.loads((folder / POSITION).read_text()) | change))
    before = contents(folder)
    assert expected in troupe.error(*saving, "--seed=3", "--steps=2", "--resume")
    assert contents(folder) == before


def test_a_folder_that_cannot_be_used_is_refused_before_training(troupe, saving, folder, models):
    assert "there is no save to resume" in troupe.error(*saving, ENDLESS, "--resume")
    assert not folder.exists()
    shutil.copytree(models / "classifier", folder)
    assert "belongs to another model" in troupe.error(*saving, ENDLESS)
