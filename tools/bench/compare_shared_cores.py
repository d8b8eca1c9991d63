"""Times mobilenet_v2 on cores that others use too: with default threads, and with one."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import (
    fail_if_any,
    medians_over,
    output_of,
    parser_for,
    print_header,
    print_row,
    three_digits,
)
from runtimes import Workload

# Of the time with one thread.
MAX_RATIO = 1.2


@contextlib.contextmanager
def busy_loops(count: int) -> Iterator[None]:
    # Each ends by itself if this process is killed.
    loop = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(10**6))"
    loops = [subprocess.Popen([sys.executable, "-c", loop]) for _ in range(count)]
    try:
        yield
    finally:
        for each in loops:
            each.kill()
            each.wait()


def calls_per_s(args: argparse.Namespace, workload: Workload, flags: list[str]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        case = workload.case
        command = [args.troupe, "bench", "model", case.model, *case.flags(Path(scratch)), *flags]
        report = json.loads(output_of(*command, "--json", f"--seconds={args.seconds}"))
        if wrong := case.wrong_outputs(Path(scratch)):
            sys.exit(f"Troupe differs from the case in {', '.join(wrong)}")
    return float(report["calls_per_s"])


def main() -> None:
    parser = parser_for(__doc__, seconds=4)
    parser.add_argument("--workloads", type=Path, default=Path("build/workloads"), help="the cache")
    args = parser.parse_args()
    workload = Workload("mobilenet_v2", args)
    cores = len(os.sched_getaffinity(0))

    def mean_rate(processes: int, flags: list[str]) -> float:
        with ThreadPoolExecutor(processes) as pool:
            rates = [pool.submit(calls_per_s, args, workload, flags) for _ in range(processes)]
            return sum(rate.result() for rate in rates) / processes

    def one_round() -> dict[tuple[str, str], float]:
        rates = {}
        for threads, flags in (("one", ["--threads=1"]), ("all", [])):
            with busy_loops(cores):
                rates["busy", threads] = mean_rate(1, flags)
            rates["processes", threads] = mean_rate(cores, flags)
        return rates

    rates = medians_over(args.rounds, one_round)
    print_header("`mobilenet_v2`, calls a second", "One thread", "Default", "Ratio of times")
    missed = []
    titles = {"busy": f"Beside {cores} busy loops", "processes": f"Each of {cores} processes"}
    for row, title in titles.items():
        one, default = rates[row, "one"], rates[row, "all"]
        print_row(title, three_digits(one), three_digits(default), f"{one / default:.2f}")
        missed += [title] if one / default > MAX_RATIO else []
    fail_if_any(missed)


if __name__ == "__main__":
    main()
