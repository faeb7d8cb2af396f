"""The cells that travel with a text, and the terms that the compiled code makes of them."""

import pickle

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fastmlp._native.grams import Record, Texts
from fastmlp._util.cells import ColumnNames, category_cells, number_cells, records
from fastmlp.data._splits import copy_groups
from fastmlp.features._grams import Columns, GramFeaturizer

KNOTS = np.cumsum(np.arange(33.0) ** 2) - 100


def rows(texts, numbers):
    return records(texts, ColumnNames(["n"]), [number_cells(numbers, str)])


def featurizer(known, scales=(1, 2, 3, 4), crossed=(0, 0, 0, 0)):
    sizes = (np.array([own], np.float32) for own in (scales, crossed))
    reader = GramFeaturizer(
        None, (1, 1), True, "l2", columns=Columns(np.array([0, 33]), KNOTS, *sizes)
    )
    keys = np.unique(reader.table.keys_in(Texts.of(known)))
    return reader.with_terms(keys, np.ones(len(keys)))


def matrix(grams, given):
    bags = grams.entries(Texts.of(given))[0]
    dense = np.zeros((bags.n_lists, len(grams.keys)))
    np.add.at(dense, (bags.owners, bags.members), bags.values)
    return dense


def reference(numbers):
    """Return a column for the missing value, and one for each knot of each level."""
    places = np.interp(numbers, KNOTS, np.arange(33))[:, None]
    levels = [
        scale * np.maximum(0, 1 - np.abs(places / spacing - np.arange(32 // spacing + 1)))
        for scale, spacing in ((2, 1), (3, 4), (4, 16))
    ]
    return np.column_stack([np.isnan(numbers), *map(np.nan_to_num, levels)])


def test_numbers_are_shared_between_their_knots_as_in_the_reference(target):
    between = np.random.default_rng(0).uniform(-200, 12_000, 200)
    numbers = np.concatenate([KNOTS, between, [np.nan, np.inf, -np.inf, 1e308]])
    given = rows([""] * len(numbers), numbers.tolist())
    found, expected = matrix(featurizer(given), given), reference(numbers)
    # The order of the terms is that of their keys, which the rows' dot products do not depend on.
    assert found.shape == expected.shape
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-4)


def test_crosses_are_the_product_of_the_words_and_the_cell(target):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(list("abcdef"), 4)) for _ in range(40)]
    given = rows(texts, (numbers := rng.uniform(-200, 12_000, 40)).tolist())
    crossed = matrix(featurizer(given, crossed=(1, 2, 3, 4)), given)
    words = matrix(featurizer(rows(texts, [None] * 40), (0, 0, 0, 0)), given)
    of_words, of_cells = words @ words.T, reference(numbers) @ reference(numbers).T
    np.testing.assert_allclose(
        crossed @ crossed.T, of_words + of_cells + of_words * of_cells, atol=1e-4
    )


def test_the_keys_of_cells_never_change():
    given = rows(["a"], [0.0]) + records(["a"], ColumnNames(["c"]), [category_cells(["x"], str)])
    keys = featurizer(given, crossed=(1, 0, 0, 0)).keys
    assert (len(keys), np.bitwise_xor.reduce(keys)) == (9, 3138796885)


@given(st.text(), st.lists(st.binary(min_size=8, max_size=8), min_size=1, max_size=4))
@example("\xff", [b"\xff" * 8] * 300)
def test_a_row_comes_back_whole(text, cells):
    row = pickle.loads(pickle.dumps(Record(text, b"".join(cells), ("a",))))
    texts = Texts.of([row, row]).take(np.array([1]))
    assert texts.strings() == [text]
    assert texts.rows()[0].cells == texts.cells().tobytes() == b"".join(cells)


@given(st.binary(max_size=40), st.integers(0, 6))
def test_any_bytes_are_safe(start, count):
    data = np.frombuffer(start + bytes([count, 0, 255]), np.uint8)
    texts = Texts(data, np.array([0, len(data)]))
    assert texts.n_cells == (count if 8 * count <= len(start) else 0)
    texts.hashes(), texts.sketches(), texts.cells()
    if texts.n_cells == 1:
        assert np.isfinite(featurizer(rows(["a"], [1])).table.bags(texts)[2]).all()


@pytest.mark.parametrize("text", ["", "the very same words in each of the rows"])
def test_equal_texts_with_other_cells_are_other_rows(text):
    # The bytes of 8.0 and 2.0 differ only in what a text would have as a space.
    texts = Texts.of(rows([text] * 4, [2.0, 8.0, 2.0, 2.5]))
    for groups in (texts.hashes(), copy_groups(texts.sketches())):
        assert (groups[0] == groups[2], len(set(groups))) == (True, 3)


def test_rows_without_the_columns_are_refused():
    with pytest.raises(ValueError, match="has 1 columns beside its text, and a row has 0"):
        featurizer(rows(["a"], [1])).entries(Texts.of(["a"]))


@pytest.mark.parametrize("starts", [[0, 34], [1, 33], [0, 40, 33], []])
def test_damaged_columns_are_refused(starts):
    scales = np.ones((max(len(starts) - 1, 1), 4), np.float32)
    columns = Columns(np.array(starts, np.int64), KNOTS, scales, scales)
    with pytest.raises(ValueError, match="do not agree"):
        GramFeaturizer(None, (1, 1), columns=columns).entries(Texts.of([]))


def test_a_category_is_the_same_in_any_spelling_of_a_program():
    kinds = [
        [1, 1.0, "1", " 1.0", True, "TRUE", np.int8(1)],
        [None, np.nan, ""],
        ["01"],
        ["a"],
        ["A"],
    ]
    cells = [set(category_cells(own, str).tolist()) for own in kinds]
    assert (sum(map(len, cells)), len(set().union(*cells))) == (5, 5)
