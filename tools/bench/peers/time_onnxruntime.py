"""Times a converted model in ONNX Runtime, as `troupe bench model --json` does."""

import argparse
import functools
import importlib
import time
from typing import Any

import peer


def load(ort: Any, args: argparse.Namespace, inputs: dict[str, Any]) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = args.threads
    if args.inter_op_threads > 1:
        options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
        options.inter_op_num_threads = args.inter_op_threads
    # Known sizes let it fold the arithmetic on shapes. convert_to_onnx.py gave them these names.
    for key, value in inputs.items():
        for axis, size in enumerate(value.shape):
            options.add_free_dimension_override_by_name(f"{key.lower()}/{axis}", size)
    return ort.InferenceSession(str(args.model), options, providers=["CPUExecutionProvider"])


def prepare(session: Any, inputs: dict[str, Any], keys: list[str]) -> peer.Call:
    """Inputs and outputs are bound beforehand, unless there are strings, which cannot be.

    The call goes straight to the extension module, without the checks that Python adds.
    """
    if any("string" in each.type for each in session.get_inputs() + session.get_outputs()):
        return functools.partial(session._sess.run, keys, inputs, None)
    binding = session.io_binding()
    for key, value in inputs.items():
        binding.bind_cpu_input(key, value)
    for key in keys:
        binding.bind_output(key)
    return functools.partial(session._sess.run_with_iobinding, binding._iobinding, None)


def main() -> None:
    parser = peer.parser_for(__doc__)
    parser.add_argument("--callers", type=int, default=1)
    args = parser.parse_args()
    # The interpreter and numpy are not counted as memory. ONNX Runtime's own library is.
    interpreter_bytes = peer.memory_bytes("VmRSS")
    ort = importlib.import_module("onnxruntime")
    files = peer.files_of(args.output)

    start = time.perf_counter()
    inputs = peer.read_inputs(args)
    session = load(ort, args, inputs)
    # The converter puts some names in lower case.
    known = {each.name for each in session.get_inputs()}

    def renamed(arrays: peer.Inputs) -> peer.Inputs:
        return {key if key in known else key.lower(): value for key, value in arrays.items()}

    if args.requests:
        run = functools.partial(session._sess.run, list(files))
        peer.report(
            median_us=peer.time_requests(args, lambda x: functools.partial(run, renamed(x), None)),
            peak_memory_bytes=peer.memory_bytes("VmHWM") - interpreter_bytes,
        )
        return
    inputs = renamed(inputs)
    first = session.run(list(files), inputs)
    load_us = 1e6 * (time.perf_counter() - start)
    peer.save(files, first)

    calls = [prepare(session, inputs, list(files)) for _ in range(args.callers)]
    if args.callers > 1:
        # A session with threads of its own would not survive a fork.
        forks = args.threads == args.inter_op_threads == 1
        peer.report(calls_per_s=peer.calls_per_s(calls, args.seconds, forks))
        return
    peer.report(
        median_us=peer.median_us(calls[0], args.seconds),
        load_us=load_us,
        peak_memory_bytes=peer.memory_bytes("VmHWM") - interpreter_bytes,
    )


if __name__ == "__main__":
    main()
