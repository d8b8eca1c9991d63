"""What of the GPU's settings and checks needs no GPU."""

import os
import subprocess
from pathlib import Path

import pytest
import seeded_weights
from seeded_weights import Seeded


@pytest.mark.parametrize("limit", ["lots", "-1", "1.5GiB", "2 GB", "99999999999GiB"])
def test_a_bad_memory_limit_is_named(troupe, residual, monkeypatch, limit):
    monkeypatch.setenv("TROUPE_GPU_MEMORY_LIMIT", limit)
    error = troupe.error("run", *residual)
    assert error.startswith("InvalidArgument: TROUPE_GPU_MEMORY_LIMIT must be")
    assert f"'{limit}'" in error


def test_seeded_weights_come_back_bit_for_bit(tmp_path):
    weights = [Seeded(1, 5000, 0.1), Seeded(2, 300, 0.03)]
    original = b"head" + b"between".join(weight.values().tobytes() for weight in weights)
    data = tmp_path / seeded_weights.DATA
    data.parent.mkdir(parents=True)
    data.write_bytes(original)
    seeded_weights.hollow_out(tmp_path, weights)
    assert data.read_bytes().replace(b"\0", b"") == b"headbetween"
    seeded_weights.refill(tmp_path)
    assert data.read_bytes() == original


def test_the_checks_say_that_they_skip_without_a_gpu(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").symlink_to("/bin/false")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    dev = Path(__file__).parents[2] / "tools/dev"
    assert subprocess.check_output([dev, "gpu"], text=True, timeout=60).startswith("skipped")
