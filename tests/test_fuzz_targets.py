"""Each fuzz target takes its seeds and all its earlier findings."""

import pytest
from conftest import BUILD
from fuzz.run import TARGETS, fuzz


@pytest.mark.skipif(not (BUILD / "fuzz").exists(), reason="needs the asan preset")
@pytest.mark.parametrize("target", TARGETS)
def test_no_known_input_brings_it_down(target, tmp_path):
    status, log = fuzz(target, BUILD, tmp_path / "corpus", "-runs=0")
    assert status == 0, log[-5000:]
