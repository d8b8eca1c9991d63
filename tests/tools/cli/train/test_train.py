import json
from pathlib import Path

import numpy as np
import pytest
from program import ROOT

DEMO = ROOT / "examples/fashion_mnist/model"
FASHION = Path("/usr/share/datasets/fashion-mnist")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_the_demo_follows_tensorflow(troupe, models, log):
    data = [
        f"--{flag}={key}={FASHION}/{part}-{key}-idx{rank}-ubyte.gz"
        for flag, part in (("data", "train"), ("eval", "t10k"))
        for key, rank in (("images", 3), ("labels", 1))
    ]
    flags = ["--workers=2", "--batch=120", "--epochs=1", "--no-shuffle", log.flag]
    status, stdout, stderr = troupe.finish("train", DEMO, *data, *flags)
    assert status == 0, stderr
    assert "500/500" in stderr
    assert "images/s" in stderr

    expected = np.array(json.loads((models / "demo_losses.json").read_text()))
    losses = np.array(log.losses())
    np.testing.assert_allclose(losses[:20], expected[:20], 0.002)
    np.testing.assert_allclose(*(x.reshape(5, 100).mean(1) for x in (losses, expected)), 0.03)
    assert float(stdout.splitlines()[-1].removeprefix("test accuracy: ")) >= 0.82
    first, second = log.hashes()
    assert first == second


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_workers_together_take_the_steps_of_one(troupe, classifier, log, workers):
    troupe(*classifier, f"--workers={workers}", "--batch=40", "--epochs=20", log.flag)
    np.testing.assert_allclose(log.losses(), np.load(classifier[1] / "losses.npy"), 1e-4)
    steps = [(line["step"], line["members"]) for line in log.lines() if "event" not in line]
    assert steps == [(step, workers) for step in range(1, 21)]
    assert log.hashes() == log.hashes()[:1] * workers


def test_batch_norm_and_dropout_on_running_nodes_follow_tensorflow(troupe, training, models, log):
    addresses = ",".join(troupe.node()[1] for _ in range(3))
    flags = [f"--connect={addresses}", "--batch=40", "--steps=20", "--no-shuffle", log.flag]
    troupe(*training("regressor"), *flags)
    np.testing.assert_allclose(log.losses(), np.load(models / "regressor/losses.npy"), 1e-4)
    assert log.hashes() == log.hashes()[:1] * 3


def test_a_seed_repeats_its_run(troupe, classifier, log):
    def weights(seed):
        troupe(*classifier, "--workers=2", "--batch=14", "--steps=300", f"--seed={seed}", log.flag)
        return log.hashes()

    assert weights(1) == weights(1) != weights(2)


def test_workers_end_with_a_killed_job(watch, classifier, wait_until):
    job = watch(*classifier, "--workers=3", "--batch=30", "--steps=1000000000")
    job.await_step()
    assert all(map(is_running, job.pids))
    job.process.kill()
    wait_until(lambda: not any(map(is_running, job.pids)))


def test_a_model_without_a_training_step_is_pointed_to_the_exporter(troupe, training):
    assert "export_training.py" in troupe.error(*training("residual"), "--batch=1", "--steps=1")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.zeros(39, "int32"), "has 39 rows, but"),
        (np.zeros(40), "expected int32, got float64"),
        (np.zeros((40, 3), "int32"), "expected shape [?], got [40,3]"),
        (np.zeros(0, "int32"), "has no rows"),
        (np.arange(40) // 39 * 3, "label 3 is not in [0, 3)"),
    ],
)
def test_bad_labels_are_refused(troupe, classifier, tmp_path, labels, expected):
    np.save(tmp_path / "labels.npy", labels)
    flags = [f"--data=labels={tmp_path}/labels.npy", "--workers=2", "--batch=40", "--steps=9"]
    status, _, stderr = troupe.finish(*classifier[:-1], *flags)
    assert status == 1
    assert expected in stderr


def test_a_job_that_cannot_start_keeps_the_old_log(troupe, classifier, log):
    log.path.write_text("{}\n")
    assert "GPU:99" in troupe.error(
        *classifier, "--batch=4", "--steps=1", "--device=GPU:99", log.flag
    )
    assert log.lines() == [{}]
