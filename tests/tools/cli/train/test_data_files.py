"""The same rows in shards, TFRecord files and pipes, and what is said about bad files."""

import gzip
import json
import os
import re
import threading

import numpy as np
import pytest
from saves import POSITION
from tfrecords import example, framed

# Ten comes after two only in natural order. One shard is empty.
CUTS = {"1": slice(0, 7), "2": slice(7, 7), "3": slice(7, 29), "10": slice(29, 40)}


@pytest.fixture
def rows(models):
    return {key: np.load(models / f"classifier/{key}.npy") for key in ("x", "labels")}


@pytest.fixture
def examples(rows):
    return [example(x=x, labels=y) for x, y in zip(rows["x"], rows["labels"], strict=True)]


@pytest.fixture
def job(models, tmp_path, monkeypatch, log):
    monkeypatch.chdir(tmp_path)
    return ["train", models / "classifier", "--batch=12", "--steps=8", log.flag]


@pytest.fixture
def files(tmp_path, rows, examples):
    for folder in ("arrays", "x", "labels", "archives", "records", "split=train"):
        (tmp_path / folder).mkdir()
        for stray in (".DS_Store", "_SUCCESS", "dataset_info.json"):
            (tmp_path / folder / stray).write_text("{}")
    (tmp_path / "records/plots").mkdir()
    (tmp_path / "records/plots/loss.png").touch()
    for name, cut in CUTS.items():
        part = {key: array[cut] for key, array in rows.items()}
        np.savez(tmp_path / f"archives/{name}.npz", **part)
        for key, array in part.items():
            np.save(tmp_path / f"arrays/{key}-{name}.npy", array)
            np.save(tmp_path / f"{key}/{name}.npy", array.astype(">i8" if name == "3" else "u2"))
        (tmp_path / f"records/{name}.tfrecord").write_bytes(framed(examples[cut]))
        (tmp_path / f"split=train/part-{name}").write_bytes(gzip.compress(framed(examples[cut])))
    pairs = zip(rows["x"], rows["labels"], strict=True)
    renamed = (example(**{"a/raw": x.tobytes(), "y": float(y), "id": 3}) for x, y in pairs)
    (tmp_path / "renamed").write_bytes(framed(renamed))


@pytest.fixture
def expected(troupe, job, classifier, log, tmp_path):
    """What the job gives from one array for each input."""
    troupe(*job, *classifier[2:], "--save=whole")
    return log.losses(), json.loads((tmp_path / "whole" / POSITION).read_text())


@pytest.mark.parametrize(
    "data",
    [
        "x=arrays/x-*.npy labels=arrays/labels-*.npy",
        "x=x/1.npy x=x/3.npy x=x/10.npy labels=labels/1.npy,labels/3.npy,labels/10.npy",
        "x=x labels=labels/",
        "arrays",
        "arrays/x-1.npy arrays/x-10.npy arrays/x-3.npy labels=labels/*",
        "archives/*.npz",
        "records",
        "records/1.tfrecord records/10.tfrecord records/2.tfrecord records/3.tfrecord",
        "x=records/*.tfrecord",
        "x=records labels=labels",
        "./split=train/part-*",
        "x=renamed:a/raw labels=renamed:y",
        "renamed x=:a/raw labels=:y",
    ],
)
@pytest.mark.usefixtures("files")
def test_the_same_rows_train_the_same_in_any_files(troupe, job, expected, log, tmp_path, data):
    troupe(*job, "--data", *data.split(), "--save=parts")
    assert (log.losses(), json.loads((tmp_path / "parts" / POSITION).read_text())) == expected


@pytest.mark.usefixtures("files")
def test_workers_and_evaluation_take_records(troupe, job, classifier):
    arrays = [flag.replace("--data", "--eval") for flag in classifier[2:]]
    outputs = [
        troupe(*job, "--workers=2", *flags).splitlines()[1:]
        for flags in (["--data=./split=train", "--eval=records"], [*classifier[2:], *arrays])
    ]
    assert outputs[0] == outputs[1]
    assert outputs[0][-1].startswith("test accuracy")


def test_records_come_through_a_pipe(troupe, job, expected, examples, log, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    contents = gzip.compress(framed(examples))
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[contents], daemon=True).start()
    troupe(*job, "--data", "x=pipe", "labels=pipe")
    assert log.losses() == expected[0]


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data, start: flipped(data, start + 1), "its length fails its checksum"),
        (lambda data, start: flipped(data, start + 20), "its data fails its checksum"),
        (lambda data, start: data[: start + 5], "cut short"),
        (lambda data, start: data[: start + 20], "cut short"),
    ],
)
@pytest.mark.parametrize("record", [0, 17])
def test_a_damaged_record_names_its_file_and_offset(
    troupe, job, examples, tmp_path, pack, damage, cause, record
):
    start = len(framed(examples[:record]))
    (tmp_path / "a.tfrecord").write_bytes(pack(framed(examples)))
    (tmp_path / "b.tfrecord").write_bytes(pack(damage(framed(examples), start)))
    error = troupe.error(*job, "--data=*.tfrecord")
    assert re.match(rf"DataLoss: b.tfrecord: record {record} at offset {start}\b.*{cause}", error)


def test_a_gzip_stream_that_is_cut_short_is_noticed(troupe, job, examples, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(framed(examples * 100))[:-4])
    error = troupe.error(*job, "--data=a.gz")
    assert re.match(r"DataLoss: a.gz: record \d+ at offset \d+ .*cut short", error)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (example(x=range(6)), "feature 'labels': the record lacks it"),
        (example(x=range(5), labels=1), "feature 'x': it has 5 values, but the first record has 6"),
        (example(x=range(251, 257), labels=1), "feature 'x': the value 256 does not fit uint8"),
        (example(x=range(6), labels=1.0), "feature 'labels' is float32, not int64"),
        (b"\xff", "the record is damaged"),
    ],
)
def test_a_record_that_does_not_fit_is_named(troupe, job, examples, tmp_path, record, cause):
    (tmp_path / "a").write_bytes(framed([*examples, record]))
    place = f"a: record 40 at offset {len(framed(examples))}"
    assert f"{place}: {cause}" in troupe.error(*job, "--data=a")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("renamed", "no feature 'labels'; choose one of a/raw, id, y as in labels=FILE:y"),
        ("x=x/*.np labels=labels", "x/*.np: no file matches it"),
        ("x=x/[13].npy labels=labels", "x/1.npy and 1 more has 29"),
        ("x=arrays labels=labels", "from arrays/labels-1.npy: expected shape [?,6], got [7]"),
        ("x=x x=records labels=labels", "only one is a TFRecord file"),
        ("x=x/1.npy archives/1.npz labels=labels/1.npy", "archives/1.npz feeds no input"),
        ("x=x/1.npy x/3.npy labels=labels", "x/3.npy is not named after one input"),
        ("x=x", "needs data for its input 'labels'"),
        ("y=x", "has no input 'y'"),
        ("records/2.tfrecord", "it has no records"),
        ("x/dataset_info.json", "no valid TFRecord header at offset 0"),
        ("/dev/zero", "no valid TFRecord header at offset 0"),
        ("records/*.tfrecord --trace=records/3.tfrecord", "would overwrite the data"),
    ],
)
@pytest.mark.usefixtures("files")
def test_a_mistake_is_named(troupe, job, flags, cause):
    assert cause in troupe.error(*job, "--data", *flags.split())


def test_unequal_arrays_of_one_archive_are_named(troupe, job, rows):
    np.savez("a.npz", x=rows["x"], labels=rows["labels"][:39])
    cause = "input 'labels' from a.npz has 39 rows, but input 'x' from a.npz has 40"
    assert cause in troupe.error(*job, "--data=a.npz")


def test_a_folder_with_several_splits_is_refused(troupe, job, examples, tmp_path):
    (tmp_path / "set").mkdir()
    for split in ("train", "latest"):
        (tmp_path / f"set/a-{split}.tfrecord-00000-of-00001").write_bytes(framed(examples))
    troupe(*job, "--data=set")
    (tmp_path / "set/a-test.tfrecord-00000-of-00001").write_bytes(framed(examples))
    assert "different splits; choose with a glob" in troupe.error(*job, "--data=set")
    troupe(*job, "--data=set/*")


def test_a_similar_feature_is_suggested(troupe, job, tmp_path):
    (tmp_path / "a").write_bytes(framed([example(x=range(6), label=1)]))
    assert "as in labels=FILE:label" in troupe.error(*job, "--data=a")
