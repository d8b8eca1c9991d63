"""How a process finds its place. tests/slurm has the same under a real Slurm."""

import json
import os
import subprocess

import pytest
from launchers import PROBE, clean_environment, mpirun, placements, private_network

HOSTS = {"here": "10.9.0.1", "gpu08": "10.9.0.1", "there": "10.8.0.2", "debian": "127.0.1.1"}


@pytest.fixture
def network(needs_root, tmp_path):
    with private_network(tmp_path, HOSTS) as prefix:
        yield prefix


def place(variables, prefix=(), **flags):
    (found,) = placements(prefix, clean_environment(**variables), **flags)
    return found


def refusal(variables, prefix=(), **flags):
    command, environment = [*prefix, PROBE, json.dumps(flags)], clean_environment(**variables)
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
    assert (ended.returncode, ended.stdout) == (1, "")
    return ended.stderr


def addresses(found):
    return found["listen"], found["advertise"], found["coordinator"]


def tf_config(kind, index, **cluster):
    return {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}})}


def srun(rank, hosts, **more):
    """Five tasks, of which the last is alone on the third host."""
    return {
        "SLURM_JOB_ID": 7,
        "SLURM_STEP_ID": 0,
        "SLURM_PROCID": rank,
        "SLURM_LOCALID": rank % 2,
        "SLURM_NODEID": rank // 2,
        "SLURM_STEP_NUM_TASKS": 5,
        "SLURM_STEP_TASKS_PER_NODE": "2(x2),1",
        "SLURM_STEP_NODELIST": hosts,
    } | more


def test_tf_config_ranks_the_chief_first_and_leaves_out_other_jobs():
    cluster = {
        "worker": {"10": "127.0.0.1:4", "2": "grpc://localhost:3"},
        "chief": ["127.0.0.1:2"],
        "ps": ["127.0.0.1:9"],
    }
    chief, last = (place(tf_config(*task, **cluster)) for task in [("chief", 0), ("worker", "10")])
    assert chief["nodes"] == last["nodes"] == ["127.0.0.1:2", "localhost:3", "127.0.0.1:4"]
    assert [last[key] for key in ("rank", "size", "local_rank", "local_size")] == [2, 3, 2, 3]
    assert addresses(last) == ("127.0.0.1:4", "127.0.0.1:4", "127.0.0.1:2")
    other = place(tf_config("master", 0, master=["127.0.0.1:2"], worker=["127.0.0.1:3"]))
    assert chief["job"] == last["job"] != other["job"]


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"TF_CONFIG": "{}"},
        {"TF_CONFIG": " "},
        tf_config("worker", 0, worker=["127.0.0.1:2"]),
        {"SLURM_JOB_ID": 7, "SLURM_PROCID": 0, "SLURM_NTASKS": 4},
        srun(0, "a", SLURM_STEP_ID=4294967290),
        srun(0, "a", SLURM_PTY_PORT=1234),
    ],
)
def test_a_process_on_its_own_has_no_place(variables):
    assert place(variables) is None


def test_a_tf_config_of_one_task_leaves_it_to_the_launcher():
    assert place(srun(1, "a") | tf_config("worker", 0, worker=["127.0.0.1:2"]))["rank"] == 1


def test_workers_flag_overrides_a_launcher():
    assert place(srun(1, "a"), workers=1) is None


TWO = ["127.0.0.1:2", "127.0.0.1:3"]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"TF_CONFIG": "{'cluster': {}}"}, "TF_CONFIG: it is not JSON: parse error at line 1"),
        ({"TF_CONFIG": "[" * 50_000 + "]" * 50_000}, "must be a JSON object, not an array"),
        ({"TF_CONFIG": json.dumps({"cluster": {"worker": TWO}})}, "does not say which task"),
        (tf_config("worker", 2, worker=TWO), "job 'worker' has no task 2"),
        (tf_config("worker", None, worker=TWO), 'needs an "index"'),
        (tf_config("worker", -1, worker=TWO), "from 0 up, not -1"),
        (tf_config("chief", 0, worker=TWO), "no address for this task, chief 0"),
        (tf_config("ps", 0, worker=TWO, ps=["127.0.0.1:4"]), "task type 'ps'"),
        (tf_config("evaluator", 0, worker=TWO), "task type 'evaluator'"),
        (tf_config("worker", 0, worker="127.0.0.1:2"), "job 'worker': it must be a list"),
        (tf_config("worker", 0, worker=["localhost"]), "'localhost' is not HOST:PORT"),
        (tf_config("worker", 0, worker=["::1:2"]), "needs brackets"),
        (tf_config("worker", 0, worker=TWO * 2), "two tasks are at 127.0.0.1:2"),
        (srun(5, "a"), "SLURM_PROCID is '5', but must be less than"),
        (srun(0, "a[1-"), "must be a list of hosts"),
        (srun(0, "a", MASTER_PORT="http"), "MASTER_PORT is 'http'"),
        ({"PMI_RANK": 1, "PMI_SIZE": 2}, "give all of them --coordinator"),
    ],
)
def test_refusals_name_their_cause(variables, cause):
    assert cause in refusal(variables)


@pytest.mark.parametrize(
    ("own", "listen"),
    [
        ("here:2", "here:2"),
        ("service:2", "0.0.0.0:2"),
        ("10.8.0.3:2", "0.0.0.0:2"),
        ("debian:2", "0.0.0.0:2"),
        ("[fd09::1]:2", "[::]:2"),
    ],
)
def test_a_task_binds_all_interfaces_unless_it_has_its_address(network, own, listen):
    found = place(tf_config("worker", 1, worker=["there:2", own]), network, insecure=True)
    assert addresses(found) == (listen, own, "there:2")


def test_other_hosts_need_tls(network):
    assert "needs --tls" in refusal(tf_config("worker", 0, worker=["a:2", "b:2"]), network)


@pytest.mark.parametrize(
    ("hosts", "first"),
    [("gpu[08-09,12]", "gpu08"), ("r[1-2]n[03,05],x", "r1n03"), ("b,a[1-2]", "b")],
)
def test_srun_ranks_agree_on_the_first_host(network, hosts, first):
    found = [place(srun(rank, hosts), network, insecure=True) for rank in (0, 3, 4)]
    assert [each["local_size"] for each in found] == [2, 2, 1]
    ((coordinator, _),) = {(each["coordinator"], each["job"]) for each in found}
    host, port = coordinator.split(":")
    assert host == first
    assert 20_000 <= int(port) < 30_000


def test_flags_come_before_master_addr_and_that_before_the_launcher(network):
    def found(rank, **flags):
        variables = srun(rank, "a[1-3]", MASTER_ADDR="here", MASTER_PORT=29500)
        return addresses(place(variables, network, insecure=True, **flags))

    assert found(0) == ("here:29500",) * 3
    assert found(2) == ("10.9.0.1:0", "10.9.0.1:0", "here:29500")
    assert found(0, listen="0.0.0.0:0") == ("0.0.0.0:29500", "here:29500", "here:29500")
    assert found(2, listen="0.0.0.0:7", advertise="nat:8") == ("0.0.0.0:7", "nat:8", "here:29500")
    assert found(2, coordinator="127.0.0.1:5") == ("127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:5")


def test_ranks_are_reachable_where_the_first_hosts_name_means_loopback(network):
    variables = [srun(rank, "debian,a,there", MASTER_PORT=5) for rank in (0, 1)]
    first, second = (addresses(place(each, network, insecure=True)) for each in variables)
    assert first == ("0.0.0.0:5", "debian:5", "debian:5")
    assert second == ("0.0.0.0:0", "debian:0", "debian:5")


def test_one_host_stays_on_loopback_whatever_master_addr_is():
    found = place(srun(0, "a", MASTER_ADDR="a", MASTER_PORT=5))
    assert addresses(found) == ("127.0.0.1:5",) * 3


def test_open_mpi_on_one_host():
    found = placements(mpirun(3, "--bind-to", "none"))
    assert [(each["rank"], each["local_rank"], each["size"]) for each in found] == [
        (rank, rank, 3) for rank in range(3)
    ]
    ((coordinator, job),) = {(each["coordinator"], each["job"]) for each in found}
    assert [each["listen"] for each in found] == [coordinator, "127.0.0.1:0", "127.0.0.1:0"]
    assert found[0]["threads"] <= max(os.cpu_count() // 3, 1)
    assert placements(mpirun(2))[0]["job"] != job
    assert placements(mpirun(1)) == [None]


def test_ranks_of_a_host_may_have_the_same_listen_flag():
    first, second = map(addresses, placements(mpirun(2), listen="127.0.0.2:5"))
    assert first == ("127.0.0.2:5",) * 3
    assert second == ("127.0.0.2:0", "127.0.0.2:0", "127.0.0.2:5")


def test_open_mpi_on_several_hosts_takes_mpiruns_own(network):
    def variables(rank, host):
        return {
            "OMPI_COMM_WORLD_RANK": rank,
            "OMPI_COMM_WORLD_SIZE": 2,
            "OMPI_COMM_WORLD_LOCAL_SIZE": 1,
            "OMPI_MCA_orte_hnp_uri": "5.0;tcp://10.9.0.1,10.7.0.1:4;tcp6://[fd09::1]:4",
            "OMPI_MCA_orte_local_daemon_uri": f"5.1;tcp://{host}:4",
        }

    found = place(variables(1, "10.8.0.2"), network, insecure=True)
    assert found["coordinator"].startswith("10.9.0.1:")
    assert "--coordinator" in refusal(variables(0, "10.8.0.2"), network, insecure=True)


def test_ranks_of_a_host_take_different_gpus():
    variables = srun(1, "a", CUDA_VISIBLE_DEVICES="4,6,7")
    assert place(variables, device="GPU:0")["gpus"] == "6,7,4"
    assert place(variables)["gpus"] == "4,6,7"
    assert place(variables | {"CUDA_VISIBLE_DEVICES": 6}, device="GPU:0")["gpus"] == "6"


def test_etcd_alone_names_the_job_after_its_save():
    def found(**flags):
        return place({}, etcd="127.0.0.1:2379", **flags)

    assert (found()["size"], *addresses(found())) == (0, "127.0.0.1:0", "127.0.0.1:0", "")
    assert found(save="a")["job"] == found(save="./a/")["job"] != found(save="b")["job"]
    assert found(save="a", job="mine")["job"] == "mine"
