"""Which saves a job goes on from, and which it replaces."""

import json
import shutil

import numpy as np
import pytest
from saves import ENDLESS, POSITION, check_resumes_as_if_unbroken, contents, saved_step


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
    assert json.loads((folder / POSITION).read_text())["format_version"] == 3


def test_a_finished_job_resumes_to_nothing(troupe, saving, folder, log):
    troupe(*saving, "--steps=5")
    before = contents(folder)
    troupe(*saving, "--steps=5", "--resume", log.flag)
    assert (log.losses(), contents(folder)) == ([], before)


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


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"format_version": 4}, "format version 4"),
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
