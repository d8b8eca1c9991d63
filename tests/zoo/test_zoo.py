"""Exports each specimen with TensorFlow, and compares what `troupe run` makes of it."""

import hashlib
from pathlib import Path

import keras
import numpy as np
import pytest
import specimens
import tensorflow as tf

ROOT = Path(__file__).parents[2]
# Exporting takes far longer than running, so it is done once for each version of the specimens.
VERSION = hashlib.sha256(Path(specimens.__file__).read_bytes() + tf.__version__.encode())
EXPORTS = ROOT / "build/zoo" / VERSION.hexdigest()[:8]
# As a share of the largest expected value.
TOLERANCES = {"float32": 2e-4, "float16": 4e-3}


def storable(value):
    array = np.asarray(value)
    return array.astype("S") if array.dtype == object else array


def export(name, folder):
    keras.utils.set_random_seed(1)
    module, function, inputs = specimens.SPECIMENS[name]()
    specs = [
        tf.TensorSpec([None, *x.shape[1:]], tf.constant(x).dtype, f"in{i}")
        for i, x in enumerate(inputs)
    ]

    @tf.function(input_signature=specs)
    def serve(*arguments):
        return {f"out{i}": y for i, y in enumerate(tf.nest.flatten(function(*arguments)))}

    tf.saved_model.save(module, folder / "model", signatures=serve)
    for spec, x in zip(specs, inputs, strict=True):
        np.save(folder / f"{spec.name}.npy", x)
    expected = {key: storable(y) for key, y in serve(*inputs).items()}
    np.savez(folder / "expected.npz", **expected)


@pytest.mark.parametrize("name", specimens.SPECIMENS)
def test_gives_tensorflows_answers(name, troupe, tmp_path):
    folder = EXPORTS / name
    if not (folder / "expected.npz").exists():
        export(name, folder)
    expected = np.load(folder / "expected.npz")
    flags = [f"--input={file.stem}={file}" for file in folder.glob("in*.npy")]
    flags += [f"--output={key}={tmp_path / key}.npy" for key in expected]
    status, _, errors = troupe.finish("run", folder / "model", *flags)
    assert status == 0, errors
    for key, wanted in expected.items():
        got = np.load(tmp_path / f"{key}.npy")
        if wanted.dtype.kind == "f":
            bound = TOLERANCES[wanted.dtype.name] * np.abs(wanted).max()
            np.testing.assert_allclose(got, wanted, rtol=0, atol=bound, err_msg=key, strict=True)
        else:
            assert got.tolist() == wanted.tolist(), key
