"""Gives the symbols of bundled libraries private names, in all the shared libraries named.

The loader prefers a program's own symbols, so one that brings another version of protobuf, say,
would have it called in the place of ours. These libraries change their ABI and keep their names.
"""

import re
import subprocess
import sys
from pathlib import Path

# Each match starts at the two letters to change.
NAMESPACES = re.compile(
    rb"(?<!lib)(?:protobuf|dnnl|leveldb|snappy)|(?<=N3)(?:re2|hwy)|(?<=N3c)af",
)


def with_same_hash(match: re.Match[bytes]) -> bytes:
    """The GNU hash of a name multiplies by 33 for each letter, so its table stays valid."""
    first, second, *rest = match[0]
    return bytes([first + 1, second - 33, *rest])


def rename_in(library: Path) -> None:
    sections = subprocess.check_output(["readelf", "--sections", "--wide", library], text=True)
    if not (table := re.search(r"\.dynstr +STRTAB +\w+ (\w+) (\w+)", sections)):
        sys.exit(f"{library} has no dynamic symbols")
    offset, size = (int(number, 16) for number in table.groups())
    with library.open("r+b") as file:
        file.seek(offset)
        names = NAMESPACES.sub(with_same_hash, file.read(size))
        file.seek(offset)
        file.write(names)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        rename_in(Path(argument))
