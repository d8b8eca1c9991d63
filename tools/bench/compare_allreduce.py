"""Times a float32 sum in Troupe, Open MPI and Gloo, interleaved. Fails if a target is missed."""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import HERE, fail_if_any, medians_over, output_of, parser_for, print_header, print_row

SIZES = {"1 KiB": 1 << 10, "1 MiB": 1 << 20, "64 MiB": 1 << 26}
# The most that two processes may take, as a multiple of Open MPI's time.
MAX_RATIOS = {
    "shm": {"1 KiB": 10, "1 MiB": 1, "64 MiB": 0.7},
    "tcp": {"1 KiB": 2.5, "1 MiB": 1.2, "64 MiB": 0.9},
}
MPI_TRANSPORTS = {"shm": "self,vader", "tcp": "self,tcp"}


class Contest:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args = args
        self.folder = folder
        for compiler, name, libraries in [("mpicxx", "mpi", []), ("c++", "gloo", ["-lgloo"])]:
            source = HERE / "peers" / f"{name}_allreduce.cpp"
            output_of(compiler, "-std=c++20", "-O3", source, *libraries, "-o", folder / name)

    def troupe(self, link: str, size: int) -> float:
        flags = [f"--workers={self.args.workers}", f"--bytes={size}", f"--link={link}"]
        bench = [self.args.troupe, "bench", "allreduce", f"--seconds={self.args.seconds}", "--json"]
        return float(json.loads(output_of(*bench, *flags))["median_us"])

    def mpi(self, link: str, size: int) -> float:
        settings = {
            "pml": "ob1",
            "btl": MPI_TRANSPORTS[link],
            "btl_tcp_if_include": "lo",
            "oob_tcp_if_include": "lo",
        }
        flags = [word for setting in settings.items() for word in ("--mca", *setting)]
        launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", self.args.workers]
        return float(output_of(*launch, *flags, self.folder / "mpi", size, self.args.seconds))

    def gloo(self, _link: str, size: int) -> float:
        workers, store = self.args.workers, tempfile.mkdtemp(dir=self.folder)

        def run(rank: int) -> str:
            return output_of(self.folder / "gloo", size, self.args.seconds, rank, workers, store)

        with ThreadPoolExecutor(workers) as pool:
            return float("".join(pool.map(run, range(workers))))

    def medians(self, link: str, size: int) -> list[float]:
        # Gloo has no shared memory.
        runtimes = [self.troupe, self.mpi, *([self.gloo] if link == "tcp" else [])]
        times = medians_over(self.args.rounds, lambda: {it: it(link, size) for it in runtimes})
        return list(times.values())


def main() -> None:
    parser = parser_for(__doc__, seconds=1)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    missed = []
    print_header("Link", "Bytes", "Troupe", "Open MPI", "Gloo", "Troupe / Open MPI")
    with tempfile.TemporaryDirectory() as scratch:
        contest = Contest(args, Path(scratch))
        for link, limits in MAX_RATIOS.items():
            for name, size in SIZES.items():
                times = contest.medians(link, size)
                ratio = times[0] / times[1]
                cells = [*(f"{time:,.1f} µs" for time in times), ""][:3]
                print_row(link, name, *cells, f"{ratio:.2f}")
                if args.workers == 2 and ratio > limits[name]:
                    missed.append(f"{name} over {link}")
    fail_if_any(missed)


if __name__ == "__main__":
    main()
