import subprocess
from pathlib import Path

import pytest
import tensorflow as tf
from c_api_probe import (
    FIXTURES,
    PROBE,
    SECTIONS,
    assert_same,
    build_with_tensorflow,
    recorded,
    transcript,
)


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    return build_with_tensorflow(tmp_path_factory.mktemp("peer"))


@pytest.mark.parametrize("section", SECTIONS)
def test_one_program_prints_the_same_with_both_libraries(peer, section):
    expected = transcript(section, peer)
    assert_same(transcript(section), expected)
    assert_same(recorded(section), expected)


def read_checkpoints(folder):
    """What TensorFlow restores from all the checkpoints in a folder, or else its error."""
    tensors = {}
    for index in folder.rglob("*.index"):
        reader = tf.train.load_checkpoint(str(index.with_suffix("")))
        for name, dtype in reader.get_variable_to_dtype_map().items():
            try:
                (value,) = tf.raw_ops.RestoreV2(
                    prefix=str(index.with_suffix("")),
                    tensor_names=[name],
                    shape_and_slices=[""],
                    dtypes=[dtype],
                )
                if "/table-" in name:
                    # A table exports its entries in no fixed order.
                    value = tf.constant(sorted(value.numpy()), dtype)
                read = tf.io.serialize_tensor(value).numpy()
            except tf.errors.OpError as error:
                read = error.error_code
            tensors[index.relative_to(folder), name] = read
    return tensors


@pytest.mark.parametrize("section", ["files", "savers"])
def test_tensorflow_restores_the_same_from_the_saves_of_both_libraries(peer, section, tmp_path):
    saves = []
    for name, program in {"theirs": peer, "ours": Path(PROBE).resolve()}.items():
        (folder := tmp_path / name).mkdir()
        subprocess.run([program, section, FIXTURES], cwd=folder, check=True, timeout=300)
        saves.append(read_checkpoints(folder))
    assert sum(isinstance(read, bytes) for read in saves[0].values()) > 20
    assert saves[1] == saves[0]
