"""The tables that compare whole models with their peers, and their targets."""

import argparse
from collections.abc import Iterator

import chart
import limits
from cases import LARGE_BATCH, Case
from harness import ProgramError, duration, print_header, print_row, three_digits
from runtimes import ONNX_RUNTIME, OPENVINO, PEERS, TENSORFLOW, TROUPE, Figures, Workload

# The most that a call may take, as a multiple of a peer's time.
TARGETS = {
    "text": (0.9, ONNX_RUNTIME),
    "decoder": (0.9, ONNX_RUNTIME),
    "photos": (0.9, OPENVINO),
    "embedding": (0.9, TENSORFLOW),
    "mlp": (0.8, ONNX_RUNTIME),
    "lstm": (1, ONNX_RUNTIME),
    "mobilenet_v2": (1, ONNX_RUNTIME),
    "resnet50": (1, ONNX_RUNTIME),
    "encoder": (0.6, TENSORFLOW),
    "train_mlp": (0.5, TENSORFLOW),
    "train_cnn": (0.6, TENSORFLOW),
}
# The same for what else is measured, as multiples of ONNX Runtime's.
MAX_LOAD_RATIO = 1.5
MAX_MEMORY_RATIO = 1
MIN_THROUGHPUT_RATIO = 1

Race = dict[str, Figures]


def target_of(name: str, times: dict[str, float]) -> tuple[float, str]:
    """Any other model should be as fast as in the fastest peer."""
    peers = [runtime for runtime in times if runtime != TROUPE]
    return TARGETS.get(name) or (1, min(peers, key=times.__getitem__, default=TENSORFLOW))


def column(race: Race, figure: str) -> dict[str, float]:
    return {runtime: figures[figure] for runtime, figures in race.items() if figure in figures}


class Comparison:
    def __init__(self, workloads: list[Workload], args: argparse.Namespace) -> None:
        self.workloads = workloads
        self.args = args
        self.peers = [PEERS[peer] for peer in args.peers]
        self.missed: list[str] = []

    def time(self) -> None:
        """One caller and one row. The same runs give the load time and the memory."""
        titles = (*self.peers, TROUPE, "Ratio", "Target", "Of the fastest peer")
        print_header("Workload", *titles)
        races = {}
        for workload in self.workloads:
            peers = [p for p in self.peers if p == TENSORFLOW or not workload.case.is_stateful]
            if race := self._race(workload, workload.case, peers):
                races[workload] = race
                self._print_times(workload, column(race, "median_us"))
        self._print_settings(list(races))
        self._print_footprints(races)
        times = {workload: column(race, "median_us") for workload, race in races.items()}
        floors = self._print_limits(times)
        if self.args.chart:
            groups = [chart.Group(each.name, times[each], floors.get(each)) for each in times]
            self.args.chart.write_text(chart.draw(groups))

    def batch(self) -> None:
        print_header(f"Rows a second, in batches of {LARGE_BATCH}", *self._THROUGHPUT_TITLES)
        for workload in self.workloads:
            if (workload.folder / "batch").exists():
                case = Case.read(workload.folder / "batch")
                self._print_throughput(workload, case, "in batches", rows=LARGE_BATCH)

    def callers(self) -> None:
        count = self.args.callers
        print_header(f"Calls a second, from {count} threads", *self._THROUGHPUT_TITLES)
        for workload in self.workloads:
            if not workload.case.is_stateful and not workload.case.requests:
                self._print_throughput(workload, workload.case, "with callers", callers=count)

    _THROUGHPUT_TITLES = (ONNX_RUNTIME, TROUPE, "Ratio", f"{ONNX_RUNTIME}'s setting")

    def _race(self, workload: Workload, case: Case, peers: list[str], callers: int = 1) -> Race:
        try:
            return workload.race(case, peers, callers)
        except ProgramError as error:
            print_row(f"`{workload.name}`", error)
            self.missed.append(f"{workload.name} fails")
            return {}

    def _verdict(self, ratio: float, is_met: bool, what: str) -> str:
        if not is_met:
            self.missed.append(what)
        return f"{ratio:.2f}{'' if is_met else ', missed'}"

    def _print_times(self, workload: Workload, times: dict[str, float]) -> None:
        most, rival = target_of(workload.name, times)
        verdict = of_fastest = ""
        if rival in times:
            ratio = times[TROUPE] / times[rival]
            verdict = self._verdict(ratio, ratio <= most, workload.name)
        elif rival in self.peers:
            self.missed.append(f"{workload.name} lacks {rival}'s time")
        if theirs := [time for runtime, time in times.items() if runtime != TROUPE]:
            of_fastest = f"{times[TROUPE] / min(theirs):.2f}"
        cells = [
            duration(times[runtime]) if runtime in times else workload.notes.get(runtime, "")
            for runtime in (*self.peers, TROUPE)
        ]
        print_row(f"`{workload.name}`", *cells, verdict, f"{most} of {rival}", of_fastest)

    def _print_settings(self, workloads: list[Workload]) -> None:
        print_header("Fastest setting", *self.peers)
        for workload in workloads:
            print_row(f"`{workload.name}`", *(workload.notes.get(peer, "") for peer in self.peers))

    def _print_footprints(self, races: dict[Workload, Race]) -> None:
        def cells(name: str, figures: dict[str, float], unit: float, most: float) -> Iterator[str]:
            for runtime in (ONNX_RUNTIME, TROUPE):
                yield three_digits(figures[runtime] / unit) if runtime in figures else ""
            ratio = figures[TROUPE] / figures[ONNX_RUNTIME] if ONNX_RUNTIME in figures else None
            yield "" if ratio is None else self._verdict(ratio, ratio <= most, name)

        load, memory = f"Load in ms: {ONNX_RUNTIME}", f"Memory in MiB: {ONNX_RUNTIME}"
        print_header("Workload", load, TROUPE, "Ratio", memory, TROUPE, "Ratio")
        for workload, race in races.items():
            name = workload.name
            print_row(
                f"`{name}`",
                *cells(f"{name}'s load", column(race, "load_us"), 1e3, MAX_LOAD_RATIO),
                *cells(
                    f"{name}'s memory", column(race, "peak_memory_bytes"), 2**20, MAX_MEMORY_RATIO
                ),
            )

    def _print_limits(self, times: dict[Workload, dict[str, float]]) -> dict[Workload, float]:
        """Returns the least time that the machine allows each workload whose work is known."""
        works = {each: each.case.work for each in times if each.case.work}
        if not works:
            return {}
        sizes = [work["weight_bytes"] for work in works.values()]
        machine = limits.measure(self.args.threads, sizes, self.args.seconds / 3)
        arithmetic = f"At {three_digits(machine.multiply_adds_per_us / 1e3)} G a second"
        titles = ("Multiply-adds", arithmetic, "Weights", "Reading them", f"{TROUPE} / limit")
        print_header("Workload", *titles)
        floors = {}
        for workload, work in works.items():
            count, size = work["multiply_adds"], work["weight_bytes"]
            computing, reading = count / machine.multiply_adds_per_us, machine.reading_us[size]
            floors[workload] = max(computing, reading)
            print_row(
                f"`{workload.name}`",
                f"{three_digits(count / 1e6)} M",
                duration(computing),
                f"{three_digits(size / 1e6)} MB",
                f"{duration(reading)}, at {three_digits(size / reading / 1e3)} GB/s",
                f"{times[workload][TROUPE] / floors[workload]:.2f}",
            )
        return floors

    def _print_throughput(
        self, workload: Workload, case: Case, how: str, rows: int = 1, callers: int = 1
    ) -> None:
        peers = [peer for peer in self.peers if peer == ONNX_RUNTIME]
        if not (rates := column(self._race(workload, case, peers, callers), "calls_per_s")):
            return
        theirs = verdict = ""
        if ONNX_RUNTIME in rates:
            theirs = three_digits(rows * rates[ONNX_RUNTIME])
            ratio = rates[TROUPE] / rates[ONNX_RUNTIME]
            verdict = self._verdict(ratio, ratio >= MIN_THROUGHPUT_RATIO, f"{workload.name} {how}")
        ours, note = three_digits(rows * rates[TROUPE]), workload.notes.get(ONNX_RUNTIME, "")
        print_row(f"`{workload.name}`", theirs, ours, verdict, note)
