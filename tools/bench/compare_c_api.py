"""Times one C program with our libtensorflow and with TensorFlow's. Fails if a target is missed."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from cases import Case
from compare_models import TARGETS
from harness import (
    HERE,
    ProgramError,
    duration,
    fail_if_any,
    is_machine_busy,
    medians_over,
    output_of,
    parser_for,
    print_header,
    print_row,
    three_digits,
)
from runtimes import TENSORFLOW, TROUPE, Figures, Workload
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_library import Timer, build_timer, installation_flags, wheel_flags

# The most that ours may take, as a share of TensorFlow's.
MAX_OP_RATIO = 0.2
MAX_RUN_RATIO = 0.5
MAX_START_RATIO = 0.2
MAX_SIZE_RATIO = 0.2
# The two libraries of conda-forge's CPU build of 2.18.0, without the 133 MB that they need.
LIBTENSORFLOW_BYTES = 470_783_880
EAGER_WAYS = {"new": "Eager op", "reset": "Eager op, with `TFE_OpReset`"}


class SessionCalls:
    """A case in the form that the C program reads."""

    def __init__(self, case: Case, seconds: float, folder: Path) -> None:
        self.case, self.folder = case, folder
        # Requests are made once each, so that every shape is as new as in a service.
        self.seconds = 0 if case.requests else seconds
        saved = saved_model_pb2.SavedModel.FromString((case.model / "saved_model.pb").read_bytes())
        (graph,) = (each for each in saved.meta_graphs if each.meta_info_def.tags == case.tags)
        self.signature = graph.signature_def[case.signature]
        inputs = {key: np.load(file) for key, file in case.inputs.items()}
        requests = sorted(case.requests.glob("*.npz")) if case.requests else []
        with (folder / "calls").open("wb") as file:
            for request in map(np.load, requests) if requests else [{}]:
                file.write(self._encode(inputs | dict(request)))

    def _encode(self, feeds: dict[str, Any]) -> bytes:
        parts = [f"{len(feeds)}\n".encode()]
        for key, array in feeds.items():
            feed = self.signature.inputs[key]
            words = (feed.name, tf.as_dtype(array.dtype).as_datatype_enum, array.nbytes, array.ndim)
            parts += [" ".join(map(str, (*words, *array.shape))).encode(), b"\n", array.tobytes()]
        return b"".join(parts)

    def measure(self, timer: Timer) -> Figures:
        """Runs a fresh process, and checks its results."""
        case, folder = self.case, self.folder
        fetches = [self.signature.outputs[key].name for key in case.expect]
        figures = timer.run(
            "session", self.seconds, case.model, *case.tags, folder / "calls", folder, *fetches
        )
        for i, wanted in enumerate(map(np.load, case.expect.values())):
            got = np.fromfile(folder / str(i), wanted.dtype)
            np.save(
                folder / f"{i}.npy", got.reshape(wanted.shape if got.size == wanted.size else -1)
            )
        if wrong := case.wrong_outputs(folder):
            raise ProgramError(f"{timer.program.name} differs from the case in {', '.join(wrong)}")
        return figures


class Comparison:
    def __init__(self, ours: Path, theirs: Path, rounds: int) -> None:
        self.timers = [
            Timer(ours),
            *(Timer(theirs, {"TF_ENABLE_ONEDNN_OPTS": setting}) for setting in "01"),
        ]
        self.rounds = rounds
        self.missed: list[str] = []

    def cells(
        self, what: str, theirs: float, ours: float, most: float, show: Callable[[float], str]
    ) -> list[str]:
        is_met = ours <= most * theirs
        if not is_met:
            self.missed.append(what)
        return [show(theirs), show(ours), f"{ours / theirs:.2f}{'' if is_met else ', missed'}"]

    def race(self, name: str, most: float, measure: Callable[[Timer], Figures]) -> None:
        """Each figure of TensorFlow's is the better one, of oneDNN on and off."""

        def one_round() -> dict[tuple[int, str], float]:
            return {
                (i, figure): value
                for i, timer in enumerate(self.timers)
                for figure, value in measure(timer).items()
            }

        try:
            medians = medians_over(self.rounds, one_round)
        except ProgramError as error:
            print_row(name, error)
            self.missed.append(f"{name} fails")
            return

        def pair(figure: str) -> tuple[float, float]:
            return min(medians[1, figure], medians[2, figure]), medians[0, figure]

        print_row(
            name,
            *self.cells(name, *pair("median_us"), most, duration),
            *self.cells(f"{name}'s start", *pair("start_us"), MAX_START_RATIO, duration),
            *(three_digits(size / 2**20) for size in pair("peak_memory_bytes")),
        )


def measure_eager(seconds: float, way: str, timer: Timer) -> Figures:
    return timer.run("eager", seconds, "sync", way)


def unpack_tarball(build: Path, folder: Path) -> None:
    tarball = output_of(HERE.parents[1] / "packaging/make_libtensorflow", build, folder).strip()
    output_of("tar", "-xf", tarball, "-C", folder)


def parse_flags() -> argparse.Namespace:
    parser = parser_for(__doc__, seconds=1)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"eager, {', '.join(TARGETS)} [all of these]; or what else `tools/dev bench` takes, "
        "if it is a SavedModel of numbers with one tag",
    )
    parser.add_argument(
        "--tensorflow", type=Path, metavar="PREFIX", help="a libtensorflow [the wheel's]"
    )
    parser.add_argument("--workloads", type=Path, default=Path("build/workloads"), help="the cache")
    return parser.parse_args()


def compare(args: argparse.Namespace, scratch: Path) -> list[str]:
    names = args.names or ["eager", *TARGETS]
    workloads = [Workload(name, args) for name in names if name != "eager"]
    unpack_tarball(Path(args.troupe).parent, scratch)
    their_flags = installation_flags(args.tensorflow) if args.tensorflow else wheel_flags()
    comparison = Comparison(
        build_timer(scratch / TROUPE, installation_flags(scratch)),
        build_timer(scratch / TENSORFLOW, their_flags),
        args.rounds,
    )
    if is_machine_busy():
        print("Other programs are using the cores, so these figures mean little.", flush=True)
    print_header(
        "Workload",
        *(f"One call: {TENSORFLOW}", TROUPE, "Ratio"),
        *(f"Start to first result: {TENSORFLOW}", TROUPE, "Ratio"),
        *(f"Peak MiB: {TENSORFLOW}", TROUPE),
    )
    for way, title in EAGER_WAYS.items() if "eager" in names else []:
        comparison.race(title, MAX_OP_RATIO, partial(measure_eager, args.seconds, way))
    for workload in workloads:
        calls = SessionCalls(workload.case, args.seconds, scratch)
        comparison.race(f"`{workload.name}`", MAX_RUN_RATIO, calls.measure)

    size = sum(file.stat().st_size for file in scratch.glob("lib/*.so*") if not file.is_symlink())
    print_header("libtensorflow 2.18", f"{TROUPE}'s, with all that it needs", "Ratio")
    print_row(
        *comparison.cells(
            "size", LIBTENSORFLOW_BYTES, size, MAX_SIZE_RATIO, lambda n: f"{n / 1e6:.0f} MB"
        )
    )
    return comparison.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        fail_if_any(compare(parse_flags(), Path(temporary)))
