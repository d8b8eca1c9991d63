"""Runs the C program that prints what a libtensorflow does. As a script, it records TensorFlow."""

import os
import re
import subprocess
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path

import pytest
from program import ROOT
from tensorflow_library import wheel_flags

SOURCES = ROOT / "tests/runtime/c_api/probe"
FIXTURES = ROOT / "tests/fixtures"
PROBE = os.environ.get("TROUPE_PROBE", ROOT / "build/tests/runtime/c_api/c_api_probe")
SECTIONS = re.findall(r"^void probe_(\w+)\(void\);", (SOURCES / "probe.h").read_text(), re.M)
FLOAT = re.compile(r"-?\d\.\d{6}e[-+]\d+")


def build_with_tensorflow(folder):
    program = folder / "c_api_probe"
    subprocess.run(["cc", *SOURCES.glob("*.c"), *wheel_flags(), "-o", program], check=True)
    return program


def transcript(section, program=PROBE):
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(program).resolve(), section, FIXTURES]
        # With oneDNN, TensorFlow runs a copy of some eager ops, and so leaves their inputs in them.
        env = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0"}
        return subprocess.check_output(command, cwd=folder, env=env, text=True, timeout=300)


def recorded(section):
    return (FIXTURES / f"c_api/{section}.txt").read_text()


def assert_same(actual, expected):
    """Floats may differ in their last digits, and nothing else may."""
    assert expected
    for ours, theirs in zip_longest(actual.splitlines(), expected.splitlines(), fillvalue=""):
        assert FLOAT.sub("#", ours) == FLOAT.sub("#", theirs), f"{ours}\n{theirs}"
        numbers = [list(map(float, FLOAT.findall(line))) for line in (ours, theirs)]
        assert numbers[0] == pytest.approx(numbers[1], rel=1e-5, abs=1e-6), f"{ours}\n{theirs}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        peer = build_with_tensorflow(Path(scratch))
        for name in sys.argv[1:] or SECTIONS:
            (FIXTURES / f"c_api/{name}.txt").write_text(transcript(name, peer))
