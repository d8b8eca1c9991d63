"""Folders of images. tests/oracle compares their decoding and resizing with Keras's."""

import json
from pathlib import Path

import numpy as np
import pytest
from op_cases import image_files
from program import ROOT
from saves import POSITION
from tfrecords import example, framed

JOB = ["train", ROOT / "examples/fashion_mnist/model", "--batch=5", "--steps=4"]
# In Keras's order. The empty class still has a label.
FILES = {"10/b.png": 0, "10/z.PNG": 0, "10/a/a.png": 0, "9/1.png": 1, "cat/a.b.jpg": 3}
IMAGES = np.random.default_rng(0).integers(0, 256, (len(FILES), 28, 28), "uint8")


def png(image):
    return image_files.png(image[..., None], colour_type=0)


def write(path, contents):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(contents)


@pytest.fixture(autouse=True)
def _photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, image in zip(FILES, IMAGES, strict=True):
        # Halving an image whose pixels are doubled gives it back.
        write(f"photos/{name}", png(image.repeat(2, 0).repeat(2, 1) if "a" in name else image))
    strays = [".DS_Store", "9/.DS_Store", "9/._1.png", "Empty/Thumbs.db", ".cache/a.png"]
    for stray in [*strays, "__MACOSX/9/._1.png", "cover.png"]:
        write(f"photos/{stray}", b"stray")


@pytest.mark.parametrize("data", ["photos", "images=photos", "images=photos/ labels=photos", "a"])
def test_images_train_as_their_pixels_do(troupe, log, data):
    labels = list(FILES.values())
    pairs = zip(IMAGES, labels, strict=True)
    write("a", framed(example(images=png(x), labels=y) for x, y in pairs))
    np.savez("arrays.npz", images=IMAGES, labels=labels)
    expected = troupe(*JOB, "--data=arrays.npz", "--eval=arrays.npz", log.flag), log.losses()
    output = troupe(*JOB, "--data", *data.split(), "--eval", *data.split(), log.flag)
    assert (output, log.losses()) == expected


def test_a_save_has_the_classes_and_notices_another_image(troupe):
    command = [*JOB, "--data=photos", "--save=saved", "--resume"]
    troupe(*command)
    assert json.loads(Path("saved", POSITION).read_text())["classes"] == ["10", "9", "Empty", "cat"]
    write("photos/9/1.png", png(IMAGES[0]))
    assert "other data for 'images'" in troupe.error(*command)


@pytest.mark.parametrize("contents", [b"", b"<html>", png(IMAGES[0])[:200]])
def test_a_damaged_image_is_named(troupe, contents):
    write("photos/9/bad.png", contents)
    assert "photos/9/bad.png: " in troupe.error(*JOB, "--data=photos")


def test_an_evaluation_folder_with_other_classes_is_refused(troupe):
    for name in ("10", "cat"):
        write(f"test/{name}/a.png", png(IMAGES[0]))
    error = troupe.error(*JOB, "--data=photos", "--eval=test")
    assert "label 1 is 'cat' in --eval, but '9' in --data" in error


def test_labels_need_subfolders_or_a_file(troupe):
    assert "labels need a subfolder for each class" in troupe.error(*JOB, "--data=photos/cat")
    np.save("labels.npy", [7])
    troupe(*JOB, "--data", "images=photos/cat", "labels=labels.npy")


def test_one_float_is_no_label_for_four_classes(troupe, models):
    flags = ["--data", "x=photos", "labels=photos", *JOB[2:]]
    assert "as for two classes" in troupe.error("train", models / "regressor", *flags)
