"""Random small Keras models train alike on 1 to 5 workers, and as in Keras."""

import random

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

STEPS_OF_TIME = 4


def random_model(choose):
    """It gives each of a row's tokens a class, and may mask the padding."""
    width = choose([3, 5, 8])
    hidden = [
        lambda: layers.Dense(width, choose(["relu", "tanh", "gelu"]), kernel_regularizer="l2"),
        lambda: layers.Dense(width, activity_regularizer=keras.regularizers.L1(0.01)),
        lambda: layers.BatchNormalization(momentum=0.5),
        lambda: layers.LayerNormalization(),
        lambda: layers.Dropout(0.3),
        lambda: layers.GaussianNoise(0.1),
        lambda: layers.GRU(width, return_sequences=True, dropout=0.2),
    ]
    model = keras.Sequential(
        [
            keras.Input((STEPS_OF_TIME,), dtype="int32", name="x"),
            layers.Embedding(9, width, "normal", mask_zero=choose([False, True])),
            *(choose(hidden)() for _ in range(choose([2, 3, 4]))),
            layers.Dense(3),
        ]
    )
    optimizer = choose(
        [
            lambda: keras.optimizers.SGD(0.05, momentum=0.9),
            lambda: keras.optimizers.SGD(0.1, weight_decay=0.1),
            lambda: keras.optimizers.SGD(0.1, gradient_accumulation_steps=2),
        ]
    )()
    reduction = choose(["sum_over_batch_size", "mean_with_sample_weight", "sum"])
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(True, reduction=reduction))
    return model


@pytest.mark.parametrize("seed", range(8))
def test_any_number_of_workers_gives_one_result(comparison, tmp_path, seed):
    choose, numbers = random.Random(seed).choice, np.random.default_rng(seed)
    model = random_model(choose)
    shape = (choose([5, 7, 11, 13]), STEPS_OF_TIME)
    lengths = numbers.integers(1, STEPS_OF_TIME + 1, (shape[0], 1))
    data = {
        "x": np.int32(numbers.integers(1, 9, shape) * (np.arange(STEPS_OF_TIME) < lengths)),
        "labels": numbers.integers(0, 3, shape, "int32"),
    }
    if choose([False, True]):
        data["sample_weight"] = numbers.uniform(0, 0.5, shape).astype("float32")
    comparison.export(model, sample_weights="sample_weight" in data)
    expected = comparison.keras_losses(model, data)

    for workers in range(1, 6):
        losses = comparison.losses(data, workers, f"--save={tmp_path}/{workers}")
        np.testing.assert_allclose(losses, expected, 1e-4, err_msg=f"{workers} workers")
        trained = tf.train.load_checkpoint(f"{tmp_path}/{workers}/variables/variables")
        for i, variable in enumerate(model.variables):
            saved = trained.get_tensor(f"state/{i}/.ATTRIBUTES/VARIABLE_VALUE")
            np.testing.assert_allclose(saved, variable.numpy(), 1e-3, 1e-4, err_msg=variable.path)


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad", "adam", "rmsprop", "lion", "ftrl"])
def test_a_large_embedding_is_updated_by_rows(comparison, tmp_path, optimizer):
    tokens = keras.Input((3,), dtype="int32", name="x")
    model = keras.Sequential(
        [tokens, layers.Embedding(70_000, 4, "normal"), layers.Flatten(), layers.Dense(1)]
    )
    model.compile(optimizer, "mse")
    numbers = np.random.default_rng(1)
    # Keras squares each occurrence of an id apart, so only SGD can be compared on repeated ones.
    ids = numbers.integers(0, 5, 9) if optimizer == "sgd" else numbers.choice(70_000, 9, False)
    data = {"x": np.int32(ids).reshape(3, 3), "labels": numbers.random((3, 1), "float32")}
    comparison.export(model)
    expected = comparison.keras_losses(model, data)

    # Two workers have unequal shares.
    for workers in (1, 2, 3):
        losses = comparison.losses(data, workers, f"--save={tmp_path}/{workers}")
        np.testing.assert_allclose(losses, expected, 1e-4, err_msg=f"{workers} workers")
        trained = tf.train.load_checkpoint(f"{tmp_path}/{workers}/variables/variables")
        table = trained.get_tensor("state/0/.ATTRIBUTES/VARIABLE_VALUE")
        np.testing.assert_allclose(table, model.variables[0].numpy(), 1e-4, 1e-6)
    assert b"CollectiveGatherV2" in (tmp_path / "1/saved_model.pb").read_bytes()
