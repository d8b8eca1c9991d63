"""Times SGD steps of a model with a table of 1M x 64, in Keras and on one and two workers."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
from cases import STEP_TOLERANCE
from export_training import export_training
from harness import (
    duration,
    fail_if_any,
    medians_over,
    output_of,
    parser_for,
    print_header,
    print_row,
)

ROWS, WIDTH, BATCH, IDS_PER_ROW = 1_000_000, 64, 256, 20
STEPS, WARM_STEPS = 60, 10
# Of Keras's time.
MAX_RATIO = 0.5


def build() -> Any:
    keras.utils.set_random_seed(7)
    ids = keras.Input((IDS_PER_ROW,), dtype="int32", name="ids")
    layers = [keras.layers.Embedding(ROWS, WIDTH), keras.layers.GlobalAveragePooling1D()]
    model = keras.Sequential([ids, *layers, keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.1), "mse", jit_compile=False)
    return model


def keras_steps(model: Any, ids: Any, labels: Any) -> tuple[float, list[float]]:
    """The median time of a step in microseconds, and the losses."""
    times, losses = [], []
    for x, y in zip(np.split(ids, STEPS), np.split(labels, STEPS), strict=True):
        model.reset_metrics()
        start = time.perf_counter()
        losses.append(float(model.train_on_batch(x, y)))
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[WARM_STEPS:]), losses


def troupe_steps(args: argparse.Namespace, folder: Path, workers: int) -> tuple[float, list[float]]:
    log = folder / "log.jsonl"
    log.unlink(missing_ok=True)
    data = [f"--data={key}={folder / key}.npy" for key in ("ids", "labels")]
    flags = [f"--batch={BATCH}", f"--steps={STEPS}", f"--workers={workers}", "--no-shuffle"]
    output_of(args.troupe, "train", folder / "model", *data, *flags, f"--log={log}")
    steps = [entry for entry in map(json.loads, log.read_text().splitlines()) if "step" in entry]
    time_us = 1e6 * float(np.median(np.diff([step["time_s"] for step in steps[WARM_STEPS:]])))
    return time_us, [step["outputs"]["loss"] for step in steps]


def main() -> None:
    args = parser_for(__doc__, seconds=1).parse_args()
    model = build()
    ids = np.random.randint(0, ROWS, (STEPS * BATCH, IDS_PER_ROW), "int32")
    labels = np.random.rand(len(ids), 1).astype("float32")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export_training(model, None, None, folder / "model")
        np.save(folder / "ids.npy", ids)
        np.save(folder / "labels.npy", labels)
        expected = keras_steps(model, ids, labels)[1]

        def one_round() -> dict[int, float]:
            """By workers, and 0 for Keras."""
            times = {0: keras_steps(model, ids, labels)[0]}
            for workers in (1, 2):
                times[workers], losses = troupe_steps(args, folder, workers)
                if not np.allclose(losses, expected, STEP_TOLERANCE):
                    sys.exit(f"the losses on {workers} workers differ from Keras's")
            return times

        times = medians_over(args.rounds, one_round)
    print_header("A step with a large table", "Keras", "Troupe", "Ratio")
    for workers in (1, 2):
        cells = duration(times[0]), duration(times[workers]), f"{times[workers] / times[0]:.2f}"
        print_row(f"`--workers {workers}`", *cells)
    fail_if_any(f"{count} workers" for count in (1, 2) if times[count] > MAX_RATIO * times[0])


if __name__ == "__main__":
    main()
