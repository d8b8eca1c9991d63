"""Measures what this machine can do at best, with limits.cpp."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import HERE, output_of


@dataclass(frozen=True)
class Limits:
    multiply_adds_per_us: float
    # By the number of bytes, which decides the cache that holds them.
    reading_us: dict[int, float]


def measure(threads: int, sizes: list[int], seconds: float) -> Limits:
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "limits")
        flags = ["-std=c++20", "-O3", "-march=native", "-ffp-contract=fast", "-fopenmp"]
        output_of("c++", *flags, HERE / "limits.cpp", "-o", program)
        threading = {"OMP_NUM_THREADS": str(threads), "OMP_PROC_BIND": "true"}
        output = output_of(program, seconds, *sizes, environment=threading)
    multiply_adds, *bandwidths = map(float, output.split())
    pairs = zip(sizes, bandwidths, strict=True)
    return Limits(multiply_adds, {size: size / bandwidth for size, bandwidth in pairs})
