"""Times one eager op in Troupe and in TensorFlow's C API. Fails if a target is missed."""

import json
import tempfile
from pathlib import Path

from harness import HERE, fail_if_any, medians_over, output_of, parser_for, print_header, print_row
from tensorflow_library import wheel_flags

# Both are shares of TensorFlow's time for a synchronous op.
MAX_RATIOS = {"Troupe, sync": 0.35, "Troupe, async": 0.25}
BASELINE = "TensorFlow, sync"
# TensorFlow's oneDNN kernels only add to the cost of so small an op.
PEER_ENVIRONMENT = {"TF_ENABLE_ONEDNN_OPTS": "0"}


def build_peer(program: Path) -> None:
    source = HERE / "peers/tensorflow_dispatch.cpp"
    output_of("c++", "-std=c++20", "-O2", source, *wheel_flags(), "-o", program)


def one_round(troupe: str, peer: Path, seconds: float) -> dict[str, float]:
    bench = [troupe, "bench", "dispatch", "--device=CPU", "--json", f"--seconds={seconds}"]
    queued = json.loads(output_of(*bench, "--async"))
    return {
        BASELINE: float(output_of(peer, 0, seconds, environment=PEER_ENVIRONMENT)),
        "TensorFlow, async": float(output_of(peer, 1, seconds, environment=PEER_ENVIRONMENT)),
        "Troupe, sync": json.loads(output_of(*bench))["median_us"],
        "Troupe, async": queued["median_us"],
        "Troupe, async with every op queued": queued["queued_median_us"],
    }


def main() -> None:
    args = parser_for(__doc__, seconds=2).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        peer = Path(scratch, "tensorflow_dispatch")
        build_peer(peer)
        times = medians_over(args.rounds, lambda: one_round(args.troupe, peer, args.seconds))
    print_header("Path", "Time per op", "Ratio")
    for name, time in times.items():
        print_row(name, f"{time:.2f} µs", f"{time / times[BASELINE]:.2f}")
    fail_if_any(name for name, most in MAX_RATIOS.items() if times[name] > most * times[BASELINE])


if __name__ == "__main__":
    main()
