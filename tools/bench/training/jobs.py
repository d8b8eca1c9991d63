"""Starts the processes of a training job, and reads the times of its steps from its log."""

import argparse
import contextlib
import itertools
import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from harness import output_of, script

Line = dict[str, Any]
Process = subprocess.Popen[bytes]

BATCH = 120
PATIENCE_S = 180
POLL_S = 0.02


def parser_for(description: str | None, names: Iterable[str], rounds: int) -> Any:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)} [all]")
    parser.add_argument("--troupe", default="build/troupe")
    parser.add_argument("--rounds", type=int, default=rounds, help=f"for each row [{rounds}]")
    parser.add_argument(
        "--models",
        type=Path,
        default=Path("build/bench-training"),
        help="keeps the exported models for later runs [build/bench-training]",
    )
    return parser


def export_missing(folder: Path, names: Iterable[str]) -> None:
    if missing := [name for name in names if not (folder / name).exists()]:
        output_of(*script("training/models"), folder, *missing)


def free_addresses(count: int) -> list[str]:
    with contextlib.ExitStack() as held:
        bound = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in bound]


def tf_configs(workers: int) -> list[dict[str, str]]:
    """The environment of each worker of a new cluster on loopback."""
    cluster = {"worker": free_addresses(workers)}
    tasks = [{"type": "worker", "index": index} for index in range(workers)]
    return [{"TF_CONFIG": json.dumps({"cluster": cluster, "task": task})} for task in tasks]


def gaps_s(steps: Sequence[Line]) -> list[float]:
    return [later["time_s"] - earlier["time_s"] for earlier, later in itertools.pairwise(steps)]


def usual_step_s(steps: Sequence[Line]) -> float:
    return statistics.median(gaps_s(steps))


class Job:
    """Trains until it is closed. Its log is a file, so that reading it never holds up a step."""

    def __init__(self, args: argparse.Namespace, model: str) -> None:
        export_missing(args.models, [model])
        self._troupe = args.troupe
        self._model = args.models / model
        self._cleanup = contextlib.ExitStack()
        self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._log = self.folder / "log.jsonl"
        self._read_bytes = 0
        self.processes: list[Process] = []
        self.steps: list[Line] = []
        self.events: list[Line] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self, *command: object, environment: Mapping[str, str] | None = None) -> Process:
        with (self.folder / "output").open("ab") as output:
            process = subprocess.Popen(
                [str(word) for word in command],
                env=os.environ | dict(environment or {}),
                stdout=output,
                stderr=output,
            )
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)
        self.processes.append(process)
        return process

    def train(
        self, *flags: str, prefix: Sequence[str] = (), environment: Mapping[str, str] | None = None
    ) -> Process:
        command = [*prefix, self._troupe, "train", self._model / "model", f"--log={self._log}"]
        command += [f"--data={self._model}/rows.npz", f"--batch={BATCH}", "--steps=1000000000"]
        return self.start(*command, *flags, environment=environment)

    def join(self, *flags: str, prefix: Sequence[str] = ()) -> Process:
        address = self.events[0]["address"]
        return self.start(*prefix, self._troupe, "node", f"--join={address}", "--threads=1", *flags)

    def read(self) -> None:
        # It is opened each time, because a new coordinator replaces the file.
        with contextlib.suppress(FileNotFoundError), self._log.open("rb") as file:
            file.seek(self._read_bytes)
            for text in itertools.takewhile(lambda each: each.endswith(b"\n"), file):
                self._read_bytes += len(text)
                line = json.loads(text)
                (self.steps if "step" in line else self.events).append(line)

    def await_condition(self, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            self.read()
            if holds():
                return
            if time.monotonic() > deadline or any((it.poll() or 0) > 0 for it in self.processes):
                output = (self.folder / "output").read_text(errors="replace")[-2000:]
                raise RuntimeError(f"the job is stuck at {self.steps[-1:]}:\n{output}")
            time.sleep(POLL_S)

    def await_steps(self, members: int, count: int = 1, seconds: float = 0) -> list[Line]:
        """The next steps on so many workers, once there are `count` and they span `seconds`."""
        self.read()
        first = len(self.steps)

        def have_come() -> bool:
            nonlocal first
            while first < len(self.steps) and self.steps[first]["members"] != members:
                first += 1
            if len(self.steps) - first < count:
                return False
            return bool(self.steps[-1]["time_s"] - self.steps[first]["time_s"] >= seconds)

        self.await_condition(have_come)
        return self.steps[first:]

    def logged(self, event: str) -> list[Line]:
        return [line for line in self.events if line["event"] == event]
