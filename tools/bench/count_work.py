"""Counts the least that one call of a Keras model must do: multiply-adds, and weights to read.

Only products and convolutions count as arithmetic, so that the count stays a lower bound.
"""

import math
from collections.abc import Iterator
from typing import Any

from keras import layers

FLOAT_BYTES = 4


def _leaves(model: Any) -> Iterator[Any]:
    for layer in model.layers:
        yield from _leaves(layer) if hasattr(layer, "layers") else [layer]


def _size(weights: list[Any]) -> int:
    return sum(math.prod(weight.shape) for weight in weights)


def _multiply_adds(layer: Any) -> int:
    """For one row of the batch."""
    kernels = _size([weight for weight in layer.weights if "kernel" in weight.name])
    if not kernels:
        return 0
    if isinstance(layer, layers.RNN | layers.Bidirectional):
        return kernels * int(layer.input.shape[1])
    positions: int = math.prod(layer.output.shape[1:-1])
    if isinstance(layer, layers.MultiHeadAttention):
        # Self-attention also multiplies queries by keys, and their scores by values.
        width = int(layer.num_heads * (layer.key_dim + layer.value_dim))
        return (kernels + positions * width) * positions
    return kernels * positions


def _floats_read(layer: Any) -> int:
    if isinstance(layer, layers.Embedding):
        return int(math.prod(layer.output.shape[1:]))
    # Batch normalisation can be folded into the layer before it.
    return 0 if isinstance(layer, layers.BatchNormalization) else _size(layer.weights)


def work_of_inference(model: Any) -> dict[str, int]:
    return {
        "multiply_adds": sum(map(_multiply_adds, _leaves(model))),
        "weight_bytes": FLOAT_BYTES * sum(map(_floats_read, _leaves(model))),
    }


def work_of_training(model: Any, batch: int) -> dict[str, int]:
    """Each product has two gradients, except that the data needs none. Adam keeps two moments."""
    products = [count for count in map(_multiply_adds, _leaves(model)) if count]
    return {
        "multiply_adds": batch * (3 * sum(products) - products[0]),
        "weight_bytes": 3 * FLOAT_BYTES * _size(model.trainable_weights),
    }
