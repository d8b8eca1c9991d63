"""The steps of a compiled Keras model, as functions of a batch that TensorFlow can trace."""

import contextlib
import inspect
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from unittest import mock

import keras
import tensorflow as tf
from metric_state import Collection, MetricState, Tensors
from tensorflow.python.autograph.core import ag_ctx
from whole_batch import Group, WholeBatch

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


def _class_weights(weights: Mapping[int, float], labels: tf.Tensor, rank: int) -> tf.Tensor:
    """The weight of each label's class. `rank` is that of the output that the labels are for."""
    if labels.shape.rank == rank > 1:
        labels = labels[..., 0] if labels.shape[-1] == 1 else tf.argmax(labels, -1)
    classes = tf.cast(tf.round(labels) if labels.dtype.is_floating else labels, tf.int32)
    first, last = min(weights), max(weights)
    # The entries at both ends are for all classes beyond those that have a weight.
    table = [float(weights.get(number, 1)) for number in range(first - 1, last + 2)]
    return tf.gather(table, tf.clip_by_value(classes, first - 1, last + 1) - (first - 1))


def overrides(model: Any, method: str) -> bool:
    return getattr(getattr(model, method), "__func__", None) is not getattr(keras.Model, method)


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


class Forward(NamedTuple):
    """The loss, and then the arguments of Keras's compute_metrics."""

    loss: tf.Tensor
    x: Any
    y: Any
    y_pred: Any
    sample_weight: tf.Tensor | None


class Steps:
    """The signatures of one compiled model."""

    def __init__(
        self,
        model: Any,
        inputs: Any,
        labels: Any,
        input_names: Sequence[str] | None,
        sample_weights: bool,
        class_weight: Mapping[int, float],
    ) -> None:
        if overrides(model, "train_step"):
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
        self.class_weight: Mapping[int, float] = {}
        if model.loss is None:
            self.drop_unused_labels()
        if class_weight and len(self.labels) != 1:
            raise ValueError("class weights need a model with one output, and labels for it")
        self.class_weight = class_weight
        self.metrics = MetricState(model)

    def add_metrics(self) -> None:
        model = self.model
        has_metrics = model.metrics[1:] or self.labels[1:] or overrides(model, "compute_metrics")
        if has_metrics:
            with _inlining_functions():
                self.metrics.analyse(
                    lambda batch: self.forward(batch, training=True),
                    lambda body: trace(body, self.examples()),
                )

    def examples(self) -> list[tf.TensorSpec]:
        return [*self.inputs, *self.labels, *self.weights]

    def drop_unused_labels(self) -> None:
        """A loss from add_loss or compute_loss alone may need none, as an autoencoder's."""
        graph = trace(lambda batch: self.forward(batch, True)[0], self.examples()).graph
        if not any(graph.get_operation_by_name(x.name).outputs[0].consumers() for x in self.labels):
            self.labels = []

    def packed_inputs(self, batch: Tensors) -> Any:
        return keras.tree.pack_sequence_as(
            self.symbolic_inputs, [batch[x.name] for x in self.inputs]
        )

    def forward(self, batch: Tensors, training: bool) -> Forward:
        """As in Keras's own steps. Class weights apply to training only, as in `fit`."""
        x = self.packed_inputs(batch)
        y_pred = self.model(x, training=training)
        labels = [batch[spec.name] for spec in self.labels]
        y = keras.tree.pack_sequence_as(y_pred, labels) if labels else None
        takes_mode = "training" in inspect.signature(self.model.compute_loss).parameters
        mode = {"training": training} if takes_mode else {}
        weights = batch.get("sample_weight")
        if training and self.class_weight:
            rank = keras.tree.flatten(y_pred)[0].shape.rank
            weights = _class_weights(self.class_weight, labels[0], rank)
        loss = self.model.compute_loss(x, y, y_pred, weights, **mode)
        return Forward(loss, x, y, y_pred, weights)

    def collecting_metrics(self, batch: Tensors) -> contextlib.AbstractContextManager[Collection]:
        first = batch[self.inputs[0].name]
        return self.metrics.collecting(tf.shape(first)[0])

    def metric_outputs(self, collection: Collection, forward: Forward, share: Any) -> Tensors:
        """The compiled metrics see only this worker's rows, so they need no collective."""
        collection.take_forward_pass(share)
        with _inlining_functions():
            self.metrics.update(*forward[1:])
        return collection.outputs()

    def train(self, batch: Tensors, per_worker_batch_norm: bool, dense_gradients: bool) -> Tensors:
        with self.collecting_metrics(batch) as collection:
            forward, share = self.descend(batch, per_worker_batch_norm, dense_gradients)
            return {"loss": forward.loss} | self.metric_outputs(collection, forward, share)

    def descend(
        self, batch: Tensors, per_worker_batch_norm: bool, dense_gradients: bool
    ) -> tuple[Forward, Any]:
        """Applies the gradients. Returns the forward pass, and this worker's part of the rows."""
        optimizer, weights = self.model.optimizer, self.model.trainable_weights
        variables = [weight.value for weight in weights]
        if self.stateful:
            _note_one_worker(f"layer '{self.stateful.name}' is stateful")
            forward, total = self.training_losses(batch)
            share = 1.0
            gradients = tf.gradients(optimizer.scale_loss(total), variables)
        else:
            group = Group(*(batch[name] for name in GROUP_INPUTS))
            whole = WholeBatch(group, [batch[spec.name] for spec in self.examples()])
            batch_norm = _per_worker(whole) if per_worker_batch_norm else contextlib.nullcontext()
            with whole.tracing(), _inlining_functions(), batch_norm:
                forward, total = self.training_losses(batch)
            share = whole.share
            if op := whole.obstacle(total):
                note = _note_one_worker(f"'{op.name}' ({op.type}) relates rows to each other")
                tf.raw_ops.Assert(condition=group.size == 1, data=[note])
            gradients = whole.gradients(optimizer.scale_loss(total), variables, dense_gradients)
        optimizer.apply_gradients(zip(gradients, weights, strict=True))
        return forward, share

    def training_losses(self, batch: Tensors) -> tuple[Forward, tf.Tensor]:
        """Of a loss without a reduction, Keras reports the mean and descends the sum."""
        forward = self.forward(batch, training=True)
        return forward._replace(loss=tf.reduce_mean(forward.loss)), tf.reduce_sum(forward.loss)

    def evaluate(self, batch: Tensors) -> Tensors:
        with self.collecting_metrics(batch) as collection:
            forward = self.forward(batch, training=False)
            results = self.metric_outputs(collection, forward, 1.0)
        results["loss"] = tf.reduce_mean(forward.loss)
        for i, labels in enumerate(self.labels):
            output = keras.tree.flatten(forward.y_pred)[i]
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


def trace(body: Any, specs: Sequence[tf.TensorSpec]) -> Any:
    function = tf.function(lambda **batch: body(batch), autograph=False)
    return function.get_concrete_function(**{spec.name: spec for spec in specs})
