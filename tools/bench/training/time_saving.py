"""Times how long a save of 300 MB pauses the steps, beside a copy of that size in memory."""

import argparse
import itertools
import math
import statistics
import time

import numpy as np
from harness import print_header, print_row
from jobs import Job, gaps_s, usual_step_s

MODELS = ["frozen_300", "sparse_300", "dense_300"]
BYTES = 300_000_000
# Long enough for a disk to finish one save before the next is due.
INTERVAL_S = 3


def copy_s() -> float:
    """The copy goes to newly allocated memory, as a save's must."""
    source = np.ones(BYTES, "uint8")
    times = []
    for _ in range(5):
        start = time.perf_counter()
        copy = source.copy()
        times.append(time.perf_counter() - start)
        del copy
    return statistics.median(times)


def save_pauses_s(args: argparse.Namespace, model: str, workers: int) -> tuple[float, list[float]]:
    """The usual step, and by how much the slowest step during each save exceeds it."""
    with Job(args, model) as job:
        job.train(f"--workers={workers}")
        steps = job.await_steps(workers, count=5, seconds=0.5)
        step_s = usual_step_s(steps)
        every = math.ceil(INTERVAL_S / statistics.mean(gaps_s(steps[1:])))
    with Job(args, model) as job:
        flags = f"--save={job.folder}/saved", f"--checkpoint-every={every}"
        job.train(f"--workers={workers}", *flags)
        job.await_condition(lambda: len(job.logged("saved")) >= max(args.rounds // 3, 1))
        job.await_steps(workers)
    pauses = []
    for saved in job.logged("saved"):
        end = sum(step["time_s"] < saved["time_s"] for step in job.steps) + 1
        pauses.append(max(gaps_s(job.steps[saved["steps_done"] - 1 : end])) - step_s)
    return step_s, pauses


def time_saving(args: argparse.Namespace) -> list[str]:
    missed = []
    print_header("Save", "Workers", "Step", "Median pause", "Worst", "Target: a copy")
    for model, workers in itertools.product(MODELS, (1, 2)):
        if args.model not in (None, model):
            continue
        step_s, pauses = save_pauses_s(args, model, workers)
        median, target_s = statistics.median(pauses), copy_s()
        cells = (f"{each * 1000:.1f} ms" for each in (step_s, median, max(pauses), target_s))
        print_row(f"`{model}`", workers, *cells)
        if median > target_s:
            missed.append(f"a save of {model} on {workers} workers")
    return missed
