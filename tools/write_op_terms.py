"""Writes the names and types of each op's inputs, attributes and outputs, for the shell.

It asks TensorFlow about the ops that docs/ops.md lists. tools/cli/shell/op_terms.hpp has the form.
"""

import inspect
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

ROOT = Path(__file__).parents[1]


def dtype_name(number: int) -> str:
    return str(tf.as_dtype(number).name)


def port(name: str, argument: Any) -> str:
    if argument.type_list_attr:
        return f"{name}:{argument.type_list_attr}*"
    count = f"*{argument.number_attr}" if argument.number_attr else ""
    return f"{name}:{argument.type_attr or dtype_name(argument.type)}{count}"


def spelled(kind: str, value: Any) -> str:
    """A value, as the shell's user would write it."""
    match kind:
        case "s":
            return json.dumps(value.decode("latin-1")).replace(";", r"\x3b")
        case "b":
            return str(value).lower()
        case "f":
            return str(np.float32(value))
        case "type":
            return dtype_name(value)
        case "shape":
            return "any" if value.unknown_rank else str([each.size for each in value.dim])
        case "list":
            fields = value.ListFields()
            items = [spelled(field.name, item) for field, items in fields for item in items]
            return f"[{', '.join(items)}]"
        case _:
            return str(value).strip()


def attribute(definition: Any) -> str:
    kind = definition.default_value.WhichOneof("value")
    default = f"={spelled(kind, getattr(definition.default_value, kind))}" if kind else ""
    return f"{definition.name}:{definition.type}{default}"


def row(op: str) -> str:
    definition = op_def_registry.get(op)
    # Python gives some inputs better names, such as axis for reduction_indices.
    names = inspect.signature(getattr(tf.raw_ops, op)).parameters
    fields = [
        [op],
        [port(name, each) for name, each in zip(names, definition.input_arg, strict=False)],
        [attribute(each) for each in definition.attr],
        [port(each.name, each) for each in definition.output_arg],
    ]
    return "{" + ", ".join(json.dumps(";".join(field)) for field in fields) + "},\n"


if __name__ == "__main__":
    listed = re.findall(r"\w+", (ROOT / "docs/ops.md").read_text().split("## The list")[1])
    rows = [row(op) for op in listed if hasattr(tf.raw_ops, op)]
    heading = "// Written by tools/write_op_terms.py.\n"
    (ROOT / "tools/cli/shell/language/op_terms.inc").write_text(heading + "".join(rows))
