"""`troupe node --metrics`."""

import http.client
import signal
import socket

import pytest


class Monitored:
    def __init__(self, troupe, *flags, host="127.0.0.1"):
        self.process, self.address = troupe.node(f"--metrics={host}:0", *flags)
        self.pages = self.process.stdout.readline().removeprefix("metrics on ").strip()

    def request(self, path, method="GET"):
        connection = http.client.HTTPConnection(self.pages, timeout=60)
        connection.request(method, path)
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    def metrics(self):
        status, text = self.request("/metrics")
        assert status == 200
        samples = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
        return {name.removeprefix("troupe_"): float(value) for name, value in samples}


@pytest.fixture
def node(troupe):
    return Monitored(troupe, "--drain-timeout=100")


def test_metrics_count_what_a_node_does(troupe, node, classifier, wait_until):
    assert node.metrics()['steps_total{outcome="ok"}'] == 0
    troupe(*classifier, "--batch=8", "--steps=7", f"--connect={node.address},{troupe.node()[1]}")
    wait_until(lambda: node.metrics()["sessions"] == 0)
    metrics = node.metrics()
    assert metrics['steps_total{outcome="ok"}'] == 7
    assert metrics['steps_total{outcome="failed"}'] == metrics["running_steps"] == 0
    assert metrics["collectives_total"] % 7 == 0
    assert metrics['device_threads{device="CPU:0"}'] == metrics['device_up{device="CPU:0"}'] == 1
    for name in ("collectives_total", "link_sent_bytes_total", "link_received_bytes_total"):
        assert metrics[name] > 0
    assert 0 < metrics['device_busy_seconds_total{device="CPU:0"}'] < metrics["uptime_seconds"]


def test_a_busy_node_is_healthy_until_it_drains(troupe, node, models, wait_until):
    call = f'load_model("{models}/basics") @ /job:worker/task:0'
    troupe.start("shell", f"--connect={node.address}", "-c", f"m = {call}; m.collatz(0)")
    wait_until(lambda: node.metrics()["running_steps"] == 1)
    assert node.request("/health") == (200, "ok\n")
    node.process.send_signal(signal.SIGTERM)
    wait_until(lambda: node.request("/health") == (503, "draining\n"))
    assert node.metrics()["draining"] == 1


def test_nothing_else_is_served(node):
    assert node.request("/health?full=1") == node.request("/healthz")
    assert node.request("/health", "HEAD") == (200, "")
    assert node.request("/metrics", "PUT")[0] == 405
    for path in ("/", "/README.md", "/metrics/more"):
        assert node.request(path)[0] == 404


def test_silent_and_garbled_clients_do_no_harm(node):
    host, port = node.pages.split(":")
    with socket.create_connection((host, port)), socket.create_connection((host, port)) as garbled:
        garbled.sendall(b"\xff" * 1000 + b"\r\n\r\n")
        assert node.request("/health")[0] == 200
    node.process.send_signal(signal.SIGTERM)
    assert node.process.wait(60) == 0


@pytest.mark.parametrize("host", ["[::1]", "localhost"])
def test_metrics_listen_wherever_a_node_can(troupe, host):
    assert Monitored(troupe, host=host).request("/health") == (200, "ok\n")


def test_a_bad_address_is_refused(troupe, node):
    for address in ("9100", ":9100", "127.0.0.1:", "127.0.0.1:0s", "127.0.0.1:0,127.0.0.1:0"):
        assert "is not HOST:PORT" in troupe.error("node", f"--metrics={address}")
    assert "cannot listen on" in troupe.error("node", f"--metrics={node.pages}")
