import pytest
from c_api_probe import SECTIONS, assert_same, recorded, transcript


@pytest.mark.parametrize("section", SECTIONS)
def test_the_probe_prints_what_it_printed_with_tensorflow(section):
    assert_same(transcript(section), recorded(section))
