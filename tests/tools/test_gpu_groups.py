"""Workers on GPUs. These need one GPU, or a program that is linked with the emulator."""

import json
import os
import signal

import numpy as np
import pytest

ON_GPU = "--device=GPU:0"
STEPS = ["--batch=24", "--steps=150"]


@pytest.fixture(autouse=True)
def gpu(troupe, residual, monkeypatch):
    if "no device" in troupe.finish("run", *residual, ON_GPU)[2]:
        pytest.skip("this machine has no NVIDIA GPU")
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")


def start_nodes(troupe, *settings):
    """NCCL takes each for another host, and so lets them share a GPU."""
    nodes = [
        troupe.node(prefix=["env", f"NCCL_HOSTID=host{i}", *each])
        for i, each in enumerate(settings)
    ]
    return [process for process, _ in nodes], "--connect=" + ",".join(a for _, a in nodes)


def transports(node):
    """What its log says of each epoch's collectives."""
    node.terminate()
    events = [json.loads(line) for line in node.stderr if line.startswith("{")]
    return [f"{e['event']} {e['reason']}" for e in events if e["event"] in ("nccl", "staging")]


@pytest.fixture
def check_steps(troupe, classifier, log):
    """A job has taken the steps of one CPU process, and those who are left agree."""

    def check(job, members):
        assert job.finish() == 0, job.output()
        hashes = job.lines[-1]["weight_hashes"]
        assert hashes == hashes[:1] * members
        troupe(*classifier, *STEPS, log.flag)
        losses = [line["outputs"]["loss"] for line in job.steps()]
        np.testing.assert_allclose(losses, log.losses(), 0.002)

    return check


@pytest.mark.parametrize(("rank", "fault"), [(0, signal.SIGKILL), (2, signal.SIGSTOP)])
def test_an_nccl_job_survives_a_lost_rank(troupe, watch, classifier, check_steps, rank, fault):
    nodes, connect = start_nodes(troupe, [], [], [])
    job = watch(*classifier, *STEPS, ON_GPU, connect)
    job.await_step(10, members=3)
    nodes[rank].send_signal(fault)
    check_steps(job, 2)
    assert transports(nodes[1]) == ["nccl rank 1 of 3", f"nccl rank {min(rank, 1)} of 2"]


def test_local_workers_share_the_gpus_and_survive_a_loss(watch, classifier, check_steps):
    job = watch(*classifier, *STEPS, ON_GPU, "--workers=3")
    job.await_step(10, members=3)
    os.kill(job.pids[1], signal.SIGKILL)
    check_steps(job, 2)


def test_a_node_joins_an_nccl_job(troupe, watch, classifier, tmp_path):
    nodes, connect = start_nodes(troupe, [], [])
    flags = ["--batch=24", "--steps=1000000000", "--listen=127.0.0.1:0", f"--save={tmp_path}/m"]
    job = watch(*classifier, *flags, ON_GPU, connect)
    job.await_step(members=2)
    troupe.node(f"--join={job.address}")
    job.await_step(members=3)
    job.process.send_signal(signal.SIGINT)
    assert job.finish() == 0, job.output()
    assert len(set(job.lines[-1]["weight_hashes"])) == 1
    assert transports(nodes[0]) == ["nccl rank 0 of 2", "nccl rank 0 of 3"]


@pytest.mark.skipif("TROUPE_EMULATED_GPUS" not in os.environ, reason="it needs the emulator")
class TestOnTheEmulator:
    def test_a_step_that_nccl_fails_is_not_committed(self, troupe, watch, classifier, check_steps):
        nodes, connect = start_nodes(troupe, [], ["TROUPE_EMULATED_NCCL=fail:50"])
        check_steps(watch(*classifier, *STEPS, ON_GPU, connect), 2)
        assert transports(nodes[0]) == ["nccl rank 0 of 2"] * 2

    def test_workers_get_a_gpu_each_and_use_nccl(self, troupe, monkeypatch):
        monkeypatch.setenv("TROUPE_EMULATED_GPUS", "3")
        monkeypatch.setenv("TROUPE_EMULATED_NCCL", "fail:2")
        bench = ["bench", "allreduce", "--bytes=64", "--seconds=0.05", "--device=GPU:1"]
        assert "NCCL could not" in troupe.finish(*bench, "--workers=3")[2]
        troupe(*bench, "--workers=4")


def test_tls_turns_nccl_off(troupe, classifier, tmp_path):
    troupe("certs", tmp_path / "certs", "a")
    tls = f"--tls={tmp_path}/certs/a.pem"
    nodes = [troupe.node(tls, prefix=["env", f"NCCL_HOSTID=host{i}"]) for i in range(2)]
    connect = "--connect=" + ",".join(address for _, address in nodes)
    troupe(*classifier, "--batch=24", "--steps=2", ON_GPU, connect, tls)
    (transport,) = transports(nodes[0][0])
    assert transport.startswith("staging")


@pytest.mark.parametrize("link", ["shm", "tcp"])
@pytest.mark.parametrize(("workers", "size"), [(1, 4), (3, 1_000_004)])
def test_bench_allreduce_times_sums_across_gpus(troupe, link, workers, size):
    flags = [f"--workers={workers}", f"--bytes={size}", f"--link={link}", ON_GPU]
    timing = json.loads(troupe("bench", "allreduce", *flags, "--seconds=0.05", "--json"))
    assert 0 < timing["median_us"] <= timing["p99_us"]
