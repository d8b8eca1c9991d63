"""Links a program with the C API of TensorFlow's wheel, or of a libtensorflow, and times it."""

import importlib.util
import json
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness import HERE, output_of


def wheel_folder() -> Path:
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        sys.exit("TensorFlow is not installed")
    return Path(spec.origin).parent


def wheel_flags() -> list[str]:
    """Given after the sources, these compile and link a program with it."""
    folder = wheel_folder()
    libraries = [f"{folder}/libtensorflow_{part}.so.2" for part in ("cc", "framework")]
    return [f"-I{folder}/include", *libraries, f"-Wl,-rpath,{folder}"]


def installation_flags(prefix: Path) -> list[str]:
    """The same for a folder that is laid out like libtensorflow's tarball."""
    lib = prefix.resolve() / "lib"
    libraries = ["-ltensorflow", "-ltensorflow_framework"]
    return [f"-I{prefix}/include", f"-L{lib}", *libraries, f"-Wl,-rpath,{lib}"]


def build_timer(program: Path, library_flags: list[str]) -> Path:
    output_of("cc", "-O2", HERE / "peers/time_c_api.c", *library_flags, "-o", program)
    return program


@dataclass(frozen=True)
class Timer:
    program: Path
    environment: dict[str, str] = field(default_factory=dict)

    def run(self, *arguments: object) -> dict[str, float]:
        """The figures of a fresh process: median_us, start_us and peak_memory_bytes."""
        start_s = time.clock_gettime(time.CLOCK_MONOTONIC)
        report = output_of(self.program, *arguments, environment=self.environment)
        figures: dict[str, float] = json.loads(report)
        figures["start_us"] = 1e6 * (figures.pop("first_result_s") - start_s)
        return figures
