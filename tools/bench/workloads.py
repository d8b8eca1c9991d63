"""Exports a model that Troupe's speed is measured on, as a case with TensorFlow's results.

Weights are seeded, not pretrained.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import traffic
from cases import CHECKED_STEPS, LARGE_BATCH
from count_work import work_of_inference, work_of_training
from export_training import export_training
from keras import layers
from keras_steps import GROUP_INPUTS

TRAINING_BATCH = 128
VOCABULARY = 2000


def dense(*widths: int) -> list[Any]:
    return [*(layers.Dense(width, "relu") for width in widths), layers.Dense(10)]


def convolutional() -> list[Any]:
    return [
        layers.Reshape((28, 28, 1)),
        layers.Conv2D(32, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(64, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        *dense(128),
    ]


def _recurrent() -> Any:
    return keras.Sequential(
        [
            keras.Input((64,), dtype="int32"),
            layers.Embedding(VOCABULARY, 64),
            layers.Bidirectional(layers.LSTM(128, return_sequences=True)),
            layers.GRU(64),
            layers.Dense(8),
        ]
    )


def encoder(depth: int = 4, width: int = 256, heads: int = 4, length: int = 128) -> Any:
    tokens = keras.Input((length,), dtype="int32")
    x = layers.Embedding(VOCABULARY, width)(tokens)
    for _ in range(depth):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(heads, width // heads)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(4 * width, "gelu")(x)))
    return keras.Model(tokens, layers.Dense(8)(layers.GlobalAveragePooling1D()(x)))


def random_input(model: Any, rows: int) -> Any:
    source = model.inputs[0]
    shape = (rows, *(size or 224 for size in source.shape[1:]))
    if source.dtype == "int32":
        return np.random.randint(0, VOCABULARY, shape, "int32")
    return np.random.rand(*shape).astype("float32")


def _application(name: str) -> Any:
    build = getattr(keras.applications, name, None)
    if not callable(build):
        raise SystemExit(f"{name} is no workload, case folder or model of keras.applications")
    model = build(weights=None, classifier_activation=None)
    if None in model.inputs[0].shape[1:]:
        model = build(weights=None, classifier_activation=None, input_shape=(224, 224, 3))
    # With untouched batch-norm statistics the logits vanish, and any output would pass for right.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(random_input(model, 4), training=True)
    return model


_INFERENCE: dict[str, Callable[[], Any]] = {
    "mlp": lambda: keras.Sequential([keras.Input((784,)), *dense(128, 64)]),
    "lstm": _recurrent,
    "mobilenet_v2": lambda: _application("MobileNetV2"),
    "resnet50": lambda: _application("ResNet50"),
    "encoder": encoder,
}
_TRAINING: dict[str, Callable[[], list[Any]]] = {
    "train_mlp": lambda: dense(128, 64),
    "train_cnn": convolutional,
}
_TRAFFIC: dict[str, Callable[[], traffic.Traffic]] = {
    "text": traffic.text,
    "decoder": traffic.decoder,
    "photos": lambda: traffic.photos(_application("MobileNetV2")),
    "embedding": traffic.embedding,
}


def _export_training(body: list[Any], folder: Path) -> Any:
    pixels = keras.Input((784,), dtype="uint8", name="images")
    model = keras.Sequential([pixels, layers.Rescaling(1 / 255), *body])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    export_training(model, loss, keras.optimizers.Adam(1e-3), folder / "model")
    np.save(folder / "images.npy", np.random.randint(0, 256, (TRAINING_BATCH, 784), "uint8"))
    np.save(folder / "labels.npy", np.random.randint(0, 10, TRAINING_BATCH, "int32"))
    return model


def export(name: str, folder: Path, adjust: Callable[[Any], None] = lambda _: None) -> Any:
    """Writes `folder`/model, and for training one batch beside it. Returns the Keras model.

    `adjust` may first change the weights of a model that is not for training.
    """
    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(7)
    if name in _TRAINING:
        return _export_training(_TRAINING[name](), folder)
    model = _INFERENCE[name]() if name in _INFERENCE else _application(name)
    adjust(model)
    spec = tf.TensorSpec(model.inputs[0].shape, model.inputs[0].dtype, "x")
    model.export(str(folder / "model"), input_signature=[spec], verbose=False)
    return model


def _write_case(folder: Path, inputs: Any, outputs: Any, **fields: Any) -> None:
    folder.mkdir(exist_ok=True)
    for section, tensors in (("inputs", inputs), ("expect", outputs)):
        fields[section] = {key: f"{key}.npy" for key in tensors}
        for key, value in tensors.items():
            np.save(folder / f"{key}.npy", value)
    scale = max(float(np.abs(value).max()) for value in outputs.values())
    case = {"model": "model", "signature": "serving_default", "rtol": 1e-3, "atol": 1e-3 * scale}
    (folder / "case.json").write_text(json.dumps(case | fields, indent=1))


def _write_inference_cases(model: Any, folder: Path) -> None:
    batch = random_input(model, LARGE_BATCH)
    results = model(batch, training=False).numpy()
    _write_case(folder / "batch", {"x": batch}, {"output_0": results}, model="../model")
    _write_case(folder, {"x": batch[:1]}, {"output_0": results[:1]}, work=work_of_inference(model))


def _write_training_case(model: Any, folder: Path) -> None:
    inputs = {key: np.load(folder / f"{key}.npy") for key in ("images", "labels")}
    inputs |= dict.fromkeys(GROUP_INPUTS, np.int32(1))
    saved = tf.saved_model.load(folder / "model")
    losses = [saved.signatures["train"](**inputs)["loss"].numpy() for _ in range(CHECKED_STEPS)]
    _write_case(
        folder,
        inputs,
        {"loss": losses[0]},
        signature="train",
        first_steps={"loss": [float(loss) for loss in losses]},
        work=work_of_training(model, TRAINING_BATCH),
    )


def write_cases(name: str, model: Any, folder: Path) -> None:
    (_write_training_case if name in _TRAINING else _write_inference_cases)(model, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a workload, or a model of keras.applications")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    if args.name in _TRAFFIC:
        keras.utils.set_random_seed(7)
        traffic.write_case(_TRAFFIC[args.name](), args.folder)
        return
    write_cases(args.name, export(args.name, args.folder), args.folder)


if __name__ == "__main__":
    main()
