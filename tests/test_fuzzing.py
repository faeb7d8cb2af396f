from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fuzzing import TARGETS, seeds_of


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("found/*")), ids=lambda p: p.name
)
def test_inputs_that_once_failed(path):
    TARGETS[path.name.partition("-")[0]](path.read_bytes())


@pytest.mark.parametrize("name", TARGETS)
@given(st.data())
def test_changed_seeds(name, data):
    seed = data.draw(st.sampled_from(seeds_of(name)))
    at, noise = data.draw(st.integers(0, len(seed))), data.draw(st.binary(min_size=1, max_size=9))
    TARGETS[name](noise[:1] + seed[:at] + noise[1:] + seed[at:])
