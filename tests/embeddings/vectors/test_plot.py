"""The neighbour plot, judged by the boxes that its labels are drawn in."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from fastmlp import KeyedVectors


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def vectors_of(keys, spread=1.0, size=8):
    wv = KeyedVectors(size)
    wv.add_vectors(keys, 1 + spread * np.random.default_rng(0).normal(size=(len(keys), size)))
    return wv


def drawn_labels(ax):
    """Return the labels that show, having checked that they are apart and inside the axes."""
    FigureCanvasAgg(ax.figure).draw()
    labels = [label for label in ax.texts if label.get_visible()]
    boxes = [label.get_window_extent() for label in labels]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) for box in boxes)
    dots = ax.transData.transform(ax.collections[0].get_offsets())
    assert not any(box.count_contains(dots) for box in boxes)
    return [label.get_text() for label in labels]


@pytest.mark.parametrize(
    ("topn", "length", "spread", "size"),
    [(0, 5, 1, 8), (10, 5, 1, 1), (50, 8, 1, 8), (50, 55, 1, 8), (50, 8, 0, 8), (150, 8, 1, 2)],
)
def test_labels_do_not_overlap(topn, length, spread, size):
    wv = vectors_of([f"{n:w>{length}}" for n in range(topn + 1)], spread, size)
    ax = wv.plot_neighbours(wv.index_to_key[0], topn=topn)
    assert sorted(drawn_labels(ax)) == sorted(wv.index_to_key)
    assert min(label.get_fontsize() for label in ax.texts) > 7


def test_labels_follow_the_size_and_the_view_of_given_axes():
    figure = Figure(figsize=(5, 2.5))
    ax, other = figure.subplots(1, 2)
    wv = vectors_of([f"word{n}" for n in range(51)])
    assert wv.plot_neighbours("word0", topn=50, ax=ax) is ax
    assert not (other.has_data())
    assert not (pyplot.get_fignums())
    assert len(drawn_labels(ax)) == 51
    small = ax.texts[0].get_fontsize()
    figure.set_size_inches(14, 7)
    assert len(drawn_labels(ax)) == 51
    assert ax.texts[0].get_fontsize() > small
    ax.set_xlim(0, 2)
    assert 0 < len(drawn_labels(ax)) < 51
    ax.set_xlim(5, 6)
    assert drawn_labels(ax) == []


def test_each_point_is_where_its_label_says():
    wv = KeyedVectors(2)
    wv.add_vectors(["east", "north", "west"], [[1, 0], [0, 1], [-1, 0.1]])
    ax = wv.plot_neighbours("east")
    drawn_labels(ax)
    dots = np.concatenate([dots.get_offsets() for dots in ax.collections[:2]])
    places = np.array([label.get_position() for label in ax.texts])
    assert np.linalg.norm(places[:, None] - dots, axis=2).argmin(axis=1).tolist() == [0, 1, 2]
    distances = np.linalg.norm(wv.get_normed_vectors() - [1, 0], axis=1)
    np.testing.assert_allclose(np.linalg.norm(dots - dots[0], axis=1), distances, atol=1e-5)


def test_keys_stay_text():
    wv = vectors_of([r"$\nope{$", "a\nb", 7, "x" * 99])
    ax = wv.plot_neighbours([r"$\nope{$", (np.ones(8), 0.5)], iter([7]))
    assert set(drawn_labels(ax)) == {r"$\nope{$", r"a\nb", "7", "x" * 59 + "…", "(vector)"}
    assert ax.get_title() == r"$\nope{$ + 0.5 (vector) - 7"


def test_a_bad_query_opens_no_figure():
    wv = vectors_of(["a", "b"])
    with pytest.raises(KeyError):
        wv.plot_neighbours("c")
    with pytest.raises(ValueError, match="at most 500"):
        wv.plot_neighbours("a", topn=501)
    assert not pyplot.get_fignums()
