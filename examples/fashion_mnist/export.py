"""Writes the demo's untrained model: PYTHONPATH=tools python examples/fashion_mnist/export.py"""

from pathlib import Path

import keras
from export_training import export_training
from keras import layers

keras.utils.set_random_seed(1)
model = keras.Sequential(
    [
        keras.Input((28, 28, 1), dtype="uint8", name="images"),
        layers.Rescaling(1 / 255),
        layers.Conv2D(16, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(32, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(10),
    ]
)
export_training(
    model,
    keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    keras.optimizers.Adam(3e-3),
    Path(__file__).parent / "model",
)
