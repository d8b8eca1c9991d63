"""Exports a workload as a case with TensorFlow's results, but without its large weights."""

import argparse
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import workloads
from keras import layers
from seeded_weights import Seeded, hollow_out

MIN_SEEDED = 4096


def seed_large_weights(model: Any) -> list[Seeded]:
    seeded = []
    for seed, weight in enumerate(model.trainable_weights):
        values = weight.numpy()
        if values.ndim > 1 and values.size >= MIN_SEEDED:
            seeded.append(Seeded(seed, values.size, float(np.abs(values).max())))
            weight.assign(seeded[-1].values().reshape(values.shape))
    # The batch norms' statistics were taken with the old weights.
    if any(isinstance(layer, layers.BatchNormalization) for layer in model.layers):
        model(workloads.random_input(model, 4), training=True)
    return seeded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    seeded: list[Seeded] = []
    model = workloads.export(
        args.name, args.folder, lambda model: seeded.extend(seed_large_weights(model))
    )
    workloads.write_cases(args.name, model, args.folder)
    shutil.rmtree(args.folder / "batch", ignore_errors=True)
    trained = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    (args.folder / "parameters.txt").write_text(str(trained))
    hollow_out(args.folder, seeded)


if __name__ == "__main__":
    main()
