"""Times a step on two workers beside TensorFlow's MultiWorkerMirroredStrategy."""

import argparse
import contextlib
import functools
import json
import math
import os
import select
import statistics
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import duration, fail_if_any, medians_over, print_header, print_row, script
from jobs import PATIENCE_S, Job, Line, export_missing, gaps_s, parser_for, tf_configs

MODELS = ["mlp", "wide_mlp", "cnn", "transformer"]
WORKERS = 2
CHECKED_STEP = 4
LOSS_TOLERANCE = 1e-2
MAX_RATIO = 0.4

# Takes so many steps of a model, with XLA or without, and returns the first worker's answer.
Cluster = Callable[[Path, bool, int], Line]


@contextlib.contextmanager
def tensorflow_cluster(threads: int) -> Iterator[Cluster]:
    command = [*script("training/tensorflow_worker"), f"--threads={threads}"]
    # The tests turn oneDNN off, but here TensorFlow chooses.
    inherited = {key: text for key, text in os.environ.items() if key != "TF_ENABLE_ONEDNN_OPTS"}
    pipe = subprocess.PIPE
    with contextlib.ExitStack() as cleanup:
        pipes = []
        for config in tf_configs(WORKERS):
            worker = subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, env=inherited | config)
            cleanup.enter_context(worker)
            cleanup.callback(worker.kill)
            assert worker.stdin
            assert worker.stdout
            pipes.append((worker.stdin, worker.stdout))

        def take_steps(model: Path, xla: bool, steps: int) -> Line:
            order = json.dumps({"model": str(model), "xla": xla, "steps": steps})
            for orders, _ in pipes:
                orders.write(f"{order}\n".encode())
            lines: list[Line] = []
            for _, answers in pipes:
                text = select.select([answers], [], [], PATIENCE_S)[0] and answers.readline()
                if not text:
                    raise SystemExit(f"TensorFlow has failed on {model}")
                lines.append(json.loads(text))
            return lines[0]

        yield take_steps


def troupe_step_s(args: argparse.Namespace, model: str, loss: float, launched: bool) -> float:
    with Job(args, model) as job:
        if launched:
            for config in tf_configs(WORKERS):
                job.train("--no-shuffle", environment=config)
        else:
            job.train("--no-shuffle", f"--workers={WORKERS}")
        job.await_steps(WORKERS, count=CHECKED_STEP)
        steps = job.await_steps(WORKERS, count=3, seconds=args.seconds)
    own = job.steps[CHECKED_STEP - 1]["outputs"]["loss"]
    if not math.isclose(own, loss, rel_tol=LOSS_TOLERANCE):
        raise SystemExit(f"{model} has the loss {own}, but {loss} in TensorFlow")
    return statistics.mean(gaps_s(steps))


def compare(args: argparse.Namespace, model: str, clusters: dict[str, Cluster]) -> list[str]:
    ways = {
        name + (", XLA" if xla else ""): functools.partial(cluster, args.models / model, xla)
        for name, cluster in clusters.items()
        for xla in (False, True)
    }
    loss = statistics.median(way(CHECKED_STEP)["loss"] for way in ways.values())
    trials = {name: way(CHECKED_STEP)["step_s"] for name, way in ways.items()}
    steps = max(math.ceil(args.seconds / min(trials.values())), 2)
    rivals = [name for name in ways if trials[name] < 2 * min(trials.values())]

    def one_round() -> dict[str, float]:
        return {name: ways[name](steps)["step_s"] for name in rivals} | {
            "--workers": troupe_step_s(args, model, loss, launched=False),
            "TF_CONFIG": troupe_step_s(args, model, loss, launched=True),
        }

    times = medians_over(args.rounds, one_round)
    best = min(rivals, key=lambda name: times[name])
    ratios = {name: times[name] / times[best] for name in ("--workers", "TF_CONFIG")}
    cells = (f"{duration(times[name] * 1e6)} ({ratio:.2f})" for name, ratio in ratios.items())
    print_row(f"`{model}`", duration(times[best] * 1e6), best, *cells, MAX_RATIO)
    return [f"{model} with {name}" for name, ratio in ratios.items() if ratio > MAX_RATIO]


def main() -> None:
    parser = parser_for(__doc__, MODELS, rounds=3)
    parser.add_argument("--seconds", type=float, default=1, help="for each turn [1]")
    args = parser.parse_args()
    models = args.names or MODELS
    export_missing(args.models, models)
    own_cores = max(len(os.sched_getaffinity(0)) // WORKERS, 1)
    with tensorflow_cluster(0) as shared, tensorflow_cluster(own_cores) as divided:
        clusters = {"shared cores": shared, "divided cores": divided}
        print_header("Model", "TensorFlow", "With", "`--workers 2`", "`TF_CONFIG`", "Target")
        missed = [miss for model in models for miss in compare(args, model, clusters)]
    fail_if_any(missed)


if __name__ == "__main__":
    main()
