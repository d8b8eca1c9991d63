"""Jobs under etcd whose network is cut in two. Each process has a network namespace of its own."""

import subprocess

import pytest
from launchers import private_network
from ranks import ENDLESS_LEDGER, Scenarios
from saves import contents

pytestmark = pytest.mark.usefixtures("needs_root")
scenario = Scenarios()
ETCD = "10.7.0.100"


class Network:
    """Host i is 10.8.0.i+1 on the bridge `most` or `few`, and reaches etcd over a third bridge."""

    def __init__(self, site, size):
        self.hub, *self.hosts = (
            site.enter_context(private_network(site.folder, {})) for _ in range(size + 1)
        )
        bridges = [f"link add {name} up type bridge" for name in ("most", "few", "etcd")]
        self.ip(self.hub, *bridges, f"address add {ETCD}/24 dev etcd")
        for index, host in enumerate(self.hosts):
            holder = host[1].removeprefix("--target=")
            for name, bridge, net in [("job", "most", 8), ("etcd", "etcd", 7)]:
                pair = f"type veth peer name {name} netns {holder}"
                self.ip(self.hub, f"link add {name}{index} up master {bridge} {pair}")
                address = f"address add 10.{net}.0.{index + 1}/24 dev {name}"
                self.ip(host, address, f"link set {name} up")

    @staticmethod
    def ip(prefix, *commands):
        script = "\n".join(commands) + "\n"
        subprocess.run([*prefix, "ip", "-batch", "-"], input=script, text=True, check=True)

    def cut_off(self, hosts, from_etcd):
        self.ip(self.hub, *(f"link set job{index} master few" for index in hosts))
        if from_etcd:
            self.ip(self.hub, *(f"link set etcd{index} nomaster" for index in hosts))

    def heal(self):
        for index in range(len(self.hosts)):
            ports = [f"link set job{index} master most", f"link set etcd{index} master etcd"]
            self.ip(self.hub, *ports)


def start(site, size):
    network = Network(site, size)
    flags = [f"--etcd={ETCD}:2379", "--insecure", "--peer-timeout=2"]
    job = site.job(*ENDLESS_LEDGER, *flags, size=size, launcher=None)
    inside = ["env", f"--chdir={job.folder}"]
    urls = [f"--{kind}-client-urls=http://{ETCD}:2379" for kind in ("listen", "advertise")]
    job.run("etcd", [*network.hub, *inside, "etcd", *urls], {"ETCD_UNSUPPORTED_ARCH": "arm64"})
    for rank, host in enumerate(network.hosts):
        job.start(rank, f"--listen=10.8.0.{rank + 1}:0", prefix=[*host, *inside])
    job.await_steps()
    return network, job


def check_minority_stops(site, size, from_etcd):
    network, job = start(site, size)
    few = [(job.coordinator() + index) % size for index in range(size // 2)]
    since = len(job.read())
    network.cut_off(few, from_etcd)
    job.await_steps(size - len(few))
    assert job.coordinator() not in few
    network.heal()
    job.await_steps()
    job.stop()
    assert min(line.get("members", size) for line in job.lines[since:]) > len(few), job.describe()


@scenario
def a_minority_with_the_coordinator_and_etcd_stops(site):
    check_minority_stops(site, 5, from_etcd=False)


@scenario
def a_coordinator_that_is_cut_off_from_everything_stops(site):
    check_minority_stops(site, 3, from_etcd=True)


@scenario
def a_worker_that_is_cut_off_ends_with_the_job(site):
    network, job = start(site, 3)
    *most, last = ((job.coordinator() + index) % 3 for index in range(3))
    network.cut_off([last], from_etcd=False)
    job.await_steps(2)
    job.stop(most)
    before = contents(job.folder / "saved")
    job.expect_exit(0, [last])
    job.check_ledger()
    assert before == contents(job.folder / "saved")


test_partitions = scenario.as_test()
