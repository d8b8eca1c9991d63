#!/usr/bin/env python3
"""Load what `troupe train` has saved back into the Keras model that was exported."""

import argparse
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from tensorflow.core.protobuf import trackable_object_graph_pb2


class _Entry(NamedTuple):
    """A variable of a model or of a checkpoint."""

    path: str
    dtype: str
    shape: tuple[int, ...]
    # Its key in the checkpoint, or the Keras variable.
    place: Any

    def role(self) -> str:
        """Such as "kernel" or "momentum". Keras numbers the names anew in each process."""
        return re.split("[/_]", self.path.rstrip("_0123456789"))[-1]

    def fits(self, other: "_Entry") -> bool:
        return (self.role(), self.dtype, self.shape) == (other.role(), other.dtype, other.shape)

    def __str__(self) -> str:
        return f"'{self.path}', {self.dtype}{list(self.shape)}"


def _entries_of(variables: Sequence[Any]) -> list[_Entry]:
    unique = {id(each.value): each for each in variables}.values()
    return [
        _Entry(each.value.name.removesuffix(":0"), each.value.dtype.name, tuple(each.shape), each)
        for each in unique
    ]


def _saved_entries(reader: Any) -> list[_Entry]:
    """The exporter lists the model's variables, then the optimizer's, and then any others."""
    graph = trackable_object_graph_pb2.TrackableObjectGraph()
    if reader.has_tensor("_CHECKPOINTABLE_OBJECT_GRAPH"):
        graph.ParseFromString(reader.get_tensor("_CHECKPOINTABLE_OBJECT_GRAPH"))
    paths = {x.checkpoint_key: x.full_name for node in graph.nodes for x in node.attributes}
    dtypes, shapes = reader.get_variable_to_dtype_map(), reader.get_variable_to_shape_map()
    keys = (f"state/{i}/.ATTRIBUTES/VARIABLE_VALUE" for i in itertools.count())
    return [
        _Entry(paths[key], dtypes[key].name, tuple(shapes[key]), key)
        for key in itertools.takewhile(paths.__contains__, keys)
    ]


def _split(saved: Sequence[_Entry]) -> tuple[list[_Entry], list[_Entry]]:
    """The model's variables and the optimizer's, whose first counts the steps."""
    counters = [each for each in saved if re.fullmatch(r"[^/]+/iteration", each.path)]
    if not counters:
        raise ValueError("it does not come from export_training")
    first = saved.index(counters[0])
    scopes = tuple(each.path.removesuffix("iteration") for each in counters)
    last = max(i for i, each in enumerate(saved) if each.path.startswith(scopes))
    return list(saved[:first]), list(saved[first : last + 1])


def _difference(own: Sequence[_Entry], saved: Sequence[_Entry]) -> str | None:
    for ours, theirs in itertools.zip_longest(own, saved):
        if ours is None:
            return f"the save has more variables, from {theirs} on"
        if theirs is None:
            return f"the save lacks {ours}"
        if not ours.fits(theirs):
            return f"the save has {theirs} in the place of {ours}"
    return None


def _reordering(own: Sequence[_Entry], saved: Sequence[_Entry]) -> str | None:
    """Layers of equal shapes would silently get each other's weights."""
    ours, theirs = (["/".join(x.path.split("/")[-2:]) for x in each] for each in (own, saved))
    if sorted(ours) != sorted(theirs):
        return None
    pairs = ((a, b) for a, b in zip(ours, theirs, strict=True) if a != b)
    return next((f"the save has '{b}' in the place of '{a}'" for a, b in pairs), None)


def _matched(model: Any, reader: Any, optimizer: bool) -> list[tuple[_Entry, _Entry]]:
    saved, saved_optimizer = _split(_saved_entries(reader))
    own = _entries_of(model.variables)
    if difference := _difference(own, saved) or _reordering(own, saved):
        raise ValueError(f"it was trained with another architecture: {difference}")
    if optimizer and getattr(model, "optimizer", None) is not None:
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        own_optimizer = _entries_of(model.optimizer.variables)
        if difference := _difference(own_optimizer, saved_optimizer):
            raise ValueError(
                f"it was trained with another optimizer, or other trainable layers: {difference}; "
                "optimizer=False, or --no-optimizer, loads the model's variables alone"
            )
        own, saved = own + own_optimizer, saved + saved_optimizer
    return list(zip(own, saved, strict=True))


def load_trained(model: Any, folder: str | Path, *, optimizer: bool = True) -> None:
    """Gives `model` the variables of the SavedModel in `folder`, and its optimizer their state.

    `model` is the one that was exported, or one that was loaded or built like it. If it differs,
    this raises ValueError and changes no variable. Without `optimizer`, or if the model is not
    compiled, the optimizer's state is left out.
    """
    if not model.built:
        raise ValueError("the model has no variables yet; build it, or call it on a batch, first")
    checkpoint = Path(folder, "variables", "variables")
    if not checkpoint.with_suffix(".index").is_file():
        raise FileNotFoundError(f"{folder}: it holds no SavedModel with variables")
    try:
        reader = tf.train.load_checkpoint(str(checkpoint))
        pairs = _matched(model, reader, optimizer)
        values = [(own.place, reader.get_tensor(saved.place)) for own, saved in pairs]
    except ValueError as error:
        raise ValueError(f"{folder}: {error}") from None
    except (tf.errors.OpError, RuntimeError, IndexError) as error:
        raise OSError(f"{folder}: cannot read its variables: {error}") from None
    for variable, value in values:
        variable.assign(value)
    for layer in model._flatten_layers():
        # It computes with copies of its variables.
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the .keras or .h5 file that was exported")
    parser.add_argument("folder", type=Path, help="what `troupe train --save` has written")
    parser.add_argument("result", type=Path, help="the .keras file to write")
    parser.add_argument(
        "--no-optimizer", action="store_true", help="leave out the optimizer's state"
    )
    args = parser.parse_args()
    try:
        model = keras.saving.load_model(args.model)
        load_trained(model, args.folder, optimizer=not args.no_optimizer)
        model.save(args.result)
    except (ValueError, TypeError, OSError) as error:
        parser.exit(1, f"error: InvalidArgument: {error}\n")


if __name__ == "__main__":
    main()
