"""Steps that were written by hand give one process's result on any workers."""

import json

import numpy as np
import pytest


@pytest.fixture
def losses(troupe, training, log):
    def train(signature, workers, *flags):
        length = ["--batch=7", "--steps=6", f"--signature={signature}", log.flag]
        troupe(*training("steps"), *length, f"--workers={workers}", *flags)
        return log.losses()

    return train


@pytest.fixture
def tensorflow(models):
    return json.loads((models / "steps/losses.json").read_text())


@pytest.mark.parametrize(
    "signature",
    ["averaged", "divided_after", "divided_before", "divided_by_rows", "in_a_branch", "summed"],
)
def test_uneven_shares_count_by_their_rows(losses, tensorflow, signature):
    expected = tensorflow.get(signature, tensorflow["averaged"])
    np.testing.assert_allclose(losses(signature, 3, "--no-shuffle"), expected, 1e-5)


@pytest.mark.parametrize("signature", ["averaged", "divided_before", "summed", "seeded"])
def test_workers_without_rows_count_for_nothing(troupe, watch, training, log, signature):
    flags = [*training("steps"), "--batch=2", "--steps=6", f"--signature={signature}"]
    job = watch(*flags, "--workers=0", "--listen=127.0.0.1:0", "--min-workers=3")
    for _ in range(3):
        troupe.node(f"--join={job.address}")
    assert job.finish() == 0, job.output()
    troupe(*flags, log.flag)
    np.testing.assert_allclose([x["outputs"]["loss"] for x in job.steps()], log.losses(), 1e-5)


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_workers_together_draw_the_numbers_of_tensorflow(losses, tensorflow, workers):
    np.testing.assert_allclose(
        losses("seeded", workers, "--no-shuffle"), tensorflow["seeded"], 1e-5
    )


def test_ops_without_a_seed_take_the_jobs(losses):
    first = losses("unseeded", 1, "--seed=1")
    np.testing.assert_allclose(losses("unseeded", 3, "--seed=1"), first, 1e-5)
    assert not np.allclose(losses("unseeded", 1, "--seed=2"), first, 1e-2)


def test_workers_draw_different_numbers_in_a_loop_over_rows(losses):
    assert min(losses("row_by_row", 7)) > 0.01


@pytest.mark.parametrize("signature", ["seeded", "unseeded"])
def test_random_streams_go_on_after_a_resume(troupe, training, losses, log, tmp_path, signature):
    unbroken = losses(signature, 2)
    save = f"--save={tmp_path}/saved"
    first_half = ["--batch=7", "--steps=3", "--workers=2", f"--signature={signature}", log.flag]
    troupe(*training("steps"), *first_half, save)
    assert losses(signature, 2, save, "--resume") == unbroken


def test_workers_that_diverge_fail_the_job_after_its_save(troupe, training, log, tmp_path):
    flags = ["--batch=7", "--steps=2", "--signature=diverging", f"--save={tmp_path}/saved"]
    status, _, stderr = troupe.finish(*training("steps"), *flags, "--workers=2", log.flag)
    assert status == 1
    assert "diverged: ranks 0 and 1 differ in 1 of 3 variables, such as 'seen'" in stderr
    assert [line["event"] for line in log.lines()[-2:]] == ["saved", "diverged"]
