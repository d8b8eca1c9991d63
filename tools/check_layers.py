"""Checks that each source includes only what its folder may. See docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["messages", "devices", "actors", "runtime", "tools"]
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
            if file.suffix in {".cpp", ".hpp", ".cu", ".cuh"}
        }

    def resolve(self, name: str) -> Path | None:
        """The project's own file of this name."""
        places = [Path(name), *(Path(layer, "include", name) for layer in LAYERS)]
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
    return file.parts[1] == "include"


def forbidden_libraries(file: Path) -> set[str]:
    if is_public(file):
        return set(LIBRARIES) - ({"CAF"} if file.name == "actors.hpp" else set())
    return {"CAF", "protobuf"} if file.parts[0] == "devices" else set()


def violations(tree: Tree) -> Iterator[str]:
    for file, names in tree.includes.items():
        layer = file.parts[0]
        for target in filter(None, map(tree.resolve, names)):
            if LAYERS.index(target.parts[0]) > LAYERS.index(layer):
                yield f"{file} includes {target}, of a later layer"
            elif (is_public(file) or layer == "tools") and not is_public(target):
                yield f"{file} includes {target}, which is not installed"
        for library in sorted(tree.libraries(file) & forbidden_libraries(file)):
            yield f"{file} pulls in {library}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Tree(Path(__file__).parents[1]))) or None)
