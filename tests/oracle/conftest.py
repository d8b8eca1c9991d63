import keras
import numpy as np
import pytest
import tensorflow as tf
from export_training import export_training

STEPS = 5


class Comparison:
    """A compiled model's exported step in Troupe, beside Keras's own training."""

    def __init__(self, troupe, log, folder):
        self.troupe, self.log, self.folder = troupe, log, folder

    def export(self, model, **options):
        export_training(model, None, None, self.folder / "model", **options)

    def arguments(self, data, workers, *flags):
        for name, array in data.items():
            np.save(self.folder / f"{name}.npy", array)
        files = [f"--data={name}={self.folder}/{name}.npy" for name in data]
        rows = len(next(iter(data.values())))
        length = [f"--batch={rows}", f"--steps={STEPS}", "--no-shuffle"]
        model = self.folder / "model"
        return ["train", model, *files, *length, f"--workers={workers}", self.log.flag, *flags]

    def losses(self, data, workers, *flags):
        self.troupe(*self.arguments(data, workers, *flags))
        return self.log.losses()

    @staticmethod
    def keras_losses(model, data):
        def part(wanted):
            arrays = [tf.constant(array) for name, array in data.items() if wanted(name)]
            return arrays if len(arrays) > 1 else next(iter(arrays), None)

        x = part(lambda name: not name.startswith(("labels", "sample_weight")))
        y = part(lambda name: name.startswith("labels"))
        losses = []
        for _ in range(STEPS):
            model.reset_metrics()
            logs = model.train_on_batch(x, y, data.get("sample_weight"), return_dict=True)
            losses.append(logs["loss"])
        return losses


@pytest.fixture
def comparison(troupe, log, tmp_path):
    keras.utils.set_random_seed(1)
    return Comparison(troupe, log, tmp_path)
