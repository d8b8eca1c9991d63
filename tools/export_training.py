#!/usr/bin/env python3
"""Export a Keras model as a SavedModel that `troupe train` can train on several workers.

It gets three signatures: `train`, `evaluate` and `serving_default`. Their inputs have the names of
the model's inputs, and `labels`, or `labels_0`, `labels_1`, ... for a model with several outputs.
"""

import argparse
import contextlib
import inspect
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import tensorflow as tf
from tensorflow.python.autograph.core import ag_ctx
from whole_batch import Group, WholeBatch

Tensors = dict[str, tf.Tensor]

GROUP_INPUTS = ("group_size", "group_key")


def _kind_of(loss: Any) -> str:
    """Such as "sparsecategoricalcrossentropy", for Keras's loss classes and functions alike."""
    return str(getattr(loss, "__name__", type(loss).__name__)).replace("_", "").lower()


def _loss_of_each(model: Any, outputs: Any) -> list[Any]:
    """Keras takes one loss for all outputs, a list, or a dict by name."""
    given, count = model.loss, len(keras.tree.flatten(outputs))
    if isinstance(given, dict):
        names = sorted(outputs) if isinstance(outputs, dict) else model.output_names
        if set(given) != set(names):
            raise ValueError(f"the outputs are {names}, but there are losses for {list(given)}")
        return [given[name] for name in names]
    listed = list(given) if isinstance(given, list | tuple) else [given] * count
    if len(listed) != count:
        raise ValueError(f"the model has {count} outputs, but there are {len(listed)} losses")
    return listed


def _label_spec(loss: Any, shape: Sequence[int | None], name: str) -> tf.TensorSpec:
    if _kind_of(loss).startswith("sparse"):
        return tf.TensorSpec(shape[:-1], tf.int32, name)
    return tf.TensorSpec(shape, tf.float32, name)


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


def _accuracy(name: str, hits: tf.Tensor, output: tf.Tensor) -> Tensors:
    mask = getattr(output, "_keras_mask", None)
    if mask is None:
        return {name: tf.reduce_mean(tf.cast(hits, tf.float32))}
    counted = tf.cast(tf.boolean_mask(hits, mask), tf.float32)
    return {name: tf.reduce_mean(counted), name + "_weight": tf.size(counted)}


def _overrides(model: Any, method: str) -> bool:
    return getattr(getattr(model, method), "__func__", None) is not getattr(keras.Model, method)


@contextlib.contextmanager
def _compiled(model: Any, loss: Any, optimizer: Any, loss_weights: Any) -> Iterator[None]:
    """Has Keras build the loss and the optimizer, and then restores how the model was compiled."""
    before = model._compile_config.config if model.compiled else {}
    own_loss, own_optimizer = getattr(model, "loss", None), getattr(model, "optimizer", None)
    if optimizer is None and own_optimizer is None:
        raise ValueError("the model is not compiled, so it needs a loss and an optimizer")
    keeps_loss = loss is None or loss is own_loss
    if keeps_loss and loss_weights is None and (optimizer is None or optimizer is own_optimizer):
        yield
        return
    if keeps_loss:
        loss = own_loss
        loss_weights = before.get("loss_weights") if loss_weights is None else loss_weights
    model.compile(optimizer or own_optimizer, loss, loss_weights, jit_compile=False)
    try:
        yield
    finally:
        if before:
            model.compile(**before | {"optimizer": own_optimizer, "auto_scale_loss": False})


def _inlining_functions() -> Any:
    """Has a nested tf.function trace its ops into its caller, where WholeBatch sees them."""

    def call(function: Any, *args: Any, **kwargs: Any) -> Any:
        enabled = ag_ctx.ControlStatusCtx(ag_ctx.Status.ENABLED)
        body = tf.__internal__.autograph.tf_convert(function.python_function, enabled)
        return body(*args, **kwargs)

    return mock.patch.object(type(tf.function(call)), "__call__", call)


def _per_worker(whole: WholeBatch) -> Any:
    layer = keras.layers.BatchNormalization
    return mock.patch.object(layer, "call", whole.per_worker()(layer.call))


class _Steps:
    """The three signatures of one compiled model."""

    def __init__(
        self,
        model: Any,
        inputs: Any,
        labels: Any,
        input_names: Sequence[str] | None,
        sample_weights: bool,
    ) -> None:
        if _overrides(model, "train_step"):
            raise ValueError(
                f"{type(model).__name__} has a train_step of its own, which cannot be split among "
                "workers; override compute_loss instead"
            )
        if inputs is None and not getattr(model, "inputs", None):
            raise ValueError(
                "the model has no declared inputs; call export_training from Python, "
                "with inputs=keras.Input(SHAPE)"
            )
        self.model = model
        if inputs is None:
            inputs = model.input if model.inputs[1:] else model.inputs[0]
        self.symbolic_inputs = inputs
        self.symbolic_outputs = model(inputs)
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        # The state of such a layer has a place for each row of a batch.
        self.stateful = next(
            (each for each in model._flatten_layers() if getattr(each, "stateful", False)), None
        )

        flat = keras.tree.flatten(inputs)
        names = input_names or [tensor.name for tensor in flat]
        if len(names) != len(flat):
            raise ValueError(f"the model has {len(flat)} inputs, not {len(names)}")
        rows = flat[0].shape[0] if self.stateful else None
        self.inputs = [
            tf.TensorSpec([rows, *tensor.shape[1:]], tensor.dtype, name)
            for tensor, name in zip(flat, names, strict=True)
        ]

        outputs = keras.tree.flatten(self.symbolic_outputs)
        self.suffixes = [""] if len(outputs) == 1 else [f"_{i}" for i in range(len(outputs))]
        self.losses = [keras.losses.get(x) for x in _loss_of_each(model, self.symbolic_outputs)]
        self.labels = [
            _label_spec(each, [rows, *output.shape[1:]], "labels" + suffix)
            for each, output, suffix in zip(self.losses, outputs, self.suffixes, strict=True)
        ]
        if labels is not None:
            self.labels = [
                tf.TensorSpec([rows, *given.shape[1:]], given.dtype, usual.name)
                for given, usual in zip(keras.tree.flatten(labels), self.labels, strict=True)
            ]
        weights = tf.TensorSpec([rows, *outputs[0].shape[1:-1]], tf.float32, "sample_weight")
        self.weights = [weights] if sample_weights else []
        if model.loss is None:
            self.drop_unused_labels()

    def examples(self) -> list[tf.TensorSpec]:
        return [*self.inputs, *self.labels, *self.weights]

    def drop_unused_labels(self) -> None:
        """A loss from add_loss or compute_loss alone may need none, as an autoencoder's."""
        graph = _trace(lambda batch: self.forward(batch, True)[1], self.examples()).graph
        if not any(graph.get_operation_by_name(x.name).outputs[0].consumers() for x in self.labels):
            self.labels = []

    def packed_inputs(self, batch: Tensors) -> Any:
        return keras.tree.pack_sequence_as(
            self.symbolic_inputs, [batch[x.name] for x in self.inputs]
        )

    def forward(self, batch: Tensors, training: bool) -> tuple[Any, tf.Tensor]:
        """The outputs and the loss, as in Keras's own steps."""
        x = self.packed_inputs(batch)
        y_pred = self.model(x, training=training)
        labels = [batch[spec.name] for spec in self.labels]
        y = keras.tree.pack_sequence_as(y_pred, labels) if labels else None
        takes_mode = "training" in inspect.signature(self.model.compute_loss).parameters
        mode = {"training": training} if takes_mode else {}
        return y_pred, self.model.compute_loss(x, y, y_pred, batch.get("sample_weight"), **mode)

    def train(self, batch: Tensors, per_worker_batch_norm: bool, dense_gradients: bool) -> Tensors:
        optimizer, weights = self.model.optimizer, self.model.trainable_weights
        variables = [weight.value for weight in weights]
        if self.stateful:
            _note_one_worker(f"layer '{self.stateful.name}' is stateful")
            reported, total = self.training_losses(batch)
            gradients = tf.gradients(optimizer.scale_loss(total), variables)
        else:
            group = Group(*(batch[name] for name in GROUP_INPUTS))
            whole = WholeBatch(group, [batch[spec.name] for spec in self.examples()])
            batch_norm = _per_worker(whole) if per_worker_batch_norm else contextlib.nullcontext()
            with whole.tracing(), _inlining_functions(), batch_norm:
                reported, total = self.training_losses(batch)
            if op := whole.obstacle(total):
                note = _note_one_worker(f"'{op.name}' ({op.type}) relates rows to each other")
                tf.raw_ops.Assert(condition=group.size == 1, data=[note])
            gradients = whole.gradients(optimizer.scale_loss(total), variables, dense_gradients)
        optimizer.apply_gradients(zip(gradients, weights, strict=True))
        return {"loss": reported}

    def training_losses(self, batch: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        """Of a loss without a reduction, Keras reports the mean and descends the sum."""
        loss = self.forward(batch, training=True)[1]
        return tf.reduce_mean(loss), tf.reduce_sum(loss)

    def evaluate(self, batch: Tensors) -> Tensors:
        y_pred, loss = self.forward(batch, training=False)
        results = {"loss": tf.reduce_mean(loss)}
        for i, labels in enumerate(self.labels):
            output = keras.tree.flatten(y_pred)[i]
            if (hits := _hits(self.losses[i], batch[labels.name], output)) is not None:
                results |= _accuracy("accuracy" + self.suffixes[i], hits, output)
        return results

    def predict(self, batch: Tensors) -> Tensors:
        outputs = keras.tree.flatten(self.model(self.packed_inputs(batch), training=False))
        return {"output" + suffix: outputs[i] for i, suffix in enumerate(self.suffixes)}


def _note_one_worker(cause: str) -> str:
    note = f"this step trains on one worker only, because {cause}"
    print(f"note: {note}", file=sys.stderr)
    return note


def _trace(body: Any, specs: Sequence[tf.TensorSpec]) -> Any:
    function = tf.function(lambda **batch: body(batch), autograph=False)
    return function.get_concrete_function(**{spec.name: spec for spec in specs})


def _state_of(model: Any, signatures: Sequence[Any]) -> Any:
    """What a SavedModel must hold for the signatures: variables, and tables with their files."""
    own = [variable.value for variable in model.variables + model.optimizer.variables]
    used = [variable for signature in signatures for variable in signature.graph.variables]
    root = tf.Module()
    root.state = list({id(variable): variable for variable in own + used}.values())
    root.tables = [
        each
        for each in tf.train.TrackableView(model).descendants()
        if isinstance(each, tf.saved_model.experimental.TrackableResource)
    ]
    return root


def export_training(
    model: Any,
    loss: Any,
    optimizer: Any,
    folder: str | Path,
    input_names: Sequence[str] | None = None,
    loss_weights: Any = None,
    *,
    inputs: Any = None,
    labels: Any = None,
    sample_weights: bool = False,
    per_worker_batch_norm: bool = False,
    dense_gradients: bool = False,
) -> None:
    """Writes `model` to `folder`, with Keras's training step for any number of workers.

    `loss`, `loss_weights` and `optimizer` are what `model.compile` takes, or None for what the
    model was compiled with. Labels are int32 class numbers for the sparse losses, and float32 of
    the output's shape for all others, unless `labels` has a keras.Input for each output. `inputs`
    are the same for a model that declares none.
    `sample_weights` adds the input `sample_weight`. With `per_worker_batch_norm`, batch norm sees
    only one worker's rows, which saves waiting but makes the result depend on the workers.
    With `dense_gradients`, large embeddings get a gradient for the whole table, which suits a GPU.
    """
    with _compiled(model, loss, optimizer, loss_weights):
        steps = _Steps(model, inputs, labels, input_names, sample_weights)
        group = [tf.TensorSpec([], tf.int32, name) for name in GROUP_INPUTS]
        signatures = {
            "train": _trace(
                lambda batch: steps.train(batch, per_worker_batch_norm, dense_gradients),
                steps.examples() + group,
            ),
            "serving_default": _trace(steps.predict, steps.inputs),
        }
        if _overrides(model, "test_step"):
            print("note: `evaluate` is left out, because of the model's test_step", file=sys.stderr)
        else:
            signatures["evaluate"] = _trace(steps.evaluate, steps.examples())
        tf.saved_model.save(_state_of(model, list(signatures.values())), str(folder), signatures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .keras or .h5 file")
    parser.add_argument("folder", type=Path, help="where to write the SavedModel")
    parser.add_argument("--loss", help="such as mse [what the model was compiled with]")
    parser.add_argument("--optimizer", help="such as adam [what the model was compiled with]")
    parser.add_argument("--learning-rate", type=float, help="[the optimizer's own]")
    parser.add_argument("--input-names", help="comma-separated [the names of the model's inputs]")
    parser.add_argument("--sample-weights", action="store_true", help="add the input sample_weight")
    parser.add_argument(
        "--per-worker-batch-norm",
        action="store_true",
        help="faster, but batch norm sees only one worker's rows",
    )
    parser.add_argument(
        "--dense-gradients",
        action="store_true",
        help="for a GPU: sum a large embedding's gradient as a whole, and not by rows",
    )
    args = parser.parse_args()
    try:
        model = keras.saving.load_model(args.model)
        optimizer = keras.optimizers.get(args.optimizer or getattr(model, "optimizer", None))
        if optimizer is None or not (args.loss or model.compiled):
            parser.error("the model is not compiled, so give --loss and --optimizer")
        if args.model.suffix != ".keras":
            # One from a .h5 file is tied to other variables than the model's.
            optimizer = optimizer.from_config(optimizer.get_config())
        if args.learning_rate is not None:
            optimizer.learning_rate = args.learning_rate
        export_training(
            model,
            args.loss,
            optimizer,
            args.folder,
            args.input_names.split(",") if args.input_names else None,
            (model.get_compile_config() or {}).get("loss_weights") if args.loss else None,
            sample_weights=args.sample_weights,
            per_worker_batch_norm=args.per_worker_batch_norm,
            dense_gradients=args.dense_gradients,
        )
    except (ValueError, TypeError, OSError) as error:
        parser.exit(1, f"error: InvalidArgument: {args.model}: {error}\n")


if __name__ == "__main__":
    main()
