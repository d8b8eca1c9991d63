"""Weights that follow from a seed, so that a checkpoint can travel without them.

They come back bit for bit, so the checkpoint's checksums and TensorFlow's results still hold.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

DATA = "model/variables/variables.data-00000-of-00001"
RECIPE = "seeded.json"


@dataclass(frozen=True)
class Seeded:
    """`count` floats, spread evenly from -`limit` to `limit`."""

    seed: int
    count: int
    limit: float

    def values(self) -> Any:
        # Of numpy's generators, only this one promises the same numbers in every release.
        steps = np.random.RandomState(self.seed).randint(-(1 << 15), 1 << 15, self.count, "int32")
        return steps.astype("float32") * np.float32(self.limit / (1 << 15))


def hollow_out(case: Path, weights: list[Seeded]) -> None:
    """Zeroes them in the case's checkpoint, which then compresses to next to nothing."""
    data = bytearray((case / DATA).read_bytes())
    recipe = []
    for weight in weights:
        wanted = weight.values().tobytes()
        while (offset := data.find(wanted)) >= 0:
            data[offset : offset + len(wanted)] = bytes(len(wanted))
            recipe.append([offset, asdict(weight)])
    (case / DATA).write_bytes(data)
    (case / RECIPE).write_text(json.dumps(recipe))


def refill(case: Path) -> None:
    with (case / DATA).open("r+b") as data:
        for offset, fields in json.loads((case / RECIPE).read_text()):
            data.seek(offset)
            data.write(Seeded(**fields).values().tobytes())
