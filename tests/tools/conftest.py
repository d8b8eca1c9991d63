import contextlib
import fcntl
import json
import os
import re
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

import pytest
from program import PROGRAM

pytest.register_assert_rewrite("saves")

ESCAPES = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z@]|\r")


@pytest.fixture(autouse=True)
def _sanitizer_reports(monkeypatch, tmp_path_factory):
    """A job outlives a worker that a sanitizer ends, so only the report shows the fault."""
    folder = tmp_path_factory.mktemp("reports")
    for name in {"ASAN_OPTIONS", "UBSAN_OPTIONS"} & os.environ.keys():
        monkeypatch.setenv(name, f"{os.environ[name]}:log_path={folder}/report")
    yield
    reports = "\n".join(file.read_text() for file in folder.iterdir())
    if "SUMMARY: " in reports:
        pytest.fail(reports, pytrace=False)


class Terminal:
    """`troupe shell` on a pseudo-terminal, which is its controlling one."""

    def __init__(self, command, environment, folder):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 50, 300, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=environment,
            cwd=folder,
        )
        os.close(slave)
        self.raw = b""
        self.unread = b""
        self.last_prompt = ""
        self.prompt()

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        """What appears up to and with `pattern`, without escapes."""
        deadline = time.monotonic() + 120
        while not (found := re.search(pattern.encode(), self.unread)):
            patience = max(deadline - time.monotonic(), 0)
            assert select.select([self.master], [], [], patience)[0], self.unread
            piece = os.read(self.master, 65536)
            self.raw += piece
            self.unread = ESCAPES.sub(b"", self.unread + piece)
        text, self.unread = self.unread[: found.end()], self.unread[found.end() :]
        return text.decode(errors="replace")

    def prompt(self):
        """The lines before the next prompt."""
        *lines, self.last_prompt = self.expect(r"\n(troupe[ a-z]*>| {4,}\.\.\.) ").split("\n")
        return lines

    def is_within_brackets(self):
        return self.last_prompt.endswith("... ")

    def __call__(self, keys):
        """Enters a line, and returns the answer's lines."""
        self.type(keys + "\r")
        return self.prompt()[1:]

    def wait(self):
        with contextlib.suppress(OSError):
            self.expect("(?!)")
        return self.process.wait(120)


@pytest.fixture
def terminal(troupe, tmp_path):
    terminals = []

    def start(*flags, **variables):
        environment = os.environ | {"HOME": str(tmp_path), "TERM": "xterm", "NO_COLOR": ""}
        command = [troupe.program, "shell", *map(str, flags)]
        terminals.append(Terminal(command, environment | variables, tmp_path))
        return terminals[-1]

    yield start
    for each in terminals:
        each.process.kill()
        each.process.wait()
        os.close(each.master)


class DriverError(Exception):
    pass


class Driver:
    """A process of cli/etcd/coordinator_driver.cpp."""

    Error = DriverError

    def __init__(self, variables):
        inherited = {name: text for name, text in os.environ.items() if "ETCDCTL" not in name}
        self.process = subprocess.Popen(
            [Path(PROGRAM).parent / "tests/coordinator_driver"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=inherited | variables,
        )

    def __call__(self, *command):
        print(json.dumps(command, default=str), file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], 120)[0]
        answer = json.loads(self.process.stdout.readline())
        if "error" in answer:
            raise DriverError(answer["error"])
        return answer["result"]


@pytest.fixture
def driver():
    """Starts a Driver, with further environment variables."""
    drivers = []

    def start(**variables):
        drivers.append(Driver(variables))
        return drivers[-1]

    yield start
    for each in drivers:
        each.process.kill()
        each.process.communicate()


class Shell:
    """`troupe shell` with statements from -c."""

    def __init__(self, troupe):
        self.troupe = troupe

    def __call__(self, text, *flags):
        return self.troupe("shell", "-c", text, *flags).splitlines()

    def values(self, text, *flags):
        """Without the tensors' headings."""
        return [line for line in self(text, *flags) if not re.search(r"\] on \S+$", line)]

    def error(self, text, *flags):
        status, _, stderr = self.troupe.finish("shell", "-c", text, *flags)
        assert status == 1, stderr
        return stderr.splitlines()


@pytest.fixture
def shell(troupe):
    return Shell(troupe)


@pytest.fixture
def credentials(troupe, tmp_path):
    """--tls flags for two members of one cluster, and for one of another."""
    troupe("certs", tmp_path / "ours", "node")
    troupe("certs", tmp_path / "ours", "client")
    troupe("certs", tmp_path / "theirs", "client")
    return [
        f"--tls={tmp_path}/{name}.pem" for name in ("ours/node", "ours/client", "theirs/client")
    ]


@pytest.fixture
def needs_root():
    if os.geteuid() != 0:
        (pytest.fail if "CI" in os.environ else pytest.skip)("it needs root")


@pytest.fixture
def as_user(needs_root):
    """The command prefix for a user of no other process, who may still read the build."""
    uid = 61_000 + os.getpid() % 4000
    rights = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", *rights]


@pytest.fixture
def never():
    """An op that waits for a value which nobody sends."""
    cpu = '"/job:localhost/replica:0/task:0/device:CPU:0"'
    return f'Recv(tensor_type=float32, tensor_name="x", send_device={cpu}, recv_device={cpu})'


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "saved"


@pytest.fixture
def saving(training, folder):
    """A job whose state includes momentum, batch-norm statistics and dropout's seed."""
    return [*training("regressor"), "--batch=14", f"--save={folder}"]
