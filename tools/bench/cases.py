"""A case is a model's call, or calls, with TensorFlow's results: a folder with a case.json."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

LARGE_BATCH = 32
# So many training steps must follow TensorFlow's, about as closely as its two back ends agree.
CHECKED_STEPS = 20
STEP_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Case:
    model: Path
    # A GraphDef has none, and its keys name tensors.
    signature: str | None
    tags: list[str]
    inputs: dict[str, Path]
    expect: dict[str, Path]
    rtol: float
    atol: float
    # For training: what each scalar output is in the first steps.
    first_steps: dict[str, list[float]]
    # What count_work.py says, if the model came from Keras.
    work: dict[str, int]
    # A folder of .npz files, each one call's inputs. Then `expect` is for the last of them.
    requests: Path | None
    # Whether it writes variables, which only TensorFlow of the peers can.
    is_stateful: bool

    @staticmethod
    def read(folder: Path) -> "Case":
        fields = json.loads((folder / "case.json").read_text())
        return Case(
            model=folder / fields["model"],
            signature=fields.get("signature"),
            tags=fields.get("tags", ["serve"]),
            inputs={key: folder / file for key, file in fields["inputs"].items()},
            expect={key: folder / file for key, file in fields["expect"].items()},
            rtol=fields["rtol"],
            atol=fields["atol"],
            first_steps=fields.get("first_steps", {}),
            work=fields.get("work", {}),
            requests=folder / fields["requests"] if "requests" in fields else None,
            is_stateful=fields.get("is_stateful", "first_steps" in fields),
        )

    def flags(self, results: Path) -> list[str]:
        """Those of `troupe run`, which the peers take too. Outputs go to the folder `results`."""
        return [
            f"--tags={','.join(self.tags)}",
            *([f"--signature={self.signature}"] if self.signature else []),
            *([f"--requests={self.requests}"] if self.requests else []),
            *(f"--input={key}={file}" for key, file in self.inputs.items()),
            *(f"--output={key}={results}/{i}.npy" for i, key in enumerate(self.expect)),
        ]

    def wrong_outputs(self, results: Path) -> list[str]:
        """The keys for which a run with `flags(results)` differs from TensorFlow."""
        return [
            key
            for i, (key, file) in enumerate(self.expect.items())
            if not _agree(np.load(results / f"{i}.npy"), np.load(file), self.rtol, self.atol)
        ]

    def wrong_steps(self, steps: dict[str, list[float]]) -> list[str]:
        return [
            f"{key} over {len(wanted)} steps"
            for key, wanted in self.first_steps.items()
            if not _agree(np.array(steps.get(key)), np.array(wanted), STEP_TOLERANCE, 0)
        ]


def _agree(got: Any, wanted: Any, rtol: float, atol: float) -> bool:
    if got.shape == wanted.shape and wanted.dtype.kind in "fc":
        return bool(np.allclose(got, wanted, rtol, atol, equal_nan=True))
    return bool(np.array_equal(got, wanted))
