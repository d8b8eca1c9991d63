import json
import os
import random
import re
import signal
import socket
import struct
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

FOR_ACTORS = 0
ACCEPTED = 2


def hello(kind=FOR_ACTORS, version=6):
    return struct.pack("<8sIIQ", b"TROUPE\r\n", version, kind, 0)


def connect(address):
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), 30)


def read_to_end(connection):
    received = b""
    try:
        while piece := connection.recv(65536):
            received += piece
    except ConnectionResetError:
        pass
    return received


def stop(node):
    """Ends a node as systemd would, and returns its log."""
    node.send_signal(signal.SIGTERM)
    stderr = node.communicate(timeout=60)[1]
    assert node.returncode == 0
    return [json.loads(line) for line in stderr.splitlines()]


def resident_kib(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def await_event(node, name):
    while (event := json.loads(node.stderr.readline()))["event"] != name:
        pass
    return event


@pytest.fixture
def endless(models, tmp_path):
    np.save(tmp_path / "zero.npy", 0)
    return ["run", models / "basics", "--signature=collatz", f"--input=n={tmp_path}/zero.npy"]


def test_a_node_computes_the_same_and_logs_its_sessions(troupe, residual):
    node, address = troupe.node()
    assert troupe("run", *residual, f"--connect={address}") == troupe("run", *residual)
    events = [line["event"] for line in stop(node)]
    assert events[:3] == ["listening", "client_connected", "session_opened"]
    assert events.index("draining") < events.index("stopping")


def test_a_session_gets_no_more_memory_than_the_config_allows(troupe, tmp_path, residual):
    (tmp_path / "node.json").write_text('{"session-memory": "1KiB", "weight-cache": 0}')
    _, address = troupe.node(f"--config={tmp_path}/node.json")
    assert "the session's memory limit" in troupe.error("run", *residual, f"--connect={address}")


@pytest.mark.parametrize("flags", [["--link=tcp"], ["--link=shm", "--async"]])
def test_ops_on_a_node_are_timed(troupe, flags):
    connect = f"--connect={troupe.node()[1]}"
    result = json.loads(troupe("bench", "dispatch", connect, "--seconds=0.01", "--json", *flags))
    assert result["median_us"] > 0


def test_an_address_without_a_node_is_named(troupe, residual):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        refused = troupe.error("run", *residual, f"--connect={address}")
        unanswered.listen()
        silent = troupe.error("run", *residual, f"--connect={address}", "--timeout=0.3")
    assert refused.startswith("Unavailable")
    assert refused.endswith(f"{address}: Connection refused")
    assert silent.startswith("DeadlineExceeded")
    assert address in silent


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (hello(ACCEPTED, version=99), "it speaks protocol 99, not 6"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "it does not speak Troupe's protocol"),
        (hello(ACCEPTED), "it has been silent for 1 s"),
    ],
)
def test_a_strange_server_is_told_apart(troupe, residual, answer, expected):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"

        def serve():
            with server.accept()[0] as client:
                client.sendall(answer)
                read_to_end(client)

        threading.Thread(target=serve, daemon=True).start()
        error = troupe.error("run", *residual, f"--connect={address}", "--peer-timeout=1")
    assert error.endswith(f"{address}: {expected}")


def test_junk_silence_and_huge_lengths_cost_a_node_nothing(troupe, residual):
    node, address = troupe.node("--peer-timeout=1")
    expected = troupe("run", *residual, f"--connect={address}")
    before = resident_kib(node)
    noise = random.Random(1)
    huge_frame = struct.pack(">B3xI24x", 2, 2**32 - 1)
    for payload in [
        *(noise.randbytes(size) for size in (24, 100, 5000)),
        *(hello() + noise.randbytes(200) for _ in range(20)),
        huge_frame,
        hello() + huge_frame,
        hello(),
    ]:
        with connect(address) as connection:
            connection.sendall(payload)
            read_to_end(connection)
    with connect(address) as connection:
        connection.sendall(hello(version=1))
        assert read_to_end(connection) == hello(ACCEPTED)

    silent = [connect(address) for _ in range(400)]
    assert troupe("run", *residual, f"--connect={address}") == expected
    assert resident_kib(node) < before + 50_000
    for connection in silent:
        connection.close()
    reasons = [line.get("reason") for line in stop(node)]
    assert "a message of 4294967295 bytes is too long" in reasons
    assert "it has been silent for 1 s" in reasons


def test_a_frozen_node_is_named(troupe, endless):
    node, address = troupe.node()
    client = troupe.start(*endless, f"--connect={address}")
    await_event(node, "session_opened")
    node.send_signal(signal.SIGSTOP)
    assert client.communicate(timeout=60)[1].endswith(f"{address}: it has been silent for 4 s\n")


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_client_loses_its_session(troupe, endless, residual, fate):
    node, address = troupe.node("--peer-timeout=1")
    client = troupe.start(*endless, f"--connect={address}")
    await_event(node, "session_opened")
    client.send_signal(fate)
    assert "the client is gone" in await_event(node, "session_closed")["reason"]
    troupe("run", *residual, f"--connect={address}")
    assert "reason" not in next(line for line in stop(node) if line["event"] == "stopping")


def test_a_busy_node_stays_alive_and_ends_a_loop_at_its_deadline(troupe, endless):
    address = troupe.node("--peer-timeout=1")[1]
    flags = [f"--connect={address}", "--peer-timeout=1", "--timeout=2.5"]
    assert troupe.error(*endless, *flags).startswith("DeadlineExceeded")


def test_flags_override_a_config_file_saved_on_windows(troupe, tmp_path):
    config = tmp_path / "node.json"
    config.write_text(
        '{\n  // A comment.\n  "listen": "127.0.0.2:0",\n  "tls": "",\n  "quiet": true\n}\n',
        "utf-8-sig",
        newline="\r\n",
    )
    node, address = troupe.node(f"--config={config}")
    assert address.startswith("127.0.0.2:")
    assert stop(node) == []
    assert troupe.node(f"--config={config}", "--listen=127.0.0.3:0")[1].startswith("127.0.0.3:")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"lisen": ""}', "there is no setting 'lisen'"),
        ('{"threads": -1}', "--threads"),
        ('{"session-memory": -1}', "'-1' is not a whole number from 0 up"),
        ('{"threads": [1]}', "'threads' must be"),
        ('{"threads": 1', "line 1, column 14"),
        ('{"listen": "0.0.0.0:0", "insecure": false}', "needs TLS credentials"),
    ],
)
def test_a_bad_setting_is_named(troupe, tmp_path, text, expected):
    (tmp_path / "node.json").write_text(text)
    assert expected in troupe.error("node", f"--config={tmp_path}/node.json")


@pytest.fixture
def hosts():
    """The command prefixes of two network namespaces, which one cable joins."""
    names = [f"troupe-{os.getpid()}-{i}" for i in (1, 2)]

    def ip(command):
        return subprocess.run(["ip", *command.split()], capture_output=True, text=True, timeout=30)

    try:
        for command in [
            *(f"netns add {name}" for name in names),
            f"link add cable netns {names[0]} type veth peer name cable netns {names[1]}",
            *(
                f"-n {name} address add 192.0.2.{i + 1}/24 dev cable"
                for i, name in enumerate(names)
            ),
            *(f"-n {name} link set {link} up" for name in names for link in ("lo", "cable")),
        ]:
            if (finished := ip(command)).returncode != 0:
                give_up = pytest.fail if "CI" in os.environ else pytest.skip
                give_up(f"cannot make network namespaces: {finished.stderr}")
        yield [["ip", "netns", "exec", name] for name in names]
    finally:
        for name in names:
            ip(f"netns delete {name}")


def test_two_hosts_train_over_tls_until_their_cable_is_cut(
    troupe, hosts, credentials, models, log, wait_until
):
    ours, client, _ = credentials
    nodes = [
        troupe.node(ours, f"--listen=192.0.2.{i + 1}:0", prefix=host)
        for i, host in enumerate(hosts)
    ]
    model = models / "classifier"
    data = [f"--data={name}={model}/{name}.npy" for name in ("x", "labels")]
    connect = "--connect=" + ",".join(address for _, address in nodes)
    job = troupe.start(
        "train",
        model,
        *data,
        connect,
        client,
        "--batch=40",
        "--steps=1000000000",
        log.flag,
        prefix=hosts[0],
    )
    wait_until(lambda: len(log.losses()) >= 20)
    np.testing.assert_allclose(log.losses()[:20], np.load(model / "losses.npy"), 1e-4)

    subprocess.run([*hosts[1], "ip", "link", "set", "cable", "down"], check=True, timeout=30)
    assert "lost /job:worker/task:1" in job.stderr.readline()
    assert "going on with 1 worker" in job.stderr.readline()
    await_event(nodes[1][0], "session_closed")
