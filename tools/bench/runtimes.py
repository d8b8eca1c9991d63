"""Troupe and its peers on one model, each peer at the fastest of its settings."""

import argparse
import hashlib
import itertools
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cases import Case
from harness import HERE, TIMEOUT_S, ProgramError, is_machine_busy, medians_over, output_of, script

TROUPE, TENSORFLOW, ONNX_RUNTIME = "Troupe", "TensorFlow", "ONNX Runtime"
OPENVINO, LITERT = "OpenVINO", "LiteRT"
PEERS = {
    "tensorflow": TENSORFLOW,
    "onnxruntime": ONNX_RUNTIME,
    "openvino": OPENVINO,
    "litert": LITERT,
}
TUNING_SECONDS = 0.4
REQUIREMENTS = HERE.parent / "requirements/bench.txt"

Figures = dict[str, float]


@dataclass(frozen=True)
class Setting:
    label: str
    command: list[object]
    environment: dict[str, str] = field(default_factory=dict)

    def measure(
        self, case: Case, seconds: float, callers: int, timeout_s: float = TIMEOUT_S
    ) -> Figures:
        """Runs a fresh process, and checks its results."""
        # Requests are made once each, so that every shape is as new as in a service.
        flags = [] if case.requests else [f"--seconds={seconds}"]
        flags += [f"--callers={callers}"] if callers > 1 else []
        with tempfile.TemporaryDirectory() as scratch:
            command = [*self.command, *flags, *case.flags(Path(scratch))]
            report = json.loads(
                output_of(*command, environment=self.environment, timeout_s=timeout_s)
            )
            wrong = case.wrong_outputs(Path(scratch))
        steps = report.pop("first_steps", {})
        if self.label == TROUPE:
            wrong += case.wrong_steps(steps)
        if wrong:
            raise ProgramError(f"{self.label} differs from the case in {', '.join(wrong)}")
        if callers == 1:
            report["calls_per_s"] = 1e6 / report["median_us"]
        return dict(report)


def _thread_settings(threads: int) -> dict[str, list[str]]:
    """Threads within an op, by threads for ops side by side."""
    return {
        f"{intra}x{inter} threads": [f"--threads={intra}", f"--inter-op-threads={inter}"]
        for intra, inter in sorted({(1, 1), (threads, 1), (threads, threads)})
    }


def tensorflow_settings(model: Path, threads: int) -> list[Setting]:
    return [
        Setting(
            f"{label}, oneDNN {'on' if onednn else 'off'}",
            [*script("peers/time_tensorflow"), model, *flags],
            {"TF_ENABLE_ONEDNN_OPTS": str(onednn)},
        )
        for (label, flags), onednn in itertools.product(_thread_settings(threads).items(), (0, 1))
    ]


def onnx_runtime_settings(model: Path, threads: int) -> list[Setting]:
    # The threads of numpy's own library would only compete with it.
    return [
        Setting(
            label, [*script("peers/time_onnxruntime"), model, *flags], {"OPENBLAS_NUM_THREADS": "1"}
        )
        for label, flags in _thread_settings(threads).items()
    ]


def intra_op_settings(name: str, model: Path, threads: int) -> list[Setting]:
    # With CI set, OpenVINO's package sends no usage reports.
    environment = {"OPENBLAS_NUM_THREADS": "1", "CI": "true"}
    return [
        Setting(
            f"{count} threads",
            [*script(f"peers/{name}"), model, f"--threads={count}", "--inter-op-threads=1"],
            environment,
        )
        for count in sorted({1, threads})
    ]


class Workload:
    """A model to time. What is slow to make stays in a folder: exports, conversions, settings."""

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        self.args = args
        if (Path(name) / "case.json").exists():
            self.folder = Path(name).resolve()
            self.name = self.folder.name
            digest = hashlib.sha256(bytes(self.folder)).hexdigest()[:8]
            self.cache: Path = args.workloads / f"{self.name}-{digest}"
            self.cache.mkdir(parents=True, exist_ok=True)
        else:
            self.name = name
            self.folder = self.cache = args.workloads / name
            if not (self.folder / "case.json").exists():
                output_of(*script("workloads"), name, self.folder)
        self.case = Case.read(self.folder)
        # What is known of each peer: the label of its setting, or why it cannot take part.
        self.notes: dict[str, str] = {}

    def troupe(self, case: Case) -> list[object]:
        return [self.args.troupe, "bench", "model", case.model, f"--threads={self.args.threads}"]

    def race(self, case: Case, peers: list[str], callers: int = 1) -> dict[str, Figures]:
        """The figures of Troupe, and of those of `peers` that run the model, taken in turns."""
        settings = {TROUPE: Setting(TROUPE, [*self.troupe(case), "--json"])}
        for peer in peers:
            if setting := self._best_setting(peer, case, callers):
                settings[peer] = setting

        def one_round() -> dict[tuple[str, str], float]:
            return {
                (runtime, name): value
                for runtime, setting in settings.items()
                for name, value in setting.measure(case, self.args.seconds, callers).items()
            }

        figures: dict[str, Figures] = {runtime: {} for runtime in settings}
        for (runtime, name), value in medians_over(self.args.rounds, one_round).items():
            figures[runtime][name] = value
        return figures

    def _converted(self, converter: str, suffix: str) -> Path | None:
        model, refusal = self.cache / f"model.{suffix}", self.cache / f"no-{suffix}.txt"
        if not model.exists() and not refusal.exists():
            draft = model.with_stem("draft")
            try:
                output_of(*script(converter), self.folder, draft)
                draft.rename(model)
            except ProgramError as error:
                refusal.write_text("\n".join(error.__notes__))
        return model if model.exists() else None

    def _settings(self, peer: str, case: Case) -> list[Setting]:
        """Empty if the model does not convert."""
        threads = self.args.threads
        if peer == TENSORFLOW:
            return tensorflow_settings(case.model, threads)
        if peer == OPENVINO:
            return intra_op_settings("time_openvino", case.model, threads)
        if peer == LITERT:
            model = self._converted("convert_to_litert", "tflite")
            return intra_op_settings("time_litert", model, threads) if model else []
        model = self._converted("convert_to_onnx", "onnx")
        return onnx_runtime_settings(model, threads) if model else []

    def _best_setting(self, peer: str, case: Case, callers: int) -> Setting | None:
        if not (settings := self._settings(peer, case)):
            self.notes[peer] = "does not convert"
            return None
        file = self.cache / "best-settings.json"
        known: dict[str, Any] = json.loads(file.read_text()) if file.exists() else {}
        kind = "case" if case is self.case else "batch"
        # On a busy machine fewer threads win, and that choice would wrong a peer on an idle one.
        machine = "busy" if is_machine_busy() else "idle"
        key = f"{peer}, {kind}, {self.args.threads} threads, {callers} calling, {machine}"
        # Another version may be fastest at another setting.
        key += f", {hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()[:8]}"
        if self.args.retune or key not in known:
            try:
                known[key] = fastest(settings, case, callers).label
            except ProgramError as error:
                self.notes[peer] = f"fails: {str(error)[:60]}"
                return None
            file.write_text(json.dumps(known, indent=1))
        self.notes[peer] = known[key]
        return next(setting for setting in settings if setting.label == known[key])


def fastest(settings: list[Setting], case: Case, callers: int) -> Setting:
    """Passes over the settings that fail, unless all do, and those that take far longer."""
    rates, errors = [], []
    timeout_s: float = TIMEOUT_S
    for setting in settings:
        try:
            start = time.monotonic()
            figures = setting.measure(case, TUNING_SECONDS, callers, timeout_s)
            rates.append((figures["calls_per_s"], setting))
            timeout_s = min(timeout_s, 2 * (time.monotonic() - start) + 2)
        except subprocess.TimeoutExpired:
            errors.append(ProgramError(f"{setting.label} takes too long"))
        except ProgramError as error:
            errors.append(error)
    if not rates:
        raise errors[0]
    return max(rates, key=lambda pair: pair[0])[1]
