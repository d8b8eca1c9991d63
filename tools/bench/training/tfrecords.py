"""Writes TFRecord files without TensorFlow, for tests and benchmarks."""

import ctypes
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

_crc32c = ctypes.CDLL("libisal.so.2").crc32_iscsi
_crc32c.argtypes = [ctypes.c_char_p, ctypes.c_int, ctypes.c_uint]
_crc32c.restype = ctypes.c_uint
_ONES = 0xFFFFFFFF


def _with_checksum(data: bytes) -> bytes:
    crc = _crc32c(data, len(data), _ONES) ^ _ONES
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & _ONES)


def _varint(number: int) -> bytes:
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)


def _field(number: int, data: bytes) -> bytes:
    return _varint(number * 8 + 2) + _varint(len(data)) + data


def _feature(value: Any) -> bytes:
    if isinstance(value, bytes):
        return _field(1, _field(1, value))
    array = np.ravel(value)
    if array.dtype.kind == "f":
        return _field(2, _field(1, array.astype("<f4").tobytes()))
    return _field(3, _field(1, b"".join(map(_varint, array.tolist()))))


def example(**features: Any) -> bytes:
    """A tf.Example whose features are bytes, or arrays of floats or integers."""
    entries = (_field(1, key.encode()) + _field(2, _feature(it)) for key, it in features.items())
    return _field(1, b"".join(_field(1, entry) for entry in entries))


def framed(records: Iterable[bytes]) -> bytes:
    """The contents of a TFRecord file."""
    return b"".join(
        _with_checksum(struct.pack("<Q", len(record))) + _with_checksum(record)
        for record in records
    )
