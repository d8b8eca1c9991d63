"""Times how long training pauses for a lost process, a new worker or a save."""

import argparse
import os
import random
import signal
import statistics
import time
from collections.abc import Callable, Iterator, Sequence

from harness import fail_if_any, print_header, print_row
from jobs import Job, free_addresses, gaps_s, parser_for, usual_step_s
from time_joining import time_joining
from time_saving import time_saving

KILL, STOP = signal.SIGKILL, signal.SIGSTOP
# The model, the number of workers, the fault, and the target in seconds.
WORKER_FAULTS = [
    ("mlp", 4, KILL, 0.25),
    ("mlp", 4, STOP, 5),
    ("frozen_300", 6, KILL, 0.3),
    ("sparse_300", 6, KILL, 0.3),
    ("dense_300", 6, KILL, 0.3),
]
COORDINATOR_FAULTS = [("mlp", 3, KILL, 5), ("mlp", 3, STOP, 5), ("sparse_300", 3, KILL, 5)]

# Yields the usual step and the longest gap between two steps, in seconds, for each fault.
Faults = Callable[[Job, int, signal.Signals], Iterator[tuple[float, float]]]


def lose_workers(job: Job, workers: int, fault: signal.Signals) -> Iterator[tuple[float, float]]:
    """The victim is the oldest worker and a random one by turns, and a new node replaces it."""
    job.train(f"--workers={workers}", "--listen=127.0.0.1:0")
    job.await_steps(workers)
    pids = [worker["pid"] for worker in job.events[0]["workers"]]
    while True:
        for index in (0, random.randrange(workers)):
            step_s = usual_step_s(job.await_steps(workers, count=4, seconds=0.2))
            time.sleep(random.uniform(0, step_s))
            job.read()
            last = len(job.steps) - 1
            victim = pids.pop(index)
            os.kill(victim, fault)
            try:
                job.await_steps(workers - 1, count=3)
            finally:
                if fault != KILL:
                    os.kill(victim, KILL)
            yield step_s, max(gaps_s(job.steps[last:]))
            pids.append(job.join().pid)


def lose_coordinators(
    job: Job, workers: int, fault: signal.Signals
) -> Iterator[tuple[float, float]]:
    """Each coordinator's log has its own clock, so this times the gap from outside."""
    client, peer = (f"http://{address}" for address in free_addresses(2))
    job.start(
        "etcd",
        f"--data-dir={job.folder}/etcd",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
    )
    flags = [f"--etcd={client}", "--threads=1"]
    processes = {it: job.train(*flags, f"--listen={it}") for it in free_addresses(workers)}
    while True:
        step_s = usual_step_s(job.await_steps(workers, count=4, seconds=random.uniform(0.5, 1)))
        takeovers = job.logged("takeover")
        address = takeovers[-1]["nodes"][0] if takeovers else job.events[0]["address"]
        victim = processes.pop(address)
        start = time.monotonic()
        victim.send_signal(fault)
        job.await_steps(workers - 1)
        yield step_s, time.monotonic() - start
        victim.kill()
        (address,) = free_addresses(1)
        processes[address] = job.train(*flags, f"--listen={address}")


def time_faults(
    args: argparse.Namespace,
    lost: str,
    rows: Sequence[tuple[str, int, signal.Signals, float]],
    faults: Faults,
) -> list[str]:
    missed = []
    print_header(f"Lost {lost}", "Workers", "Signal", "Step", "Median pause", "Worst", "Target")
    for model, workers, fault, target_s in rows:
        if args.model not in (None, model):
            continue
        # A fault that only a timeout reveals takes long, and varies little.
        rounds = args.rounds if target_s < 1 else max(args.rounds // 3, 1)
        with Job(args, model) as job:
            each = faults(job, workers, fault)
            times = [next(each) for _ in range(rounds)]
        pauses = [gap_s - step_s for step_s, gap_s in times]
        step_ms = 1000 * statistics.median(step_s for step_s, _ in times)
        median = statistics.median(pauses)
        cells = f"{step_ms:.1f} ms", f"{median:.3f} s", f"{max(pauses):.3f} s", f"{target_s} s"
        print_row(f"`{model}`", workers, fault.name, *cells)
        if median > target_s:
            missed.append(f"{fault.name} to a {lost} of {model}")
    return missed


TABLES: dict[str, Callable[[argparse.Namespace], list[str]]] = {
    "worker": lambda args: time_faults(args, "worker", WORKER_FAULTS, lose_workers),
    "coordinator": lambda args: time_faults(
        args, "coordinator", COORDINATOR_FAULTS, lose_coordinators
    ),
    "join": time_joining,
    "save": time_saving,
}


def main() -> None:
    parser = parser_for(__doc__, TABLES, rounds=10)
    parser.add_argument("--model", help="only the rows of this model")
    args = parser.parse_args()
    if unknown := set(args.names) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()}")
    fail_if_any([miss for name in args.names or TABLES for miss in TABLES[name](args)])


if __name__ == "__main__":
    main()
