"""One worker of MultiWorkerMirroredStrategy, in the cluster of TF_CONFIG.

For each line {"model", "xla", "steps"} on standard input it takes so many steps in one call of a
tf.function, and prints {"step_s", "loss"}. The rows are tensors already, so no input is timed.
"""

import argparse
import functools
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from jobs import BATCH
from models import build


@functools.cache
def training_loop(strategy: Any, folder: Path, xla: bool) -> Any:
    workers, rank = strategy.num_replicas_in_sync, strategy.cluster_resolver.task_id
    with np.load(folder / "rows.npz") as rows:
        shares = (rows[key] for key in ("x", "labels"))
        x, labels = (
            tf.constant(it.reshape(-1, workers, BATCH // workers, *it.shape[1:])[:, rank])
            for it in shares
        )
    with strategy.scope():
        model, optimizer = build(folder.name)
        optimizer.build(model.trainable_variables)

    # XLA cannot compile the strategy's all-reduce on a CPU, so it gets what comes before.
    @tf.function(jit_compile=xla)
    def gradients_of(x: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(x, training=True))
            loss = tf.reduce_sum(losses) / BATCH
        gradients = tape.gradient(loss, model.trainable_variables)
        return loss, [tf.convert_to_tensor(each) for each in gradients]

    def step(batch: Any) -> Any:
        loss, gradients = gradients_of(x[batch], labels[batch])
        optimizer.apply(gradients, model.trainable_variables)
        return loss

    @tf.function
    def loop(steps: Any) -> Any:
        loss = 0.0
        for i in tf.range(steps):
            loss = strategy.run(step, (i % len(x),))
        return strategy.reduce("SUM", loss, None)

    return loop


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=0, help="for each op [all cores]")
    tf.config.threading.set_intra_op_parallelism_threads(parser.parse_args().threads)
    tf.get_logger().setLevel("ERROR")
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    for order in map(json.loads, sys.stdin):
        loop = training_loop(strategy, Path(order["model"]), order["xla"])
        start = time.perf_counter()
        loss = float(loop(tf.constant(order["steps"])))
        step_s = (time.perf_counter() - start) / order["steps"]
        print(json.dumps({"step_s": step_s, "loss": loss}), flush=True)


if __name__ == "__main__":
    main()
