"""A process that runs out of threads or descriptors says so."""

import os

import pytest

MATMUL = "Sum(MatMul(Fill([300, 300], 1.0), Fill([300, 300], 1.0)), [0, 1])"


@pytest.fixture(autouse=True)
def _no_leak_check(monkeypatch, _sanitizer_reports):
    """LeakSanitizer needs a thread and descriptors of its own."""
    if "ASAN_OPTIONS" in os.environ:
        monkeypatch.setenv("ASAN_OPTIONS", os.environ["ASAN_OPTIONS"] + ":detect_leaks=0")


def outcomes(troupe, command, prefixes):
    endings = [troupe.finish(*command, prefix=prefix) for prefix in prefixes]
    return {
        "ok" if status == 0 else f"{status} {stderr.split(':')[1]}" for status, _, stderr in endings
    }


def test_any_limit_on_threads_gives_the_result_or_its_name(troupe, as_user):
    prefixes = [["prlimit", f"--nproc={count}", *as_user] for count in range(1, 31)]
    command = ["shell", "--threads=12", "-c", MATMUL]
    assert outcomes(troupe, command, prefixes) == {"ok", "1  ResourceExhausted"}


def test_a_benchmark_whose_workers_lack_threads_says_so(troupe, as_user):
    prefixes = [["prlimit", f"--nproc={count}", *as_user] for count in range(4, 40, 2)]
    command = ["bench", "allreduce", "--workers=2", "--bytes=8", "--seconds=0.01"]
    assert outcomes(troupe, command, prefixes) == {"ok", "1  ResourceExhausted"}


def test_workers_that_lack_threads_say_so(troupe, classifier, as_user):
    prefixes = [["prlimit", f"--nproc={count}", *as_user] for count in range(10, 50, 3)]
    command = [*classifier, "--batch=8", "--steps=1", "--workers=2", "--threads=2"]
    assert outcomes(troupe, command, prefixes) == {"ok", "1  ResourceExhausted"}


def test_any_limit_on_descriptors_gives_the_result_or_its_name(troupe, residual):
    prefixes = [["prlimit", f"--nofile={count}"] for count in range(8, 48, 2)]
    command = ["run", *residual, f"--connect={troupe.node()[1]}"]
    assert outcomes(troupe, command, prefixes) == {"ok", "1  ResourceExhausted"}


def test_a_node_without_descriptors_tells_the_client_and_serves_the_next(
    troupe, residual, wait_until
):
    address = troupe.node(prefix=["prlimit", "--nofile=80"])[1]
    error = troupe.error("shell", "-c", "1", "--connect=" + ",".join([address] * 100))
    assert error.startswith("ResourceExhausted")
    assert error.endswith("the node is out of file descriptors")
    wait_until(lambda: troupe.finish("run", *residual, f"--connect={address}")[0] == 0)
