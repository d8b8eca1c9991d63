"""Checks what each folder includes, and how many modules it holds. See docs/architecture.md."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

LAYERS = ["messages", "devices", "actors", "runtime", "tools"]
CPP_SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"}
C_API_HEADERS = Path("runtime/c_api/include")
PUBLIC_FOLDERS = [*(Path(layer, "include") for layer in LAYERS), C_API_HEADERS]
MAX_MODULES = 25
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
LIBRARIES = {
    "CAF": re.compile(r"caf/"),
    "protobuf": re.compile(r"google/protobuf/|.*\.pb\.h$"),
    "CUDA": re.compile(r"cuda_runtime|cublas|cudnn|nccl"),
    "Boost": re.compile(r"boost/"),
}


class Tree:
    def __init__(self, root: Path) -> None:
        self.includes = {
            file.relative_to(root): INCLUDE.findall(file.read_text())
            for layer in LAYERS
            for file in sorted((root / layer).rglob("*"))
            if file.suffix in CPP_SUFFIXES
        }
        # A source and its header are one module. Fixtures are data, and so are their generators.
        self.modules = {
            file.relative_to(root).with_suffix("")
            for folder in [*LAYERS, "tests", "examples"]
            for file in (root / folder).rglob("*")
            if file.suffix in CPP_SUFFIXES | {".py"} and root / "tests/fixtures" not in file.parents
        }

    def resolve(self, name: str) -> Path | None:
        """The project's own file of this name."""
        places = [Path(name), *(folder / name for folder in PUBLIC_FOLDERS)]
        return next((place for place in places if place in self.includes), None)

    def libraries(self, start: Path) -> set[str]:
        """Those that `start` includes, directly or not."""
        reached = [start]
        names: set[str] = set()
        for file in reached:
            new = set(self.includes[file]) - names
            names |= new
            reached += filter(None, map(self.resolve, new))
        return {key for key, pattern in LIBRARIES.items() if any(map(pattern.match, names))}


def is_public(file: Path) -> bool:
    return any(map(file.is_relative_to, PUBLIC_FOLDERS))


def forbidden_libraries(file: Path) -> set[str]:
    if is_public(file):
        return set(LIBRARIES) - ({"CAF"} if file.name == "actors.hpp" else set())
    return {"CAF", "protobuf"} if file.parts[0] == "devices" else set()


def must_avoid_cpu(file: Path, target: Path) -> bool:
    """What the GPU, links and loaders share with the CPU device belongs in devices/common."""
    if file.is_relative_to("runtime/formats"):
        # A loader runs a model's initialisers on a CPU device.
        return target.name != "cpu_device.hpp"
    return file.is_relative_to("devices/cuda") or file.is_relative_to("actors/links")


def forbidden_includes(tree: Tree) -> Iterator[str]:
    for file, names in tree.includes.items():
        layer = file.parts[0]
        for target in filter(None, map(tree.resolve, names)):
            if LAYERS.index(target.parts[0]) > LAYERS.index(layer):
                yield f"{file} includes {target}, of a later layer"
            elif (is_public(file) or layer == "tools") and not is_public(target):
                yield f"{file} includes {target}, which is not installed"
            elif file.is_relative_to(C_API_HEADERS) and not target.is_relative_to(C_API_HEADERS):
                yield f"{file} includes {target}, which is not installed with it"
            elif target.is_relative_to("devices/cpu") and must_avoid_cpu(file, target):
                yield f"{file} includes {target}, which is the CPU device's own"
        for library in sorted(tree.libraries(file) & forbidden_libraries(file)):
            yield f"{file} pulls in {library}"


def siblings(first: Path, second: Path) -> tuple[Path, Path]:
    """The folders in which two paths diverge. A folder's own files count as one of its children."""
    common = next(folder for folder in first.parents if second.is_relative_to(folder))
    depth = len(common.parts) + 1
    return Path(*first.parent.parts[:depth]), Path(*second.parent.parts[:depth])


def include_cycles(tree: Tree) -> Iterator[str]:
    """One cycle for each folder whose children have any, with an include for each edge."""
    examples: dict[tuple[Path, Path], str] = {}
    graphs: dict[Path, dict[Path, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for file, names in tree.includes.items():
        # TensorFlow chose these headers' folders.
        if file.is_relative_to(C_API_HEADERS):
            continue
        for target in filter(None, map(tree.resolve, names)):
            if file.parts[0] != target.parts[0] or file.parent == target.parent:
                continue
            user, used = siblings(file, target)
            parent = max(user, used, key=lambda folder: len(folder.parts)).parent
            graphs[parent][used].append(user)
            examples.setdefault((user, used), f"{file} includes {target}")
    for parent, users in sorted(graphs.items()):
        try:
            TopologicalSorter(users).prepare()
        except CycleError as error:
            edges = sorted(examples[edge] for edge in pairwise(error.args[1]))
            yield f"the folders of {parent} form a cycle: {'; '.join(edges)}"


def crowded_folders(tree: Tree) -> Iterator[str]:
    # Installed headers cannot be regrouped without breaking applications.
    counts = Counter(module.parent for module in tree.modules if not is_public(module))
    for folder, count in sorted(counts.items()):
        if count > MAX_MODULES:
            yield f"{folder} holds {count} modules, more than {MAX_MODULES}"


def violations(tree: Tree) -> Iterator[str]:
    yield from forbidden_includes(tree)
    yield from include_cycles(tree)
    yield from crowded_folders(tree)


if __name__ == "__main__":
    sys.exit("\n".join(violations(Tree(Path(__file__).parents[1]))) or None)
