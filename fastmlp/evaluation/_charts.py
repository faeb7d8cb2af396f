"""The report's charts, as SVG."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastmlp._util.display import printable

# A label in a legend is cut to this many characters.
_LONGEST_LABEL = 30
_UNIT_SQUARE = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}


@contextmanager
def _chart(drawing: io.StringIO, size: tuple[float, float] = (4.8, 3.8)) -> Iterator[Any]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Dollar signs in a label must not be parsed as a formula. Labels stay text in the SVG, so that
    # the browser finds a font for them.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        yield axes
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(drawing, format="svg", metadata=metadata)


def _inline(drawing: io.StringIO) -> str:
    return "<svg" + drawing.getvalue().partition("<svg")[2]


def _column(rows: list[dict[str, Any]], name: str) -> list[Any]:
    return [row[name] for row in rows]


def losses(curves: dict[str, list[float]]) -> str:
    """Draw each epoch's losses."""
    from matplotlib.ticker import MaxNLocator

    with _chart(drawing := io.StringIO(), (6.5, 3)) as axes:
        for name, values in curves.items():
            axes.plot(range(1, len(values) + 1), values, marker=".", label=name)
        axes.set(xlabel="epoch", ylabel="loss")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(frameon=False)
    return _inline(drawing)


def reliability(bins: list[dict[str, Any]]) -> str:
    """Draw how often answers of each confidence are right."""
    confidences, right, counts = (
        _column(bins, name) for name in ("confidence", "right", "answers")
    )
    with _chart(drawing := io.StringIO()) as axes:
        axes.plot([0, 1], [0, 1], color="#98a2ad", linestyle="--", linewidth=1)
        axes.plot(confidences, right, linewidth=1)
        axes.scatter(
            confidences, right, [10 + 250 * count / sum(counts) for count in counts], clip_on=False
        )
        axes.set(
            title="Reliability",
            xlabel="confidence",
            ylabel="fraction that is right",
            **_UNIT_SQUARE,
        )
    return _inline(drawing)


def coverage(curve: list[dict[str, Any]], chosen: dict[str, Any] | None) -> str:
    """Draw how accurate the answers are, as more of them are given."""
    with _chart(drawing := io.StringIO()) as axes:
        axes.plot(_column(curve, "coverage"), _column(curve, "precision"))
        if chosen:
            label = f"minimum confidence {chosen['min_confidence']:.3g}"
            axes.plot(chosen["coverage"], chosen["precision"], "o", label=label)
            axes.legend(frameon=False, loc="lower left")
        axes.set(title="Accuracy against coverage", xlabel="coverage", xlim=(0, None))
        axes.set(ylabel="fraction of the given answers that is right")
    return _inline(drawing)


def precision_recall(curves: list[dict[str, Any]]) -> str:
    """Draw precision against recall. The first curve is that of all classes."""
    with _chart(drawing := io.StringIO(), (7.5, 3.8)) as axes:
        lines = axes.plot(
            curves[0]["recall"], curves[0]["precision"], color="#1c2430", linewidth=2.5
        )
        for curve in curves[1:]:
            lines += axes.plot(
                curve["recall"], curve["precision"], linewidth=1.2, marker=".", markersize=3
            )
        names = [
            printable(curve["label"]).translate({0xFFFE: None, 0xFFFF: None}) for curve in curves
        ]
        names = [name[:_LONGEST_LABEL] for name in names]
        axes.legend(lines, names, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        axes.set(xlabel="recall", ylabel="precision", **_UNIT_SQUARE)
    return _inline(drawing)
