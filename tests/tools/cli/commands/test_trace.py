"""`--trace` on `run` and `train`."""

import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest


class Trace:
    def __init__(self, path):
        self.path = path
        self.flag = f"--trace={path}"

    def read(self):
        """A viewer needs named rows, whose spans do not overlap and hold the arrows."""
        events = json.loads(self.path.read_text())["traceEvents"]
        names = {
            (x["name"], x["pid"], x["tid"]): x["args"]["name"] for x in events if x["ph"] == "M"
        }
        self.spans = [x for x in events if x["ph"] == "X"]
        rows = {}
        for span in self.spans:
            span["process"] = names["process_name", span["pid"], 0]
            span["row"] = names["thread_name", span["pid"], span["tid"]]
            span["end"] = round(span["ts"] + span["dur"], 3)
            rows.setdefault(span["tid"], []).append(span)
        assert all(a["end"] <= b["ts"] for row in rows.values() for a, b in pairwise(row))
        ends = {}
        for end in (x for x in events if x["ph"] in "sf"):
            (span,) = (x for x in rows[end["tid"]] if x["ts"] < end["ts"] < x["end"])
            ends.setdefault(end["id"], []).append((end["ts"], span))
        assert all(start < finish for (start, _), (finish, _) in ends.values())
        self.arrows = [(source, target) for (_, source), (_, target) in ends.values()]
        return self

    def of(self, category):
        return [span for span in self.spans if span["cat"] == category]


@pytest.fixture
def trace(tmp_path):
    return Trace(tmp_path / "trace.json")


def test_a_call_holds_its_kernels(troupe, residual, trace):
    assert troupe("run", *residual, trace.flag) == troupe("run", *residual)
    (call,) = trace.read().of("call")
    assert (call["name"], call["process"]) == ("serving_default", "troupe")
    assert any("Conv2D" in kernel["name"] for kernel in trace.of("kernel"))
    for kernel in trace.of("kernel"):
        assert kernel["row"] == "CPU:0 kernels"
        assert call["ts"] <= kernel["ts"] <= kernel["end"] <= call["end"]


def test_a_remote_call_lies_between_its_request_and_its_response(troupe, residual, trace):
    address = troupe.node()[1]
    troupe("run", *residual, f"--connect={address}", trace.flag)
    (order, arrival), (answer, result) = sorted(trace.read().arrows, key=lambda x: x[0]["ts"])
    (call,) = trace.of("call")
    assert [x["process"] for x in (order, result)] == ["troupe"] * 2
    assert {x["process"] for x in (arrival, answer, *trace.of("kernel"))} == {f"node {address}"}
    assert arrival["end"] <= call["ts"] <= call["end"] <= answer["ts"]


def test_collectives_are_joined_across_workers(troupe, classifier, trace, log):
    flags = [*classifier, "--batch=24", "--steps=6", "--workers=3", log.flag]
    troupe(*flags)
    untraced = log.losses()
    troupe(*flags, trace.flag)
    np.testing.assert_array_equal(log.losses(), untraced)
    workers = {f"node {each['address']}": 6 for each in log.lines()[0]["workers"]}
    assert Counter(call["process"] for call in trace.read().of("call")) == workers
    arrows = [(a, b) for a, b in trace.arrows if a["cat"] == "collective"]
    assert len(arrows) == len(trace.of("collective")) // 3 * 2 > 0
    for last, other in arrows:
        assert last["process"] != other["process"]
        assert (last["name"], last["args"]) == (other["name"], other["args"])
        assert other["ts"] <= last["ts"] < other["end"]


def test_one_process_is_traced_while_it_trains(troupe, classifier, trace):
    troupe(*classifier, "--batch=24", "--steps=5", trace.flag)
    assert [call["name"] for call in trace.read().of("call")] == ["train"] * 5


def test_a_failed_call_leaves_a_bounded_trace(troupe, models, trace, tmp_path):
    np.save(tmp_path / "n.npy", np.int32(0))
    flags = ["--signature=collatz", f"--input=n={tmp_path}/n.npy", "--timeout=1"]
    status, _, stderr = troupe.finish("run", models / "basics", *flags, trace.flag)
    assert (status, "error: DeadlineExceeded" in stderr) == (1, True)
    assert 0 < len(trace.read().of("kernel")) <= 100_000


def test_a_file_that_cannot_be_written_is_refused(troupe, residual, classifier, trace, tmp_path):
    assert "No such file" in troupe.error("run", *residual, f"--trace={tmp_path}/absent/t.json")
    assert "No space left" in troupe.error("run", *residual, "--trace=/dev/full")
    trace.path.write_text("earlier")
    troupe.error("run", tmp_path / "no model", trace.flag)
    assert trace.path.read_text() == "earlier"
