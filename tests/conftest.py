import json
import subprocess
import time

import pytest
from etcd_cluster import EtcdCluster
from program import PROGRAM, ROOT
from watched_job import WatchedJob


class Troupe:
    """Runs the program, and ends whatever a test leaves running."""

    program = PROGRAM

    def __init__(self):
        self.started = []

    def start(self, *args, prefix=()):
        command = [*prefix, PROGRAM, *map(str, args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(subprocess.Popen(command, text=True, errors="replace", **pipes))
        return self.started[-1]

    def finish(self, *args, prefix=()):
        process = self.start(*args, prefix=prefix)
        stdout, stderr = process.communicate(timeout=300)
        return process.returncode, stdout, stderr

    def __call__(self, *args):
        status, stdout, stderr = self.finish(*args)
        assert status == 0, stderr
        return stdout

    def error(self, *args, prefix=()):
        """The one line that a failure prints, without its prefix."""
        status, stdout, stderr = self.finish(*args, prefix=prefix)
        assert (status, stdout) == (1, ""), stderr
        (line,) = stderr.splitlines()
        assert line.startswith("error: ")
        return line.removeprefix("error: ")

    def node(self, *flags, prefix=()):
        process = self.start("node", "--threads=1", *flags, prefix=prefix)
        return process, process.stdout.readline().removeprefix("listening on ").strip()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Log:
    def __init__(self, path):
        self.path = path
        self.flag = f"--log={path}"

    def lines(self):
        text = self.path.read_text() if self.path.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def losses(self):
        return [line["outputs"]["loss"] for line in self.lines() if "step" in line]

    def hashes(self):
        return self.lines()[-1]["weight_hashes"]


@pytest.fixture
def troupe():
    program = Troupe()
    yield program
    for process in program.started:
        process.kill()
        process.communicate()


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "log.jsonl")


@pytest.fixture
def watch(troupe):
    """Starts a training job from the program's arguments."""
    jobs = []

    def start(*args, **options):
        jobs.append(WatchedJob([PROGRAM, *args], **options))
        return jobs[-1]

    yield start
    for job in jobs:
        job.close()


@pytest.fixture
def etcd(tmp_path_factory):
    """Starts an EtcdCluster."""
    clusters = []

    def start(size=1, tls=False):
        clusters.append(EtcdCluster(tmp_path_factory.mktemp("etcd"), size, tls))
        clusters[-1].start()
        return clusters[-1]

    yield start
    for cluster in clusters:
        cluster.close()


@pytest.fixture
def training(models):
    """The arguments that train one of the fixtures on its own rows."""

    def arguments(name):
        data = [f"--data={key}={models}/{name}/{key}.npy" for key in ("x", "labels")]
        return ["train", models / name, *data]

    return arguments


@pytest.fixture
def classifier(training):
    return training("classifier")


@pytest.fixture(name="wait_until")
def wait_until_fixture():
    return wait_until


@pytest.fixture
def residual(models):
    """The arguments that run a small model."""
    return [models / "residual", f"--input=x={models}/residual/x.npy"]


@pytest.fixture
def models():
    return ROOT / "tests/fixtures/models"
