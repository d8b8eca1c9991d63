#!/usr/bin/env python3
"""Export a Keras model as a SavedModel that `troupe train` can train on several workers.

It gets the signatures `train`, `evaluate` and `serving_default`. Their inputs have the names of the
model's inputs, and `labels`, or `labels_0`, `labels_1`, ... for a model with several outputs.
"""

import argparse
import contextlib
import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from keras_steps import GROUP_INPUTS, Steps, overrides, trace

# The step holds a weight for each class from the least to the greatest that has one.
_MAX_CLASSES = 10_000_000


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
    metrics = {key: before.get(key) for key in ("metrics", "weighted_metrics")}
    model.compile(optimizer or own_optimizer, loss, loss_weights, jit_compile=False, **metrics)
    try:
        yield
    finally:
        if before:
            model.compile(**before | {"optimizer": own_optimizer, "auto_scale_loss": False})


def _checked_class_weight(given: Mapping[Any, float], sample_weights: bool) -> dict[int, float]:
    if not isinstance(given, Mapping):
        raise TypeError(f"class_weight must be a dict from class to weight, got {given!r}")
    if given and sample_weights:
        raise ValueError("class weights and sample weights cannot be combined, as in Keras")
    weights = {int(number): float(weight) for number, weight in given.items()}
    for number, weight in weights.items():
        if not math.isfinite(weight) or weight < 0:
            raise ValueError(f"class {number} cannot have the weight {weight}")
        if abs(number) > _MAX_CLASSES:
            raise ValueError(f"class {number} is beyond {_MAX_CLASSES}, the last that has a weight")
    return weights


def _class_weights_in(text: str) -> dict[int, float]:
    weights = {}
    for entry in text.strip().strip("{}, ").split(","):
        try:
            number, weight = re.split("[=:]", entry.replace('"', ""))
            is_new = int(number) not in weights
            weights[int(number)] = float(weight)
        except ValueError:
            raise argparse.ArgumentTypeError(f"'{entry}' is not CLASS=WEIGHT") from None
        if not is_new:
            raise argparse.ArgumentTypeError(f"class {int(number)} is given twice")
    return weights


def _state_of(model: Any, signatures: Sequence[Any]) -> Any:
    """What a SavedModel must hold for the signatures: variables, and tables with their files."""
    own = [variable.value for variable in model.variables + model.optimizer.variables]
    used = [variable for signature in signatures for variable in signature.graph.variables]
    root = tf.Module()
    # load_trained.py relies on this name and this order.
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
    class_weight: Mapping[int, float] | None = None,
    metrics: bool = True,
    per_worker_batch_norm: bool = False,
    dense_gradients: bool = False,
) -> None:
    """Writes `model` to `folder`, with Keras's training step for any number of workers.

    `loss`, `loss_weights` and `optimizer` are what `model.compile` takes, or None for what the
    model was compiled with. Labels are int32 class numbers for the sparse losses, and float32 of
    the output's shape for all others, unless `labels` has a keras.Input for each output. `inputs`
    are the same for a model that declares none.
    `sample_weights` adds the input `sample_weight`, and `class_weight` is as for `model.fit`.
    Without `metrics`, the model's compiled metrics are left out. With `per_worker_batch_norm`,
    batch norm sees only one worker's rows, which saves waiting but makes the result depend on the
    workers.
    With `dense_gradients`, large embeddings get a gradient for the whole table, which suits a GPU.
    """
    class_weight = _checked_class_weight(
        {} if class_weight is None else class_weight, sample_weights
    )
    with _compiled(model, loss, optimizer, loss_weights):
        steps = Steps(model, inputs, labels, input_names, sample_weights, class_weight)
        if metrics:
            steps.add_metrics()
        group = [tf.TensorSpec([], tf.int32, name) for name in GROUP_INPUTS]
        signatures = {
            "train": trace(
                lambda batch: steps.train(batch, per_worker_batch_norm, dense_gradients),
                steps.examples() + group,
            ),
            "serving_default": trace(steps.predict, steps.inputs),
        }
        if overrides(model, "test_step"):
            print("note: `evaluate` is left out, because of the model's test_step", file=sys.stderr)
        else:
            signatures["evaluate"] = trace(steps.evaluate, steps.examples())
        if steps.metrics:
            signatures["metrics"] = trace(steps.metrics.results, steps.metrics.input_specs())
            signatures["metric_directions"] = trace(lambda _: steps.metrics.directions(), [])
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
        "--class-weights",
        type=_class_weights_in,
        metavar="CLASS=WEIGHT,...",
        help="weights in the training loss, as in 0=1,1=20 [1]",
    )
    parser.add_argument("--no-metrics", action="store_true", help="leave out the compiled metrics")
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
            class_weight=args.class_weights,
            metrics=not args.no_metrics,
            per_worker_batch_norm=args.per_worker_batch_norm,
            dense_gradients=args.dense_gradients,
        )
    except (ValueError, TypeError, OSError) as error:
        parser.exit(1, f"error: InvalidArgument: {args.model}: {error}\n")


if __name__ == "__main__":
    main()
