"""Checks Troupe on a GPU, from a kit. Every check runs, and it fails if any has."""

import argparse
import dataclasses
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import gpu_speed
import numpy as np
from cases import CHECKED_STEPS, Case
from kit import LARGE_BATCH, Kit

ON_GPU = "--device=GPU:0"
TIMEOUT_S = 480

# Each has a name, and raises if it fails.
Checks = Iterator[tuple[str, Callable[[], object]]]


def _run_aloud(kit: Kit, *command: object) -> None:
    words = [str(word) for word in command]
    subprocess.run(words, env=os.environ | kit.environment, timeout=TIMEOUT_S, check=True)


def _require_right(wrong: list[str]) -> None:
    if wrong:
        raise ValueError(f"wrong: {', '.join(wrong)}")


def _check_outputs(kit: Kit, case: Case) -> None:
    """A plan's first call launches each kernel, and the later ones replay a graph."""
    for command in (["run"], ["bench", "model", "--seconds=0.1"]):
        results = Path(tempfile.mkdtemp(dir=kit.root))
        kit.output_of(kit.troupe, *command, case.model, ON_GPU, *case.flags(results))
        _require_right([f"{key} of {command[0]}" for key in case.wrong_outputs(results)])


def _check_large_batch(kit: Kit, name: str) -> None:
    results = Path(tempfile.mkdtemp(dir=kit.root))
    case = dataclasses.replace(kit.case(name), inputs={"x": kit.large_batch(name)})
    kit.output_of(kit.troupe, "run", case.model, "--device=CPU:0", *case.flags(results))
    on_cpu = {key: results / f"{i}.npy" for i, key in enumerate(case.expect)}
    _check_outputs(kit, dataclasses.replace(case, expect=on_cpu))


def _train(kit: Kit, case: Case, steps: int) -> list[object]:
    data = [f"--data={key}={case.inputs[key]}" for key in ("images", "labels")]
    batch = f"--batch={len(np.load(case.inputs['labels']))}"
    return [kit.troupe, "train", case.model, ON_GPU, *data, batch, f"--steps={steps}"]


def _check_losses(kit: Kit, case: Case) -> None:
    log = Path(tempfile.mkdtemp(dir=kit.root)) / "log.jsonl"
    kit.output_of(*_train(kit, case, CHECKED_STEPS), "--no-shuffle", f"--log={log}")
    lines = map(json.loads, log.read_text().splitlines())
    losses = [line["outputs"]["loss"] for line in lines if "event" not in line]
    difference = np.abs(np.array(losses) / case.first_steps["loss"] - 1).max()
    print(f"{len(losses)} losses differ from TensorFlow's by at most {difference:.4%}")
    _require_right(case.wrong_steps({"loss": losses}))


def _check_groups(kit: Kit) -> None:
    report = kit.root / "groups.xml"
    tests = Path(__file__).resolve().parents[2] / "tests/tools/test_gpu_groups.py"
    _run_aloud(kit, sys.executable, "-m", "pytest", "-v", tests, f"--junitxml={report}")
    if "<skipped" in report.read_text():
        raise ValueError("tests were skipped")


def tests(kit: Kit, _: argparse.Namespace) -> Checks:
    yield "the GPU's tests and the op cases", lambda: _run_aloud(kit, kit.program("gpu_tests"))


def workloads(kit: Kit, _: argparse.Namespace) -> Checks:
    for name in kit.names:
        case = kit.case(name)
        if case.first_steps:
            yield f"{name}'s losses", functools.partial(_check_losses, kit, case)
            continue
        yield f"{name} against TensorFlow", functools.partial(_check_outputs, kit, case)
        yield (
            f"{name} at batch {LARGE_BATCH} against the CPU",
            functools.partial(_check_large_batch, kit, name),
        )


def groups(kit: Kit, _: argparse.Namespace) -> Checks:
    yield "NCCL with several ranks, and a killed one", lambda: _check_groups(kit)


def speed(kit: Kit, args: argparse.Namespace) -> Checks:
    yield "the speed targets", lambda: gpu_speed.compare(kit, args.seconds, args.rounds)


def sanitizer(kit: Kit, _: argparse.Namespace) -> Checks:
    def under(tool: str, *command: object) -> Callable[[], None]:
        # The tests make calls fail on purpose.
        flags = [f"--tool={tool}", "--error-exitcode=1", "--report-api-errors=no"]
        return lambda: _run_aloud(kit, "compute-sanitizer", *flags, *command)

    for name in kit.names:
        case = kit.case(name)
        run = [kit.troupe, "run", case.model, ON_GPU, *case.flags(kit.root)]
        command = _train(kit, case, 3) if case.first_steps else run
        yield f"memcheck of {name}", under("memcheck", *command)
    program = kit.program("gpu_tests")
    yield "memcheck of the tests", under("memcheck", program)
    yield "racecheck of large kernels", under("racecheck", program, "--test-case=*large tensors*")


STAGES = {stage.__name__: stage for stage in (tests, workloads, groups, speed, sanitizer)}


def _passes(name: str, check: Callable[[], object]) -> bool:
    print(f"== {name}", flush=True)
    start, has_passed = time.monotonic(), True
    try:
        check()
    except Exception as error:
        print(*traceback.format_exception_only(error), sep="", end="")
        has_passed = False
    print(f"{'passed' if has_passed else 'FAILED'} in {time.monotonic() - start:.0f} s", flush=True)
    return has_passed


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev gpu [--kit FILE]", description=__doc__)
    parser.add_argument("archive", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"of {', '.join(STAGES)} [all]")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each timed turn [0.5]")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contender [3]")
    args = parser.parse_intermixed_args()
    if unknown := [stage for stage in args.stages if stage not in STAGES]:
        parser.error(f"there is no stage {unknown[0]}; there are: {', '.join(STAGES)}")
    if not args.archive.is_file():
        parser.error(f"there is no kit {args.archive}; `tools/dev gpu --pack` writes one")
    with tempfile.TemporaryDirectory() as scratch:
        kit = Kit(args.archive, Path(scratch))
        checks = (check for stage in args.stages or STAGES for check in STAGES[stage](kit, args))
        failed = [name for name, check in checks if not _passes(name, check)]
    if failed:
        sys.exit(f"failed: {'; '.join(failed)}")
    print("All checks passed.")


if __name__ == "__main__":
    main()
