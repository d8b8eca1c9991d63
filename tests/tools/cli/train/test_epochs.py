"""Metrics, class weights, evaluation after each epoch, the best save and early stopping."""

import json
import shutil

import numpy as np
import pytest
from saves import contents, saved_step

RECORD = "best/variables/troupe_best.json"


@pytest.fixture
def detector(training):
    return [*training("detector"), "--class-weights=1=3", "--batch=10", "--no-shuffle"]


@pytest.fixture
def evaluation(models):
    return [f"--eval={key}={models}/detector/{key}.npy" for key in ("x", "labels")]


@pytest.fixture
def overfitting(detector, evaluation, models, tmp_path):
    """With a quarter of its labels flipped, the evaluation's loss falls at first and then rises."""
    labels = np.load(models / "detector/labels.npy")
    labels[::4] = 1 - labels[::4]
    np.save(tmp_path / "flipped.npy", labels)
    flipped = f"--eval=labels={tmp_path}/flipped.npy"
    return [*detector, evaluation[0], flipped, f"--save={tmp_path}/saved"]


def events(log, name):
    return [line for line in log.lines() if line.get("event") == name]


def history(log, name):
    return [line["outputs"][name] for line in events(log, "epoch")]


def best(tmp_path):
    return json.loads((tmp_path / "saved" / RECORD).read_text())


@pytest.mark.parametrize("workers", [1, 3])
def test_each_epoch_reports_what_keras_does(troupe, detector, evaluation, models, log, workers):
    flags = [f"--workers={workers}", "--epochs=3", log.flag]
    status, stdout, stderr = troupe.finish(*detector, *evaluation, *flags)
    assert status == 0, stderr
    expected = json.loads((models / "detector/history.json").read_text())
    assert set(events(log, "epoch")[0]["outputs"]) == set(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(history(log, name), values, 1e-5, err_msg=name)
    assert f"Epoch 3/3 - accuracy: {expected['accuracy'][2]:.4f} - hits:" in stderr
    assert stdout.endswith(f"test accuracy: {expected['val_accuracy'][2]:.4f}\n")
    assert log.lines()[-2]["outputs"]["precision"] == history(log, "val_precision")[2]
    assert all(list(line["outputs"]) == ["loss"] for line in log.lines() if "step" in line)


def test_workers_without_rows_count_for_nothing(troupe, detector, log):
    troupe(*detector[:-2], "--batch=1", "--epochs=1", log.flag)
    alone = events(log, "epoch")[0]["outputs"]
    flags = ["--batch=1", "--epochs=1", "--workers=0", "--min-workers=2", "--listen=127.0.0.1:0"]
    job = troupe.start(*detector[:-2], *flags, log.flag)
    address = job.stdout.readline().removeprefix("listening on ").strip()
    for _ in range(2):
        troupe.node(f"--join={address}")
    assert job.wait(300) == 0
    assert events(log, "epoch")[0]["outputs"] == pytest.approx(alone, 1e-5)


def test_an_epoch_ends_at_the_first_step_that_has_taken_its_rows(troupe, classifier, log):
    rows = [flag.replace("--data", "--eval") for flag in classifier[2:]]
    troupe(*classifier, *rows, "--batch=15", "--steps=9", log.flag)
    ends = [(x["epoch"], x["steps_done"], "partial" in x) for x in events(log, "epoch")]
    assert ends == [(1, 3, False), (2, 6, False), (3, 8, False), (4, 9, True)]
    assert set(events(log, "epoch")[0]["outputs"]) == {"loss", "val_loss", "val_accuracy"}


def test_the_best_save_has_the_weights_of_the_best_epoch(troupe, overfitting, log, tmp_path):
    troupe(*overfitting, "--epochs=100", "--patience=3", log.flag)
    losses = history(log, "val_loss")
    epoch = int(np.argmin(losses)) + 1
    assert 1 < epoch == len(losses) - 3
    assert (best(tmp_path)["epoch"], best(tmp_path)["value"]) == (epoch, min(losses))
    assert [line["epoch"] for line in events(log, "epoch") if "best" in line][-1] == epoch
    assert events(log, "stopped")[0]["steps_done"] == saved_step(tmp_path / "saved")
    assert saved_step(tmp_path / "saved") == 4 * len(losses)

    troupe(*overfitting[:-1], f"--epochs={epoch}", f"--save={tmp_path}/short")
    for name in ("variables.index", "troupe_training.json"):
        kept, short = (tmp_path / folder / "variables" / name for folder in ("saved/best", "short"))
        assert kept.read_bytes() == short.read_bytes()


def test_a_resumed_job_stops_where_an_unbroken_one_does(troupe, overfitting, log, tmp_path):
    flags = [*overfitting, "--patience=3", "--resume", log.flag]
    troupe(*flags, "--epochs=100")
    unbroken = history(log, "val_loss"), best(tmp_path), log.hashes()
    epoch = best(tmp_path)["epoch"]
    shutil.rmtree(tmp_path / "saved")
    log.path.unlink()

    troupe(*flags, "--epochs=1")
    shutil.copytree(tmp_path / "saved/variables", tmp_path / "first")
    # The last two go on from a job that has stopped early.
    for epochs in (epoch + 1, 100, 100):
        troupe(*flags, f"--epochs={epochs}")
    assert (history(log, "val_loss"), best(tmp_path), log.hashes()) == unbroken

    # After a kill, the best save may be ahead of the last one.
    shutil.copytree(tmp_path / "first", tmp_path / "saved/variables", dirs_exist_ok=True)
    troupe(*flags, "--epochs=100")
    assert (best(tmp_path), log.hashes()) == unbroken[1:]


@pytest.mark.parametrize(
    ("flags", "pick"),
    [
        (["--monitor=val_precision"], np.argmax),
        (["--monitor=val_hits", "--monitor-mode=min"], np.argmin),
        (["--monitor=loss"], np.argmin),
        (["--monitor=loss", "--min-delta=9"], lambda _: 0),
    ],
)
def test_any_metric_can_be_monitored(troupe, overfitting, log, tmp_path, flags, pick):
    troupe(*overfitting, "--epochs=6", *flags, log.flag)
    assert best(tmp_path)["epoch"] == pick(history(log, flags[0].partition("=")[2])) + 1


def test_a_best_save_is_not_lost_to_another_measure(troupe, overfitting, evaluation, tmp_path):
    troupe(*overfitting, "--epochs=2")
    before = contents(tmp_path / "saved")
    again = ["--epochs=3", "--resume"]
    expected = "with the lowest val_loss, not the highest val_accuracy"
    assert expected in troupe.error(*overfitting, *again, "--monitor=val_accuracy")
    other_rows = [*overfitting[:-3], *evaluation, overfitting[-1]]
    assert "other --eval data" in troupe.error(*other_rows, *again)
    assert "best save" in troupe.error(*overfitting, *again, f"--log={tmp_path}/saved/{RECORD}")
    assert contents(tmp_path / "saved") == before

    (tmp_path / "saved" / RECORD).write_text("{")
    assert "troupe_best.json: cannot read it" in troupe.error(*overfitting, *again)
    troupe(*overfitting, "--epochs=1", "--overwrite")
    assert best(tmp_path)["epoch"] == 1


def test_class_weights_equal_sample_weights(troupe, training, detector, models, log, tmp_path):
    troupe(*detector, "--steps=6", log.flag)
    expected = log.hashes()
    np.save(tmp_path / "weights.npy", 1 + 2 * np.load(models / "detector/labels.npy"))
    weights = f"--data=sample_weight={tmp_path}/weights.npy"
    troupe(*training("detector"), weights, *detector[-2:], "--steps=6", log.flag)
    assert log.hashes() == expected
    assert "cannot be combined" in troupe.error(*detector, weights, "--steps=1")


def test_an_evaluation_uses_weights_if_its_files_have_them(troupe, detector, models, log, tmp_path):
    rows = {key: np.load(models / f"detector/{key}.npy") for key in ("x", "labels")}

    def arguments(**weights):
        np.savez(tmp_path / "rows.npz", **rows, **weights)
        return [*detector, f"--eval={tmp_path}/rows.npz", "--steps=1", log.flag]

    troupe(*arguments())
    (unweighted,) = history(log, "val_loss")
    troupe(*arguments(sample_weight=np.full(40, 2.0)))
    assert history(log, "val_loss") == pytest.approx([2 * unweighted])
    assert "has 39" in troupe.error(*arguments(sample_weight=np.ones(39)))


def test_what_cannot_be_monitored_or_weighted_is_refused(troupe, detector, evaluation, classifier):
    job = [*detector, *evaluation, "--steps=1"]
    assert "val_hits, val_loss, val_precision" in troupe.error(*job, "--monitor=val_auc")
    assert "--monitor-mode" in troupe.error(*job, "--monitor=val_hits")
    flags = ["--batch=4", "--steps=1", "--class-weights=0=2"]
    assert "--sample-weights" in troupe.error(*classifier, *flags)


@pytest.mark.parametrize("weights", ["3", "a=1", "0=-1", "0=nan", "0=1e99", "0=1,0=2"])
def test_class_weights_are_read_strictly(troupe, classifier, weights):
    flags = ["--batch=4", "--steps=1", f"--class-weights={weights}"]
    status, _, stderr = troupe.finish(*classifier, *flags)
    assert status == 2
    assert "--class-weights" in stderr


def test_class_weights_may_be_json_with_a_windows_line_end(troupe, training, log):
    def losses(weights):
        flags = ["--batch=10", "--steps=2", f"--class-weights={weights}", log.flag]
        troupe(*training("detector"), *flags)
        return log.losses()

    assert losses('{"0": 1, "1": 3}\r') == losses("1=3") != losses("1=2")
