"""A real etcd on loopback, with its own ports and data, whatever else the machine runs."""

import base64
import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import time
from pathlib import Path


def reserved_port():
    """Returns a bound socket. It keeps other tests off the port, and lets etcd listen there."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def decoded(text):
    return base64.b64decode(text).decode()


def make_certificate(folder, name, *options):
    """Writes NAME.pem and NAME.key, and returns their paths."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-nodes", "-subj", f"/CN={name}", "-newkey", "ec"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-out", certificate, "-keyout", key]
    subprocess.run([*command, *options], check=True, capture_output=True, timeout=60)
    return str(certificate), str(key)


class Member:
    def __init__(self, folder):
        self.folder = folder
        self.holders = [reserved_port(), reserved_port()]
        self.address, peer = (f"127.0.0.1:{each.getsockname()[1]}" for each in self.holders)
        self.peer_url = f"http://{peer}"
        self.flags = []
        self.process = None

    def start(self):
        command = ["etcd", f"--name={self.folder.name}", f"--data-dir={self.folder}", *self.flags]
        with self.folder.with_suffix(".log").open("a") as log:
            environment = {"PATH": os.environ["PATH"], "ETCD_UNSUPPORTED_ARCH": "arm64"}
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def wipe(self):
        self.kill()
        shutil.rmtree(self.folder)


class EtcdCluster:
    """With `tls`, it has a CA of its own, and demands a client certificate.

    `tls` may also be a file of `troupe certs`, which then serves as all of etcd's credentials.
    """

    def __init__(self, folder, size=1, tls=False):
        self.members = [Member(folder / f"member{i}") for i in range(size)]
        self.addresses = [member.address for member in self.members]
        self.credentials = {}
        tls_flags = self._set_up_tls(folder, tls) if tls else []
        self.scheme = "https" if tls else "http"
        peers = ",".join(f"{each.folder.name}={each.peer_url}" for each in self.members)
        for member in self.members:
            member.flags = [
                f"--listen-client-urls={self.scheme}://{member.address}",
                f"--advertise-client-urls={self.scheme}://{member.address}",
                f"--listen-peer-urls={member.peer_url}",
                f"--initial-advertise-peer-urls={member.peer_url}",
                f"--initial-cluster={peers}",
                # A lone member has nobody to hear from, so it may elect itself sooner.
                *(["--heartbeat-interval=10", "--election-timeout=100"] if size == 1 else []),
                *tls_flags,
            ]

    def _set_up_tls(self, folder, tls):
        if tls is True:
            ca, ca_key = make_certificate(folder, "ca")
            signed = ["-CA", ca, "-CAkey", ca_key, "-addext", "basicConstraints=CA:FALSE"]
            named = [*signed, "-addext", "subjectAltName=IP:127.0.0.1"]
            server = make_certificate(folder, "server", *named)
            client = make_certificate(folder, "client", *signed)
        else:
            server = client = (str(tls), str(tls))
            # etcd takes no key in its CA file. The CA's certificate is the file's last.
            text = tls.read_text()
            ca = str(folder / "ca.pem")
            Path(ca).write_text(text[text.rindex("-----BEGIN CERTIFICATE") :])
        self.credentials = {"cacert": ca, "cert": client[0], "key": client[1]}
        files = [f"--cert-file={server[0]}", f"--key-file={server[1]}", f"--trusted-ca-file={ca}"]
        return [*files, "--client-cert-auth"]

    @property
    def flags(self):
        """What `troupe train` needs to use it."""
        files = [f"--etcd-{name}={path}" for name, path in self.credentials.items()]
        return ["--etcd=" + ",".join(self.addresses), *files]

    def start(self):
        """Starts the members that do not run, and waits until all of them serve."""
        for member in self.members:
            if member.process is None or member.process.poll() is not None:
                member.start()
        deadline = time.monotonic() + 60
        for member in self.members:
            while not self._serves(member):
                assert member.process.poll() is None, member.folder.with_suffix(".log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.02)

    def _serves(self, member):
        try:
            return "header" in self.post("maintenance/status", {}, member)
        except (OSError, http.client.HTTPException):
            return False

    def post(self, path, request, member=None):
        address = (member or self.members[0]).address
        if self.credentials:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname = False
            context.load_verify_locations(self.credentials["cacert"])
            context.load_cert_chain(self.credentials["cert"], self.credentials["key"])
            connection = http.client.HTTPSConnection(address, timeout=30, context=context)
        else:
            connection = http.client.HTTPConnection(address, timeout=30)
        with contextlib.closing(connection):
            connection.request("POST", f"/v3/{path}", json.dumps(request))
            return json.load(connection.getresponse())

    def entries(self):
        """All keys, with their values."""
        everything = base64.b64encode(b"\0").decode()
        found = self.post("kv/range", {"key": everything, "range_end": everything}).get("kvs", [])
        return {decoded(each["key"]): decoded(each["value"]) for each in found}

    def raft_leader(self):
        for member in self.members:
            status = self.post("maintenance/status", {}, member)
            if status.get("leader") == status["header"]["member_id"]:
                return member
        return None

    def kill(self):
        for member in self.members:
            member.kill()

    def close(self):
        self.kill()
        for member in self.members:
            for holder in member.holders:
                holder.close()
