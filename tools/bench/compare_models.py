"""Times Troupe and TensorFlow in turns on the same files. Fails if Troupe is slower on any."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import workloads

MAX_RATIO = 1.0
TIME_TENSORFLOW = Path(__file__).with_name("time_tensorflow.py")


@dataclass(frozen=True)
class Contender:
    label: str
    command: list[str]
    environment: dict[str, str]


def tensorflow_settings(threads: int) -> list[Contender]:
    """Which of these is fastest differs from model to model, so all are tried."""
    return [
        Contender(
            f"{intra}x{inter} threads, oneDNN {'on' if onednn else 'off'}",
            [
                sys.executable,
                str(TIME_TENSORFLOW),
                f"--threads={intra}",
                f"--inter-op-threads={inter}",
            ],
            {"TF_ENABLE_ONEDNN_OPTS": str(onednn)},
        )
        for intra, inter in sorted({(1, 1), (threads, 1), (threads, threads)})
        for onednn in (0, 1)
    ]


def median_us(contender: Contender, folder: Path, seconds: float, result: Path) -> float:
    """`result` gets the output of the first call."""
    is_training = folder.name.startswith("train")
    signature, output = ("train", "loss") if is_training else ("serving_default", "output_0")
    flags = [f"--signature={signature}", f"--seconds={seconds}", f"--output={output}={result}"]
    flags += [f"--input={file.stem}={file}" for file in sorted(folder.glob("*.npy"))]
    finished = subprocess.run(
        [*contender.command, str(folder / "model"), *flags],
        env=os.environ | contender.environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    if finished.returncode != 0:
        sys.exit(f"{contender.label} failed:\n{finished.stderr}")
    return float(json.loads(finished.stdout)["median_us"])


def compare(name: str, args: argparse.Namespace, scratch: Path) -> float:
    """Prints the workload's row, and returns its ratio."""
    folder = args.workloads / name
    if not any(folder.glob("*.npy")):
        workloads.export(name, folder)
    ours, theirs = scratch / "troupe.npy", scratch / "tensorflow.npy"
    troupe = Contender(
        "Troupe", [args.troupe, "bench", "model", "--json", f"--threads={args.threads}"], {}
    )
    best = min(
        tensorflow_settings(args.threads),
        key=lambda each: median_us(each, folder, args.seconds, theirs),
    )
    rounds = [
        (
            median_us(troupe, folder, args.seconds, ours),
            median_us(best, folder, args.seconds, theirs),
        )
        for _ in range(args.rounds)
    ]
    expected = np.load(theirs)
    np.testing.assert_allclose(np.load(ours), expected, 1e-3, 1e-3 * np.abs(expected).max())
    troupe_us, tensorflow_us = (statistics.median(column) for column in zip(*rounds, strict=True))
    ratio = float(troupe_us / tensorflow_us)
    times = f"{troupe_us / 1000:.3g} ms | {tensorflow_us / 1000:.3g} ms"
    print(f"| {name} | {times} | {ratio:.2f} | {best.label} |", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(workloads.NAMES))
    parser.add_argument("--troupe", default="build/troupe")
    parser.add_argument("--workloads", type=Path, default=Path("build/workloads"))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.names) - set(workloads.NAMES):
        parser.error(f"no workload is called {', '.join(sorted(unknown))}")
    print("| Workload | Troupe | TensorFlow | Ratio | TensorFlow's best setting |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        ratios = {
            name: compare(name, args, Path(scratch)) for name in args.names or workloads.NAMES
        }
    if slower := [name for name, ratio in ratios.items() if ratio > MAX_RATIO]:
        sys.exit(f"Troupe is slower on {', '.join(slower)}")


if __name__ == "__main__":
    main()
