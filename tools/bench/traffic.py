"""Workloads whose input shapes change from call to call, as a service's do."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf


@dataclass(frozen=True)
class Traffic:
    root: Any
    function: Callable[..., dict[str, Any]]
    specs: list[Any]
    requests: list[dict[str, Any]]
    is_stateful: bool = False


def _normalised(x: Any) -> Any:
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-5)


def _transformer(depth: int, width: int, vocabulary: int) -> Any:
    def weight(*shape: int) -> Any:
        return tf.Variable(np.random.normal(0, shape[0] ** -0.5, shape).astype("float32"))

    sizes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    model = tf.Module()
    model.words = weight(vocabulary, width)
    model.blocks = [[(weight(*size), weight(size[1])) for size in sizes] for _ in range(depth)]
    return model


def _block(weights: Any, heads: int, x: Any, past: Any = None) -> tuple[Any, Any]:
    """Returns the block's output, and its keys and values."""
    batch, length, width = tf.shape(x)[0], tf.shape(x)[1], weights[0][0].shape[0]
    depth = width // heads

    def dense(index: int, rows: Any) -> Any:
        return tf.einsum("bti,io->bto", rows, weights[index][0]) + weights[index][1]

    def by_head(rows: Any) -> Any:
        return tf.transpose(tf.reshape(rows, [batch, length, heads, depth]), [0, 2, 1, 3])

    query, key, value = map(by_head, tf.split(dense(0, _normalised(x)), 3, -1))
    if past is not None:
        key, value = tf.concat([past[0], key], 2), tf.concat([past[1], value], 2)
    mixed = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * depth**-0.5) @ value
    x += dense(1, tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [batch, length, width]))
    x += dense(3, tf.nn.gelu(dense(2, _normalised(x)), approximate=True))
    return x, tf.stack([key, value])


def text(depth: int = 6, heads: int = 12, vocabulary: int = 30_000) -> Traffic:
    """A sentence encoder the size of MiniLM, on one or two sentences of up to 127 tokens."""
    model = _transformer(depth, 384, vocabulary)

    def encode(tokens: Any) -> dict[str, Any]:
        x = tf.gather(model.words, tokens)
        for weights in model.blocks:
            x, _ = _block(weights, heads, x)
        return {"y": tf.reduce_mean(x, 1)}

    shapes = [(np.random.randint(1, 3), np.random.randint(5, 128)) for _ in range(120)]
    requests = [{"tokens": np.random.randint(0, vocabulary, shape, "int32")} for shape in shapes]
    return Traffic(model, encode, [tf.TensorSpec([None, None], tf.int32, "tokens")], requests)


def decoder(depth: int = 6, width: int = 512, heads: int = 8) -> Traffic:
    """One token of a language model, whose cache of keys and values grows with each call."""
    model = _transformer(depth, width, 16_000)

    def step(tokens: Any, past: Any) -> dict[str, Any]:
        x, present = tf.gather(model.words, tokens), []
        for weights, earlier in zip(model.blocks, tf.unstack(past), strict=True):
            x, now = _block(weights, heads, x, earlier)
            present.append(now)
        logits = tf.matmul(_normalised(x[:, 0]), model.words, transpose_b=True)
        return {"y": logits, "present": tf.stack(present)}

    def cache(length: Any) -> list[Any]:
        return [depth, 2, 1, heads, length, width // heads]

    requests = [
        {"tokens": np.array([[n]], "int32"), "past": np.random.rand(*cache(n)).astype("float32")}
        for n in range(1, 65)
    ]
    specs = [tf.TensorSpec([1, 1], tf.int32, "tokens"), tf.TensorSpec(cache(None), name="past")]
    return Traffic(model, step, specs, requests)


def photos(network: Any) -> Traffic:
    """A Keras classifier that resizes its own input."""
    root = tf.Module()
    root.state = [variable.value for variable in network.variables]

    def classify(pixels: Any) -> dict[str, Any]:
        return {"y": network(tf.image.resize(tf.cast(pixels, tf.float32), (224, 224)) / 255)}

    shapes = [(1, *np.random.randint(200, 400, 2), 3) for _ in range(60)]
    requests = [{"pixels": np.random.randint(0, 256, shape, "uint8")} for shape in shapes]
    return Traffic(
        root, classify, [tf.TensorSpec([1, None, None, 3], tf.uint8, "pixels")], requests
    )


def embedding(rows: int = 1_000_000, width: int = 64) -> Traffic:
    """A training step that touches 512 rows of a large table."""
    root = tf.Module()
    root.table = tf.Variable(np.random.rand(rows, width).astype("float32"))

    def step(ids: Any) -> dict[str, Any]:
        errors = tf.gather(root.table, ids) - 1
        root.table.scatter_sub(tf.IndexedSlices(0.1 * errors, ids))
        return {"y": tf.reduce_mean(errors**2)}

    requests = [{"ids": np.random.randint(0, rows, 512, "int32")} for _ in range(200)]
    return Traffic(root, step, [tf.TensorSpec([None], tf.int32, "ids")], requests, is_stateful=True)


def write_case(traffic: Traffic, folder: Path) -> None:
    """The case expects what TensorFlow gives for the last request."""
    function = tf.function(traffic.function, autograph=False).get_concrete_function(*traffic.specs)
    tf.saved_model.save(traffic.root, str(folder / "model"), function)
    (folder / "requests").mkdir(exist_ok=True)
    for number, inputs in enumerate(traffic.requests):
        np.savez(folder / f"requests/{number:03}.npz", **inputs)
    for inputs in traffic.requests if traffic.is_stateful else traffic.requests[-1:]:
        outputs = function(**inputs)
    for key, value in outputs.items():
        np.save(folder / f"{key}.npy", value)
    case = {
        "model": "model",
        "signature": "serving_default",
        "requests": "requests",
        "is_stateful": traffic.is_stateful,
        "inputs": {},
        "expect": {key: f"{key}.npy" for key in outputs},
        "rtol": 1e-3,
        "atol": 1e-3 * min(float(np.abs(value).max()) for value in outputs.values()),
    }
    (folder / "case.json").write_text(json.dumps(case, indent=1))
