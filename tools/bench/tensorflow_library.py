"""Finds the C API that TensorFlow's wheel holds."""

import importlib.util
import sys
from pathlib import Path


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
