"""Times one eager op in Troupe and in TensorFlow's C API. Fails if a target is missed."""

import json
import tempfile
from pathlib import Path

from harness import fail_if_any, medians_over, output_of, parser_for, print_header, print_row
from tensorflow_library import Timer, build_timer, wheel_flags

# Both are shares of TensorFlow's time for a synchronous op.
MAX_RATIOS = {"Troupe, sync": 0.35, "Troupe, async": 0.25}
BASELINE = "TensorFlow, sync"
# TensorFlow's oneDNN kernels only add to the cost of so small an op.
PEER_ENVIRONMENT = {"TF_ENABLE_ONEDNN_OPTS": "0"}


def one_round(troupe: str, peer: Timer, seconds: float) -> dict[str, float]:
    bench = [troupe, "bench", "dispatch", "--device=CPU", "--json", f"--seconds={seconds}"]
    queued = json.loads(output_of(*bench, "--async"))
    # Using one op again is the fastest way that the C API offers.
    return {
        BASELINE: peer.run("eager", seconds, "sync", "reset")["median_us"],
        "TensorFlow, async": peer.run("eager", seconds, "async", "reset")["median_us"],
        "Troupe, sync": json.loads(output_of(*bench))["median_us"],
        "Troupe, async": queued["median_us"],
        "Troupe, async with every op queued": queued["queued_median_us"],
    }


def main() -> None:
    args = parser_for(__doc__, seconds=2).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        peer = Timer(build_timer(Path(scratch, "peer"), wheel_flags()), PEER_ENVIRONMENT)
        times = medians_over(args.rounds, lambda: one_round(args.troupe, peer, args.seconds))
    print_header("Path", "Time per op", "Ratio")
    for name, time in times.items():
        print_row(name, f"{time:.2f} µs", f"{time / times[BASELINE]:.2f}")
    fail_if_any(name for name, most in MAX_RATIOS.items() if times[name] > most * times[BASELINE])


if __name__ == "__main__":
    main()
