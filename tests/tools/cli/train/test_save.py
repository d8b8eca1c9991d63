"""How a save treats its folder and its disk."""

import contextlib
import resource
import shutil
import signal
import subprocess

import pytest
from program import PROGRAM
from saves import ENDLESS, contents, saved_step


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


def test_a_save_without_room_leaves_the_last_one(troupe, saving, folder):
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
