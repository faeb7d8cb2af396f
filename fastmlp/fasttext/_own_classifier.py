"""Gives a `TextClassifier` the labels and the answers that fastText's interface has."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.cells import ColumnNames
from fastmlp.inference._fasttext_predictor import Name
from fastmlp.inference._serving import Predictor
from fastmlp.io._files.source import LABEL_PREFIX
from fastmlp.io._formats.fasttext_text import as_utf8
from fastmlp.io._labels.fasttext_lines import without_labels

# Probabilities are ranked this many at a time, so that many labels need little memory.
_SCORES_AT_ONCE = 1 << 22


class OwnClassifier:
    """Adapts a `TextClassifier` to `LineClassifier`. Like fastText, it ignores labels in a text."""

    def __init__(self, predictor: Predictor, name: str) -> None:
        if predictor.task != "classify":
            raise ValueError(
                f"{name} holds a {predictor.model.kind}, which gives a text no labels; open it "
                "with fastmlp.load"
            )
        if columns := ColumnNames.of(predictor.origin_).every:
            raise ValueError(
                f"{name} needs the columns {list(columns)!r:.200} beside the text, and fastText's "
                "interface takes only text; open it with fastmlp.Predictor.load"
            )
        self.predictor = predictor
        names = list(map(str, predictor.classes_.tolist()))
        prefix = "" if all(name.startswith(LABEL_PREFIX) for name in names) else LABEL_PREFIX
        self.labels = [as_utf8(prefix + name) for name in names]

    def require_labels(self) -> None:
        """Do nothing, since it is a classifier."""

    def knows_some_of(self, line: bytes) -> bool:
        """Return True, since every line gets probabilities."""
        return True

    def best(
        self, texts: list[Any], k: int, threshold: float, names: list[Name], workers: int
    ) -> tuple[list[list[Name]], list[NDArray[np.float32]]]:
        """Return each text's `k` likeliest labels, as these `names`, and their probabilities."""
        labels: list[list[Name]] = []
        probabilities: list[NDArray[np.float32]] = []
        step = _SCORES_AT_ONCE // len(names) + 1
        for start in range(0, len(texts), step):
            some = list(map(_plain, texts[start : start + step]))
            table = self.predictor.model.probabilities(some, workers)
            best = table.argmax(1)[:, None] if k == 1 else (-table).argsort(1, "stable")[:, :k]
            tops = table[np.arange(len(table))[:, None], best]
            counts = (tops >= threshold).sum(axis=1).tolist()
            for row, top, count in zip(best.tolist(), tops.astype(np.float32), counts, strict=True):
                labels.append([names[number] for number in row[:count]])
                probabilities.append(top[:count])
        return labels, probabilities

    def best_of_one(
        self, text: str, k: int, threshold: float, names: list[Name]
    ) -> tuple[tuple[Name, ...], NDArray[np.float64]]:
        """Do the same for one text."""
        (labels,), (probabilities,) = self.best([text], k, threshold, names, 1)
        return tuple(labels), probabilities.astype(np.float64)


def _plain(text: str | bytes) -> str:
    return without_labels(text if isinstance(text, str) else text.decode(errors="replace"))
