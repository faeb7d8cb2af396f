"""Draws a query and its nearest keys, with labels that do not overlap.

This module needs matplotlib, so it is imported only where that has been found.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import NDArray

from fastmlp._util.checks import check_integer
from fastmlp._util.display import printable
from fastmlp.embeddings.vectors.search._nearest import unit_rows
from fastmlp.embeddings.vectors.search._queries import weighted_items

Points = NDArray[np.float64]

_MOST_NEIGHBOURS = 500
_LONGEST_LABEL = 60
# Users' text is never read as a formula, whatever dollar signs it has.
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
# A new figure has this size in inches, and grows once its labels have more characters than this.
_INCHES = np.array([8.0, 6.0])
_CHARACTERS_THAT_FIT = 900
# Labels are placed on a grid, which has this many cells along the longer side of the axes.
_GRID_CELLS = 240
# These are in typographic points: a dot's radius, and the longest gap that needs no line across it.
_DOT_RADIUS = 3.0
_LONGEST_GAP = 7.0
# If the labels do not fit, their font is scaled by this factor until they do, down to this size.
_SHRINKING = 0.85
_SMALLEST_FONT = 2.0


def _pyplot_figure(**options: Any) -> Figure:
    # Importing pyplot chooses a backend, which a caller with axes of its own may not want.
    from matplotlib import pyplot

    return pyplot.figure(**options)


def draw_neighbours(
    wv: Any,
    positive: Any,
    negative: Any,
    topn: int,
    restrict_vocab: int | None,
    ax: Axes | None = None,
    new_figure: Callable[..., Figure] = _pyplot_figure,
) -> Axes:
    """Draw the query's terms and its nearest keys on `ax`, or else on a `new_figure`."""
    terms = weighted_items(positive, negative, wv.vector_size)
    if check_integer("topn", topn, 0) > _MOST_NEIGHBOURS:
        raise ValueError(f"a plot draws at most {_MOST_NEIGHBOURS} words; lower topn= (--topn)")
    nearest = wv.most_similar(terms, topn=topn, restrict_vocab=restrict_vocab)
    items, n_given = [item for item, _ in [*terms, *nearest]], len(terms)
    vectors = [item if isinstance(item, np.ndarray) else wv.get_vector(item) for item in items]
    names = [_label("(vector)" if isinstance(item, np.ndarray) else item) for item in items]
    points = _projected(unit_rows(np.array(vectors)))

    if ax is None:
        growth = max(1, sum(len(name) + 2 for name in names) / _CHARACTERS_THAT_FIT) ** 0.5
        ax = new_figure(figsize=tuple(_INCHES * growth), layout="constrained").subplots()
    area = (2 * _DOT_RADIUS) ** 2
    ax.scatter(points[:n_given, 0], points[:n_given, 1], area, color="#d1495b", marker="D")
    if nearest:
        cosines = [cosine for _, cosine in nearest]
        dots = ax.scatter(points[n_given:, 0], points[n_given:, 1], area, cosines, cmap="viridis_r")
        ax.figure.colorbar(dots, ax=ax, label="cosine", shrink=0.6)
    ax.margins(0.15)
    ax.set(xticks=[], yticks=[])
    ax.set_title(_title(names, [weight for _, weight in terms]), **_AS_TEXT)

    labels = [
        ax.text(x, y, name, ha="center", va="center", in_layout=False, **_AS_TEXT)
        for name, (x, y) in zip(names, points, strict=True)
    ]
    for label in labels[:n_given]:
        label.set_fontweight("bold")
    lines = LineCollection([], colors="0.7", linewidths=0.5, zorder=0.5, in_layout=False)
    ax.add_collection(lines, autolim=False)
    ax.add_artist(_LabelLayout(points, labels, lines))
    return ax


def _label(text: object) -> str:
    shown = printable(str(text))
    return shown if len(shown) <= _LONGEST_LABEL else shown[: _LONGEST_LABEL - 1] + "…"


def _title(names: list[str], weights: list[float]) -> str:
    parts = (
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} '}{name}"
        for name, weight in zip(names, weights, strict=False)
    )
    return _label(" ".join(parts).removeprefix("+ "))


def _projected(units: NDArray[np.float32]) -> Points:
    """Return the vectors' coordinates on their first two principal axes."""
    rows = units.astype(np.float64)
    left, spread, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    # Without rounding, the axes would magnify the rounding errors of equal vectors.
    return np.pad(left * spread, [(0, 0), (0, 1)])[:, :2].round(6)


class _LabelLayout(Artist):
    """Moves the labels just before each drawing, when the size of the axes is known."""

    zorder = -1

    def __init__(self, points: Points, labels: list[Text], lines: LineCollection) -> None:
        super().__init__()
        self.set_in_layout(False)
        self._points, self._labels, self._lines = points, labels, lines
        self._font_size = float(labels[0].get_fontsize())

    def draw(self, renderer: RendererBase) -> None:
        """Place the labels of the points in view, and join distant ones to their points."""
        assert self.axes is not None
        box, to_pixels = self.axes.bbox, self.axes.transData
        pixels = to_pixels.transform(self._points)
        in_view = np.flatnonzero(((box.min <= pixels) & (pixels <= box.max)).all(axis=1))
        dots, labels = pixels[in_view] - box.min, [self._labels[at] for at in in_view]
        radius, longest_gap = np.array([_DOT_RADIUS, _LONGEST_GAP]) * renderer.points_to_pixels(1)

        font_size = self._font_size
        while True:
            for label in labels:
                label.set(fontsize=font_size, visible=True)
            sizes = np.reshape(
                [label.get_window_extent(renderer).size for label in labels], (-1, 2)
            )
            centres = _free_places(dots, radius, sizes, np.array(box.size))
            if len(centres) == len(labels) or font_size * _SHRINKING < _SMALLEST_FONT:
                break
            font_size *= _SHRINKING

        def in_data(places: Points) -> Points:
            return np.asarray(to_pixels.inverted().transform(places + box.min))

        for label in self._labels:
            label.set_visible(False)
        for label, centre in zip(labels, in_data(centres), strict=False):
            label.set(position=tuple(centre), visible=True)
        dots, halves = dots[: len(centres)], sizes[: len(centres)] / 2
        ends = dots.clip(centres - halves, centres + halves)
        is_far = np.linalg.norm(ends - dots, axis=1) > longest_gap
        self._lines.set_segments(list(np.stack([in_data(dots), in_data(ends)], axis=1)[is_far]))


def _free_places(dots: Points, radius: float, sizes: Points, room: Points) -> Points:
    """Return a centre for each box in turn, as near to its dot as it can be without covering any.

    The boxes stay apart, and inside a rectangle from the origin to `room`. The result ends before
    the first box that has no place.
    """
    cell = max(*room, 1) / _GRID_CELLS
    taken = np.zeros(np.maximum(room // cell, 0).astype(int), bool)
    for dot in dots:
        low, high = np.maximum((dot + np.array([[-radius], [radius]])) // cell, 0).astype(int)
        taken[low[0] : high[0] + 1, low[1] : high[1] + 1] = True

    centres = []
    for dot, size in zip(dots / cell, sizes, strict=True):
        # The margin keeps two labels on one line from being read as one phrase.
        width, height = np.ceil((size + np.array([0.4, 0.1]) * size[1]) / cell).astype(int).clip(1)
        # A table of running sums gives the number of taken cells under every place at once.
        sums = np.pad(taken, [(1, 0), (1, 0)]).cumsum(0, np.int32).cumsum(1, np.int32)
        strips = sums[width:] - sums[:-width]
        is_free = strips[:, height:] == strips[:, :-height]
        if not is_free.any():
            break
        dx = np.abs(np.arange(is_free.shape[0]) + width / 2 - dot[0])[:, None]
        dy = np.abs(np.arange(is_free.shape[1]) + height / 2 - dot[1])
        # The gap to the box's edge decides, and the distance to its centre breaks ties.
        gaps = (dx - width / 2).clip(0) ** 2 + (dy - height / 2).clip(0) ** 2
        costs = np.where(is_free, gaps + 1e-3 * (dx + dy), np.inf)
        x, y = np.unravel_index(costs.argmin(), costs.shape)
        taken[x : x + width, y : y + height] = True
        centres.append([x + width / 2, y + height / 2])
    return np.reshape(centres, (-1, 2)) * cell
