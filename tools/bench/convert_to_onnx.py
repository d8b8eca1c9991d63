"""Converts a case's model with tf2onnx. Fails unless ONNX Runtime can load the result."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from cases import Case
from harness import output_of

OPSET = 18


def source_flags(case: Case) -> list[object]:
    if case.signature is None:
        # A placeholder without a shape would be taken for a scalar.
        shapes = {key: ",".join(map(str, np.load(file).shape)) for key, file in case.inputs.items()}
        inputs = ",".join(f"{key}[{shape}]" if shape else key for key, shape in shapes.items())
        return ["--graphdef", case.model, "--inputs", inputs, "--outputs", ",".join(case.expect)]
    tags = ",".join(case.tags)
    return ["--saved-model", case.model, "--signature_def", case.signature, "--tag", tags]


def replace_erfc(graph: Any) -> None:
    """The converter leaves in the Erfc of TensorFlow's GELU, which ONNX lacks."""
    one = onnx.numpy_helper.from_array(np.array(1, "float32"), "one_for_erfc")
    nodes = []
    for node in graph.node:
        if node.op_type == "Erfc":
            erf = f"{node.output[0]}/erf"
            nodes.append(onnx.helper.make_node("Erf", node.input, [erf]))
            node = onnx.helper.make_node("Sub", [one.name, erf], node.output)
        nodes.append(node)
    if len(nodes) > len(graph.node):
        graph.initializer.append(one)
        graph.ClearField("node")
        graph.node.extend(nodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    flags = [*source_flags(Case.read(args.case)), "--opset", OPSET, "--output", args.output]
    output_of(sys.executable, "-m", "tf2onnx.convert", *flags)
    model = onnx.load(args.output)
    replace_erfc(model.graph)
    # With these names, time_onnxruntime.py can fix the open sizes before it loads the model.
    for source in model.graph.input:
        for axis, size in enumerate(source.type.tensor_type.shape.dim):
            if not size.HasField("dim_value"):
                size.dim_param = f"{source.name.lower()}/{axis}"
    onnx.save(model, args.output)
    onnxruntime.InferenceSession(args.output)


if __name__ == "__main__":
    main()
