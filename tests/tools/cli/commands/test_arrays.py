"""Array files as numpy, and the publishers of MNIST, write them."""

import gzip
import io
import struct
import zipfile

import numpy as np
import pytest

X = np.arange(6, dtype="float32").reshape(2, 3)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz(*arrays, save=np.savez, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", content)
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
    "compressed npz": npz(np.asfortranarray(X), save=np.savez_compressed),
    "npz with the input's key": npz(w=-X, x=X, y=-X),
    "IDX": idx(X),
    "gzipped IDX": gzip.compress(idx(X)),
}


@pytest.mark.parametrize("kind", READABLE)
def test_an_array_is_read(troupe, echo, tmp_path, kind):
    troupe(*echo(READABLE[kind]))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), X, strict=True)


TERABYTES = npy(X).replace(b"(2, 3), }" + b" " * 11, b"(200000000000, 3), }")
UNREADABLE = {
    "empty": (b"", "not a .npy, a .npz or an IDX file"),
    "text": (b"1,2,3\n", "not a .npy, a .npz or an IDX file"),
    "cut short": (npy(X)[:-1], "cut short"),
    "cut in the header": (npy(X)[:20], "cut short"),
    "too long": (idx(X) + b"\0", "longer than its header says"),
    "cut gzip": (gzip.compress(npy(X))[:-5], "gzip stream is damaged"),
    "objects": (npy(X.astype(object)), "dtype '|O'"),
    "terabytes": (TERABYTES, "cut short"),
    "terabytes in an npz": (zipped(TERABYTES), "cut short"),
    "terabytes of nothing": (TERABYTES.replace(b"<f4", b"|S0"), "strings of no width"),
    "npy overflow": (
        TERABYTES.replace(b"3), }" + b" " * 9, b"3000000000), }"),
        "too many elements",
    ),
    "objects in an npz": (npz(X.astype(object)), "pickled Python objects"),
    "records": (npy(np.zeros(2, "f4,i4")), "structured arrays"),
    "dates": (npy(np.zeros(2, "M8[s]")), "not a number or a string"),
    "npz without the key": (npz(a=X, b=X), "no array 'x'; choose one of a, b"),
    "cut npz": (npz(X)[:-30], "as a .npz archive"),
    "flipped npz": (npz(X).replace(X.tobytes(), (X + 1).tobytes()), "CRC error"),
    "overflow": (struct.pack(">2xBB2I", 0x08, 2, 2**32 - 1, 2**32 - 1), "too many elements"),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_a_bad_file_is_named_with_its_fault(troupe, echo, kind):
    content, fault = UNREADABLE[kind]
    error = troupe.error(*echo(content))
    assert "my data" in error
    assert fault in error


@pytest.fixture
def through(tmp_path):
    """The arguments of a run that feeds `array` to a placeholder of `dtype`, and saves that."""

    def arguments(array, dtype, output="out.npy"):
        attribute = f'attr {{ key: "dtype" value {{ type: DT_{dtype} }} }}'
        (tmp_path / "graph").write_text(f'node {{ name: "x" op: "Placeholder" {attribute} }}')
        np.save(tmp_path / "in.npy", array)
        files = [f"--input=x={tmp_path}/in.npy", f"--output=x={tmp_path}/{output}"]
        return ["run", tmp_path / "graph", *files]

    return arguments


WORDS = np.array([[b"", b"a\0b"], [b"\xff\xfe", b"longest"]])
CONVERTED = {
    "scalar": (np.float64(0.1), "FLOAT", np.float32(0.1)),
    "empty": (np.zeros((0, 3)), "FLOAT", np.zeros((0, 3), "float32")),
    "int64 that fits": (np.array([-(2**31), 7], ">i8"), "INT32", np.int32([-(2**31), 7])),
    "bool": (X > 2, "BOOL", X > 2),
    "half": (X, "HALF", X.astype("float16")),
    "bfloat16": (np.float32([1 + 2**-10, 3]), "BFLOAT16", np.float32([1, 3])),
    "complex": (np.array([1 + 2j], ">c16"), "COMPLEX64", np.complex64([1 + 2j])),
    "bytes": (WORDS, "STRING", WORDS),
    "bytes in Fortran order": (np.asfortranarray(WORDS), "STRING", WORDS),
    "no strings": (np.zeros(0, "S4"), "STRING", np.zeros(0, "S1")),
    "unicode": (np.array(["é🙂", "a"]), "STRING", np.array(["é🙂".encode(), b"a"])),
    "big-endian unicode": (np.array("é", ">U3"), "STRING", np.array("é".encode())),
}


@pytest.mark.parametrize("kind", CONVERTED)
def test_values_arrive_as_the_dtype_that_the_model_takes(troupe, through, tmp_path, kind):
    array, dtype, expected = CONVERTED[kind]
    troupe(*through(array, dtype))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected, strict=True)


@pytest.mark.parametrize(
    ("array", "dtype", "fault"),
    [
        ([2**31], "INT32", "the value 2147483648 does not fit int32"),
        ([1.0], "INT32", "expected int32, got float64"),
        ([1], "FLOAT", "expected float32, got int64"),
        (["1"], "FLOAT", "expected float32, got string"),
    ],
)
def test_what_does_not_convert_is_refused_by_name(troupe, through, array, dtype, fault):
    assert troupe.error(*through(array, dtype)) == f"InvalidArgument: input 'x': {fault}"


def test_saving_bfloat16_says_what_it_does(troupe, through):
    assert "saved as float32" in troupe.finish(*through(X, "BFLOAT16"))[2]


def test_a_member_of_an_npz_is_chosen_by_name(troupe, through, tmp_path):
    np.savez(tmp_path / "both.npz", x=X, other=-X)
    command, graph, _, output = through(X, "FLOAT", "out.npz")
    troupe(command, graph, f"--input=x={tmp_path}/both.npz:other", output)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["x"], -X, strict=True)
    assert "no array 'y'" in troupe.error(
        command, graph, f"--input=x={tmp_path}/both.npz:y", output
    )


def test_a_number_beyond_the_range_of_its_input_is_refused(troupe, echo):
    assert "1e+300 does not fit float32" in troupe.error(*echo(npy(np.full((2, 3), 1e300))))


def test_a_string_is_not_saved_without_its_last_bytes(shell, tmp_path):
    for target in ('s.npy", ', 's.npz", s='):
        statement = f'save("{tmp_path}/{target}["a", "b\\x00"])'
        assert "string 1 ends in a NUL byte" in shell.error(statement)[0]
    assert list(tmp_path.iterdir()) == []
