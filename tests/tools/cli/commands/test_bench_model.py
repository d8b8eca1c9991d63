"""`troupe bench model`, and the scripts that set it beside other runtimes."""

import argparse
import json
import sys
import xml.etree.ElementTree as ET

import chart
import compare_models
import limits
import numpy as np
import peer
import pytest
import runtimes
from cases import Case
from harness import ProgramError
from program import PROGRAM
from runtimes import ONNX_RUNTIME, TENSORFLOW, TROUPE, Setting, Workload

BENCH = ["bench", "model", "--seconds=0.05"]


def test_reports_times_and_memory(troupe, residual):
    report = json.loads(troupe(*BENCH, *residual, "--json"))
    assert 0 < report["median_us"] <= report["p99_us"]
    assert report["load_us"] > report["median_us"]
    assert 2**20 < report["peak_memory_bytes"] < 2**32
    assert "first_steps" not in report


def test_counts_the_calls_of_all_callers(troupe, residual):
    report = json.loads(troupe("bench", "model", *residual, "--seconds=0", "--callers=4", "--json"))
    assert report["calls"] == 4 * 3
    assert report["calls_per_s"] > 0


def test_reports_the_first_steps_of_training(troupe, models):
    folder = models / "regressor"
    inputs = [f"--input={key}={folder / key}.npy" for key in ("x", "labels")]
    report = json.loads(troupe(*BENCH, folder, "--signature=train", *inputs, "--json"))
    np.testing.assert_allclose(report["first_steps"]["loss"], np.load(folder / "losses.npy"), 1e-4)


def test_profile_lists_nodes_by_their_time(troupe, residual):
    nodes = json.loads(troupe(*BENCH, *residual, "--profile", "--json"))["nodes"]
    times = [node["time_us"] for node in nodes]
    assert times == sorted(times, reverse=True)
    assert {node["runs"] for node in nodes} == {1}
    assert f"  {nodes[0]['op']}\n" in troupe(*BENCH, *residual, "--profile")


def test_requests_are_called_once_each_in_the_order_of_their_numbers(troupe, models, tmp_path):
    model, rows = models / "residual", np.load(models / "residual/x.npy")
    for number, count in ((9, 3), (10, 2), (1, 1)):
        np.savez(tmp_path / f"{number}.npz", x=np.repeat(rows[:1], count, 0))
    flags = [model, f"--requests={tmp_path}", f"--output=output_0={tmp_path}/last.npy", "--json"]
    assert json.loads(troupe("bench", "model", *flags))["calls"] == 3
    wanted = np.repeat(np.load(model / "y.npy")[:1], 2, 0)
    np.testing.assert_allclose(np.load(tmp_path / "last.npy"), wanted, 1e-4, 1e-6)
    assert json.loads(troupe("bench", "model", *flags, "--seconds=0.3"))["calls"] % 3 == 0


@pytest.fixture
def case_folder(models, tmp_path):
    model = models / "residual"
    case = {
        "model": str(model),
        "signature": "serving_default",
        "inputs": {"x": str(model / "x.npy")},
        "expect": {"output_0": "y.npy"},
        "rtol": 1e-4,
        "atol": 1e-6,
    }
    (tmp_path / "case.json").write_text(json.dumps(case))
    np.save(tmp_path / "y.npy", np.load(model / "y.npy"))
    return tmp_path


def stand_in(label, **figures):
    """A peer that has `troupe run` write the outputs, and reports `figures`."""
    source = (
        "import subprocess, sys\n"
        "flags = [flag for flag in sys.argv[1:] if not flag.startswith('--seconds')]\n"
        f"subprocess.run([{str(PROGRAM)!r}, 'run', *flags], check=True, stdout=sys.stderr)\n"
        f"print({json.dumps(figures)!r})"
    )
    return lambda model: Setting(label, [sys.executable, "-c", source, model])


def compare(folder, peers=("tensorflow",)):
    flags = {"threads": 1, "seconds": 0.01, "rounds": 1, "retune": False, "chart": None}
    args = argparse.Namespace(troupe=PROGRAM, workloads=folder / "cache", peers=peers, **flags)
    comparison = compare_models.Comparison([Workload(str(folder), args)], args)
    comparison.time()
    return comparison.missed


def test_a_peer_gets_its_fastest_setting_for_the_state_of_the_machine(
    case_folder, monkeypatch, capsys
):
    def offer(is_busy, **times_us):
        settings = [stand_in(label, median_us=time) for label, time in times_us.items()]
        monkeypatch.setattr(runtimes, "is_machine_busy", lambda: is_busy)
        monkeypatch.setattr(
            runtimes, "tensorflow_settings", lambda model, _: [make(model) for make in settings]
        )

    offer(True, wide=9e6, narrow=8e6)
    assert compare(case_folder) == []
    assert "| narrow |" in capsys.readouterr().out
    offer(True, wide=1e-3, narrow=8e6)
    assert compare(case_folder) == []
    offer(False, wide=1e-3, narrow=8e6)
    assert compare(case_folder) == [case_folder.name]
    assert ", missed" in capsys.readouterr().out


def test_wrong_results_fail_the_comparison(case_folder, capsys):
    assert compare(case_folder, peers=[]) == []
    np.save(case_folder / "y.npy", np.load(case_folder / "y.npy") * 1.01)
    assert compare(case_folder, peers=[]) == [f"{case_folder.name} fails"]
    assert "differs from the case in output_0" in capsys.readouterr().out


def test_settings_that_fail_are_passed_over(case_folder):
    case = Case.read(case_folder)
    broken = Setting("broken", [sys.executable, "-c", "exit('no such kernel')"])
    working = stand_in("working", median_us=1)(case.model)
    assert runtimes.fastest([broken, working], case, callers=1) is working
    with pytest.raises(ProgramError, match="no such kernel"):
        runtimes.fastest([broken], case, callers=1)


def test_training_must_follow_tensorflow_at_every_step(case_folder):
    case = Case.read(case_folder)
    case.first_steps["loss"] = [2.0, 1.0]
    assert case.wrong_steps({"loss": [2.0, 1.001]}) == []
    for steps in ({"loss": [2.0, 1.003]}, {"loss": [2.0]}, {}):
        assert case.wrong_steps(steps) == ["loss over 2 steps"]


@pytest.mark.parametrize("forks", [False, True])
def test_a_peers_callers_add_up(forks):
    # Three callers whose calls last at least 10 ms cannot exceed 300 calls a second.
    assert 0 < peer.calls_per_s([lambda: peer.time.sleep(0.01)] * 3, 0.05, forks) <= 300


def test_limits_are_physical():
    machine = limits.measure(threads=1, sizes=[2**14, 2**26], seconds=0.02)
    # Loops that the compiler had dropped would be faster than any core.
    assert 0 < machine.multiply_adds_per_us < 500_000
    assert 2**14 / 1e6 < machine.reading_us[2**14] < machine.reading_us[2**26] / 2**12


def test_bars_are_as_long_as_their_times():
    times = {TROUPE: 100.0, ONNX_RUNTIME: 200.0, TENSORFLOW: 2000.0}
    drawing = ET.fromstring(chart.draw([chart.Group("a<b", times, limit_us=20)]))
    lengths = [float(shape.get("width")) for shape in drawing.iterfind("{*}rect")][-4:]
    assert lengths == [500, 50, 25, 5]
    assert {"a<b", "2.00 ms", "100 µs"} <= {text.text for text in drawing.iterfind("{*}text")}
