"""A Slurm cluster of two nodes on this machine, with its own network, key and state."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from launchers import clean_environment, private_network

NODES = ["node08", "node09"]
# The nodes claim more cores than the machine may have, and so no plugin binds tasks to them.
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
SlurmdParameters=config_overrides
SlurmdTimeout=10
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
# A site may choose these, and then one task's end is that of all, unless srun says otherwise.
KillOnBadExit=1
WaitTime=2
NodeName=node08 NodeHostname={host} NodeAddr=127.0.0.1 Port=17008 CPUs=4
NodeName=node09 NodeHostname={host} NodeAddr=127.0.0.1 Port=17009 CPUs=4
PartitionName=all Nodes=ALL Default=YES MaxTime=10
"""


class Slurm:
    """`prefix` runs any command in the cluster's network, with `environment`."""

    def __init__(self, folder, network):
        self.folder = folder
        self.prefix = [*network, "env", f"SLURM_CONF={folder}/slurm.conf"]
        self.environment = clean_environment()
        self.daemons = {}

    def start(self):
        folder = self.folder
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, host=os.uname().nodename))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self.start_daemon("munged", "munged", "-F", f"--socket={folder}/munge.socket", *files)
        self.wait_until((folder / "munge.socket").exists)
        self.start_daemon("slurmctld", "slurmctld", "-D")
        for node in NODES:
            self.start_node(node)
        self.wait_until_idle()

    def start_node(self, node):
        self.start_daemon(node, "slurmd", "-D", "-N", node)

    def start_daemon(self, name, *command):
        with (self.folder / f"{name}.log").open("a") as log:
            self.daemons[name] = subprocess.Popen(
                [*self.prefix, *command], env=self.environment, stdout=log, stderr=log
            )

    def __call__(self, *command):
        """Runs a command such as sbatch or scancel to its end, and returns its output."""
        ended = subprocess.run(
            [*self.prefix, *map(str, command)],
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    def srun(self, *flags):
        """The command prefix for a job with these flags."""
        return [*self.prefix, "srun", *flags]

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            ended = [name for name, daemon in self.daemons.items() if daemon.poll() is not None]
            assert not ended, (self.folder / f"{ended[0]}.log").read_text()
            assert time.monotonic() < deadline, (self.folder / "slurmctld.log").read_text()
            time.sleep(0.1)

    def wait_until_idle(self):
        self.wait_until(lambda: self("sinfo", "-hN", "-o%t").split() == ["idle"] * len(NODES))

    def cancel_jobs(self):
        self("scancel", "--partition=all")
        self.wait_until(lambda: not self("squeue", "-h"))

    def stop(self):
        for daemon in reversed(self.daemons.values()):
            daemon.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                daemon.wait(20)
            daemon.kill()
            daemon.wait()


@pytest.fixture(scope="session")
def slurm_cluster():
    assert os.geteuid() == 0, "Slurm's daemons need root"
    with tempfile.TemporaryDirectory(prefix="slurm") as name:
        folder = Path(name)
        # munged refuses a socket that not all users can reach.
        folder.chmod(0o755)
        with private_network(folder, dict.fromkeys(NODES, "127.0.0.1")) as network:
            cluster = Slurm(folder, network)
            try:
                cluster.start()
                yield cluster
            finally:
                cluster.stop()


@pytest.fixture
def slurm(slurm_cluster):
    slurm_cluster.wait_until_idle()
    yield slurm_cluster
    slurm_cluster.cancel_jobs()
