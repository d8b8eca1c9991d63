"""Who may connect to a node or join a job."""

import contextlib
import re
import socket
import ssl
import subprocess

import pytest

ENDLESS = ["--batch=24", "--steps=1000000000"]


def await_log(node, event):
    return next(line for line in node.stderr if f'"{event}"' in line)


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_a_node_admits_only_its_own_user(troupe, residual, as_user, host):
    node, address = troupe.node(f"--listen={host}:0")
    run = ["run", *residual, f"--connect={address}"]
    assert re.match("PermissionDenied: .* only its own user", troupe.error(*run, prefix=as_user))
    assert "it belongs to user" in await_log(node, "connection_refused")
    troupe(*run)


def test_other_users_are_admitted_with_tls_or_insecure(troupe, residual, as_user, credentials):
    for flag, client_flags in (("--insecure", []), (credentials[0], [credentials[1]])):
        run = ["run", *residual, f"--connect={troupe.node(flag)[1]}", *client_flags]
        assert troupe.finish(*run, prefix=as_user)[0] == 0


def test_another_user_cannot_join_a_job(troupe, watch, classifier, as_user):
    job = watch(*classifier, *ENDLESS, "--workers=2")
    joiner, _ = troupe.node("--insecure", f"--join={job.address}", prefix=as_user)
    assert "only its own user" in await_log(joiner, "job_not_found")


def test_a_job_gives_its_weights_to_no_other_user_that_it_connects_to(troupe, classifier, as_user):
    flags = [*classifier, "--batch=4", "--steps=1"]
    flags.append(f"--connect={troupe.node('--insecure', prefix=as_user)[1]}")
    assert re.match("PermissionDenied: .* it belongs to user", troupe.error(*flags))
    troupe(*flags, "--insecure")


def test_tls_admits_only_the_clusters_own_members(troupe, residual, credentials):
    ours, client, stranger = credentials
    run = ["run", *residual, f"--connect={troupe.node(ours)[1]}"]
    assert re.match("Unauthenticated: .* only peers with TLS", troupe.error(*run))
    assert re.match(
        "Unauthenticated: .* its certificate is not trusted", troupe.error(*run, stranger)
    )
    assert troupe(*run, client) == troupe("run", *residual)
    plain = f"--connect={troupe.node()[1]}"
    assert "TLS handshake failed" in troupe.error("run", *residual, plain, client)


def test_credentials_are_private_and_never_replaced(troupe, tmp_path):
    troupe("certs", tmp_path, "a")
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert [path.stat().st_mode & 0o777 for path in files] == [0o600, 0o600]
    assert troupe.error("certs", tmp_path, "b", "a").startswith("AlreadyExists")
    assert troupe.error("certs", tmp_path, "authority").startswith("InvalidArgument")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files
    (tmp_path / "junk.pem").write_text("junk")
    assert "junk.pem: it must hold" in troupe.error("node", f"--tls={tmp_path}/junk.pem")
    assert troupe.error("node", f"--tls={tmp_path}/absent.pem").startswith("NotFound")


class Authorities:
    """An organisation's root, with the authorities of two clusters under it."""

    def __init__(self, folder):
        self.folder = folder
        self.issue("root", None, "basicConstraints=CA:TRUE")
        for name in ("ours", "sibling"):
            self.issue(name, "root", "basicConstraints=CA:TRUE")

    def openssl(self, command):
        options = {"cwd": self.folder, "capture_output": True, "check": True, "timeout": 60}
        subprocess.run(["openssl", *command.split()], **options)

    def issue(self, name, issuer, extension="extendedKeyUsage=serverAuth,clientAuth", days=2):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        self.openssl(f"req -new {key} -subj /CN={name} -addext {extension} -out request")
        signer = f"-CA {issuer}.crt -CAkey {issuer}.key" if issuer else f"-key {name}.key"
        self.openssl(
            f"x509 -req -in request {signer} -days {days} -copy_extensions copy -out {name}.crt"
        )

    def file_of(self, *parts):
        path = self.folder / "+".join(parts)
        path.write_text("".join((self.folder / part).read_text() for part in parts))
        return path

    def member(self, name, authority, **options):
        self.issue(name, authority, **options)
        return self.file_of(f"{name}.key", f"{name}.crt", f"{authority}.crt", "root.crt")


@pytest.fixture
def authorities(tmp_path):
    return Authorities(tmp_path)


def test_credentials_trust_their_own_ca_and_not_its_sibling(troupe, residual, authorities):
    node, address = troupe.node(f"--tls={authorities.member('node', 'ours')}")
    troupe("run", *residual, f"--connect={address}", f"--tls={authorities.member('peer', 'ours')}")

    # This client shows its whole chain, and would trust anyone.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.load_cert_chain(authorities.member("stranger", "sibling"))
    host, port = address.split(":")
    with contextlib.suppress(OSError), socket.create_connection((host, int(port)), 30) as plain:
        context.wrap_socket(plain).recv(1)
    assert "its certificate is not trusted" in await_log(node, "connection_refused")


def test_a_node_does_not_start_with_credentials_that_nobody_would_accept(troupe, authorities):
    def error(file):
        return troupe.error("node", f"--tls={file}")

    assert "its certificate: certificate has expired" in error(
        authorities.member("a", "ours", days=-1)
    )
    assert "purpose" in error(
        authorities.member("b", "ours", extension="extendedKeyUsage=clientAuth")
    )
    authorities.issue("c", "ours")
    assert "lacks the certificate of the CA" in error(
        authorities.file_of("c.key", "c.crt", "sibling.crt")
    )
    assert "key" in error(authorities.file_of("b.key", "c.crt", "ours.crt"))
    authorities.issue("old", "root", "basicConstraints=CA:TRUE", -1)
    assert "CA's certificate: certificate has expired" in error(authorities.member("d", "old"))
