#!/usr/bin/env python3
"""Export a Keras model as a SavedModel that `troupe train` can train on several workers.

It gets three signatures: `train`, `evaluate` and `serving_default`. Their inputs have the names of
the model's inputs, and `labels`, or `labels_0`, `labels_1`, ... for a model with several outputs.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

Tensors = dict[str, tf.Tensor]

GROUP_INPUTS = ("group_size", "group_key")


def _kind_of(loss: Any) -> str:
    """Such as "sparsecategoricalcrossentropy", for Keras's loss classes and functions alike."""
    return str(getattr(loss, "__name__", type(loss).__name__)).replace("_", "").lower()


def _per_output(model: Any, given: Any, what: str) -> list[Any]:
    """Keras takes one value for all outputs, a list, or a dict by name."""
    count = len(model.outputs)
    if isinstance(given, dict):
        names = sorted(model.output) if isinstance(model.output, dict) else model.output_names
        if set(given) != set(names):
            raise ValueError(f"the outputs are {names}, but there are {what} for {list(given)}")
        return [given[name] for name in names]
    listed = list(given) if isinstance(given, list | tuple) else [given] * count
    if len(listed) != count:
        raise ValueError(f"the model has {count} outputs, but there are {len(listed)} {what}")
    return listed


def _label_spec(loss: Any, output: Any, name: str) -> tf.TensorSpec:
    if _kind_of(loss).startswith("sparse"):
        return tf.TensorSpec(output.shape[:-1], tf.int32, name)
    return tf.TensorSpec(output.shape, tf.float32, name)


def _hits(loss: Any, labels: tf.Tensor, output: tf.Tensor) -> tf.Tensor | None:
    """Which predictions are right, if the loss is one for classification."""
    kind = _kind_of(loss)
    if kind.startswith("sparsecategorical"):
        return tf.argmax(output, -1, output_type=labels.dtype) == labels
    if kind.startswith("categorical"):
        return tf.argmax(output, -1) == tf.argmax(labels, -1)
    if kind.startswith("binary"):
        threshold = 0.0 if getattr(loss, "from_logits", False) else 0.5
        return (output > threshold) == (labels > 0.5)
    return None


def _group_means(values: Sequence[tf.Tensor], batch: Tensors) -> list[tf.Tensor]:
    return [
        tf.raw_ops.CollectiveReduceV2(
            input=tf.convert_to_tensor(value),
            group_size=batch["group_size"],
            group_key=batch["group_key"],
            instance_key=batch["group_key"] * 1000 + index,
            ordering_token=[],
            merge_op="Add",
            final_op="Div",
        )
        for index, value in enumerate(values)
    ]


class _Steps:
    """The three signatures of one model."""

    def __init__(
        self,
        model: Any,
        loss: Any,
        optimizer: Any,
        input_names: Sequence[str] | None,
        loss_weights: Any,
    ) -> None:
        if not getattr(model, "inputs", None):
            raise ValueError(
                "the model has no declared inputs; wrap it: "
                "x = keras.Input(SHAPE); model = keras.Model(x, model(x))"
            )
        self.model = model
        self.optimizer = keras.optimizers.get(optimizer)
        if not self.optimizer.built:
            self.optimizer.build(model.trainable_variables)

        names = input_names or [tensor.name for tensor in model.inputs]
        if len(names) != len(model.inputs):
            raise ValueError(f"the model has {len(model.inputs)} inputs, not {len(names)}")
        self.inputs = [
            tf.TensorSpec(tensor.shape, tensor.dtype, name)
            for tensor, name in zip(model.inputs, names, strict=True)
        ]

        count = len(model.outputs)
        self.suffixes = [""] if count == 1 else [f"_{i}" for i in range(count)]
        self.losses = [keras.losses.get(each) for each in _per_output(model, loss, "losses")]
        self.loss_weights = _per_output(model, loss_weights or 1.0, "loss weights")
        self.labels = [
            _label_spec(each, output, "labels" + suffix)
            for each, output, suffix in zip(self.losses, model.outputs, self.suffixes, strict=True)
        ]

    def outputs(self, batch: Tensors, training: bool) -> list[tf.Tensor]:
        values = [batch[spec.name] for spec in self.inputs]
        inputs = keras.tree.pack_sequence_as(self.model.input, values) if values[1:] else values[0]
        return list(keras.tree.flatten(self.model(inputs, training=training)))

    def loss(self, batch: Tensors, outputs: Sequence[tf.Tensor]) -> tf.Tensor:
        terms = []
        for i, each in enumerate(self.losses):
            term = tf.reduce_mean(each(batch[self.labels[i].name], outputs[i]))
            if getattr(each, "reduction", None) == "sum":
                # The workers' losses are averaged, and these have to add up.
                term *= tf.cast(batch.get("group_size", 1), term.dtype)
            terms.append(term if self.loss_weights[i] == 1 else term * self.loss_weights[i])
        return tf.add_n([*terms, *self.model.losses])

    def running_statistics(self) -> list[Any]:
        """The float variables that the forward pass itself writes, as batch normalisation does."""
        graph = _trace(lambda batch: self.outputs(batch, training=True), self.inputs).graph
        written = {op.inputs[0].ref() for op in graph.get_operations() if "Assign" in op.type}
        handles = {id(outer) for outer, inner in graph.captures if inner.ref() in written}
        return [
            variable
            for variable in self.model.non_trainable_variables
            if id(variable.value.handle) in handles and "float" in variable.dtype
        ]

    def train(self, batch: Tensors, statistics: Sequence[Any]) -> Tensors:
        with tf.GradientTape() as tape:
            loss = self.loss(batch, self.outputs(batch, training=True))
        weights = self.model.trainable_variables
        found = [
            pair
            for pair in zip(tape.gradient(loss, weights), weights, strict=True)
            if pair[0] is not None
        ]
        # Each worker has seen other rows. Averaging the statistics too keeps all replicas equal.
        mean_loss, *means = _group_means([loss, *(g for g, _ in found), *statistics], batch)
        self.optimizer.apply(means[: len(found)], [weight for _, weight in found])
        for variable, mean in zip(statistics, means[len(found) :], strict=True):
            variable.assign(mean)
        return {"loss": mean_loss}

    def evaluate(self, batch: Tensors) -> Tensors:
        outputs = self.outputs(batch, training=False)
        results = {"loss": self.loss(batch, outputs)}
        for i, suffix in enumerate(self.suffixes):
            hits = _hits(self.losses[i], batch[self.labels[i].name], outputs[i])
            if hits is not None:
                results["accuracy" + suffix] = tf.reduce_mean(tf.cast(hits, tf.float32))
        return results

    def predict(self, batch: Tensors) -> Tensors:
        outputs = self.outputs(batch, training=False)
        return {"output" + suffix: outputs[i] for i, suffix in enumerate(self.suffixes)}


def _trace(body: Any, specs: Sequence[tf.TensorSpec]) -> Any:
    function = tf.function(lambda **batch: body(batch), autograph=False)
    return function.get_concrete_function(**{spec.name: spec for spec in specs})


def export_training(
    model: Any,
    loss: Any,
    optimizer: Any,
    folder: str | Path,
    input_names: Sequence[str] | None = None,
    loss_weights: Any = None,
) -> None:
    """Writes `model` with a data-parallel training step to `folder`.

    `loss`, `loss_weights` and `optimizer` are what `model.compile` takes. Labels are int32 class
    numbers for the sparse losses, and float32 of the output's shape for all others.
    """
    steps = _Steps(model, loss, optimizer, input_names, loss_weights)
    statistics = steps.running_statistics()
    examples = [*steps.inputs, *steps.labels]
    group = [tf.TensorSpec([], tf.int32, name) for name in GROUP_INPUTS]
    signatures = {
        "train": _trace(lambda batch: steps.train(batch, statistics), [*examples, *group]),
        "evaluate": _trace(steps.evaluate, examples),
        "serving_default": _trace(steps.predict, steps.inputs),
    }
    root = tf.Module()
    root.state = [variable.value for variable in model.variables + steps.optimizer.variables]
    tf.saved_model.save(root, str(folder), signatures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .keras or .h5 file")
    parser.add_argument("folder", type=Path, help="where to write the SavedModel")
    parser.add_argument("--loss", help="such as mse [what the model was compiled with]")
    parser.add_argument("--optimizer", help="such as adam [what the model was compiled with]")
    parser.add_argument("--learning-rate", type=float, help="[the optimizer's own]")
    parser.add_argument("--input-names", help="comma-separated [the names of the model's inputs]")
    args = parser.parse_args()
    try:
        model = keras.saving.load_model(args.model)
        loss = args.loss or getattr(model, "loss", None)
        optimizer = keras.optimizers.get(args.optimizer or getattr(model, "optimizer", None))
        if loss is None or optimizer is None:
            parser.error("the model is not compiled, so give --loss and --optimizer")
        if args.learning_rate is not None:
            optimizer.learning_rate = args.learning_rate
        names = args.input_names.split(",") if args.input_names else None
        weights = (model.get_compile_config() or {}).get("loss_weights")
        export_training(model, loss, optimizer, args.folder, names, weights)
    except (ValueError, TypeError, OSError) as error:
        parser.exit(1, f"error: InvalidArgument: {args.model}: {error}\n")


if __name__ == "__main__":
    main()
