import json
import os
import signal
from pathlib import Path

import pytest

BENCH = ["bench", "allreduce"]


def children_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


@pytest.mark.parametrize("link", ["shm", "tcp"])
@pytest.mark.parametrize(("workers", "size"), [(1, 4), (2, 1024), (5, 3_000_004)])
def test_bench_allreduce_times_sums_across_processes(troupe, link, workers, size):
    flags = [f"--workers={workers}", f"--bytes={size}", f"--link={link}"]
    status, stdout, stderr = troupe.finish(*BENCH, *flags, "--seconds=0.05", "--json")
    assert (status, stderr) == (0, "")
    timing = json.loads(stdout)
    assert 0 < timing["median_us"] <= timing["p99_us"]


def test_bench_allreduce_refuses_what_it_cannot_sum(troupe):
    assert "whole number of floats" in troupe.error(*BENCH, "--workers=2", "--bytes=6")
    assert "no device" in troupe.error(*BENCH, "--workers=2", "--bytes=8", "--device=TPU:0")


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_worker_that_dies_or_freezes_is_named_and_leaves_nothing(troupe, wait_until, fault):
    before = set(Path("/dev/shm").iterdir())
    bench = troupe.start(*BENCH, "--workers=2", "--bytes=1024", "--seconds=600")
    wait_until(lambda: "memfd:troupe-link" in Path(f"/proc/{bench.pid}/maps").read_text())
    os.kill(int(children_of(bench)[0]), fault)
    _, stderr = bench.communicate(timeout=60)
    assert bench.returncode == 1
    assert "error: Unavailable" in stderr
    assert "lost rank 1 at 127.0.0.1:" in stderr
    assert {path for path in Path("/dev/shm").iterdir() if "troupe" in path.name} <= before
