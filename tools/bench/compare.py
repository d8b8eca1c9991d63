"""Times Troupe beside its peers, and checks all results. Fails if a target is missed."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from compare_models import TARGETS, Comparison
from harness import fail_if_any, is_machine_busy, parser_for, script
from runtimes import PEERS, Workload

TABLES = {"time": Comparison.time, "batch": Comparison.batch, "callers": Comparison.callers}
# These have scripts of their own, whose rounds take such a multiple of --seconds.
OTHERS = {"allreduce": 0.4, "dispatch": 1.0, "shared_cores": 4.0, "sparse_training": 1.0}


def parse_flags() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = parser_for(__doc__, seconds=1)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"{', '.join([*TARGETS, *OTHERS])} [all of these]; or a model of keras.applications, "
        "such as DenseNet121; or a folder with a case.json",
    )
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", type=int, default=cores, help="[all cores]")
    parser.add_argument("--callers", type=int, default=2 * cores, help="[two for each core]")
    parser.add_argument("--retune", action="store_true", help="try the peers' settings again")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the times")
    parser.add_argument(
        "--profile", action="store_true", help="only show Troupe's time for each op"
    )
    parser.add_argument("--workloads", type=Path, default=Path("build/workloads"), help="the cache")
    return parser.parse_args()


def profile(workload: Workload, seconds: float) -> None:
    print(f"\n{workload.name}: ", end="", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--profile", f"--seconds={seconds}", *workload.case.flags(Path(scratch))]
        subprocess.run([*map(str, workload.troupe(workload.case)), *flags], check=True)


def main() -> None:
    args = parse_flags()
    names = args.names or [*TARGETS, *OTHERS]
    workloads = [Workload(name, args) for name in names if name not in OTHERS]
    if args.profile:
        for workload in workloads:
            profile(workload, args.seconds)
        return
    if is_machine_busy():
        print("Other programs are using the cores, so these figures mean little.", flush=True)
    comparison = Comparison(workloads, args)
    for table in args.tables if workloads else []:
        TABLES[table](comparison)
    for name in filter(OTHERS.__contains__, names):
        flags = [f"--troupe={args.troupe}", f"--rounds={args.rounds}"]
        seconds = f"--seconds={args.seconds * OTHERS[name]}"
        if subprocess.run([*script(f"compare_{name}"), *flags, seconds]).returncode != 0:
            comparison.missed.append(name)
    fail_if_any(comparison.missed)


if __name__ == "__main__":
    main()
