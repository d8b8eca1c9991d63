"""Files that TensorFlow wrote, and folders of images as Keras loads them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from op_cases.image_files import bmp, gif, gif_frame

SIZE = (9, 12)
RANDOM = np.random.default_rng(0)


def feature(value):
    if isinstance(value, bytes):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))
    if np.asarray(value).dtype.kind == "f":
        return tf.train.Feature(float_list=tf.train.FloatList(value=np.ravel(value)))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=np.ravel(value)))


def write_examples(path, rows, compression=None):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for row in rows:
            features = tf.train.Features(feature={key: feature(it) for key, it in row.items()})
            writer.write(tf.train.Example(features=features).SerializeToString())


def losses_from(comparison, rows, *data):
    flags = [f"--batch={rows}", "--steps=5", "--no-shuffle", "--workers=2", comparison.log.flag]
    comparison.troupe("train", comparison.folder / "model", *flags, "--data", *data)
    return comparison.log.losses()


def random_image(suffix):
    channels = {".png": [1, 3, 4], ".bmp": [3], ".gif": [1]}.get(suffix, [1, 3])
    shape = (*RANDOM.integers(4, 40, 2), RANDOM.choice(channels))
    pixels = RANDOM.integers(0, 256, shape, "uint8")
    if suffix == ".gif":
        return gif(RANDOM.bytes(12), gif_frame(pixels[:9, :9, 0].astype(int) % 4))
    if suffix == ".bmp":
        return bmp(pixels)
    return (tf.io.encode_png if suffix == ".png" else tf.io.encode_jpeg)(pixels).numpy()


def image_model(channels, outputs, loss):
    pixels = keras.Input((*SIZE, channels), name="photo")
    model = keras.Sequential(
        [pixels, layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(outputs)]
    )
    model.compile(keras.optimizers.SGD(0.01), loss(from_logits=True))
    return model


@pytest.mark.parametrize(
    ("color_mode", "label_mode", "loss"),
    [
        ("rgb", "int", keras.losses.SparseCategoricalCrossentropy),
        ("grayscale", "categorical", keras.losses.CategoricalCrossentropy),
        ("rgb", "binary", keras.losses.BinaryCrossentropy),
    ],
)
def test_a_folder_is_what_keras_loads(comparison, tmp_path, color_mode, label_mode, loss):
    classes = ["dog", "Zebra"] if label_mode == "binary" else ["dog", "Zebra", "10", "9"]
    names = ["b.jpg", "a10.png", "a9.JPEG", "deep/er/a.png", "deep-er/a.png"]
    names += ["c.gif", "d.bmp"] if color_mode == "rgb" else []
    for path in (tmp_path / "photos" / folder / name for folder in classes for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(random_image(path.suffix))
    loaded = keras.utils.image_dataset_from_directory(
        tmp_path / "photos",
        label_mode=label_mode,
        color_mode=color_mode,
        image_size=SIZE,
        batch_size=6,
        shuffle=False,
    )
    batches = loaded.unbatch().repeat().batch(6).take(5)
    outputs = 1 if label_mode == "binary" else len(classes)
    model = image_model(3 if color_mode == "rgb" else 1, outputs, loss)
    comparison.export(model)
    expected = [model.reset_metrics() or model.train_on_batch(x, y) for x, y in batches]
    np.testing.assert_allclose(losses_from(comparison, 6, tmp_path / "photos"), expected, 1e-5)


def test_every_encoding_of_a_feature_gives_its_pixels(comparison, tmp_path):
    images = RANDOM.integers(0, 256, (8, *SIZE, 3), "uint8")
    labels = RANDOM.integers(0, 3, 8, "int32")
    rows = [
        {
            "photo": image.astype("float32"),
            "integers": image,
            "image/encoded": tf.io.encode_png(image).numpy(),
            "raw_pixels": image.tobytes(),
            "raw_floats": image.astype("float32").tobytes(),
            "tensor": tf.io.serialize_tensor(image.astype("float64")).numpy(),
            "labels": label,
        }
        for image, label in zip(images, labels, strict=True)
    ]
    write_examples(tmp_path / "train-0.tfrecord", rows[:3])
    write_examples(tmp_path / "train-1.tfrecord", rows[3:], "GZIP")
    model = image_model(3, 3, keras.losses.SparseCategoricalCrossentropy)
    comparison.export(model)
    expected = comparison.keras_losses(model, {"photo": images, "labels": labels})
    for name in rows[0].keys() - {"labels"}:
        losses = losses_from(comparison, 8, tmp_path / "train-*", f"photo=:{name}")
        np.testing.assert_allclose(losses, expected, 1e-5, err_msg=name)


def test_a_step_that_parses_examples_gets_whole_records(troupe, log, tmp_path):
    module = tf.Module()
    module.total = tf.Variable(0.0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "examples")])
    def train(examples):
        parsed = tf.io.parse_example(examples, {"ids": tf.io.VarLenFeature(tf.int64)})
        added = tf.cast(tf.reduce_sum(parsed["ids"].values), tf.float32)
        return {"loss": module.total.assign_add(added)}

    tf.saved_model.save(module, tmp_path / "model", signatures={"train": train})
    write_examples(tmp_path / "a", [{"ids": np.arange(1, n + 2)} for n in range(4)])
    for data in ("{}", "examples={}", "examples={}:"):
        flags = ["--data", data.format(tmp_path / "a"), "--batch=2", "--steps=2", "--no-shuffle"]
        troupe("train", tmp_path / "model", *flags, log.flag)
        assert log.losses() == [4, 20]
