"""Times one signature in TensorFlow as `troupe bench model --json` does, and with its flags."""

import argparse
import json
import time
from typing import Any

import numpy as np
import tensorflow as tf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--signature", required=True)
    parser.add_argument("--input", action="append", default=[], metavar="KEY=FILE")
    parser.add_argument("--output", action="append", default=[], metavar="KEY=FILE")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--inter-op-threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    args = parser.parse_args()

    tf.config.threading.set_intra_op_parallelism_threads(args.threads)
    tf.config.threading.set_inter_op_parallelism_threads(args.inter_op_threads)
    model = tf.saved_model.load(args.model)
    function = model.signatures[args.signature]
    files = dict(binding.split("=", 1) for binding in args.input)
    specs = function.structured_input_signature[1]
    # The inputs are converted beforehand, and Python's argument matching is skipped, so that little
    # but the runtime is timed. The inputs without a file are the group's, for a group of one.
    inputs = [tf.constant(np.load(files[key]) if key in files else 1) for key in sorted(specs)]

    def call() -> dict[str, Any]:
        outputs = function._call_flat(inputs, function.captured_inputs)
        return {key: value.numpy() for key, value in outputs.items()}

    first = call()
    for key, file in (binding.split("=", 1) for binding in args.output):
        np.save(file, first[key])

    def measure(seconds: float) -> list[float]:
        times_us: list[float] = []
        end = time.perf_counter() + seconds
        while len(times_us) < 5 or time.perf_counter() < end:
            start = time.perf_counter()
            call()
            times_us.append((time.perf_counter() - start) * 1e6)
        return times_us

    measure(args.seconds / 10)
    median, p99 = np.percentile(measure(args.seconds), [50, 99])
    print(json.dumps({"median_us": median, "p99_us": p99}))


if __name__ == "__main__":
    main()
