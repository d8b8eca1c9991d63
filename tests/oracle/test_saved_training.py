"""What Troupe trains and saves, as TensorFlow loads it."""

import gzip
import os
import signal
from pathlib import Path

import numpy as np
import tensorflow as tf
import workloads

FASHION = Path("/usr/share/datasets/fashion-mnist")
BATCH = 120
STEPS = 2000


def group_of_one(key):
    # TensorFlow ties a key to one model for the life of the process.
    return {"group_size": tf.constant(1), "group_key": tf.constant(key)}


def step_counter(loaded):
    (counter,) = (it for it in loaded.signatures["train"].variables if "iteration" in it.name)
    return int(counter.numpy())


def read_fashion(name, header_bytes):
    unpacked = gzip.decompress((FASHION / name).read_bytes())
    return np.frombuffer(unpacked, "uint8", offset=header_bytes)


def test_tensorflow_takes_the_next_step_from_a_save(troupe, training, models, log, tmp_path):
    flags = [*training("regressor"), "--batch=40", "--no-shuffle"]
    troupe(*flags, "--steps=10", f"--save={tmp_path}/saved")
    loaded = tf.saved_model.load(tmp_path / "saved")
    assert step_counter(loaded) == 10
    rows = {key: np.load(models / f"regressor/{key}.npy") for key in ("x", "labels")}
    losses = [loaded.signatures["train"](**rows, **group_of_one(1))["loss"] for _ in range(10)]
    np.testing.assert_allclose(losses, np.load(models / "regressor/losses.npy")[10:], 1e-4)


def test_four_nodes_follow_tensorflow_through_a_kill_and_a_freeze(troupe, watch, tmp_path):
    workloads.export("train_mlp", tmp_path)
    files = {"images": "train-images-idx3-ubyte.gz", "labels": "train-labels-idx1-ubyte.gz"}
    nodes, addresses = zip(*(troupe.node("--quiet") for _ in range(4)), strict=True)
    job = watch(
        "train",
        tmp_path / "model",
        *(f"--data={key}={FASHION / name}" for key, name in files.items()),
        f"--connect={','.join(addresses)}",
        f"--batch={BATCH}",
        f"--steps={STEPS}",
        "--no-shuffle",
        f"--save={tmp_path}/saved",
    )
    for step, node, fault in ((500, nodes[0], signal.SIGKILL), (1200, nodes[2], signal.SIGSTOP)):
        job.await_step(step)
        os.kill(node.pid, fault)
    assert job.finish() == 0, job.output()
    assert [line["step"] for line in job.steps()] == list(range(1, STEPS + 1))
    assert [job.steps()[step]["members"] for step in (0, 1000, -1)] == [4, 3, 2]

    images = read_fashion(files["images"], 16).reshape(-1, BATCH, 784)
    labels = read_fashion(files["labels"], 8).reshape(-1, BATCH).astype("int32")
    batches = [{"images": x, "labels": y} for x, y in zip(images, labels, strict=True)]
    reference = tf.saved_model.load(tmp_path / "model")
    train = reference.signatures["train"]
    expected = np.array(
        [train(**batches[i % len(batches)], **group_of_one(2))["loss"] for i in range(STEPS)]
    )
    losses = np.array([line["outputs"]["loss"] for line in job.steps()])
    np.testing.assert_allclose(losses[:20], expected[:20], 0.002)
    np.testing.assert_allclose(*(x.reshape(-1, 100).mean(1) for x in (losses, expected)), 0.03)

    saved = tf.saved_model.load(tmp_path / "saved")
    assert step_counter(saved) == STEPS
    assert saved.signatures["evaluate"](**batches[0])["accuracy"] > 0.8
