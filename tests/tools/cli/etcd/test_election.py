"""The election, against a real etcd."""

import base64
import contextlib
import re
import select
import signal
import socket
import threading
import time

import pytest
from etcd_cluster import make_certificate


def standing(member, condition=lambda _: True):
    """Waits for a standing that meets the condition."""
    deadline = time.monotonic() + 60
    now = member("wait", 0, 0)
    while not condition(now):
        assert time.monotonic() < deadline, now
        now = member("wait", now["version"], 10)
    return now


def has_role(role):
    return lambda now: now["role"] == role


def win(member, floor=0):
    deadline = time.monotonic() + 60
    while not (term := member("campaign", floor)):
        assert time.monotonic() < deadline, standing(member)
        time.sleep(0.05)
    return term


@pytest.fixture
def join(driver):
    def start(address, endpoints, job="job", variables=None, **files):
        member = driver(**(variables or {}))
        member("join", job, address, {"etcd": endpoints, **files})
        return member

    return start


def test_one_member_leads_at_a_time_in_rising_terms(etcd, join):
    cluster = etcd()
    a, b = (join(name, cluster.addresses) for name in ("a:1", "b:1"))
    other = join("c:1", cluster.addresses, job="job/members")
    standing(b, lambda now: now["is_registered"])
    before = time.time() * 1e6
    first = win(a)
    assert first > before
    assert standing(a)["members"] == ["a:1", "b:1"]
    assert (win(a), b("campaign", 0)) == (first, 0)
    assert standing(b, lambda now: now["leader"] == "a:1")["members"] == []
    assert cluster.entries() == {
        "/troupe/job/leader": "a:1",
        "/troupe/job/term": str(first),
        "/troupe/job/members/a:1": "a:1",
        "/troupe/job/members/b:1": "b:1",
        "/troupe/job%2Fmembers/members/c:1": "c:1",
    }
    win(other)
    assert win(a, 2 * first) == 2 * first + 1
    a("resign")
    assert standing(a)["role"] == "follower"
    assert win(b) == 2 * first + 2
    a("leave")
    standing(b, lambda now: now["members"] == ["b:1"])


def test_a_frozen_leader_is_replaced_and_knows_it_at_once(etcd, join):
    cluster = etcd()
    a, b = (join(name, cluster.addresses) for name in ("a:1", "b:1"))
    first = win(a)
    a.process.send_signal(signal.SIGSTOP)
    assert win(b) > first
    cluster.members[0].freeze()
    a.process.send_signal(signal.SIGCONT)
    assert standing(a)["role"] == "uncertain"
    cluster.members[0].thaw()
    standing(a, has_role("follower"))
    standing(b, lambda now: now["members"] == ["a:1", "b:1"])


def test_a_leader_outlasts_a_restart_of_etcd_but_not_a_wipe(etcd, join):
    cluster = etcd()
    cluster.kill()
    a = join("a:1", cluster.addresses)
    assert (a("campaign", 0), "refused" in standing(a)["error"]) == (0, True)
    cluster.start()
    first = win(a)
    cluster.kill()
    assert cluster.addresses[0] in standing(a, has_role("uncertain"))["error"]
    cluster.start()
    assert standing(a, has_role("leader"))["term"] == first
    cluster.members[0].wipe()
    cluster.start()
    standing(a, has_role("follower"))
    assert win(a) > first
    cluster.members[0].freeze()
    a("leave")


def test_a_frozen_or_leaderless_member_of_etcd_is_passed_over(etcd, join):
    cluster = etcd(size=3)
    frozen = cluster.raft_leader() or cluster.members[0]
    rest = [each for each in cluster.members if each is not frozen]
    a = join("a:1", [each.address for each in (frozen, *rest)])
    win(a)
    frozen.freeze()
    join("b:1", [each.address for each in (frozen, *rest)])
    standing(a, lambda now: now["members"] == ["a:1", "b:1"])
    rest[0].kill()
    frozen.kill()
    standing(a, lambda now: "no leader" in now["error"])


class LossyProxy:
    """Passes requests on to etcd, but drops its answer to the next write of the leader's key."""

    def __init__(self, cluster):
        self.target = ("127.0.0.1", int(cluster.addresses[0].split(":")[1]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.losses = 0
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client):
        campaign = b'"request_put":{"key":"' + base64.b64encode(b"/troupe/job/leader")
        with client, socket.create_connection(self.target) as server, contextlib.suppress(OSError):
            is_lost = False
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(65536)
                if not data or (is_lost and source is server):
                    return
                if campaign in data and self.losses > 0:
                    self.losses -= 1
                    is_lost = True
                (server if source is client else client).sendall(data)


def test_a_campaign_whose_answer_is_lost_wins_or_gives_the_key_back(etcd, join):
    cluster = etcd()
    proxy = LossyProxy(cluster)
    with proxy.listener:
        a = join("a:1", [proxy.address])
        proxy.losses = 1
        assert str(win(a)) == cluster.entries()["/troupe/job/term"]
        a("resign")
        standing(a, lambda now: now["leader"] == "")
        proxy.losses = 2
        while proxy.losses:
            assert a("campaign", 0) == 0
        win(join("b:1", cluster.addresses))
        proxy.listener.shutdown(socket.SHUT_RDWR)


def test_tls_is_verified_both_ways_and_a_mismatch_says_what_to_pass(etcd, join, driver, tmp_path):
    secure, plain = etcd(tls=True), etcd()
    files = secure.credentials
    win(join("a:1", secure.addresses, **files))
    variables = {f"ETCDCTL_{name.upper()}": path for name, path in files.items()}
    win(join("a:1", [f"https://{secure.addresses[0]}/"], job="second", variables=variables))
    stranger, stranger_key = make_certificate(tmp_path, "stranger")
    by_name = [secure.addresses[0].replace("127.0.0.1", "localhost")]
    member = driver()
    for endpoints, given, message in [
        (secure.addresses, {}, "it has TLS; pass --etcd https://"),
        (secure.addresses, files | {"cacert": stranger}, "not trusted.*--etcd-cacert"),
        (secure.addresses, {"cacert": files["cacert"]}, "refused this client.*--etcd-cert"),
        (by_name, files, "not for 'localhost'"),
        (plain.addresses, files, "it has no TLS.*http://"),
        ([f"http://{plain.addresses[0]}"], files, "ask for TLS"),
        (secure.addresses, files | {"key": stranger_key}, "stranger.key: it must hold"),
        (secure.addresses, files | {"cacert": stranger_key}, "stranger.key: it must hold"),
        (secure.addresses, {"cacert": tmp_path / "absent"}, "absent: cannot open it"),
        (secure.addresses, {"key": files["key"]}, "needs its certificate"),
    ]:
        # An answer that comes too late for the constructor shows in the standing instead.
        try:
            member("join", "job", "b:1", {"etcd": endpoints, **given})
            standing(member, lambda now, wanted=message: re.search(wanted, now["error"]))
        except member.Error as error:
            assert re.search(message, str(error))  # noqa: PT017


def test_the_file_of_tls_serves_for_etcd_unless_the_endpoint_is_http(etcd, join, troupe, tmp_path):
    troupe("certs", tmp_path, "127.0.0.1", "node")
    secure, plain = etcd(tls=tmp_path / "127.0.0.1.pem"), etcd()
    win(join("a:1", secure.addresses, tls=tmp_path / "node.pem"))
    win(join("a:1", [f"http://{plain.addresses[0]}"], tls=tmp_path / "node.pem"))


def test_a_bad_endpoint_is_refused(driver):
    member = driver()
    for text in ("", "127.0.0.1", ":1", "127.0.0.1:0", "127.0.0.1:65536", "::1:1", "unix://a:1"):
        with pytest.raises(member.Error, match="is not HOST:PORT"):
            member("join", "job", "a:1", {"etcd": [text]})
