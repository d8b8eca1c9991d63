"""The table of the GPU's speed: Troupe beside PyTorch and bare NCCL, in turns, without TF32."""

import dataclasses
import functools
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from harness import ProgramError, duration, medians_over, output_of, print_header, print_row
from kit import LARGE_BATCH, Kit

TROUPE, GRAPH, EAGER, NCCL = "Troupe", "PyTorch's graph", "PyTorch eager", "Bare NCCL"
MODELS = ["resnet50", "mobilenet_v2", "encoder"]
SUMS = {"1 MiB": 1 << 20, "64 MiB": 1 << 26}


@dataclasses.dataclass(frozen=True)
class Race:
    work: str
    # Each of these gives a median, in microseconds.
    troupe: Callable[[], float]
    peers: Callable[[], Mapping[str, float]]
    # The most that Troupe may take, as a multiple of this peer's time.
    rival: str
    max_ratio: float

    def one_round(self) -> dict[str, float]:
        return {TROUPE: self.troupe(), **self.peers()}


class Races:
    def __init__(self, kit: Kit, seconds: float) -> None:
        self.kit = kit
        self.seconds = seconds
        self.timed = f"--seconds={seconds}"

    def median_of(self, *command: object) -> float:
        return float(json.loads(self.kit.output_of(*command))["median_us"])

    def troupe(self, *words: object) -> Callable[[], float]:
        bench = [self.kit.troupe, "bench", *words, "--device=GPU:0", self.timed, "--json"]
        return lambda: self.median_of(*bench)

    def pytorch(self, name: str, *inputs: Path) -> Callable[[], Mapping[str, float]]:
        command = [sys.executable, Path(__file__).with_name("time_pytorch.py"), name, *inputs]
        if inputs:
            command.append("--parameters=" + (self.kit.folder(name) / "parameters.txt").read_text())
        titles = {"graph": GRAPH, "eager": EAGER}
        return lambda: {
            titles[key]: time for key, time in json.loads(output_of(*command, self.timed)).items()
        }

    def bare_nccl(self, size: int) -> dict[str, float]:
        return {NCCL: self.median_of(self.kit.program("nccl_allreduce"), 2, size, self.seconds)}

    def __iter__(self) -> Iterator[Race]:
        kit = self.kit
        yield Race("One small eager op", self.troupe("dispatch"), self.pytorch("add"), EAGER, 0.6)
        for name in (name for name in MODELS if name in kit.names):
            case = kit.case(name)
            for rows, x in {1: case.inputs["x"], LARGE_BATCH: kit.large_batch(name)}.items():
                ours = self.troupe("model", case.model, f"--input=x={x}")
                yield Race(f"{name}, batch {rows}", ours, self.pytorch(name, x), GRAPH, 0.9)
        if "train_cnn" in kit.names:
            case = kit.case("train_cnn")
            ours = self.troupe("model", case.model, *case.flags(kit.root))
            theirs = self.pytorch("train_cnn", case.inputs["images"], case.inputs["labels"])
            yield Race("A step of train_cnn", ours, theirs, EAGER, 0.5)
        for title, size in SUMS.items():
            ours = self.troupe("allreduce", "--workers=2", "--link=tcp", f"--bytes={size}")
            bare = functools.partial(self.bare_nccl, size)
            yield Race(f"All-reduce of {title}, 2 ranks", ours, bare, NCCL, 1.05)


def compare(kit: Kit, seconds: float, rounds: int) -> None:
    """Prints the table. Raises if a row fails, or misses its target."""
    print(output_of("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv").strip())
    runtimes = [TROUPE, GRAPH, EAGER, NCCL]
    print_header("Work", *runtimes, "Ratio", "Target")
    missed = []
    for race in Races(kit, seconds):
        try:
            times = medians_over(rounds, race.one_round)
        except ProgramError as error:
            print_row(race.work, f"failed: {error}")
            missed.append(race.work)
            continue
        ratio = times[TROUPE] / times[race.rival]
        cells = [duration(times[each]) if each in times else "" for each in runtimes]
        print_row(race.work, *cells, f"{ratio:.2f}", f"{race.max_ratio} of {race.rival}")
        if ratio > race.max_ratio:
            missed.append(race.work)
    if missed:
        raise ValueError(f"missed: {'; '.join(missed)}")
