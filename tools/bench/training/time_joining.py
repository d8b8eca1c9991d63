"""Times how long two workers pause while a third joins over a slow link. It needs root."""

import argparse
import contextlib
import subprocess
import time
from collections.abc import Iterator

from harness import output_of, print_header, print_row
from jobs import Job, gaps_s, usual_step_s

MODELS = ["sparse_40", "rewritten_40", "dense_40"]
HOSTS = ["10.77.0.1", "10.77.0.2"]
SHAPING = "tbf rate 20mbit burst 32k latency 400ms"
MAX_PAUSE_S = 2


@contextlib.contextmanager
def network_namespace() -> Iterator[int]:
    """Yields the id of a process that holds it."""
    command = ["unshare", "--net", "sh", "-ec", "ip link set lo up; echo ready; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout is None or not holder.stdout.readline():
            raise SystemExit("cannot make a network namespace, which needs root")
        yield holder.pid


@contextlib.contextmanager
def slow_link() -> Iterator[list[list[str]]]:
    """Yields the command prefix for each of HOSTS."""
    with network_namespace() as near, network_namespace() as far:
        prefixes = [["nsenter", f"--target={pid}", "--net"] for pid in (near, far)]
        output_of(*prefixes[0], *f"ip link add slow type veth peer name slow netns {far}".split())
        for prefix, host in zip(prefixes, HOSTS, strict=True):
            output_of(*prefix, *f"ip address add {host}/24 dev slow".split())
            output_of(*prefix, "ip", "link", "set", "slow", "up")
            output_of(*prefix, *f"tc qdisc add dev slow root {SHAPING}".split())
        yield prefixes


def time_joining(args: argparse.Namespace) -> list[str]:
    missed = []
    titles = "Step before", "Step after", "Joins in", "Longest gap", "Pause", "Target"
    print_header("Joining worker", *titles)
    for model in (each for each in MODELS if args.model in (None, each)):
        with slow_link() as (near, far), Job(args, model) as job:
            job.train("--workers=2", f"--listen={HOSTS[0]}:0", "--insecure", prefix=near)
            before_s = usual_step_s(job.await_steps(2, count=4, seconds=0.5))
            last, start = len(job.steps) - 1, time.monotonic()
            job.join(f"--listen={HOSTS[1]}:0", "--insecure", prefix=far)
            job.await_steps(3)
            joined_s = time.monotonic() - start
            gap_s = max(gaps_s(job.steps[last:]))
            after_s = usual_step_s(job.await_steps(3, count=2, seconds=0.5))
        # The slow link also carries the gradients from then on, which is no cost of joining.
        pause_s = max(gap_s - after_s, 0)
        steps = f"{before_s * 1000:.1f} ms", f"{after_s * 1000:.1f} ms"
        cells = f"{joined_s:.0f} s", f"{gap_s:.2f} s", f"{pause_s:.2f} s", f"{MAX_PAUSE_S} s"
        print_row(f"`{model}`", *steps, *cells)
        if pause_s > MAX_PAUSE_S:
            missed.append(f"a worker that joins {model}")
    return missed
