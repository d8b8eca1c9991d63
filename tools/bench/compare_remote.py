"""Times eager ops on another process, in Troupe and in TensorFlow. Fails if a target is missed."""

import contextlib
import functools
import json
import subprocess
from collections.abc import Iterator

from harness import (
    fail_if_any,
    medians_over,
    output_of,
    parser_for,
    print_header,
    print_row,
    script,
)

# A share of TensorFlow's time in the same mode.
MAX_RATIO = 0.3
PEER = script("peers/tensorflow_remote")


@contextlib.contextmanager
def serving(*command: str) -> Iterator[str]:
    """Runs a server, and gives the address with which its first line ends."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().split()[-1]
        finally:
            server.kill()


def one_round(troupe: str, node: str, server: str, flags: list[str]) -> dict[str, float]:
    bench = [troupe, "bench", "dispatch", "--device=CPU", "--json", f"--connect={node}", *flags]
    ours = {
        link: json.loads(output_of(*bench, f"--link={link}"))["median_us"]
        for link in ("shm", "tcp")
    }
    return {"TensorFlow": float(output_of(*PEER, f"--connect={server}", *flags)), **ours}


def main() -> None:
    args = parser_for(__doc__, seconds=2).parse_args()
    missed = []
    print_header("Executor", "TensorFlow", "Troupe, shared memory", "Ratio", "Troupe, TCP", "Ratio")
    with serving(args.troupe, "node", "--quiet") as node, serving(*PEER) as server:
        for mode, mode_flags in {"Sync": [], "Async": ["--async"]}.items():
            flags = [f"--seconds={args.seconds}", *mode_flags]
            turns = functools.partial(one_round, args.troupe, node, server, flags)
            theirs, *ours = medians_over(args.rounds, turns).values()
            cells = [cell for time in ours for cell in (f"{time:.1f} µs", f"{time / theirs:.2f}")]
            print_row(mode, f"{theirs:.0f} µs", *cells)
            if max(ours) > MAX_RATIO * theirs:
                missed.append(mode)
    fail_if_any(missed)


if __name__ == "__main__":
    main()
