"""Data that is too large to be held in memory."""

import gzip
import hashlib
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from program import ROOT
from saves import ENDLESS, POSITION
from tfrecords import example, framed

DEMO = ROOT / "examples/fashion_mnist/model"
# Together they have 212 MB.
SHARDS, SHARD_ROWS = 300, 900


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    return random.integers(0, 256, (SHARD_ROWS, 784), "uint8"), random.integers(0, 10, SHARD_ROWS)


@pytest.fixture
def records(rows):
    return framed(example(images=x.tobytes(), labels=y) for x, y in zip(*rows, strict=True))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "scratch"


def link_shards(pattern):
    for i in range(1, SHARDS):
        os.link(pattern.format(0), pattern.format(i))


def zeros(path, dtype, shape):
    """A sparse file, which takes no room."""
    return np.lib.format.open_memmap(path, "w+", dtype, shape)


def test_more_shards_than_descriptors_train_the_same_in_any_format(troupe, rows, records, log):
    np.save("images-0.npy", rows[0])
    np.save("labels-0.npy", rows[1])
    Path("0.tfrecord").write_bytes(records)
    Path("0.gz").write_bytes(gzip.compress(records))
    for pattern in ("images-{}.npy", "labels-{}.npy", "{}.tfrecord", "{}.gz"):
        link_shards(pattern)
    losses = []
    for data in ("*.npy", "*.tfrecord", "*.gz"):
        flags = [f"--data={data}", "--batch=100", "--steps=4", log.flag]
        status, _, stderr = troupe.finish("train", DEMO, *flags, prefix=["prlimit", "--nofile=128"])
        assert status == 0, stderr
        losses.append(log.losses())
    assert len(losses[0]) == 4
    assert losses == losses[:1] * 3


def test_jobs_share_what_they_unpack_and_leave_nothing(troupe, watch, records, scratch):
    Path("0.gz").write_bytes(gzip.compress(records))
    Path("1.gz").write_bytes(gzip.compress(records))
    command = ["train", DEMO, "--batch=4"]
    first = watch(*command, "--data=0.gz", ENDLESS)
    first.await_step()
    (unpacked,) = scratch.iterdir()
    written = unpacked.stat().st_mtime_ns
    troupe(*command, "--data=0.gz", "--steps=1")
    assert (list(scratch.iterdir()), unpacked.stat().st_mtime_ns) == ([unpacked], written)
    first.process.kill()
    first.process.wait()
    troupe(*command, "--data=1.gz", "--steps=1")
    assert list(scratch.iterdir()) == []


def test_small_gzipped_files_need_no_temporary_folder(troupe, records, scratch):
    scratch.rmdir()
    Path("0.gz").write_bytes(gzip.compress(records))
    troupe("train", DEMO, "--data=0.gz", "--batch=4", "--steps=1")


def test_a_file_that_is_damaged_during_the_job_is_named(watch, records):
    Path("0.tfrecord").write_bytes(records)
    link_shards("{}.tfrecord")
    job = watch("train", DEMO, "--data=*.tfrecord", "--batch=16", ENDLESS, "--save=saved")
    job.await_step()
    with Path("0.tfrecord").open("r+b") as file:
        file.seek(len(records) // 2)
        file.write(bytes(len(records) // 10))
    assert job.finish() == 1
    assert re.search(r"\d+.tfrecord: record \d+ at offset \d+: .*(checksum|changed)", job.output())
    assert json.loads(Path("saved", POSITION).read_text())["step"] >= 1


def test_20_gb_take_little_memory_and_resume(troupe, watch):
    zeros("images.npy", "uint8", (25_000_000, 784))
    zeros("labels.npy", "int32", (25_000_000,))
    np.savez("small.npz", images=np.zeros((8, 784), "uint8"), labels=np.zeros(8, "int32"))

    def peak_mib(data):
        job = watch("train", DEMO, f"--data={data}", "--batch=8", ENDLESS)
        job.await_step(20)
        status = Path(f"/proc/{job.process.pid}/status").read_text()
        job.process.kill()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    # The labels fit into memory.
    assert peak_mib("*.npy") - peak_mib("small.npz") < 95 + 50
    command = ["train", DEMO, "--data=*.npy", "--batch=8", "--save=saved", "--resume"]
    troupe(*command, "--steps=1")
    troupe(*command, "--steps=2")
    position = json.loads(Path("saved", POSITION).read_text())
    assert (position["step"], position["shuffle"]) == (2, "feistel")
    np.load("images.npy", mmap_mode="r+")[-1] = 1
    assert "other data for 'images'" in troupe.error(*command, "--steps=3")


def test_a_large_job_of_version_2_keeps_its_order_and_its_hashes(troupe, models, log):
    count = 14_000_000
    x, labels = zeros("x.npy", "float32", (count, 4)), zeros("labels.npy", "float32", (count, 1))
    # The first rows of the order that version 2 had for this count.
    labels[[13639404, 11887257, 5116057, 5654952]] = 1000
    command = ["train", models / "steps", "--signature=averaged", "--data=*.npy", "--batch=1"]
    command += ["--save=saved", "--resume", log.flag]
    troupe(*command, "--steps=1")
    position = json.loads(Path("saved", POSITION).read_text())
    assert position["data_sha256"]["x"].startswith("sampled:")
    del position["shuffle"], position["classes"]
    hashes = {"x": hashlib.sha256(x).hexdigest(), "labels": hashlib.sha256(labels).hexdigest()}
    position |= {"format_version": 2, "data_sha256": hashes}
    Path("saved", POSITION).write_text(json.dumps(position))
    troupe(*command, "--steps=4")
    assert log.losses() == [0, 1e6, 1e6, 1e6]
    assert json.loads(Path("saved", POSITION).read_text())["shuffle"] == "fisher_yates"
