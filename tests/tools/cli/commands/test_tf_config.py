"""Nodes and contexts that take their cluster from TF_CONFIG."""

import json
import subprocess

import pytest
from launchers import PROBE, private_network


@pytest.fixture
def network(needs_root, tmp_path):
    """Its ports are all free."""
    with private_network(tmp_path, {}) as prefix:
        yield prefix


def setting(cluster, kind=None, index=0):
    task = {"task": {"type": kind, "index": index}} if kind else {}
    return ["env", "TF_CONFIG=" + json.dumps({"cluster": cluster} | task)]


def test_a_context_waits_for_nodes_and_serves_its_own_task(troupe, network):
    cluster = {
        "chief": ["localhost:2000"],
        "ps": ["grpc://127.0.0.1:2001"],
        "worker": {"3": "[::1]:2002"},
    }
    _, address = troupe.node(prefix=network + setting(cluster, "ps"))
    assert address == "127.0.0.1:2001"
    command = [*network, *setting(cluster, "chief"), PROBE, "context"]
    client = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    troupe.started.append(client)
    troupe.node(prefix=network + setting(cluster, "worker", "3"))
    tasks = ["/job:chief/task:0", "/job:ps/task:0", "/job:worker/task:3"]
    expected = {"tasks": tasks, "value": 8}
    assert json.loads(client.communicate(timeout=120)[0]) == expected

    # With a node for every task, a client may have one of their tasks, or none.
    troupe.node(prefix=network + setting(cluster, "chief"))
    for kind in ("chief", None):
        command = [*network, *setting(cluster, kind), PROBE, "context"]
        assert json.loads(subprocess.check_output(command, timeout=120)) == expected


def test_a_node_behind_a_service_binds_all_interfaces(troupe, network):
    prefix = network + setting({"worker": ["service:2000"]}, "worker")
    assert "at service:2000, which is not loopback" in troupe.error("node", prefix=prefix)
    assert troupe.node("--insecure", prefix=prefix)[1] == "0.0.0.0:2000"


def test_flags_and_config_come_before_tf_config(troupe, tmp_path):
    prefix = setting({"worker": ["127.0.0.1:1"]})
    assert "does not say which task" in troupe.error("node", prefix=prefix)
    config = tmp_path / "node.json"
    config.write_text('{"listen": "127.0.0.2:0"}')
    for flag in ("--listen=127.0.0.2:0", f"--config={config}"):
        assert troupe.node(flag, prefix=prefix)[1].startswith("127.0.0.2:")
    assert troupe.node(prefix=["env", "TF_CONFIG={}"])[1].startswith("127.0.0.1:")


def test_local_workers_ignore_it(troupe, classifier):
    prefix = setting({"worker": ["127.0.0.1:1", "127.0.0.1:2"]})
    status, _, stderr = troupe.finish(
        *classifier, "--batch=8", "--steps=1", "--workers=2", prefix=prefix
    )
    assert status == 0, stderr
