"""Results do not depend on the threads that turn up."""

import os
import subprocess

import pytest
from program import PROGRAM

ONES = "Fill([8,32,32,32], 1.0)"
WINDOW = 'strides=[1,1,1,1], padding="SAME"'
GRADIENT = f"DepthwiseConv2dNativeBackpropFilter({ONES}, [3,3,32,1], {ONES}, {WINDOW})"


@pytest.mark.parametrize(
    "setting",
    ["OMP_DYNAMIC=true", "OMP_MAX_ACTIVE_LEVELS=0", "OMP_THREAD_LIMIT=1", "OMP_NUM_THREADS=9"],
)
def test_openmp_settings_change_no_gradient(setting):
    name, value = setting.split("=")
    # Each tap meets 32 or 31 rows and columns of each image.
    check = f"Equal(Sum({GRADIENT}, [0,1,2,3]), {8 * 32 * 94 * 94}.0)"
    command = [PROGRAM, "shell", "--threads=3", "-c", check]
    environment = os.environ | {name: value}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert "True" in result.stdout, result.stderr
