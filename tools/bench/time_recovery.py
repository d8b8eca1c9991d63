"""Times how long training pauses when one of four workers fails. Fails if it is too long."""

import argparse
import os
import signal
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import workloads
from watched_job import WatchedJob

WORKERS = 4
TARGETS_S = {signal.SIGKILL: 0.25, signal.SIGSTOP: 5.0}


def pause_s(program: Path, folder: Path, fault: signal.Signals, rank: int) -> float:
    """From the signal until the log shows the first step without that worker."""
    data = [f"--data={file.stem}={file}" for file in folder.glob("*.npy")]
    flags = [f"--workers={WORKERS}", "--batch=120", "--steps=1000000000"]
    with closing(WatchedJob([program, "train", folder / "model", *data, *flags])) as job:
        job.await_step(100)
        start = time.monotonic()
        os.kill(job.pids[rank], fault)
        job.await_step(members=WORKERS - 1)
        return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--troupe", type=Path, default=Path("build/troupe"))
    parser.add_argument("--rounds", type=int, default=8)
    args = parser.parse_args()
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        workloads.export("train_mlp", Path(scratch))
        for fault, target in TARGETS_S.items():
            pauses = [
                pause_s(args.troupe, Path(scratch), fault, i % WORKERS) for i in range(args.rounds)
            ]
            median = statistics.median(pauses)
            print(f"{fault.name}: median {median:.3f} s, worst {max(pauses):.3f} s")
            if median > target:
                missed.append(f"{fault.name} misses its target of {target} s")
    sys.exit("\n".join(missed) or None)


if __name__ == "__main__":
    main()
