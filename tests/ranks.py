"""A training job whose processes all run the same `troupe train` command."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from etcd_cluster import EtcdCluster, reserved_port
from launchers import clean_environment
from program import PROGRAM, ROOT

MODELS = ROOT / "tests/fixtures/models"
LEDGER_ROWS = 101
LEDGER_BATCH = 600
LEDGER = [MODELS / "ledger", f"--data={MODELS}/ledger/row.npy", "--no-shuffle"]
ENDLESS_LEDGER = [*LEDGER, f"--batch={LEDGER_BATCH}", "--steps=1000000000"]
PATIENCE_S = float(os.environ.get("TROUPE_PATIENCE", "120"))
SCENARIOS_AT_ONCE = 5
OUTCOMES = {}


def on_own_rows(name, flag="--data"):
    return [f"{flag}={key}={MODELS}/{name}/{key}.npy" for key in ("x", "labels")]


class Ranks:
    """Its processes run in `folder`, and have the log `log` and the save `saved` there.

    `launcher` is "TF_CONFIG", "srun" for the variables that srun sets, or None.
    """

    def __init__(self, folder, arguments, size=3, launcher="TF_CONFIG"):
        folder.mkdir(exist_ok=True)
        self.folder, self.size, self.launcher = folder, size, launcher
        self.arguments = [*arguments, "--log=log", "--save=saved", "--threads=1"]
        self.ports = [reserved_port() for _ in range(size)]
        self.addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in self.ports]
        self.processes = {}
        self.lines = []
        self._offset = 0

    def variables(self, rank):
        if self.launcher == "TF_CONFIG":
            task = {"type": "worker", "index": rank}
            return {"TF_CONFIG": json.dumps({"cluster": {"worker": self.addresses}, "task": task})}
        if self.launcher is None:
            return {}
        step = {"STEP_NUM_TASKS": self.size, "STEP_TASKS_PER_NODE": self.size, "STEP_ID": 0}
        place = {"PROCID": rank, "LOCALID": rank, "NODEID": 0, "STEP_NODELIST": "localhost"}
        variables = {f"SLURM_{key}": value for key, value in (step | place | {"JOB_ID": 1}).items()}
        return variables | {"MASTER_PORT": self.addresses[0].split(":")[1]}

    def start(self, rank, *flags, prefix=(), arguments=None):
        command = [*prefix, PROGRAM, "train", *(arguments or self.arguments), *flags]
        self.run(rank, command, self.variables(rank))

    def run(self, name, command, variables=None):
        assert name not in self.processes or self.processes[name].poll() is not None
        with (self.folder / f"output{name}").open("w") as output:
            self.processes[name] = subprocess.Popen(
                [*map(str, command)],
                cwd=self.folder,
                env=clean_environment(**variables or {}),
                stdout=output,
                stderr=output,
            )

    def start_all(self, *flags):
        for rank in range(self.size):
            self.start(rank, *flags)
        return self

    def signal(self, rank, number):
        self.processes[rank].send_signal(number)
        if number == signal.SIGSTOP:
            os.waitid(os.P_PID, self.processes[rank].pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def kill(self, rank):
        self.processes[rank].kill()
        self.processes[rank].wait()

    def output(self, rank):
        return (self.folder / f"output{rank}").read_text(errors="replace")

    def address(self, rank):
        self.wait_until(lambda: "a worker at " in self.output(rank))
        return self.output(rank).split("a worker at ")[1].split()[0]

    def coordinator(self):
        """The rank that has last begun to coordinate."""
        lines = reversed(self.read())
        line = next(line for line in lines if line.get("event") in ("start", "takeover"))
        address = line.get("address") or line["nodes"][0]
        return next(rank for rank in range(self.size) if self.address(rank) == address)

    def describe(self):
        texts = [
            f"--- {rank} ({process.poll()}):\n{self.output(rank)[-1200:]}"
            for rank, process in self.processes.items()
        ]
        events = [str(line) for line in self.read() if "event" in line][-12:]
        return "\n".join([*texts, *events, str(self.lines[-1:])])

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline, self.describe()
            time.sleep(0.02)
        return result

    def status(self, rank):
        self.wait_until(lambda: self.processes[rank].poll() is not None)
        return self.processes[rank].returncode

    def expect_exit(self, status, ranks=None, saying=""):
        for rank in range(self.size) if ranks is None else ranks:
            assert self.status(rank) == status, self.describe()
            assert saying in self.output(rank), self.describe()

    def read(self):
        """The log's lines. A successor's copy has each line at the same offset."""
        if (self.folder / "log").exists():
            with (self.folder / "log").open("rb") as file:
                file.seek(self._offset)
                text = file.read()
            text = text[: text.rfind(b"\n") + 1]
            self._offset += len(text)
            self.lines += map(json.loads, text.splitlines())
        return self.lines

    def reread(self):
        self.lines, self._offset = [], 0
        self.read()

    def events(self, name):
        return [line for line in self.read() if line.get("event") == name]

    def await_line(self, is_wanted, since=None):
        """Looks at the lines from the index `since` on, or else at those still to come."""
        seen = len(self.read()) if since is None else since

        def find():
            nonlocal seen
            first, seen = seen, len(self.read())
            return next(filter(is_wanted, self.lines[first:]), None)

        return self.wait_until(find)

    def await_steps(self, members=None):
        return self.await_line(lambda line: line.get("members") == (members or self.size))

    def steps(self):
        return [line for line in self.read() if "step" in line]

    def saved_step(self, save="saved"):
        position = self.folder / save / "variables/troupe_training.json"
        return json.loads(position.read_text())["step"]

    def stop(self, ranks=None):
        """Interrupts the job through one of these ranks, and checks the ledger."""
        ranks = range(self.size) if ranks is None else ranks
        self.signal(ranks[-1], signal.SIGINT)
        self.expect_exit(0, ranks)
        self.check_ledger()
        assert len(set(self.events("done")[-1]["weight_hashes"])) == 1

    def check_ledger(self):
        """Each step is in the log once and in order, and the save has had each row once."""
        self.reread()
        steps = self.steps()
        numbers = np.array([line["step"] for line in steps])
        wrong = np.flatnonzero(numbers != np.arange(1, len(steps) + 1))
        assert not wrong.size, f"{steps[max(wrong[0] - 1, 0) :][:2]}\n{self.describe()}"
        batches = (np.arange(LEDGER_ROWS * LEDGER_BATCH) % LEDGER_ROWS).reshape(LEDGER_ROWS, -1)
        losses = [line["outputs"].get("loss", np.nan) for line in steps]
        np.testing.assert_allclose(losses, batches.sum(1)[(numbers - 1) % LEDGER_ROWS], 1e-9)
        assert self.saved_step() == len(steps), self.describe()
        self.check_save()

    def check_save(self):
        command = [PROGRAM, "run", "saved", "--signature=read", "--output=counts=counts.npy"]
        subprocess.run(command, cwd=self.folder, check=True, timeout=PATIENCE_S)
        epochs, rest = divmod(self.saved_step() * LEDGER_BATCH, LEDGER_ROWS)
        expected = epochs + (np.arange(LEDGER_ROWS) < rest)
        np.testing.assert_array_equal(np.load(self.folder / "counts.npy"), expected)

    def close(self):
        for rank in self.processes:
            self.kill(rank)
        for port in self.ports:
            port.close()


class Site(ExitStack):
    """Makes the jobs and the etcd of one scenario, and ends them."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def job(self, *arguments, name="job", **options):
        job = Ranks(self.folder / name, arguments, **options)
        self.callback(job.close)
        return job

    def etcd(self, **options):
        cluster = EtcdCluster(self.folder, **options)
        self.callback(cluster.close)
        cluster.start()
        return cluster

    def credentials(self):
        subprocess.run([PROGRAM, "certs", self.folder / "pki", "job"], check=True, timeout=60)
        return self.folder / "pki/job.pem"


class Scenarios(list):
    """A decorator of functions that take a Site. They mostly wait, so they run side by side."""

    def __call__(self, scenario):
        self.append(scenario)
        return scenario

    def as_test(self):
        @pytest.mark.parametrize("scenario", self)
        def test(scenario, request, tmp_path_factory):
            if not OUTCOMES:
                play_all(request.session, tmp_path_factory)
            OUTCOMES[scenario].result()

        return test


def play_all(session, folders):
    """The first test plays the chosen scenarios of all modules, so that none outlasts it."""

    def play(scenario, folder):
        with Site(folder) as site:
            scenario(site)

    specs = [item.callspec.params for item in session.items if hasattr(item, "callspec")]
    with ThreadPoolExecutor(SCENARIOS_AT_ONCE) as pool:
        for scenario in (each["scenario"] for each in specs if "scenario" in each):
            OUTCOMES[scenario] = pool.submit(play, scenario, folders.mktemp("site"))
