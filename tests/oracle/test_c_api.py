import pytest
from c_api_probe import SECTIONS, assert_same, build_with_tensorflow, recorded, transcript


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    return build_with_tensorflow(tmp_path_factory.mktemp("peer"))


@pytest.mark.parametrize("section", SECTIONS)
def test_one_program_prints_the_same_with_both_libraries(peer, section):
    expected = transcript(section, peer)
    assert_same(transcript(section), expected)
    assert_same(recorded(section), expected)
