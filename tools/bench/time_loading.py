"""Prints the CPU time and the peak memory of loading, and of running, graphs of two sizes."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

SCHEMAS = Path(__file__).parents[2] / "messages/schemas"
SIZES = (10_000, 100_000)


def node(name: str, op: str, *inputs: str, attributes: str = "") -> str:
    return f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} {attributes} }}\n'


def constant(name: str, value: int) -> str:
    tensor = f"tensor {{ dtype: 1 floats: {value} }}"
    return node(name, "Const", attributes=f'attributes {{ key: "value" value {{ {tensor} }} }}')


def chain(size: int) -> Iterator[str]:
    for i in range(size // 2):
        yield constant(f"c{i}", i) + node(f"n{i}", "AddV2", f"n{i - 1}" if i else "x", f"c{i}")
    yield node("y", "Identity", f"n{size // 2 - 1}")


def fan(size: int) -> Iterator[str]:
    for i in range(size // 2):
        yield constant(f"c{i}", i) + node(f"n{i}", "Mul", "x", f"c{i}")
    yield node("y", "Pack", *(f"n{i}" for i in range(size // 2)))


def write(file: Path, nodes: Callable[[int], Iterator[str]], size: int) -> None:
    x = node("x", "Placeholder", attributes='attributes { key: "dtype" value { dtype: 1 } }')
    command = ["protoc", f"-I{SCHEMAS}", "--encode=troupe.schema.Graph", "troupe_graph.proto"]
    with file.open("wb") as binary:
        subprocess.run(
            command, input=(x + "".join(nodes(size))).encode(), stdout=binary, check=True
        )


def cost(*command: str) -> str:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss // 1024} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--troupe", default="build/troupe")
    troupe = parser.parse_args().troupe
    print("| Graph | Nodes | Load | Load, plan and run |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        graph, x = Path(scratch, "graph.pb"), Path(scratch, "x.idx")
        x.write_bytes(b"\0\0\x0d\0" + bytes(4))
        for nodes in (chain, fan):
            for size in SIZES:
                write(graph, nodes, size)
                load = cost(troupe, "inspect", str(graph))
                run = cost(troupe, "run", str(graph), f"--input=x={x}", "--threads=1")
                print(f"| {nodes.__name__} | {size:,} | {load} | {run} |", flush=True)


if __name__ == "__main__":
    main()
