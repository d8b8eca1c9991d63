"""Times a model in TensorFlow, as `troupe bench model --json` does."""

import argparse
from typing import Any

import peer
import tensorflow as tf
from google.protobuf import text_format


def function_of_graph(args: argparse.Namespace, feeds: list[str], fetches: list[str]) -> Any:
    graph = tf.compat.v1.GraphDef()
    if args.model.suffix == ".pbtxt":
        text_format.Parse(args.model.read_text(), graph)
    else:
        graph.ParseFromString(args.model.read_bytes())
    whole = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph, name=""), [])
    return whole.prune(feeds, {name: name for name in fetches})


def main() -> None:
    args = peer.parser_for(__doc__).parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(args.threads)
    tf.config.threading.set_inter_op_parallelism_threads(args.inter_op_threads)
    inputs, outputs = peer.files_of(args.input), peer.files_of(args.output)
    if args.signature:
        model = tf.saved_model.load(args.model, args.tags.split(","))
        function = model.signatures[args.signature]
        keys = function._arg_keywords
    else:
        keys = list(inputs)
        function = function_of_graph(args, keys, list(outputs))
    captured = function.captured_inputs

    # The inputs are converted beforehand, and Python's argument matching is skipped, so that little
    # but the runtime is timed.
    def prepare(arrays: peer.Inputs) -> peer.Call:
        values = [tf.constant(arrays[key]) for key in keys]

        def call() -> list[Any]:
            results = function._call_flat(values, captured)
            return [results[key].numpy() for key in outputs]

        return call

    peer.report(median_us=peer.time_model(args, prepare))


if __name__ == "__main__":
    main()
