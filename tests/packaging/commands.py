"""What the tests of packages share."""

import os
import re
import shlex
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from program import PROGRAM, ROOT

STRICT = "-Wall -Wextra -Wpedantic -Werror"
C_EXAMPLE = ROOT / "examples/c_api/classify.c"
DEMO_MODEL = ROOT / "examples/fashion_mnist/model"


def run(*command, cwd=None, **environment):
    finished = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=1800
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@cache
def glibc_files():
    return {Path(file).name for file in run("dpkg-query", "--listfiles", "libc6").split()}


def assert_needs_only(file, folder, *from_system):
    """Apart from glibc and the libraries named, all that `file` loads lies in `folder`."""
    found = dict(re.findall(r"(\S+) => (.+?)(?: \(0x.*)?$", run("ldd", file), re.M))
    assert "libstdc++.so.6" in found
    for name in found.keys() - glibc_files() - set(from_system):
        assert Path(found[name]).resolve().is_relative_to(folder), name


@cache
def demo_logits():
    """What the program gives for the C example's image."""
    with TemporaryDirectory() as folder:
        np.save(f"{folder}/image.npy", np.arange(28 * 28).astype("uint8").reshape(1, 28, 28, 1))
        files = ["--input=images=image.npy", "--output=output=logits.npy"]
        run(PROGRAM, "run", DEMO_MODEL, *files, cwd=folder)
        return np.load(f"{folder}/logits.npy")[0]


def check_logits(printed):
    logits = [float(number) for number in re.findall(r"^class \d: (.*)", printed, re.M)]
    np.testing.assert_allclose(logits, demo_logits(), atol=1e-6)


def tensorflow_config(prefix, *options):
    path = str(prefix / "lib/pkgconfig")
    return shlex.split(run("pkg-config", *options, "tensorflow", PKG_CONFIG_PATH=path))


def check_c_example(prefix, folder, *more):
    """Builds it through pkg-config, with `more` sources or flags, and runs it."""
    flags = tensorflow_config(prefix, "--cflags", "--libs")
    run("cc", "-std=c99", *STRICT.split(), C_EXAMPLE, *more, *flags, "-o", folder / "classify")
    printed = run(folder / "classify", DEMO_MODEL)
    assert printed.split()[:2] == ["TensorFlow", *tensorflow_config(prefix, "--modversion")]
    check_logits(printed)
