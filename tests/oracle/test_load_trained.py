"""What Troupe has trained, loaded back into Keras."""

import sys

import keras
import load_trained as command
import numpy as np
import pytest
from keras import layers
from load_trained import load_trained


def regressor(*, width=8, optimizer=None):
    """The architecture of the fixture of that name."""
    hidden = [layers.Dense(width, "tanh"), layers.BatchNormalization(), layers.Dropout(0.25)]
    model = keras.Sequential([keras.Input((4,), name="x"), *hidden, layers.Dense(1)])
    model.compile(optimizer or keras.optimizers.SGD(0.02, 0.9), "mse")
    return model


def values(model):
    return [variable.numpy() for variable in model.variables]


def test_keras_goes_on_where_troupe_has_stopped(comparison, tmp_path):
    random = np.random.default_rng(3)
    x = random.normal(3, 2, (16, 4)).astype("float32")
    data = {"x": x, "labels": x[:, :1]}

    def build():
        body = [layers.Normalization(), layers.Dense(3), layers.BatchNormalization()]
        model = keras.Sequential([keras.Input((4,), name="x"), *body, layers.Dense(1)])
        model.compile(keras.optimizers.Adamax(0.05), "mse", metrics=["mae"])
        model.layers[1].bias.trainable = False
        return model

    model = build()
    model.layers[0].adapt(x)
    comparison.export(model)
    comparison.losses(data, 2, f"--save={tmp_path}/saved")
    comparison.keras_losses(model, data)

    rebuilt = build()
    load_trained(rebuilt, tmp_path / "saved")
    assert rebuilt.optimizer.iterations == 5
    np.testing.assert_allclose(rebuilt(x), model(x), 1e-4, 1e-5)
    np.testing.assert_allclose(*(comparison.keras_losses(m, data) for m in (rebuilt, model)), 1e-4)


def test_the_command_writes_a_keras_file(troupe, training, tmp_path, monkeypatch):
    troupe(*training("regressor"), "--batch=40", "--steps=7", f"--save={tmp_path}/saved")
    regressor().save(tmp_path / "model.keras")
    files = [str(tmp_path / name) for name in ("model.keras", "saved", "trained.keras")]
    monkeypatch.setattr(sys, "argv", ["load_trained.py", *files])
    command.main()
    assert keras.saving.load_model(files[2]).optimizer.iterations == 7


def test_an_earlier_export_loads_with_its_random_state(troupe, training, models, tmp_path):
    troupe(*training("regressor"), "--batch=40", "--steps=10", "--no-shuffle", f"--save={tmp_path}")
    model = regressor()
    load_trained(model, tmp_path)
    x, labels, losses = (np.load(models / f"regressor/{n}.npy") for n in ("x", "labels", "losses"))
    for expected in losses[10:13]:
        model.reset_metrics()
        assert model.train_on_batch(x, labels) == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"width": 9}, r"another architecture: .*kernel', float32\[4, 8\] in the place of"),
        ({"optimizer": "sgd"}, "another optimizer.*the save has more variables"),
        ({"optimizer": "adam"}, "another optimizer"),
    ],
)
def test_another_model_is_refused_and_stays_as_it_was(models, options, expected):
    model = regressor(**options)
    before = values(model)
    with pytest.raises(ValueError, match=expected):
        load_trained(model, models / "regressor")
    np.testing.assert_equal(values(model), before)
    if "optimizer" in options:
        load_trained(model, models / "regressor", optimizer=False)
        assert not np.array_equal(values(model)[0], before[0])


def test_layers_in_another_order_are_refused(comparison):
    def build(*names):
        model = keras.Sequential([keras.Input((2,)), *(layers.Dense(2, name=x) for x in names)])
        model.compile("sgd", "mse")
        return model

    comparison.export(build("a", "b"))
    with pytest.raises(ValueError, match="'a/kernel' in the place of 'b/kernel'"):
        load_trained(build("b", "a"), comparison.folder / "model")


def test_other_folders_are_refused(models, tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no SavedModel"):
        load_trained(regressor(), tmp_path)
    with pytest.raises(ValueError, match="does not come from export_training"):
        load_trained(regressor(), models / "residual")
