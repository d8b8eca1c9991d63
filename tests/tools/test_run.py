import json

import numpy as np
import pytest


def test_run_saves_what_tensorflow_computed(troupe, residual, tmp_path):
    troupe("run", *residual, f"--output=output_0={tmp_path}/y.npy")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), np.load(residual[0] / "y.npy"), 1e-5)


def test_run_prints_outputs_that_have_no_file(troupe, models, tmp_path):
    np.save(tmp_path / "w.npy", [0.5, 0, 7])
    printed = troupe(
        "run", models / "basics", "--signature=assign", f"--input=weights={tmp_path}/w.npy"
    )
    assert printed == "after: float32[3]\n[0.5 0 7]\nbefore: float32[3]\n[1 2 3]\n"


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("--signature=serve_", "NotFound: there is no signature 'serve_'; there are: serve,"),
        ("--output=y=y.npy", "has no output 'y'; its outputs are: output_0"),
        ("--input=y=absent.npy", "NotFound: absent.npy: cannot open it"),
        ("--output=output_0=absent/y.npy", "NotFound: absent/y.npy: cannot create it"),
        ("--output=output_0=/dev/full", "ResourceExhausted: /dev/full: cannot write it"),
        ("--device=GPU:99", "InvalidArgument: there is no device /device:GPU:99"),
        ("--tags=serve,gpu", "NotFound"),
    ],
)
def test_a_wrong_flag_is_named(troupe, residual, flag, expected):
    assert expected in troupe.error("run", *residual, flag)


@pytest.mark.parametrize("args", [[], ["run"], ["run", "m", "--input=x"], ["node", "--threads=0"]])
def test_a_usage_error_exits_with_2(troupe, args):
    assert troupe.finish(*args)[0] == 2


def test_inspect_shows_signatures_and_what_is_unsupported(troupe, models):
    text = troupe("inspect", models / "basics")
    assert "signature scale\n  input   offset: float32[]\n  input   x: float32[?,3]\n" in text
    report = json.loads(troupe("inspect", models / "basics", "--json"))
    assert report["signatures"]["unsupported"]["unsupported"] == ["Cholesky", "MatrixInverse"]
    assert report["variables"]["weights"] == {"dtype": "float32", "shape": [3]}
