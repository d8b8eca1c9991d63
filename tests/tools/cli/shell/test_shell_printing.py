"""The shell prints tensors as numpy does."""

import numpy as np
import pytest

FLOATS = [np.float16, np.float32, np.float64]
# NumPy 2 would put a scalar's type around its value.
BARE_SCALARS = {} if np.__version__.startswith("1.") else {"legacy": "1.25"}


@pytest.fixture
def printed(troupe, tmp_path):
    """What the shell shows for each array: its heading, and the rest."""

    def show(arrays):
        for i, array in enumerate(arrays):
            np.save(tmp_path / f"{i}.npy", array)
        script = tmp_path / "script"
        script.write_text(
            "".join(f'load("{tmp_path}/{i}.npy"); step\n' for i in range(len(arrays)))
        )
        texts = troupe("shell", script).split("\nno step is open\n")[:-1]
        return [text.split("\n", 1) for text in texts]

    return show


@pytest.fixture
def check(printed):
    def compare(arrays):
        arrays = list(map(np.asarray, arrays))
        for array, (heading, text) in zip(arrays, printed(arrays), strict=True):
            dtype = "string" if array.dtype.kind == "S" else array.dtype
            assert heading == f"{dtype}[{','.join(map(str, array.shape))}] on CPU:0"
            with np.errstate(all="ignore"), np.printoptions(**BARE_SCALARS):
                assert text == str(array)

    return compare


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_of_every_size(check, dtype):
    random = np.random.default_rng(1)
    arrays = []
    with np.errstate(over="ignore"):
        for scale in 10.0 ** np.array([-300, -42, -9, -5, -4, -3, -1, 0, 2, 4, 7, 8, 15, 16, 120]):
            arrays += [
                (random.normal(size=(3, 7)) * scale).astype(dtype),
                (random.uniform(1, 9, 9) * scale).astype(dtype),
                (random.integers(-40, 40, 6) / 8 * scale).astype(dtype),
                dtype(scale),
                dtype(-1.2345678912 * scale),
            ]
    check(arrays)


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_floats(check, dtype):
    limits = np.finfo(dtype)
    lists = [
        [0.0, -0.0],
        [np.nan],
        [np.inf, 1],
        [np.nan, -np.inf, 1.25],
        [np.nan, 1e-5, 1],
        [1, 1000],
        [1, 1001],
        [1.001e-4, 2e-4],
        [1e-5, 0.123456789],
        [limits.max, limits.tiny, limits.smallest_subnormal],
        2.0 ** np.arange(-24, 16),
    ]
    scalars = [0.0, -0.0, 1, 0.1, np.nan, -np.inf, limits.max, *2.0 ** np.arange(-24, 16)]
    check([np.array(each, dtype) for each in lists + scalars])


def test_the_least_positional_value_is_judged_in_float64(printed):
    """NumPy 1 does so too. NumPy 2 rounds 1e-4 to the array's dtype first."""
    texts = [text for _, text in printed([np.array([1e-4, 2e-4], dtype) for dtype in FLOATS])]
    assert texts == ["[0.0001 0.0002]", "[1.e-04 2.e-04]", "[0.0001 0.0002]"]


def test_integers_bools_and_strings(check):
    arrays = [True, False, [True, True], [[True, False]], b"", b"it's", [b"a", b"bc\n\t\r\\"]]
    arrays += [[b"'\"", b"\x1b[2J\x7f", "é".encode()], [b"x" * 100, b"y" * 30, b"z" * 50]]
    for dtype in "bBhHiIlL":
        limits = np.iinfo(dtype)
        arrays += [np.array([limits.min, 0, 7, limits.max], dtype), np.array(limits.max, dtype)]
    check(arrays)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers(check, dtype):
    values = [1 + 2j, -0.5 - 1e-3j, 1j, 0, 1e20 + 0.1j, complex(np.nan, np.inf), complex(1, np.nan)]
    lists = [values[:2], values[:4], values, [1 + 1.25j, 2 + 1j]]
    check([np.array(each, dtype) for each in values + lists])


def test_long_rows_wrap_and_large_arrays_are_shortened(check):
    random = np.random.default_rng(2)
    shapes = [
        (0,),
        (2, 0),
        (1000,),
        (1001,),
        (6, 200),
        (7, 200),
        (2000, 1),
        (2, 3, 40),
        (11, 11, 11),
    ]
    shapes += [(2, 1, 2, 2, 25), (8, 2, 9, 10), *((2, size) for size in range(17, 26))]
    check(
        [random.integers(-9, 99, shape) for shape in shapes]
        + [random.normal(size=shape).astype(np.float32) for shape in shapes]
    )


def test_what_numpy_would_print_whole_is_bounded(printed):
    (_, many_axes), (_, long_string) = printed([np.zeros([5] * 8, np.uint8), np.array(b"x" * 9999)])
    assert many_axes.count("0") == 2**8
    assert long_string == f"b'{'x' * 1000}'..."


def test_bfloat16_gets_its_own_shortest_digits(troupe):
    text = troupe("shell", "-c", "bfloat16([0.1, 3.14159, 100])")
    assert text == "bfloat16[3] on CPU:0\n[  0.1    3.14 100.  ]\n"
