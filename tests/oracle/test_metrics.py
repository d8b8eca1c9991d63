"""Weights and metrics in `troupe train`, against the history of Keras's fit."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, metrics, ops

ROWS, BATCH, EPOCHS = 24, 8, 2
# Its last batch is short.
EVALUATED = 19
random = np.random.default_rng(2)


def normal(*shape):
    return random.normal(size=(ROWS, *shape)).astype("float32")


def classes(count, *shape):
    return random.integers(0, count, (ROWS, *shape), "int32")


def weights(*shape):
    return random.uniform(0, 3, (ROWS, *shape)).astype("float32")


def stack(shape, *body, dtype="float32"):
    return keras.Sequential([keras.Input(shape, name="x", dtype=dtype), *body])


class Spread(metrics.Metric):
    """Its state is a minimum, a maximum and a count that does not start at 0."""

    def __init__(self):
        super().__init__(name="spread")
        self.least, self.most = (self.add_variable((), "zeros") for _ in range(2))
        self.rows = self.add_variable((), "ones", "int32")
        self.reset_state()

    def reset_state(self):
        for variable, value in ((self.least, np.inf), (self.most, -np.inf), (self.rows, 1)):
            variable.assign(value)

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.least.assign(ops.minimum(self.least, ops.min(y_pred)))
        self.most.assign(ops.maximum(ops.max(y_pred), self.most))
        self.rows.assign_add(ops.shape(y_pred)[0])

    def result(self):
        return (self.most - self.least) / ops.cast(self.rows, "float32")


class Activity(layers.Layer):
    def __init__(self):
        super().__init__()
        self.mean = metrics.Mean(name="activity")

    def call(self, x):
        self.mean.update_state(ops.abs(x))
        return x


def binary():
    model = stack((5,), layers.Dense(4, "tanh"), Activity(), layers.Dense(1, "sigmoid"))
    plain = ["accuracy", metrics.AUC(), metrics.Precision([0.4, 0.6]), metrics.BinaryIoU()]
    weighted = ["accuracy", metrics.AUC(curve="PR"), metrics.Recall()]
    model.compile("sgd", "binary_crossentropy", None, [*plain, Spread()], weighted)
    labels = classes(2, 1).astype("float32")
    return model, {"x": normal(5), "labels": labels, "sample_weight": weights()}


def two_outputs():
    x = keras.Input((3,), name="x")
    heads = [layers.Dense(2, name="size")(x), layers.Dense(3, "softmax", name="kind")(x)]
    model = keras.Model(x, heads)
    plain = {
        "size": [metrics.RootMeanSquaredError(), metrics.R2Score()],
        "kind": [metrics.F1Score(), metrics.OneHotMeanIoU(3)],
    }
    model.compile("sgd", ["mse", "categorical_crossentropy"], [1, 0.5], plain, {"size": "mae"})
    labels = {"labels_0": normal(2), "labels_1": np.eye(3, dtype="float32")[classes(3)]}
    return model, {"x": normal(3), **labels, "sample_weight": weights()}


def masked():
    body = [layers.Embedding(5, 4, mask_zero=True), layers.Dense(3, "softmax")]
    model = stack((6,), *body, dtype="int32")
    model.compile("sgd", "sparse_categorical_crossentropy", None, ["accuracy"], ["accuracy"])
    return model, {"x": classes(5, 6), "labels": classes(3, 6), "sample_weight": weights(6)}


def troupe_history(comparison, data, *flags):
    comparison.arguments(data, 3)
    folder, files = comparison.folder, []
    for name, array in data.items():
        np.save(folder / f"eval_{name}.npy", array[:EVALUATED])
        files += [f"--data={name}={folder}/{name}.npy", f"--eval={name}={folder}/eval_{name}.npy"]
    length = [f"--batch={BATCH}", f"--epochs={EPOCHS}", "--no-shuffle", "--workers=3"]
    comparison.troupe("train", folder / "model", *files, *length, comparison.log.flag, *flags)
    return [line["outputs"] for line in comparison.log.lines() if line.get("event") == "epoch"]


def check_history(epochs, model, data, **options):
    labels = [array for name, array in data.items() if name.startswith("labels")]
    rows = (data["x"], labels if labels[1:] else labels[0], data.get("sample_weight"))
    evaluated = keras.tree.map_structure(lambda x: x if x is None else x[:EVALUATED], rows)
    options |= {"sample_weight": rows[2], "validation_data": evaluated, "shuffle": False}
    if labels[1:]:
        # For each output's loss, Keras would count a short batch like a full one.
        options["validation_batch_size"] = EVALUATED
    history = model.fit(*rows[:2], BATCH, EPOCHS, verbose=0, **options).history
    for name, values in history.items():
        size = np.size(values[0])
        keys = [name] if size == 1 else [f"{name}[{i}]" for i in range(size)]
        ours = np.squeeze([[epoch[key] for key in keys] for epoch in epochs])
        np.testing.assert_allclose(ours, np.squeeze(values), 1e-4, 1e-6, err_msg=name)


@pytest.mark.parametrize("build", [binary, two_outputs, masked])
def test_metrics_and_sample_weights_follow_keras(comparison, build):
    model, data = build()
    comparison.export(model, sample_weights=True)
    check_history(troupe_history(comparison, data), model, data)


@pytest.mark.parametrize("loss", ["sparse_categorical_crossentropy", "categorical_crossentropy"])
def test_class_weights_follow_keras(comparison, loss):
    model = stack((5,), layers.Dense(4, "softmax"))
    model.compile("sgd", loss, weighted_metrics=["accuracy"])
    labels = classes(4) if loss.startswith("sparse") else np.eye(4, dtype="float32")[classes(4)]
    data, class_weight = {"x": normal(5), "labels": labels}, {1: 5.0, 2: 0.25}
    comparison.export(model, class_weight=class_weight)
    exported = troupe_history(comparison, data)
    comparison.export(model, sample_weights=True)
    given = troupe_history(comparison, data, "--class-weights=1=5,2=0.25")
    assert given == [pytest.approx(epoch, 1e-5) for epoch in exported]
    check_history(exported, model, data, class_weight=class_weight)


def test_metrics_add_no_collective_and_no_variable(comparison):
    def exported(**options):
        comparison.export(model, **options)
        loaded = tf.saved_model.load(comparison.folder / "model")
        functions = loaded.signatures["train"].graph.as_graph_def().library.function
        kinds = [node.op for function in functions for node in function.node_def]
        return kinds.count("CollectiveReduceV2"), len(loaded.state), "metrics" in loaded.signatures

    model = stack((5,), layers.Dense(1))
    model.compile("sgd", "mse", metrics=["mae"])
    *counts, has_metrics = exported()
    assert has_metrics
    assert counts[0] > 0
    assert exported(metrics=False) == (*counts, False)


def test_metrics_that_cannot_be_merged_are_named_and_left_out(comparison, capsys):
    class Smoothed(metrics.Sum):
        def update_state(self, y_true, y_pred, sample_weight=None):
            self.total.assign(0.9 * self.total + ops.mean(y_pred))

    class Pair(metrics.MeanSquaredError):
        def result(self):
            return {"total": self.total, "count": self.count}

    def in_python(y_true, y_pred):
        return tf.reshape(tf.numpy_function(np.median, [y_pred], tf.float32), [])

    def eager(y_true, y_pred):
        return y_pred.numpy()

    model = stack((5,), layers.Dense(1))
    model.compile("sgd", "mse", metrics=[Smoothed("smoothed"), in_python, eager, Pair()])
    comparison.export(model)
    notes = capsys.readouterr().err
    assert all(f"'{name}' is left out" in notes for name in ("smoothed", "in_python", "eager"))
    epochs = troupe_history(comparison, {"x": normal(5), "labels": normal(1)})
    assert set(epochs[0]) == {"loss", "total", "count", "val_loss", "val_total", "val_count"}
    assert (epochs[0]["count"], epochs[0]["val_count"]) == (ROWS, EVALUATED)


def test_bad_class_weights_are_refused(comparison):
    model, _ = two_outputs()
    with pytest.raises(ValueError, match="one output"):
        comparison.export(model, class_weight={0: 2})
    with pytest.raises(ValueError, match="cannot be combined"):
        comparison.export(model, class_weight={0: 2}, sample_weights=True)
    with pytest.raises(ValueError, match="class 0 cannot have the weight -1"):
        comparison.export(model, class_weight={0: -1})
