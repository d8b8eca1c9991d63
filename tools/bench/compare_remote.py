"""Times eager ops on another process, in Troupe and in TensorFlow. Fails if a target is missed."""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# A share of TensorFlow's time in the same mode.
MAX_RATIO = 0.3
PEER = [sys.executable, str(Path(__file__).with_name("tensorflow_remote.py"))]


@contextlib.contextmanager
def serving(*command: str) -> Iterator[str]:
    """Runs a server, and gives the address with which its first line ends."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().split()[-1]
        finally:
            server.kill()


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True, timeout=600)


def one_round(troupe: str, node: str, server: str, flags: list[str]) -> list[float]:
    bench = [troupe, "bench", "dispatch", "--device=CPU", "--json", f"--connect={node}", *flags]
    ours = [json.loads(output_of(*bench, f"--link={link}"))["median_us"] for link in ("shm", "tcp")]
    return [float(output_of(*PEER, f"--connect={server}", *flags)), *ours]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--troupe", default="build/troupe")
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    missed = []
    print("| Executor | TensorFlow | Troupe, shared memory | Ratio | Troupe, TCP | Ratio |")
    print("|---|---|---|---|---|---|")
    with serving(args.troupe, "node", "--quiet") as node, serving(*PEER) as server:
        for mode, mode_flags in {"Sync": [], "Async": ["--async"]}.items():
            flags = [f"--seconds={args.seconds}", *mode_flags]
            rounds = [one_round(args.troupe, node, server, flags) for _ in range(args.rounds)]
            theirs, *ours = (statistics.median(times) for times in zip(*rounds, strict=True))
            cells = "".join(f" {time:.1f} µs | {time / theirs:.2f} |" for time in ours)
            print(f"| {mode} | {theirs:.0f} µs |{cells}")
            if max(ours) > MAX_RATIO * theirs:
                missed.append(mode)
    if missed:
        sys.exit(f"missed the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
