"""Array files as numpy, and the publishers of MNIST, write them."""

import gzip
import io
import struct

import numpy as np
import pytest

X = np.arange(6, dtype="float32").reshape(2, 3)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz(array):
    file = io.BytesIO()
    np.savez(file, array)
    return file.getvalue()


def idx(array):
    return struct.pack(">2xBB2I", 0x0D, 2, *array.shape) + array.astype(">f4").tobytes()


@pytest.fixture
def echo(models, tmp_path):
    """The arguments of a run that copies the array in `content` to out.npy."""

    def arguments(content):
        (tmp_path / "my data").write_bytes(content)
        np.save(tmp_path / "offset.npy", 0.0)
        inputs = [f"--input=x={tmp_path}/my data", f"--input=offset={tmp_path}/offset.npy"]
        return [
            "run",
            models / "basics",
            "--signature=scale",
            *inputs,
            f"--output=x={tmp_path}/out.npy",
        ]

    return arguments


READABLE = {
    "version 1": npy(X, (1, 0)),
    "version 2": npy(X, (2, 0)),
    "version 3": npy(X, (3, 0)),
    "Fortran order": npy(np.asfortranarray(X)),
    "big-endian": npy(X.astype(">f4")),
    "float64": npy(X.astype("float64")),
    "float16": npy(X.astype("float16")),
    "gzipped": gzip.compress(npy(X)),
    "npz": npz(X),
    "IDX": idx(X),
    "gzipped IDX": gzip.compress(idx(X)),
}


@pytest.mark.parametrize("kind", READABLE)
def test_an_array_is_read(troupe, echo, tmp_path, kind):
    troupe(*echo(READABLE[kind]))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), X, strict=True)


UNREADABLE = {
    "empty": (b"", "not a .npy, a .npz or an IDX file"),
    "text": (b"1,2,3\n", "not a .npy, a .npz or an IDX file"),
    "cut short": (npy(X)[:-1], "cut short"),
    "cut in the header": (npy(X)[:20], "cut short"),
    "too long": (idx(X) + b"\0", "longer than its header says"),
    "cut gzip": (gzip.compress(npy(X))[:-5], "gzip stream is damaged"),
    "objects": (npy(X.astype(object)), "dtype '|O'"),
    "terabytes": (npy(X).replace(b"(2, 3), }" + b" " * 11, b"(200000000000, 3), }"), "cut short"),
    "overflow": (struct.pack(">2xBB2I", 0x08, 2, 2**32 - 1, 2**32 - 1), "too many elements"),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_a_bad_file_is_named_with_its_fault(troupe, echo, kind):
    content, fault = UNREADABLE[kind]
    error = troupe.error(*echo(content))
    assert "my data" in error
    assert fault in error
