"""Times steps that are fed from shards and TFRecord files, and measures their memory."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import workloads
from tfrecords import example, framed
from watched_job import WatchedJob

ROW_BYTES = 784
SHARD_ROWS = 60_000
BATCH = 120
MAX_RATIO = 1.05
MAX_MIB = 500


class Data:
    """Folders of shards of random rows. One shard is small enough to be held in memory."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        random = np.random.default_rng(1)
        self.images = random.integers(0, 256, (SHARD_ROWS, ROW_BYTES), "uint8")
        self.labels = random.integers(0, 10, SHARD_ROWS)
        rows = zip(self.images, self.labels, strict=True)
        self.records = framed(example(images=x.tobytes(), labels=y) for x, y in rows)

    def write(self, kind: str, gigabytes: float) -> Path:
        if shutil.disk_usage(self.scratch).free < gigabytes * 1.2e9:
            sys.exit(f"{self.scratch} has no room for {gigabytes} GB; choose --scratch")
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for i in range(max(1, round(gigabytes * 1e9 / self.images.nbytes))):
            if kind == "TFRecord":
                (folder / f"{i}.tfrecord").write_bytes(self.records)
            else:
                np.save(folder / f"images-{i}.npy", self.images)
                np.save(folder / f"labels-{i}.npy", self.labels)
        return folder


def step_ms(train: list[str], data: Path, steps: int) -> float:
    log = data.with_suffix(".jsonl")
    command = [*train, f"--data={data}", f"--steps={steps}", f"--log={log}"]
    subprocess.run(command, check=True, capture_output=True)
    lines = map(json.loads, log.read_text().splitlines())
    times: list[float] = [line["time_s"] for line in lines if "step" in line][steps // 10 :]
    return (times[-1] - times[0]) / (len(times) - 1) * 1000


def peak_mib(train: list[str], data: Path, steps: int) -> tuple[float, float]:
    """The peak resident memory of a job, and the seconds until its first step."""
    start = time.monotonic()
    flags = [f"--data={data}", "--steps=1000000000", f"--save={data}.saved", "--overwrite"]
    with closing(WatchedJob([*train, *flags])) as job:
        job.await_step()
        first_step_s = time.monotonic() - start
        for step in range(0, steps + 1, 100):
            job.await_step(step)
        status = Path(f"/proc/{job.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024, first_step_s


def compare_steps(train: list[str], data: Data, steps: int, rounds: int) -> list[str]:
    folders = {"memory": data.write("shards", 0)}
    folders |= {kind: data.write(kind, 1) for kind in ("shards", "TFRecord")}
    # The rounds alternate, so that a change in the machine's speed affects all alike.
    times = [
        {kind: step_ms(train, it, steps) for kind, it in folders.items()} for _ in range(rounds)
    ]
    missed = []
    for kind, folder in folders.items():
        ratio = statistics.median(each[kind] / each["memory"] for each in times)
        median = statistics.median(each[kind] for each in times)
        print(f"a step from {kind}: {median:.3f} ms, {ratio:.3f}x", flush=True)
        if ratio > MAX_RATIO:
            missed.append(f"a step from {kind} misses its target of {MAX_RATIO}x")
        shutil.rmtree(folder)
    return missed


def measure_memory(train: list[str], data: Data, steps: int, gigabytes: float) -> list[str]:
    one_batch = data.scratch / "batch.npz"
    np.savez(one_batch, images=data.images[:BATCH], labels=data.labels[:BATCH])
    model_mib, _ = peak_mib(train, one_batch, steps)
    missed = []
    for kind in ("shards", "TFRecord"):
        folder = data.write(kind, gigabytes)
        peak, first_step_s = peak_mib(train, folder, steps)
        print(
            f"{gigabytes:g} GB of {kind}: {peak - model_mib:.0f} MiB beyond the model's "
            f"{model_mib:.0f}, first step after {first_step_s:.1f} s",
            flush=True,
        )
        if peak - model_mib > MAX_MIB:
            missed.append(f"the memory for {kind} misses its target of {MAX_MIB} MiB")
        shutil.rmtree(folder)
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--troupe", default="build/troupe")
    parser.add_argument("--model", choices=["train_mlp", "train_cnn"], default="train_mlp")
    parser.add_argument("--rounds", type=int, default=7, help="of timing; 0 skips it")
    parser.add_argument("--threads", type=int, help="for the step; by default all cores")
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--gigabytes", type=float, default=20, help="for memory; 0 skips it")
    parser.add_argument("--scratch", default="/var/tmp", help="where to write the data")
    args = parser.parse_args()
    missed = []
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        workloads.export(args.model, Path(scratch))
        train = [args.troupe, "train", f"{scratch}/model", f"--batch={BATCH}"]
        train += [f"--threads={args.threads}"] if args.threads else []
        data = Data(Path(scratch))
        if args.rounds:
            missed += compare_steps(train, data, args.steps, args.rounds)
        if args.gigabytes:
            missed += measure_memory(train, data, args.steps, args.gigabytes)
    sys.exit("\n".join(missed) or None)


if __name__ == "__main__":
    main()
