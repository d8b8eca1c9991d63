"""Steps from the exporter, run by Troupe, against Keras's own training. These need TensorFlow."""

import subprocess
import sys

import export_training
import keras
import numpy as np
import pytest
from keras import layers

ROWS = 16
STEPS = 5
random = np.random.default_rng(1)


def normal(*shape):
    return random.normal(size=(ROWS, *shape)).astype("float32")


def classes(count, *shape):
    return random.integers(0, count, (ROWS, *shape), "int32")


def stack(shape, *body, dtype="float32"):
    return keras.Sequential([keras.Input(shape, name="x", dtype=dtype), *body])


def convolutional():
    body = [layers.Conv2D(4, 3, activation="relu"), layers.AveragePooling2D(2), layers.Flatten()]
    model = stack((6, 6, 2), *body, layers.Dense(3, "softmax"))
    model.compile("adam", "sparse_categorical_crossentropy")
    return model, {"x": normal(6, 6, 2)}, {"labels": classes(3)}


def one_hot():
    model = stack(
        (5,), layers.Dense(4, "gelu"), layers.LayerNormalization(), layers.Dense(3, "softmax")
    )
    model.compile(keras.optimizers.AdamW(0.01, clipnorm=1), "categorical_crossentropy")
    return model, {"x": normal(5)}, {"labels": np.eye(3, dtype="float32")[classes(3)]}


def binary():
    model = stack(
        (5,), layers.Dense(4, "swish", kernel_regularizer="l2"), layers.Dense(1, "sigmoid")
    )
    model.compile("rmsprop", "binary_crossentropy")
    return model, {"x": normal(5)}, {"labels": classes(2, 1).astype("float32")}


def two_of_each():
    left, right = keras.Input((3,), name="left"), keras.Input((2,), name="right")
    joined = layers.Dense(4, "tanh")(layers.Concatenate()([left, right]))
    model = keras.Model([left, right], [layers.Dense(1)(joined), layers.Dense(2)(joined)])
    model.compile(keras.optimizers.SGD(0.05, 0.9), ["mae", "huber"], loss_weights=[1, 0.25])
    inputs = {"left": normal(3), "right": normal(2)}
    return model, inputs, {"labels_0": normal(1), "labels_1": normal(2)}


def scheduled():
    model = stack((5,), layers.Dense(4, "elu"), layers.Dense(2))
    rate = keras.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)
    model.compile(keras.optimizers.Adagrad(rate), keras.losses.MeanSquaredError("sum"))
    return model, {"x": normal(5)}, {"labels": normal(2)}


def embedding():
    body = [layers.Embedding(7, 4), layers.GlobalAveragePooling1D(), layers.Dense(2)]
    model = stack((3,), *body, dtype="int32")
    model.compile("sgd", "mse")
    return model, {"x": classes(7, 3)}, {"labels": normal(2)}


def export(*args):
    command = [sys.executable, export_training.__file__, *args]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    "build", [convolutional, one_hot, binary, two_of_each, scheduled, embedding]
)
def test_two_workers_follow_keras(troupe, log, tmp_path, build):
    keras.utils.set_random_seed(1)
    model, inputs, labels = build()
    model.save(tmp_path / "model.keras")
    exported = export(tmp_path / "model.keras", tmp_path / "model")
    assert exported.returncode == 0, exported.stderr

    data = []
    for name, array in (inputs | labels).items():
        np.save(tmp_path / f"{name}.npy", array)
        data.append(f"--data={name}={tmp_path}/{name}.npy")
    troupe(
        "train",
        tmp_path / "model",
        *data,
        "--workers=2",
        f"--batch={ROWS}",
        f"--steps={STEPS}",
        log.flag,
    )

    x, y = (
        list(arrays.values()) if len(arrays) > 1 else next(iter(arrays.values()))
        for arrays in (inputs, labels)
    )
    expected = model.fit(x, y, ROWS, STEPS, verbose=0).history["loss"]
    np.testing.assert_allclose(log.losses(), expected, 1e-4)


def test_a_model_that_is_not_compiled_needs_a_loss(tmp_path):
    stack((2,), layers.Dense(1)).save(tmp_path / "model.keras")
    files = [tmp_path / "model.keras", tmp_path / "model"]
    assert "give --loss and --optimizer" in export(*files).stderr
    assert export(*files, "--loss=mse", "--optimizer=sgd", "--learning-rate=0.5").returncode == 0
