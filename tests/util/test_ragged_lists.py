"""Ragged lists and slices agree with the same operations on Python's lists."""

from itertools import chain, pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastmlp._util.ragged import Ragged, cut_slices

LISTS = st.lists(st.lists(st.integers(0, 99), max_size=6), min_size=1, max_size=8)


def ragged(lists):
    """Return the lists, with half of each member as its value."""
    joined = Ragged.from_bytes([np.array(members, np.int32).tobytes() for members in lists])
    return joined._replace(values=joined.members / 2)


def unpacked(lists):
    assert np.array_equal(lists.values, lists.members / 2)
    return [lists.members[start:end].tolist() for start, end in pairwise(lists.offsets)]


@given(LISTS, st.data())
def test_lists_can_be_taken_in_any_order(lists, data):
    chosen = data.draw(st.lists(st.integers(-len(lists), len(lists) - 1)))
    assert unpacked(ragged(lists).take(np.array(chosen, int))) == [lists[n] for n in chosen]


@given(LISTS, st.integers(0, 7))
def test_members_can_be_dropped(lists, limit):
    whole = ragged(lists)
    assert unpacked(whole.truncated(limit)) == [members[:limit] for members in lists]
    large = [[member for member in members if member > 10 * limit] for members in lists]
    assert unpacked(whole.where(whole.members > 10 * limit)) == large


@given(st.lists(st.integers(0, 300)), st.integers(1, 200), st.integers(0, 5))
def test_slices_cover_the_items_and_are_bounded(lengths, size, overhead):
    parts = [lengths[part] for part in cut_slices(np.array(lengths, int), size, overhead)]
    assert list(chain(*parts)) == lengths
    assert all(parts)
    # Only a slice's first item can take it past the size.
    assert all(sum(part[1:]) + overhead * (len(part) - 1) < size for part in parts)
    assert len(parts) <= (sum(lengths) + overhead * len(lengths)) // size + 1
