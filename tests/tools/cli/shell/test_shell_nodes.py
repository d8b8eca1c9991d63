"""The shell and the doctor with real nodes."""

import json
import re
import signal
import socket

import numpy as np
import pytest

FIRST, SECOND = "/job:worker/task:0/device:CPU:0", "/job:worker/task:1/device:CPU:0"


@pytest.fixture
def addresses(troupe):
    return [troupe.node("--quiet")[1] for _ in range(2)]


@pytest.fixture
def connect(addresses):
    return "--connect=" + ",".join(addresses)


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_ops_variables_and_functions_run_on_nodes(shell, connect, mode):
    text = f"""
        {mode}; a = [[1.5, 2.0]]
        b = MatMul(a, a, transpose_b=true) @ {FIRST}; b
        b * 2 @ {SECOND}
        v = variable([1.0]) @ {SECOND}; v += 2; v + 1 @ {FIRST}
        f(x) = (x + 1 @ {FIRST}) * v @ {SECOND}
        f(a)
    """
    assert shell(text, connect) == [
        *(f"float32[1,1] on {FIRST}", "[[6.25]]"),
        *(f"float32[1,1] on {SECOND}", "[[12.5]]"),
        *(f"float32[1] on {FIRST}", "[4.]"),
        *(f"float32[1,2] on {SECOND}", "[[7.5 9. ]]"),
    ]


def test_a_model_runs_where_it_was_loaded(shell, connect, models, tmp_path):
    start = f'm = load_model("{models}/residual") @ {SECOND}; x = load("{models}/residual/x.npy")'
    lines = shell(f'{start}; trace save("{tmp_path}/y.npy", m(x))', connect)
    np.testing.assert_allclose(
        np.load(tmp_path / "y.npy"), np.load(models / "residual/y.npy"), 1e-5
    )
    assert any(SECOND in line and "Conv2D" in line for line in lines)
    assert "runs where it was loaded" in shell.error(f"{start}; m(x) @ {FIRST}", connect)[0]


def test_a_group_runs_every_collective(shell, connect):
    cases = {
        "g.all_reduce(a, b)": ["[4. 7.]", "[4. 7.]"],
        'g.all_reduce(_, reduction="product")': ["[16. 49.]", "[16. 49.]"],
        "g.all_gather(a, b)[1]": ["[1. 2. 3. 5.]"],
        'g.reduce_scatter(a, b, reduction="mean")': ["[2.]", "[3.5]"],
        "g.all_to_all(a, b)": ["[1. 3.]", "[2. 5.]"],
        "g.barrier(); g.broadcast(b, root=1)": ["[3. 5.]", "[3. 5.]"],
        'group("CPU:0", 1).all_reduce(1, 2)': ["3", "3"],
    }
    text = f"g = group(); a = [1.0, 2.0] @ {FIRST}; b = [3.0, 5.0] @ {SECOND};" + ";".join(cases)
    lines = shell(text, connect)
    assert lines[0:3:2] == [f"rank 0: float32[2] on {FIRST}", f"rank 1: float32[2] on {SECOND}"]
    assert lines[1::2] == [line for each in cases.values() for line in each]
    assert "2 members, but got 1" in shell.error("group().all_reduce([1, 2])", connect)[0]


def test_a_lost_node_is_shown_and_can_come_back(terminal, troupe):
    node, address = troupe.node("--quiet")
    prompt = terminal()
    assert prompt(f"connect {address}") == [f"/job:worker/task:0 is {address}"]
    assert re.match(f"/job:worker/task:0 +{address} +CPU:0.* answers in", prompt("nodes")[1])
    assert [FIRST, address] in [line.split()[:2] for line in prompt("devices")]
    prompt(f"a = [1.0] @ {FIRST}")
    node.kill()
    node.wait()
    assert prompt("a")[0].startswith("error: Unavailable")
    assert "Unavailable" in prompt("nodes")[1]
    troupe.node("--quiet", f"--listen={address}")
    assert prompt("reconnect 0") == []
    assert "restarted" in prompt("a")[0]
    assert prompt(f"Neg(1) @ {FIRST}")[1] == "-1"
    assert prompt(f"disconnect {address}; nodes")[0].startswith("no nodes")


def test_a_node_that_is_not_there_is_an_error(troupe, closed_port):
    error = troupe.error("shell", "--connect", closed_port, "-c", "1")
    assert error.startswith("Unavailable")
    assert closed_port in error


def test_the_doctor_finds_a_healthy_cluster_well(troupe, addresses, connect):
    report = json.loads(troupe("doctor", connect, "--json"))
    assert report["ok"]
    assert troupe("--version") == f"troupe {report['versions']['troupe']}\n"
    assert set(report["versions"]) == {"troupe", "protocol", "CAF", "oneDNN", "OpenSSL", "CUDA"}
    assert [node["address"] for node in report["nodes"]] == addresses
    for each in [report, *report["nodes"]]:
        assert each["devices"][0] == {"name": "CPU:0", "error": None}
    assert [[link["from"], link["to"]] for link in report["links"]] == [addresses, addresses[::-1]]
    assert re.search(r"^CPU:0 +ok ", troupe("doctor"), re.M)


def test_the_doctor_names_each_node_that_fails(troupe, closed_port):
    (frozen, silent), (_, healthy) = troupe.node("--quiet"), troupe.node("--quiet")
    frozen.send_signal(signal.SIGSTOP)
    status, stdout, _ = troupe.finish("doctor", f"--connect={silent}", "--timeout=0.3", "--json")
    assert (status, json.loads(stdout)["ok"]) == (1, False)
    assert silent in json.loads(stdout)["nodes"][0]["error"]
    status, stdout, stderr = troupe.finish("doctor", f"--connect={closed_port},{healthy}")
    assert status == 1
    assert re.search(
        f"^{closed_port} +FAILED +Unavailable: cannot connect to {closed_port}", stdout, re.M
    )
    assert re.search(f"^{healthy} +ok +answers in", stdout, re.M)
    assert re.fullmatch(rf"error: Unavailable: 1 of \d checks failed, .*{closed_port}\n", stderr)


def test_the_doctor_finds_nodes_that_cannot_reach_each_other(troupe, closed_port):
    nodes = [troupe.node("--quiet", f"--advertise={closed_port}")[1] for _ in range(2)]
    status, stdout, _ = troupe.finish("doctor", "--connect", ",".join(nodes), "--json")
    report = json.loads(stdout)
    assert status == 1
    assert [node["error"] for node in report["nodes"]] == [None, None]
    assert closed_port in report["links"][0]["error"]


def test_the_shell_and_the_doctor_take_tls_credentials(troupe, shell, tmp_path):
    troupe("certs", tmp_path, "node", "laptop")
    connect = "--connect=" + troupe.node("--quiet", f"--tls={tmp_path}/node.pem")[1]
    tls = f"--tls={tmp_path}/laptop.pem"
    assert shell.values(f"Neg(1) @ {FIRST}", connect, tls) == ["-1"]
    assert troupe.finish("doctor", connect, tls)[0] == 0
    assert troupe.finish("doctor", connect)[0] == 1
