"""Times one eager op in Troupe and in TensorFlow's C API, in turns. Fails if a target is missed."""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# Both are shares of TensorFlow's time for a synchronous op.
MAX_RATIOS = {"Troupe, sync": 0.35, "Troupe, async": 0.25}
BASELINE = "TensorFlow, sync"


def output_of(*command: str | Path) -> str:
    # TensorFlow's oneDNN kernels only add to the cost of so small an op.
    environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0"}
    return subprocess.check_output(command, env=environment, text=True, timeout=600)


def build_peer(program: Path) -> None:
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        sys.exit("TensorFlow is not installed")
    package = Path(spec.origin).parent
    source = Path(__file__).with_name("tensorflow_dispatch.cpp")
    libraries = [package / "libtensorflow_cc.so.2", package / "libtensorflow_framework.so.2"]
    flags = ["-std=c++20", "-O2", f"-I{package}/include", f"-Wl,-rpath,{package}"]
    output_of("c++", *flags, source, *libraries, "-o", program)


def one_round(troupe: str, peer: Path, seconds: float) -> dict[str, float]:
    bench = [troupe, "bench", "dispatch", "--device=CPU", "--json", f"--seconds={seconds}"]
    queued = json.loads(output_of(*bench, "--async"))
    return {
        BASELINE: float(output_of(peer, "0", str(seconds))),
        "TensorFlow, async": float(output_of(peer, "1", str(seconds))),
        "Troupe, sync": json.loads(output_of(*bench))["median_us"],
        "Troupe, async": queued["median_us"],
        "Troupe, async with every op queued": queued["queued_median_us"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--troupe", default="build/troupe")
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        peer = Path(scratch, "tensorflow_dispatch")
        build_peer(peer)
        rounds = [one_round(args.troupe, peer, args.seconds) for _ in range(args.rounds)]
    times = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    print("| Path | Time per op | Ratio |\n|---|---|---|")
    for name, time in times.items():
        print(f"| {name} | {time:.2f} µs | {time / times[BASELINE]:.2f} |")
    if missed := [
        name for name, most in MAX_RATIOS.items() if times[name] > most * times[BASELINE]
    ]:
        sys.exit(f"missed the target: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
