"""Makes a Python script time a runtime as `troupe bench model --json` does, with its flags."""

import argparse
import json
import multiprocessing
import threading
import time
from array import array
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

MIN_TIMED_CALLS = 3

Call = Callable[[], Any]
Inputs = dict[str, Any]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", type=Path)
    parser.add_argument("--signature")
    parser.add_argument("--tags", default="serve")
    parser.add_argument("--input", action="append", default=[], metavar="KEY=FILE")
    parser.add_argument("--output", action="append", default=[], metavar="KEY=FILE")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--inter-op-threads", type=int, required=True)
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--requests", type=Path)
    return parser


def files_of(bindings: list[str]) -> dict[str, str]:
    return dict(binding.split("=", 1) for binding in bindings)


def read_inputs(args: argparse.Namespace) -> Inputs:
    return {key: np.load(file) for key, file in files_of(args.input).items()}


def save(files: dict[str, str], outputs: list[Any]) -> None:
    for file, output in zip(files.values(), map(np.asarray, outputs), strict=True):
        np.save(file, output.astype("S") if output.dtype == object else output)


def memory_bytes(field: str) -> int:
    """VmRSS is what is resident, and VmHWM the most that has been."""
    words = Path("/proc/self/status").read_text().split()
    return 1024 * int(words[words.index(f"{field}:") + 1])


def _times_s(call: Call, end: float, min_calls: int) -> "array[float]":
    times = array("f")
    now = time.perf_counter
    while (start := now()) < end or len(times) < min_calls:
        call()
        times.append(now() - start)
    return times


def median_us(call: Call, seconds: float) -> float:
    _times_s(call, time.perf_counter() + seconds / 10, 1)
    times = _times_s(call, time.perf_counter() + seconds, MIN_TIMED_CALLS)
    return 1e6 * float(np.median(times))


def time_requests(args: argparse.Namespace, prepare: Callable[[Inputs], Call]) -> float:
    """The median of one call for each request. A call returns the outputs that are to be saved."""
    times = []
    for file in sorted(args.requests.glob("*.npz"), key=lambda file: (len(file.name), file.name)):
        call = prepare(read_inputs(args) | dict(np.load(file)))
        start = time.perf_counter()
        outputs = call()
        times.append(time.perf_counter() - start)
    save(files_of(args.output), outputs)
    return 1e6 * float(np.median(times))


def time_model(args: argparse.Namespace, prepare: Callable[[Inputs], Call]) -> float:
    """The median time of a call, for the requests or else for the inputs."""
    if args.requests:
        return time_requests(args, prepare)
    call = prepare(read_inputs(args))
    save(files_of(args.output), call())
    return median_us(call, args.seconds)


def calls_per_s(calls: list[Call], seconds: float, forks: bool) -> float:
    """Each call is repeated by a thread, or by a fork, which Python's lock does not hold up."""
    context = multiprocessing.get_context("fork")
    counts, starts, ends = (context.RawArray("d", len(calls)) for _ in range(3))
    warm = context.Barrier(len(calls), timeout=600)

    def repeat(index: int) -> None:
        _times_s(calls[index], time.perf_counter() + seconds / 10, 1)
        warm.wait()
        starts[index] = time.perf_counter()
        counts[index] = len(_times_s(calls[index], starts[index] + seconds, MIN_TIMED_CALLS))
        ends[index] = time.perf_counter()

    kind = context.Process if forks else threading.Thread
    callers = [kind(target=repeat, args=(i,), daemon=True) for i in range(len(calls))]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    if not all(counts):
        raise RuntimeError("a caller failed")
    return float(sum(counts) / (max(ends) - min(starts)))


def report(**figures: object) -> None:
    print(json.dumps(figures))
