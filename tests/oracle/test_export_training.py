"""Steps from the exporter, run by Troupe, against Keras's own training. These need TensorFlow."""

import subprocess
import sys

import export_training
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

ROWS = 16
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
    return model, {"x": normal(6, 6, 2), "labels": classes(3)}


def one_hot():
    model = stack(
        (5,), layers.Dense(4, "gelu"), layers.LayerNormalization(), layers.Dense(3, "softmax")
    )
    model.compile(keras.optimizers.AdamW(0.01, clipnorm=1), "categorical_crossentropy")
    return model, {"x": normal(5), "labels": np.eye(3, dtype="float32")[classes(3)]}


def binary():
    model = stack(
        (5,), layers.Dense(4, "swish", kernel_regularizer="l2"), layers.Dense(1, "sigmoid")
    )
    model.compile("rmsprop", "binary_crossentropy")
    return model, {"x": normal(5), "labels": classes(2, 1).astype("float32")}


def two_of_each():
    left, right = keras.Input((3,), name="left"), keras.Input((2,), name="right")
    joined = layers.Dense(4, "tanh")(layers.Concatenate()([left, right]))
    model = keras.Model([left, right], [layers.Dense(1)(joined), layers.Dense(2)(joined)])
    model.compile(keras.optimizers.SGD(0.05, 0.9), ["mae", "huber"], loss_weights=[1, 0.25])
    inputs = {"left": normal(3), "right": normal(2)}
    return model, inputs | {"labels_0": normal(1), "labels_1": normal(2)}


def scheduled():
    model = stack((5,), layers.Dense(4, "elu"), layers.Dense(2))
    rate = keras.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)
    model.compile(keras.optimizers.Adagrad(rate), keras.losses.MeanSquaredError("sum"))
    return model, {"x": normal(5), "labels": normal(2)}


def embedding():
    body = [layers.Embedding(7, 4), layers.GlobalAveragePooling1D(), layers.Dense(2)]
    model = stack((3,), *body, dtype="int32")
    model.compile("sgd", "mse")
    return model, {"x": classes(7, 3), "labels": normal(2)}


def padded_tokens():
    """The first workers get far fewer tokens than the last."""
    tokens = classes(9, 6) + 1
    tokens[:9, 2:] = 0
    return tokens


def masked():
    body = [layers.Embedding(10, 4, mask_zero=True), layers.BatchNormalization()]
    model = stack((6,), *body, layers.Dense(3, "softmax"), dtype="int32")
    model.compile(keras.optimizers.SGD(0.5), "sparse_categorical_crossentropy")
    return model, {"x": padded_tokens(), "labels": classes(3, 6)}


def ignored_class():
    model = stack((6, 2), layers.Dense(3))
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(True, ignore_class=0))
    return model, {"x": normal(6, 2), "labels": padded_tokens() % 3}


def recurrent_of_any_length():
    cell = layers.LSTM(3, dropout=0.2, recurrent_dropout=0.2, return_sequences=True)
    body = [layers.Embedding(10, 4, mask_zero=True), layers.Bidirectional(cell)]
    model = stack((None,), *body, layers.GlobalAveragePooling1D(), layers.Dense(1), dtype="int32")
    model.compile(keras.optimizers.SGD(0.5), "mse")
    return model, {"x": padded_tokens(), "labels": normal(1)}


def attending():
    x = keras.Input((None, 4), name="x")
    mixed = layers.MultiHeadAttention(2, 3, dropout=0.3)(x, x, use_causal_mask=True)
    pooled = layers.GlobalMaxPooling1D()(layers.SpatialDropout1D(0.3)(mixed))
    model = keras.Model(x, layers.Dense(1)(pooled))
    model.compile(keras.optimizers.SGD(0.1), "mse")
    return model, {"x": normal(5, 4), "labels": normal(1)}


def noisy():
    shared = layers.Dropout(0.3, noise_shape=(1, 3))
    body = [layers.GaussianNoise(0.5), layers.Dense(3, activity_regularizer="l2"), shared]
    model = stack((5,), *body, layers.BatchNormalization(), layers.Dropout(0.3), layers.Dense(1))
    model.compile(keras.optimizers.SGD(0.1), "mse")
    return model, {"x": normal(5), "labels": normal(1)}


def weighted():
    model = stack((5,), layers.Dense(2))
    model.compile("sgd", keras.losses.Huber(reduction="mean_with_sample_weight"))
    weights = np.arange(ROWS, dtype="float32")
    return model, {"x": normal(5), "labels": normal(2), "sample_weight": weights}


def dice():
    model = stack((5,), layers.Dense(2, "sigmoid"))
    model.compile(keras.optimizers.SGD(1.0), "dice")
    return model, {"x": normal(5), "labels": classes(2, 2).astype("float32")}


def root_of_a_mean():
    @tf.function
    def loss(y_true, y_pred):
        error = tf.sqrt(tf.reduce_mean((y_true - y_pred) ** 2))
        largest = tf.reduce_max(y_pred)
        if error > 0.1:
            error += largest
        return error

    model = stack((5,), layers.Dense(2))
    model.compile(keras.optimizers.SGD(0.1), loss)
    return model, {"x": normal(5), "labels": normal(2)}


def own_compute_loss():
    class Decorrelated(keras.Model):
        def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
            covariance = ops.transpose(y_pred) @ y_pred / ops.cast(ops.shape(x)[0] - 1, "float32")
            return ops.mean(ops.square(x - y_pred)) + ops.sum(ops.square(covariance)) / 10

    x = keras.Input((3,), name="x")
    model = Decorrelated(x, layers.Dense(3)(x))
    model.compile(keras.optimizers.SGD(0.1))
    return model, {"x": normal(3)}


def balanced_by_counts():
    def loss(y_true, y_pred):
        kinds = tf.cast(y_true[:, 0] > 0, tf.int32)
        counts = tf.math.bincount(kinds, minlength=2, maxlength=2)
        weights = tf.gather(counts, kinds) + kinds * tf.reduce_sum(kinds)
        errors = tf.where(tf.reduce_any(y_true > 4), y_pred**2, tf.abs(y_pred))
        return errors[:, 0] / tf.cast(weights, tf.float32)

    model = stack((5,), layers.Dense(1))
    model.compile(keras.optimizers.SGD(0.5), loss)
    labels = normal(1)
    labels[-1] = 5
    return model, {"x": normal(5), "labels": labels}


def time_major():
    over_time = layers.Lambda(lambda x: ops.mean(ops.transpose(x, [1, 0, 2]), 0), (3,))
    model = stack((None, 2), layers.Dense(3), over_time)
    model.compile(keras.optimizers.SGD(0.1), "mse")
    return model, {"x": normal(4, 2), "labels": normal(3)}


def vocabulary():
    words = [f"w{i}" for i in range(9)]
    body = [layers.Embedding(11, 4), layers.GlobalAveragePooling1D(), layers.Dense(1)]
    model = stack((1,), layers.TextVectorization(vocabulary=words), *body, dtype="string")
    model.compile(keras.optimizers.SGD(0.1), "mse")
    texts = [" ".join(words[: 1 + row // 2]) for row in range(ROWS)]
    return model, {"x": np.array(texts, "S")[:, None], "labels": normal(1)}


def export(*args):
    command = [sys.executable, export_training.__file__, *args]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    "build",
    [
        convolutional,
        one_hot,
        binary,
        two_of_each,
        scheduled,
        embedding,
        masked,
        ignored_class,
        recurrent_of_any_length,
        attending,
        noisy,
        weighted,
        dice,
        root_of_a_mean,
        own_compute_loss,
        balanced_by_counts,
        time_major,
        vocabulary,
    ],
)
def test_uneven_shares_follow_keras(comparison, build):
    model, data = build()
    comparison.export(model, sample_weights="sample_weight" in data)
    losses = comparison.losses(data, 3)
    np.testing.assert_allclose(losses, comparison.keras_losses(model, data), 1e-4)


def test_evaluation_leaves_out_what_is_masked(comparison, troupe, tmp_path):
    model, data = masked()
    model.compile(keras.optimizers.SGD(0.0), model.loss, metrics=["accuracy"])
    model.layers[1].trainable = False
    comparison.export(model)
    files = [f"--eval={name}={tmp_path}/{name}.npy" for name in data]
    arguments = [x for x in comparison.arguments(data, 1, *files) if "--batch" not in str(x)]
    troupe(*arguments, "--batch=3")
    expected = model.evaluate(data["x"], data["labels"], 3, verbose=0, return_dict=True)
    assert comparison.log.lines()[-2]["outputs"] == pytest.approx(expected, 1e-5)


def test_mixed_float16_follows_keras(comparison):
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        model = stack((5,), layers.Dense(8, "tanh"), layers.Dense(1, dtype="float32"))
        model.compile(keras.optimizers.SGD(0.1), "mse")
    finally:
        keras.mixed_precision.set_global_policy("float32")
    data = {"x": normal(5), "labels": normal(1)}
    comparison.export(model)
    expected = comparison.keras_losses(model, data)
    assert expected[-1] < 0.9 * expected[0]
    np.testing.assert_allclose(comparison.losses(data, 3), expected, 5e-3)


def test_adam_on_repeated_ids_equals_adam_on_one_hot_rows(comparison):
    """Keras's sparse update squares each occurrence of an id, where Adam squares their sum."""
    looked_up = stack((3,), layers.Embedding(4, 2), dtype="int32")
    multiplied = stack((3, 4), layers.Dense(2, use_bias=False))
    multiplied.set_weights(looked_up.get_weights())
    for model in (looked_up, multiplied):
        model.compile(keras.optimizers.Adam(0.1), "mse")
    data = {"x": classes(4, 3), "labels": normal(3, 2) + 1}
    comparison.export(looked_up)
    expected = comparison.keras_losses(multiplied, data | {"x": np.eye(4, dtype="f")[data["x"]]})
    np.testing.assert_allclose(comparison.losses(data, 2), expected, 1e-4)
    assert not np.allclose(comparison.keras_losses(looked_up, data), expected, 1e-2)


def test_batch_norm_per_worker_is_an_option(comparison):
    model, data = noisy()
    comparison.export(model, per_worker_batch_norm=True)
    expected = comparison.keras_losses(model, data)
    np.testing.assert_allclose(comparison.losses(data, 1), expected, 1e-4)
    assert not np.allclose(comparison.losses(data, 3), expected, 1e-2)
    assert len(set(comparison.log.hashes())) == 1


@pytest.mark.parametrize(
    ("loss", "op"),
    [
        (lambda y, p: ops.mean(ops.exp(p @ ops.transpose(y)), -1), "MatMul"),
        (lambda y, p: ops.mean(ops.square(p[1:] - y[:-1]), -1), "StridedSlice"),
        (lambda y, p: ops.mean(ops.square(ops.cumsum(p, 0) - y), -1), "Cumsum"),
        (
            lambda y, p: ops.mean(y * tf.gather(p, tf.roll(tf.range(tf.shape(p)[0]), 1, 0)), -1),
            "Roll",
        ),
    ],
)
def test_a_loss_that_relates_rows_trains_on_one_worker_only(comparison, troupe, loss, op):
    model = stack((5,), layers.Dense(2))
    model.compile("sgd", loss)
    data = {"x": normal(5), "labels": normal(2)}
    comparison.export(model)
    assert f"({op}) relates rows" in troupe.finish(*comparison.arguments(data, 2))[2]
    losses = comparison.losses(data, 1)
    np.testing.assert_allclose(losses, comparison.keras_losses(model, data), 1e-4)


def test_a_train_step_of_the_models_own_is_refused(comparison):
    class Adversarial(keras.Sequential):
        def train_step(self, data):
            return {}

    model = Adversarial([keras.Input((2,)), layers.Dense(1)])
    model.compile("sgd", "mse")
    with pytest.raises(ValueError, match="Adversarial has a train_step of its own"):
        comparison.export(model)


def test_a_subclass_is_given_its_inputs_and_keeps_how_it_was_compiled(comparison, tmp_path):
    class Plain(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(2)

        def call(self, x):
            return self.dense(x)

    model = Plain()
    model.compile("adam", "mae")
    optimizer = model.optimizer
    inputs = keras.Input((5,), name="x")
    export_training.export_training(model, "mse", "sgd", tmp_path / "model", inputs=inputs)
    assert (model.loss, model.optimizer) == ("mae", optimizer)
    data = {"x": normal(5), "labels": normal(2)}
    model.compile("sgd", "mse")
    losses = comparison.losses(data, 2)
    np.testing.assert_allclose(losses, comparison.keras_losses(model, data), 1e-4)


def test_the_command_takes_how_a_file_was_compiled(comparison, tmp_path):
    model, data = two_of_each()
    model.save(tmp_path / "model.keras")
    exported = export(tmp_path / "model.keras", tmp_path / "model")
    assert exported.returncode == 0, exported.stderr
    losses = comparison.losses(data, 2)
    np.testing.assert_allclose(losses, comparison.keras_losses(model, data), 1e-4)


def test_a_model_that_is_not_compiled_needs_a_loss(tmp_path):
    stack((2,), layers.Dense(1)).save(tmp_path / "model.keras")
    files = [tmp_path / "model.keras", tmp_path / "model"]
    assert "give --loss and --optimizer" in export(*files).stderr
    assert export(*files, "--loss=mse", "--optimizer=sgd", "--learning-rate=0.5").returncode == 0
