import contextlib
import ctypes
import errno
import json
import os
import platform
import random
import re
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


def test_a_save_of_version_1_resumes(troupe, training, models, folder, log):
    shutil.copytree(models.parent / "saves/version_1", folder)
    data = training("steps")[2:]
    troupe(
        "train",
        folder,
        *data,
        "--signature=averaged",
        "--batch=3",
        "--epochs=3",
        log.flag,
        f"--save={folder}",
        "--resume",
    )
    # It has taken 12 rows, and 9 are left of three epochs.
    assert [line["step"] for line in log.lines() if "step" in line] == [5, 6, 7]
    np.testing.assert_allclose(
        log.losses(), json.loads((folder / "next_losses.json").read_text()), 1e-6
    )
    assert json.loads((folder / POSITION).read_text())["format_version"] == 2


def test_a_finished_job_resumes_to_nothing(troupe, saving, folder, log):
    troupe(*saving, "--steps=5")
    before = contents(folder)
    troupe(*saving, "--steps=5", "--resume", log.flag)
    assert (log.losses(), contents(folder)) == ([], before)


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
    job = watch(*saving, f"--workers={workers}", ENDLESS, prepare=lambda: hear(ending))
    job.await_step(5)
    os.killpg(job.process.pid, ending)
    assert job.finish() == 0, job.output()
    assert saved_step(folder) == job.steps()[-1]["step"]
    check_resumes_as_if_unbroken(troupe, saving, folder, log, f"--workers={workers}")


def hear(ending):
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


def test_an_earlier_result_is_replaced_only_when_asked(troupe, saving, classifier, folder):
    troupe(*saving, "--steps=5", "--resume")
    before = contents(folder)
    assert "go on with --resume, or replace it with --overwrite" in troupe.error(*saving, ENDLESS)
    other = [*classifier, "--batch=4", "--steps=2", f"--save={folder}"]
    assert "belongs to another model" in troupe.error(*other, "--resume")
    assert contents(folder) == before
    troupe(*other, "--overwrite")
    troupe(*other[:-2], "--steps=3", other[-1], "--resume")
    assert saved_step(folder) == 3


def test_resuming_does_not_replace_weights_that_are_no_save(troupe, saving, folder):
    troupe(*saving, "--steps=1")
    (folder / POSITION).unlink()
    assert "holds other weights" in troupe.error(*saving, ENDLESS, "--resume")


def test_other_rows_are_not_resumed_but_the_same_in_another_file_are(troupe, saving, tmp_path):
    troupe(*saving, "--steps=1")
    rows = np.load(saving[1] / "x.npy")
    flags = [*saving[:2], *saving[3:], f"--data=x={tmp_path}/x.npz", "--steps=2", "--resume"]
    np.savez(tmp_path / "x.npz", rows[::-1])
    assert "other data for 'x'" in troupe.error(*flags)
    np.savez(tmp_path / "x.npz", rows.astype("float64"))
    troupe(*flags)


def modes(folder):
    return {path: path.lstat().st_mode for path in [folder, *folder.rglob("*")]}


@pytest.mark.parametrize("layout", ["plain", "linked", "with a file of the user's"])
def test_a_save_keeps_modes_links_and_other_files(troupe, saving, folder, tmp_path, layout):
    troupe(*saving, "--steps=1")
    if layout == "linked":
        (folder / "variables").rename(tmp_path / "elsewhere")
        (folder / "variables").symlink_to("../elsewhere")
    elif layout != "plain":
        (folder / "variables/troupe_training.json.bak").write_text("mine")
    for path in (folder / "variables").iterdir():
        path.chmod(0o640)
    (folder / "variables").chmod(0o2710)
    before = modes(tmp_path)
    troupe(*saving, "--steps=3", "--checkpoint-every=1", "--resume")
    assert (saved_step(folder), modes(tmp_path)) == (3, before)


def test_a_private_model_is_saved_privately(troupe, saving, folder, tmp_path):
    model = shutil.copytree(saving[1], tmp_path / "model")
    for path in modes(model):
        path.chmod(0o700)
    troupe("train", model, *saving[2:], "--steps=1")
    assert {mode & 0o077 for mode in modes(folder).values()} == {0}


@pytest.fixture
def mounting(needs_root, tmp_path):
    """The command prefix that mounts something, for that command alone."""
    return lambda arguments: [
        "unshare",
        "-m",
        "sh",
        "-c",
        f'cd {tmp_path} && mount {arguments} && exec "$@"',
        "sh",
    ]


def test_a_save_within_an_image_resumes_on_overlayfs(troupe, saving, tmp_path, mounting):
    for name in ("lower", "upper", "work", "merged"):
        (tmp_path / name).mkdir()
    troupe(*saving[:-1], f"--save={tmp_path}/lower/saved", "--steps=1")
    overlay = mounting("-t overlay -o lowerdir=lower,upperdir=upper,workdir=work none merged")
    flags = ["--save=merged/saved", "--steps=4", "--checkpoint-every=1", "--resume"]
    status, _, stderr = troupe.finish(*saving[:-1], *flags, prefix=overlay)
    assert (status, saved_step(tmp_path / "upper/saved")) == (0, 4), stderr


def test_a_job_outlasts_a_folder_that_takes_no_save_for_a_while(watch, saving, folder):
    job = watch(*saving, ENDLESS, "--checkpoint-seconds=0.01")
    job.await_event("saved")
    while True:
        with contextlib.suppress(FileExistsError):
            (folder / ".troupe-partial").open("x").close()
            break
        job.await_step()
    while "going on without a save" not in job.output():
        job.await_step()
    (folder / ".troupe-partial").unlink()
    job.process.terminate()
    assert job.finish() == 0, job.output()
    assert saved_step(folder) == job.steps()[-1]["step"]


def test_a_disk_that_is_too_small_is_refused_before_training(troupe, saving, folder, mounting):
    (folder / "variables").mkdir(parents=True)

    def finish(kib, *flags):
        disk = mounting(f"-t tmpfs -o size={kib}k none saved/variables")
        return troupe.finish(*saving, *flags, prefix=disk)

    assert "error: ResourceExhausted" in finish(8, ENDLESS)[2]
    assert "has room for one save, but" in finish(28, ENDLESS, "--checkpoint-every=9")[2]
    assert finish(28, "--steps=1")[0] == finish(64, "--steps=3", "--checkpoint-every=1")[0] == 0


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
        ({"format_version": 3}, "format version 3"),
        ({"rows": 41}, "was trained with 41 rows, not 40"),
        ({"seed": None}, "was trained with --no-shuffle, not --seed 3"),
        ({"data_sha256": {"labels": "0"}}, "was trained with other data for 'labels'"),
        ({"model_sha256": "0"}, "was trained with other first weights"),
        ({"step": -1}, "DataLoss"),
    ],
)
def test_another_job_is_not_resumed(troupe, saving, folder, change, expected):
    troupe(*saving, "--seed=3", "--steps=1")
    (folder / POSITION).write_text(json.dumps(json.loads((folder / POSITION).read_text()) | change))
    before = contents(folder)
    assert expected in troupe.error(*saving, "--seed=3", "--steps=2", "--resume")
    assert contents(folder) == before


def test_no_output_replaces_an_input(troupe, saving, folder, tmp_path):
    model = shutil.copytree(saving[1], tmp_path / "model")
    flags = ["train", model, *(f"--data={x}={model}/{x}.npy" for x in ("x", "labels")), "--batch=4"]
    before = contents(model)
    for outputs in (
        [f"--log={model}/x.npy"],
        [f"--trace={model}/saved_model.pb"],
        [f"--save={model}/variables"],
        [f"--save={folder}", f"--log={folder}/variables/variables.index"],
        [f"--log={tmp_path}/both", f"--trace={tmp_path}/both"],
    ):
        assert "would overwrite" in troupe.error(*flags, ENDLESS, *outputs)
    assert contents(model) == before
