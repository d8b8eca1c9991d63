"""A run of `troupe train` that is followed line by line, so that a test can signal its workers."""

import fcntl
import json
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

Line = dict[str, Any]

PATIENCE_S = 120
PIPE_BYTES = 4096


class WatchedJob:
    """Its log is a small pipe, so it is never more than some dozens of steps ahead."""

    def __init__(
        self, command: Sequence[object], prepare: Callable[[], None] | None = None
    ) -> None:
        self._log, writer = os.pipe()
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        self._output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*map(str, command), f"--log=/dev/fd/{writer}"],
            stdout=self._output,
            stderr=self._output,
            pass_fds=[writer],
            process_group=0,
            preexec_fn=prepare,
        )
        os.close(writer)
        self._unread = b""
        self.lines: list[Line] = []
        start = self.await_event("start")
        self.address: str = start["address"]
        self.pids: list[int] = [each["pid"] for each in start["workers"] if "pid" in each]

    def _next_line(self, deadline: float) -> Line | None:
        while b"\n" not in self._unread:
            left = deadline - time.monotonic()
            if left <= 0 or not select.select([self._log], [], [], left)[0]:
                raise TimeoutError(f"the job is stuck at {self.lines[-1:]}:\n{self.output()}")
            if not (more := os.read(self._log, PIPE_BYTES)):
                return None
            self._unread += more
        text, self._unread = self._unread.split(b"\n", 1)
        self.lines.append(json.loads(text))
        return self.lines[-1]

    def await_line(self, is_wanted: Callable[[Line], bool]) -> Line:
        deadline = time.monotonic() + PATIENCE_S
        while line := self._next_line(deadline):
            if is_wanted(line):
                return line
        self.process.wait(PATIENCE_S)
        raise EOFError(f"the job has ended:\n{self.output()}")

    def await_event(self, name: str) -> Line:
        return self.await_line(lambda line: line.get("event") == name)

    def await_step(self, at_least: int = 1, members: int | None = None) -> Line:
        return self.await_line(
            lambda line: line.get("step", 0) >= at_least and members in (None, line["members"])
        )

    def finish(self) -> int:
        """Reads the rest of the log, and returns the exit status."""
        deadline = time.monotonic() + PATIENCE_S
        while self._next_line(deadline):
            pass
        return self.process.wait(PATIENCE_S)

    def steps(self) -> list[Line]:
        return [line for line in self.lines if "step" in line]

    def output(self) -> str:
        """The end of what it has printed."""
        number = self._output.fileno()
        return os.pread(number, 4000, max(os.fstat(number).st_size - 4000, 0)).decode()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._log)
        self._output.close()
