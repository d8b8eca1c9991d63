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


def argument_text(argument):
    if argument.type_list_attr:
        return f"{argument.type_list_attr}..."
    dtype = argument.type_attr or tf.as_dtype(argument.type).name
    length = f"{argument.number_attr}*" if argument.number_attr else ""
    return f"{'&' if argument.is_ref else ''}{length}{dtype}"


def arguments_text(name, arguments):
    return ", ".join(f"{name}: {argument_text(each)}" for each in arguments)


def default_text(attribute):
    value = attribute.default_value
    if attribute.type == "list(type)":
        assert not value.list.type
        return f"{attribute.name} = []"
    return f"{attribute.name} = {tf.as_dtype(value.type).name if value.type else value.i}"


def signature_text(op):
    used = {name for o in op.output_arg for name in (o.type_attr, o.type_list_attr, o.number_attr)}
    used |= {each.number_attr for each in op.input_arg}
    defaults = [default_text(a) for a in op.attr if a.name in used and a.HasField("default_value")]
    text = f"({arguments_text('x', op.input_arg)})"
    if op.output_arg:
        text += f" -> {arguments_text('y', op.output_arg)}"
    return f"{text}; {', '.join(defaults)}" if defaults else text


def literal(text):
    lines = textwrap.wrap(text, 94, drop_whitespace=False)
    return "\n ".join(f'"{line}"' for line in lines)


def row_text(signature, names):
    line = f'{{"{signature}", "{names}"}},'
    return line if len(line) <= 100 else f"{{{literal(signature)},\n {literal(names)}}},"


def table(supported):
    rows = defaultdict(list)
    for op in tensorflow_ops():
        if op.name not in supported:
            rows[signature_text(op)].append(op.name)
    return "".join(f"{row_text(key, ' '.join(sorted(rows[key])))}\n" for key in sorted(rows))


def test_the_table_has_the_signature_of_each_op_that_troupe_lacks(troupe):
    assert TABLE.read_text() == table(set(troupe("shell", "-c", "help ops").split()))


if __name__ == "__main__":
    ops = subprocess.check_output([ROOT / "build/troupe", "shell", "-c", "help ops"], text=True)
    TABLE.write_text(table(set(ops.split())))
