"""What the comparisons share: flags, running programs, interleaving rounds, and tables."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

HERE = Path(__file__).parent
TIMEOUT_S = 900

Key = TypeVar("Key")


class ProgramError(Exception):
    """Its text is the last line that the program wrote to standard error."""


def output_of(
    *command: object, environment: Mapping[str, str] | None = None, timeout_s: float = TIMEOUT_S
) -> str:
    words = [str(word) for word in command]
    finished = subprocess.run(
        words,
        env=os.environ | dict(environment or {}),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout_s,
    )
    if finished.returncode != 0:
        lines = finished.stderr.strip().splitlines() or [f"exit status {finished.returncode}"]
        error = ProgramError(lines[-1])
        error.add_note(f"from {' '.join(words)}\n{finished.stderr}")
        raise error
    return finished.stdout


def script(name: str) -> list[str]:
    """The command that runs a script of this folder, or of a subfolder."""
    return [sys.executable, str(HERE / f"{name}.py")]


def parser_for(description: str | None, seconds: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--troupe", default="build/troupe")
    parser.add_argument("--seconds", type=float, default=seconds, help=f"for each turn [{seconds}]")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contender [3]")
    return parser


def medians_over(rounds: int, one_round: Callable[[], Mapping[Key, float]]) -> dict[Key, float]:
    """A round gives every contender a turn, so that a slow spell of the machine hits them all."""
    results = [one_round() for _ in range(rounds)]
    return {key: statistics.median(result[key] for result in results) for key in results[0]}


def is_machine_busy() -> bool:
    """Whether other programs use half a core or more."""

    def idle_s() -> float:
        return float(Path("/proc/uptime").read_text().split()[1])

    pause_s, before = 0.2, idle_s()
    time.sleep(pause_s)
    return (os.cpu_count() or 1) - (idle_s() - before) / pause_s >= 0.5


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|", flush=True)


def three_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"


def duration(time_us: float) -> str:
    return f"{three_digits(time_us)} µs" if time_us < 999.5 else f"{three_digits(time_us / 1e3)} ms"


def fail_if_any(missed: Iterable[str]) -> None:
    if listed := "; ".join(missed):
        sys.exit(f"missed the target: {listed}")
