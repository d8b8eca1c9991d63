"""Packs all that the GPU's checks need, for a machine with a GPU but no build and no TensorFlow.

A kit has stripped programs in bin/, the libraries that they need in lib/, and cases in cases/.
"""

import argparse
import importlib.util
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from cases import Case
from harness import output_of
from seeded_weights import refill

PROGRAMS = ["troupe", "tests/devices/cuda/gpu_tests", "tests/devices/cuda/nccl_allreduce"]
WORKLOADS = ["mlp", "lstm", "encoder", "mobilenet_v2", "resnet50", "train_mlp", "train_cnn"]
# The C and C++ runtimes must be the machine's own, and NVIDIA's libraries are too large.
LEFT_BEHIND = re.compile(r"lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so|lib(cublas|cud|nccl|nvrtc)")
LARGE_BATCH = 64


def _strip_into(folder: Path, name: str, file: Path | str) -> None:
    folder.mkdir(exist_ok=True)
    output_of("strip", "--strip-unneeded", "-o", folder / name, file)


def _exported(name: str, cache: Path) -> Path:
    case = cache / name
    if not case.exists():
        print(f"Exporting {name}", file=sys.stderr)
        draft = cache / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        output_of(sys.executable, Path(__file__).with_name("export_hollow.py"), name, draft)
        draft.rename(case)
    return case


def pack(build: Path, names: list[str], archive: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for program in (build / path for path in PROGRAMS):
            _strip_into(root / "bin", program.name, program)
            for name, file in re.findall(r"(\S+) => (/\S+)", output_of("ldd", program)):
                if not LEFT_BEHIND.match(name):
                    _strip_into(root / "lib", name, file)
        for name in names:
            shutil.copytree(_exported(name, build / "gpu-cases"), root / "cases" / name)
        output_of("tar", "-C", root, "-cJf", archive, ".", environment={"XZ_OPT": "-T0"})
    print(f"{archive} has {archive.stat().st_size / 2**20:.1f} MiB", file=sys.stderr)


def _nvidia_folders() -> list[Path]:
    """PyTorch's come first, so that both sides of a comparison have the same libraries."""
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or []
    found = [folder for root in roots for folder in sorted(Path(root).glob("*/lib"))]
    return [*found, Path("/usr/local/cuda/lib64")]


class Kit:
    """One that has been unpacked into `root`."""

    def __init__(self, archive: Path, root: Path) -> None:
        output_of("tar", "-C", root, "-xf", archive)
        self.root = root
        self.troupe = self.program("troupe")
        self.names = [name for name in WORKLOADS if self.folder(name).exists()]
        for name in self.names:
            refill(self.folder(name))
        inherited = filter(None, [os.environ.get("LD_LIBRARY_PATH")])
        libraries = [root / "lib", *_nvidia_folders(), *inherited]
        # For its programs.
        self.environment = {
            "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
            "NCCL_SOCKET_IFNAME": "lo",
            "TROUPE": str(self.troupe),
            "TROUPE_FIXTURES": str(Path(__file__).resolve().parents[2] / "tests/fixtures"),
            "TROUPE_TF32": "off",
        }

    def program(self, name: str) -> Path:
        return self.root / "bin" / name

    def folder(self, name: str) -> Path:
        return self.root / "cases" / name

    def case(self, name: str) -> Case:
        return Case.read(self.folder(name))

    def large_batch(self, name: str) -> Path:
        """An input with LARGE_BATCH rows, whose values lie in the range of the case's own."""
        one, file = np.load(self.case(name).inputs["x"]), self.folder(name) / "large_batch.npy"
        rows = np.random.RandomState(0).uniform(0, one.max(), (LARGE_BATCH, *one.shape[1:]))
        np.save(file, rows.astype(one.dtype))
        return file

    def output_of(self, *command: object, **settings: str) -> str:
        return output_of(*command, environment=self.environment | settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the .tar.xz to write")
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help="[all]")
    parser.add_argument("--build", type=Path, default=Path("build"))
    args = parser.parse_args()
    pack(args.build, args.workloads, args.archive.resolve())


if __name__ == "__main__":
    main()
