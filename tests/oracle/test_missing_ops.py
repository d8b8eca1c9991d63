"""Checks the C API's table of the ops that only TensorFlow has. As a script, it writes it."""

import ctypes
import subprocess
import textwrap
from collections import defaultdict
from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2

ROOT = Path(__file__).parents[2]
TABLE = ROOT / "runtime/c_api/graph/missing_ops.inc"


class Buffer(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("length", ctypes.c_size_t)]


def tensorflow_ops():
    """Python itself cannot list them."""
    library = Path(tf.__file__).parent / "libtensorflow_cc.so.2"
    list_ops = ctypes.CDLL(str(library)).TF_GetAllOpList
    list_ops.restype = ctypes.POINTER(Buffer)
    buffer = list_ops().contents
    return op_def_pb2.OpList.FromString(ctypes.string_at(buffer.data, buffer.length)).op


def output_text(output):
    if output.type_list_attr:
        return f"{output.type_list_attr}..."
    dtype = output.type_attr or tf.as_dtype(output.type).name
    length = f"{output.number_attr}*" if output.number_attr else ""
    return f"{'&' if output.is_ref else ''}{length}{dtype}"


def default_text(attribute):
    value = attribute.default_value
    if attribute.type == "list(type)":
        assert not value.list.type
        return f"{attribute.name} = []"
    return f"{attribute.name} = {tf.as_dtype(value.type).name if value.type else value.i}"


def outputs_text(op):
    used = {name for o in op.output_arg for name in (o.type_attr, o.type_list_attr, o.number_attr)}
    defaults = [default_text(a) for a in op.attr if a.name in used and a.HasField("default_value")]
    outputs = ", ".join(f"y: {output_text(each)}" for each in op.output_arg)
    return f"{outputs}; {', '.join(defaults)}" if defaults else outputs


def literal(text):
    lines = textwrap.wrap(text, 94, drop_whitespace=False) or [""]
    return "\n ".join(f'"{line}"' for line in lines)


def table(supported):
    rows = defaultdict(list)
    for op in tensorflow_ops():
        if op.name not in supported:
            rows[outputs_text(op)].append(op.name)
    return "".join(
        f"{{{literal(outputs)},\n {literal(' '.join(sorted(names)))}}},\n"
        for outputs, names in sorted(rows.items())
    )


def test_the_table_has_the_outputs_of_each_op_that_troupe_lacks(troupe):
    assert TABLE.read_text() == table(set(troupe("shell", "-c", "help ops").split()))


if __name__ == "__main__":
    ops = subprocess.check_output([ROOT / "build/troupe", "shell", "-c", "help ops"], text=True)
    TABLE.write_text(table(set(ops.split())))
