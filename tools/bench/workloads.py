"""The models that Troupe's speed is measured on. Weights are seeded, not pretrained."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from export_training import export_training
from keras import layers

TRAINING_BATCH = 128


def _dense(*widths: int) -> list[Any]:
    return [*(layers.Dense(width, "relu") for width in widths), layers.Dense(10)]


def _convolutional() -> list[Any]:
    return [
        layers.Reshape((28, 28, 1)),
        layers.Conv2D(32, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(64, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        *_dense(128),
    ]


def _application(build: Any) -> Any:
    model = build(weights=None, classifier_activation=None)
    # With untouched batch-norm statistics the logits vanish, and any output would pass for right.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(np.random.rand(4, 224, 224, 3).astype("float32"), training=True)
    return model


def _export_inference(model: Any, folder: Path) -> None:
    shape = model.inputs[0].shape
    spec = tf.TensorSpec(shape, name="x")
    model.export(str(folder / "model"), input_signature=[spec], verbose=False)
    np.save(folder / "x.npy", np.random.rand(1, *shape[1:]).astype("float32"))


def _export_training(body: list[Any], folder: Path) -> None:
    pixels = keras.Input((784,), dtype="uint8", name="images")
    model = keras.Sequential([pixels, layers.Rescaling(1 / 255), *body])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    export_training(model, loss, keras.optimizers.Adam(1e-3), folder / "model")
    np.save(folder / "images.npy", np.random.randint(0, 256, (TRAINING_BATCH, 784), "uint8"))
    np.save(folder / "labels.npy", np.random.randint(0, 10, TRAINING_BATCH, "int32"))


_EXPORTERS: dict[str, Callable[[Path], None]] = {
    "mlp": lambda folder: _export_inference(
        keras.Sequential([keras.Input((784,)), *_dense(128, 64)]), folder
    ),
    "mobilenet_v2": lambda folder: _export_inference(
        _application(keras.applications.MobileNetV2), folder
    ),
    "resnet50": lambda folder: _export_inference(_application(keras.applications.ResNet50), folder),
    "train_mlp": lambda folder: _export_training(_dense(128, 64), folder),
    "train_cnn": lambda folder: _export_training(_convolutional(), folder),
}

NAMES = list(_EXPORTERS)


def export(name: str, folder: Path) -> None:
    """Writes `folder`/model, and beside it one .npy file for each input."""
    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(7)
    _EXPORTERS[name](folder)
