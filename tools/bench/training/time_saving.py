"""Times how long a save of 300 MB pauses the steps, beside a copy of that size in memory."""

import argparse
import itertools
import math
import mmap
import statistics
import time

from harness import print_header, print_row
from jobs import Job, gaps_s, usual_step_s

MODELS = ["frozen_300", "sparse_300", "dense_300"]
BYTES = 300_000_000
# Long enough for a disk to finish one save before the next is due.
INTERVAL_S = 3


def copies_s() -> tuple[float, float]:
    """A memcpy into new pages, as after malloc, and one into pages that are in use already."""
    source = b"\1" * BYTES

    def copy_s(target: mmap.mmap) -> float:
        start = time.perf_counter()
        target[:] = source
        return time.perf_counter() - start

    times = []
    for _ in range(5):
        with mmap.mmap(-1, BYTES, mmap.MAP_PRIVATE) as target:
            times.append((copy_s(target), copy_s(target)))
    new, used = zip(*times, strict=True)
    return statistics.median(new), statistics.median(used)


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
    print_header(
        "Save", "Workers", "Step", "Median pause", "Worst", "Target: a copy", "Bare memcpy"
    )
    for model, workers in itertools.product(MODELS, (1, 2)):
        if args.model not in (None, model):
            continue
        step_s, pauses = save_pauses_s(args, model, workers)
        median, (target_s, bare_s) = statistics.median(pauses), copies_s()
        times = step_s, median, max(pauses), target_s, bare_s
        cells = (f"{each * 1000:.1f} ms" for each in times)
        print_row(f"`{model}`", workers, *cells)
        if median > target_s:
            missed.append(f"a save of {model} on {workers} workers")
    return missed
