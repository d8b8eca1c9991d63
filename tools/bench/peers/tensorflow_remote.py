"""A TensorFlow server on loopback or, with --connect, a client that prints microseconds per op."""

import argparse
import socket
import statistics
import time

import tensorflow as tf

CHAIN_LENGTH = 1000


def serve() -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    server = tf.distribute.Server({"worker": [address]})
    print(address, flush=True)
    server.join()


def time_chain(ones: tf.Tensor) -> float:
    start = time.perf_counter()
    total = ones
    for _ in range(CHAIN_LENGTH):
        total = tf.raw_ops.AddV2(x=total, y=ones)
    result = total.numpy()
    elapsed = time.perf_counter() - start
    assert (result == CHAIN_LENGTH + 1).all()
    return elapsed / CHAIN_LENGTH * 1e6


def measure(address: str, is_async: bool, seconds: float) -> float:
    tf.config.experimental.set_synchronous_execution(not is_async)
    tf.config.experimental_connect_to_cluster(tf.train.ClusterSpec({"worker": [address]}))
    with tf.device("/job:worker/task:0/device:CPU:0"):
        ones = tf.identity(tf.ones(16))
        assert "/job:worker" in ones.device
        time_chain(ones)
        end = time.perf_counter() + seconds
        times: list[float] = []
        while len(times) < 5 or time.perf_counter() < end:
            times.append(time_chain(ones))
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connect")
    parser.add_argument("--async", dest="is_async", action="store_true")
    parser.add_argument("--seconds", type=float, default=2)
    args = parser.parse_args()
    if args.connect:
        print(measure(args.connect, args.is_async, args.seconds))
    else:
        serve()


if __name__ == "__main__":
    main()
