"""What Slurm tells a process, and which of srun's flags let the other tasks outlive one."""

import json
import re
import subprocess

import pytest
from launchers import PROBE, mpirun, placements
from program import ROOT

DOCS = ROOT / "docs/launchers.md"
SURVIVING = ["--kill-on-bad-exit=0", "--wait=0", "--no-kill"]


def column(found, key):
    return [place[key] for place in found]


def test_tasks_on_one_node_stay_on_loopback(slurm):
    found = placements(slurm.srun("--nodes=1", "--ntasks=3"))
    assert column(found, "rank") == column(found, "local_rank") == [0, 1, 2]
    (coordinator,) = set(column(found, "coordinator"))
    assert column(found, "listen") == [coordinator, "127.0.0.1:0", "127.0.0.1:0"]
    assert coordinator.startswith("127.0.0.1:")
    assert set(column(found, "threads")) == {1}
    (job,) = set(column(found, "job"))
    assert placements(slurm.srun("--ntasks=2"))[0]["job"] != job


def test_tasks_on_two_nodes_find_the_first(slurm):
    found = placements(slurm.srun("--nodes=2", "--ntasks=3"))
    assert column(found, "local_rank") == [0, 1, 0]
    assert column(found, "local_size") == [2, 2, 1]
    (coordinator,) = set(column(found, "coordinator"))
    assert coordinator.startswith("node08:")


def test_a_step_starts_at_its_own_first_node(slurm):
    step = ["srun", "--nodelist=node09", "--nodes=1", "--ntasks=2"]
    found = placements([*slurm.prefix, "salloc", "--nodes=2", "--ntasks-per-node=2", *step])
    assert column(found, "local_size") == [2, 2]
    assert found[0]["coordinator"].startswith("127.0.0.1:")


def test_a_script_or_a_shell_without_srun_is_no_rank(slurm, tmp_path):
    output = tmp_path / "output"
    slurm("sbatch", "--wait", "--ntasks=3", f"--output={output}", f"--wrap={PROBE}")
    assert json.loads(output.read_text()) is None
    assert placements([*slurm.prefix, "salloc", "--ntasks=3"]) == [None]
    assert placements(slurm.srun("--ntasks=1")) == [None]


def test_mpirun_in_an_allocation_gives_the_ranks(slurm):
    found = placements([*slurm.prefix, "salloc", "--nodes=2", "--ntasks=3", *mpirun(3)])
    assert column(found, "rank") == [0, 1, 2]
    assert set(column(found, "launcher")) == {"mpirun"}
    (coordinator,) = set(column(found, "coordinator"))
    assert coordinator.startswith("node08:")


@pytest.mark.parametrize("flags", [[], SURVIVING])
@pytest.mark.parametrize("lost", ["task", "node"])
def test_the_recipes_flags_let_the_others_live(slurm, flags, lost):
    fault = {
        "task": "kill -9 $$",
        "node": "scontrol update NodeName=node09 State=down Reason=test; exec sleep 60",
    }[lost]
    # The first task stays for longer than the cluster's WaitTime.
    script = f"if [ $SLURM_PROCID = 1 ]; then {fault}; fi; sleep 8; echo alive"
    command = [*slurm.srun("--nodes=2", "--ntasks=2", *flags), "sh", "-c", script]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.stdout == ("alive\n" if flags else ""), ended.stderr


def test_the_documented_script_places_four_ranks(slurm, tmp_path):
    (script,) = re.findall(r"```sh\n(#!.*?)troupe train", DOCS.read_text(), re.S)
    (tmp_path / "job").write_text(f"{script}{PROBE}\n")
    slurm("sbatch", "--wait", f"--output={tmp_path}/output", tmp_path / "job")
    found = [json.loads(line) for line in (tmp_path / "output").read_text().splitlines()]
    assert sorted(column(found, "rank")) == [0, 1, 2, 3]
    assert len(set(column(found, "coordinator"))) == 1
