"""Exports the named models for training, each into a folder of its name with rows for it."""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from export_training import export_training
from keras import layers
from workloads import VOCABULARY, convolutional, dense, encoder

ROWS = 3840
CLASSES = 8
LEARNING_RATE = 1e-3


def _of_pixels(body: list[Any]) -> Any:
    return keras.Sequential([keras.Input((784,), dtype="uint8"), layers.Rescaling(1 / 255), *body])


def _table(megabytes: float, trainable: bool = True) -> Any:
    table = layers.Embedding(round(megabytes * 1e6 / (4 * 64)), 64, trainable=trainable)
    ids = keras.Input((2,), dtype="int32")
    return keras.Sequential([ids, table, layers.Flatten(), layers.Dense(CLASSES)])


# Adam keeps two more values for each weight, and rewrites all three in every step.
_MODELS: dict[str, tuple[Callable[[], Any], str]] = {
    "mlp": (lambda: _of_pixels(dense(128, 64)), "Adam"),
    "wide_mlp": (lambda: _of_pixels(dense(2048, 2048)), "Adam"),
    "cnn": (lambda: _of_pixels(convolutional()), "Adam"),
    "transformer": (lambda: encoder(depth=2, width=128, length=32), "Adam"),
    "frozen_300": (lambda: _table(300, trainable=False), "SGD"),
    "sparse_300": (lambda: _table(300), "SGD"),
    "dense_300": (lambda: _of_pixels(dense(*[2010] * 7)), "Adam"),
    "sparse_40": (lambda: _table(40), "SGD"),
    "rewritten_40": (lambda: _table(40 / 3), "Adam"),
    "dense_40": (lambda: _of_pixels(dense(1470, 1470)), "Adam"),
}


def build(name: str) -> tuple[Any, Any]:
    """A model that returns logits, with the same weights each time, and its optimizer."""
    keras.utils.set_random_seed(7)
    model, optimizer = _MODELS[name]
    return model(), getattr(keras.optimizers, optimizer)(LEARNING_RATE)


def _export(name: str, folder: Path) -> None:
    model, optimizer = build(name)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    export_training(model, loss, optimizer, folder / "model", ["x"])
    source = model.inputs[0]
    limit = 256 if source.dtype == "uint8" else VOCABULARY
    x = np.random.randint(0, limit, (ROWS, *source.shape[1:]), source.dtype)
    np.savez(folder / "rows.npz", x=x, labels=np.random.randint(0, CLASSES, ROWS, "int32"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=list(_MODELS))
    args = parser.parse_args()
    for name in args.names:
        unfinished = args.folder / f"{name}.unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        _export(name, unfinished)
        unfinished.rename(args.folder / name)


if __name__ == "__main__":
    main()
