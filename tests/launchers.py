"""Starts processes under Open MPI, in a network that the test has made."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from program import PROGRAM

PROBE = Path(PROGRAM).parent / "tests/launch_probe"
LAUNCHER_VARIABLES = ("TF_CONFIG", "SLURM_", "OMPI_", "PMI", "MPI_", "MASTER_", "CUDA_VISIBLE")


def clean_environment(**variables):
    """Without the variables of any launcher that has started the tests themselves."""
    own = {key: text for key, text in os.environ.items() if not key.startswith(LAUNCHER_VARIABLES)}
    return own | {key: str(value) for key, value in variables.items()}


def mpirun(ranks, *flags):
    """The command prefix for that many ranks on this machine, whatever its cores."""
    anywhere = ["--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]
    return ["mpirun", *anywhere, "-n", str(ranks), *flags]


def placements(prefix, environment=None, **flags):
    """What each process of a launcher finds, by rank. Those without a place give None."""
    command = [*prefix, PROBE, json.dumps(flags)]
    environment = clean_environment() if environment is None else environment
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
    assert ended.returncode == 0, ended.stderr
    found = [json.loads(line) for line in ended.stdout.splitlines()]
    return sorted(found, key=lambda place: place["rank"] if place else 0)


@contextlib.contextmanager
def private_network(folder, hosts):
    """Yields the command prefix for a network with loopback only, which also has 10.9.0.1.

    `hosts` gives the address of each name that resolves there. It needs root.
    """
    names = {"localhost": "127.0.0.1", os.uname().nodename: "127.0.0.1"} | hosts
    file = folder / "hosts"
    file.write_text("".join(f"{address} {name}\n" for name, address in names.items()))
    script = """
        ip link set lo up
        ip address add 10.9.0.1/24 dev lo
        mount --bind "$0" /etc/hosts
        echo ready
        exec cat
    """
    command = ["unshare", "--net", "--mount", "sh", "-ec", script, file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield ["nsenter", f"--target={holder.pid}", "--net", "--mount", f"--wdns={folder}"]
