"""Draws a word's neighbourhood."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastmlp.cli._output import printable

MAX_PLOTTED = 500
_LONGEST_LABEL = 60


def check_drawing(flag: str, path: str) -> None:
    """Raise whatever would stop a drawing from being written, before the long work."""
    from fastmlp.io._replace import check_writable

    if not find_spec("matplotlib"):
        raise ModuleNotFoundError(f"{flag} needs the plot extra, or pip install matplotlib")
    check_writable(path)


def check_plot(path: str, n_words: int) -> None:
    """Do so for --plot."""
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"end {path} in .png, .svg or .pdf")
    if n_words > MAX_PLOTTED:
        raise ValueError(f"--plot draws at most {MAX_PLOTTED} words; lower --topn")
    check_drawing("--plot", path)


def _label(text: object) -> str:
    return printable(str(text))[:_LONGEST_LABEL]


def plot_neighbourhood(
    path: str, title: str, vectors: Any, given: list[Any], nearest: list[tuple[Any, float]]
) -> None:
    """Draw the words on the two principal axes of their unit vectors."""
    import numpy as np
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from fastmlp.io._replace import replacing

    keys = given + [key for key, _ in nearest]
    units = np.array([vectors.get_vector(key, norm=True) for key in keys])
    left, spread, _ = np.linalg.svd(units - units.mean(axis=0), full_matrices=False)
    points = np.pad(left * spread, [(0, 0), (0, 1)])[:, :2]

    kind = Path(path).suffix.lower()[1:]
    # A word with dollar signs is no formula, and in SVG it stays text.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        figure = Figure(figsize=(8, 6), layout="constrained")
        axes = figure.subplots()
        axes.scatter(*points[: len(given)].T, color="#d1495b", marker="D")
        x, y = points[len(given) :].T
        dots = axes.scatter(x, y, c=[cosine for _, cosine in nearest], cmap="viridis_r")
        figure.colorbar(dots, label="cosine", shrink=0.6)
        for at, (key, point) in enumerate(zip(keys, points, strict=True)):
            weight = "bold" if at < len(given) else "normal"
            axes.annotate(_label(key), point, (5, 4), textcoords="offset points", weight=weight)
        axes.margins(0.15)
        axes.set(title=_label(title), xticks=[], yticks=[])
        with replacing(path) as temporary, warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            figure.savefig(temporary, format=kind, dpi=150)
    if kind != "svg" and any("Glyph" in str(complaint.message) for complaint in complaints):
        warnings.warn("the font lacks some of these letters; an .svg shows them", stacklevel=1)
