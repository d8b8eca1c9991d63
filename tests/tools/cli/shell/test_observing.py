"""The shell's view of actors, on real nodes and training jobs."""

import json
import os
import re
import signal
import threading

import pytest

ARRIVAL = r"all-reduce \d+, epoch 1: rank 2 has not arrived for \d+ m?s \(.*%s\)"


class Job:
    """An endless training job, whose log is read all the time."""

    def __init__(self, watched, wait_until):
        self.watched = watched
        self.wait_until = wait_until
        self.workers = [each["address"] for each in watched.lines[0]["workers"]]
        self.connect = f"--connect={watched.address}"
        watched.await_step()
        self.reader = threading.Thread(target=watched.finish, daemon=True)
        self.reader.start()

    def epochs(self):
        return sum(line.get("event") == "formed" for line in list(self.watched.lines))

    def goes_on(self, members, epochs):
        def has_stepped():
            assert self.watched.process.poll() is None, self.watched.output()
            return self.epochs() >= epochs and self.watched.lines[-1].get("members") == members

        self.wait_until(has_stepped)

    def ends_whole(self):
        self.watched.process.send_signal(signal.SIGINT)
        self.reader.join(120)
        assert self.watched.process.returncode == 0, self.watched.output()
        steps = [line["step"] for line in self.watched.steps()]
        assert steps == list(range(1, len(steps) + 1))
        assert len(set(self.watched.lines[-1]["weight_hashes"])) == 1

    def stop(self):
        """A reader that outlived the log would read whichever file took its number."""
        self.watched.process.kill()
        self.reader.join(120)
        assert not self.reader.is_alive()


@pytest.fixture
def job(watch, classifier, wait_until, tmp_path):
    flags = ["--batch=24", "--steps=1000000000", "--workers=3", "--peer-timeout=600"]
    job = Job(watch(*classifier, *flags, f"--save={tmp_path}/saved"), wait_until)
    yield job
    job.stop()


def test_a_stalled_rank_is_found_and_removed(job, terminal, wait_until):
    prompt, stalled = terminal(job.connect), job.workers[2]
    assert "paused" in prompt(f"send device@{stalled} pause 600")[0]
    wait_until(lambda: len(re.findall(ARRIVAL % stalled, "\n".join(prompt("waits")))) == 2)
    assert any(f"@{stalled}" in line and "(it is paused)" in line for line in prompt("waits"))
    assert prompt(f"kill node@{stalled}")[0].startswith("killed node")
    job.goes_on(members=2, epochs=2)
    about_it = [line for line in prompt("events") if "remote_trainer" in line and stalled in line]
    assert len(about_it) == 1
    job.ends_whole()


def test_a_frozen_rank_is_found_and_removed(job, shell):
    frozen = job.workers[2]
    os.kill(job.watched.pids[2], signal.SIGSTOP)
    lines = shell("actors; waits", job.connect)
    assert any(f"task:2 at {frozen} has not answered for" in line for line in lines)
    assert lines[-1] == f"no report from {frozen}: it did not answer in time"
    (line,) = (line for line in lines if line.endswith(f"for /job:worker/task:2 at {frozen}"))
    shell("kill " + re.search(r"\d+@0", line)[0], job.connect)
    job.goes_on(members=2, epochs=2)
    job.ends_whole()


def test_a_job_outlives_any_actor_of_a_worker(job, shell):
    worker = job.workers[1]
    kills = [f"kill {kind}@{worker}" for kind in ("member", "trainer", "session")]
    for statement in [*kills, "kill group@0", "send group@0 end_epoch"]:
        before = job.epochs()
        shell(statement, job.connect)
        job.goes_on(members=3, epochs=before + 1)
    job.ends_whole()


def test_actors_draws_each_tree(troupe, shell):
    process, address = troupe.node()
    lines = shell(
        "MatMul(a=Fill([99, 99], 1.0), b=Fill([99, 99], 1.0)) @ /job:worker/task:0; actors",
        f"--connect={address}",
    )
    assert lines[-1].split()[-1] == "idle"
    start = next(
        i for i, line in enumerate(lines) if f"task 0 at {address}, pid {process.pid}" in line
    )
    tree = [re.split(r" +\d+@0 ", line)[0] for line in lines[start:] if "GPU" not in line]
    assert tree == ["node", "├─ device", "└─ session", "   └─ step"]
    assert any("this shell" in line for line in lines)
    assert [line.split()[0] for line in shell(f"actors {address}")][:2] == ["ACTOR", "node"]


def test_a_killed_step_fails_its_job_alone(terminal, troupe, models, wait_until):
    prompt = terminal("--connect", troupe.node()[1])
    assert prompt("waits; events") == ["nobody waits", "no actor has exited"]
    prompt(f'm = load_model("{models}/basics") @ /job:worker/task:0; async y = m.collatz(0)')
    wait_until(lambda: any("running 'collatz'" in line for line in prompt("actors 0")))
    assert prompt("send step@0 describe")[0].endswith("running 'collatz'; queue 0")
    name = re.match(r"killed step (\d+)@0", prompt("kill step@0")[0])[1]
    assert f"step {name} was killed" in prompt("sync")[0]
    assert f"Aborted: step {name} was killed (running 'collatz')" in prompt("events 0")[1]
    assert prompt("m.collatz(6)")[1] == "8"


def test_a_node_ends_with_its_root(troupe, shell):
    process, address = troupe.node()
    shell(f"kill node@{address}")
    assert process.wait(60) == 1
    *log, last = process.stderr.read().splitlines()
    assert last == f"error: Aborted: the node at {address} was killed"
    assert "ended" in [json.loads(line)["event"] for line in log]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("kill 9999", "this shell has no actor '9999'"),
        ("kill session", "cannot go on without its own session"),
        ("kill node@7", "there is no node '7'"),
        ("send executor describe", "has 2 actors of that kind"),
        ("send node resume", "does not take that message"),
        ("send node describ", "there is no message 'describ'"),
        ("send node describe 3", "takes no argument"),
        ("send node pause", "needs its seconds"),
        ("send node pause nan", "a number of seconds"),
        ("send node pause 1e99", "a number of seconds"),
        ("waits x:y", "x:y"),
    ],
)
def test_mistakes_are_pointed_at(shell, statement, message):
    lines = shell.error(statement)
    assert message in lines[0]
    assert "^" in lines[2]


def test_top_shows_a_job_at_work(job, shell, terminal):
    heading, *rows = shell("top", job.connect)
    assert heading.split()[:3] == ["NODE", "DEVICE", "BUSY"]
    for worker in job.workers:
        (row,) = (re.split(r"  +", row) for row in rows if row.startswith(worker))
        assert float(row[6]) > 0
        assert "0 B" not in row[-2:]
    prompt = terminal(job.connect)
    for key in ("q", "\x03"):
        prompt.type("top\r")
        for _ in range(2):
            prompt.expect("ends this")
        prompt.type(key)
        prompt.prompt()
        assert prompt("1 + 1")[1] == "2"
