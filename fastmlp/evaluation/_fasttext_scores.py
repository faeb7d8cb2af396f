"""Precision and recall on a file of labelled lines, counted as fastText counts them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp.evaluation._meter import Meter
from fastmlp.inference._fasttext_predictor import LineClassifier
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.fasttext_text import text_blocks
from fastmlp.network._labels import Floats

# fastText's score for a true label that was not predicted.
_MISSED = -1.0


class _Answer(NamedTuple):
    true: list[bytes]
    predicted: list[bytes]
    probabilities: Floats


def _answers(
    model: LineClassifier, path: PathLike, k: int, threshold: float, workers: int
) -> Iterator[_Answer]:
    """Yield the model's answers to the lines that have one of its labels."""
    # In a line, a label of one of our own classifiers has underscores for its spaces.
    known = {b"_".join(label.split()): label for label in model.labels}
    known.update(zip(model.labels, model.labels, strict=True))
    for block in text_blocks(path):
        lines = block.split(b"\n")
        found = model.best(lines, k, threshold, model.labels, workers)
        for line, predicted, probabilities in zip(lines, *found, strict=True):
            true = list(filter(None, map(known.get, line.split())))
            # fastText leaves out a line in which it knows nothing.
            if true and (predicted or model.knows_some_of(line)):
                yield _Answer(true, predicted, probabilities)


def measure(model: LineClassifier, path: PathLike, k: int, threshold: float, workers: int) -> Meter:
    """Count the model's right and wrong labels."""
    meter = Meter()
    for answer in _answers(model, path, k, threshold, workers):
        meter.add([answer.true], [answer.predicted])
    return meter


@dataclass(frozen=True)
class Curves:
    """The number, score and truth of every label that was predicted for a line or is true of it.

    Methods take one of `labels`, or None for all of them together.
    """

    labels: list[bytes]
    n_true: Counter[bytes]  # A label that a line has twice counts twice, as in `measure`.
    numbers: NDArray[np.int32]
    scores: Floats
    is_true: NDArray[np.bool_]

    def ranking(self, label: bytes | None) -> tuple[Floats, NDArray[np.bool_]]:
        """Return the scores in rising order, and the truth of each."""
        if label is not None and label not in self.labels:
            raise ValueError(f"the model has no label {label.decode(errors='replace')!r:.80}")
        chosen: Any = slice(None) if label is None else self.numbers == self.labels.index(label)
        scores = self.scores[chosen]
        is_true = self.is_true[chosen]
        order = np.lexsort((is_true, scores))
        return scores[order], is_true[order]

    def curve(self, label: bytes | None = None) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the precision and recall at falling thresholds, and last the point (1, 0)."""
        scores, is_true = (column[::-1] for column in self.ranking(label))
        predicted = scores[scores != _MISSED]
        n_true = self.n_true.total() if label is None else self.n_true[label]
        if not len(predicted):
            return np.zeros(0), np.zeros(0)
        ends = np.flatnonzero(np.diff(predicted, append=_MISSED))  # of each run of equal scores
        right = np.cumsum(is_true, dtype=np.int64)[ends]
        right = right[: right.searchsorted(n_true) + 1]  # up to full recall
        recall = right / n_true if n_true else np.full(len(right), np.nan)
        return np.append(right / (ends[: len(right)] + 1), 1), np.append(recall, 0)

    def precision_at_recall(self, recall: float, label: bytes | None = None) -> float:
        """Return the best precision of a threshold that has at least this recall."""
        precisions, recalls = self.curve(label)
        return float(precisions[recalls >= recall].max(initial=0))

    def recall_at_precision(self, precision: float, label: bytes | None = None) -> float:
        """Return the best recall of a threshold that has at least this precision."""
        precisions, recalls = self.curve(label)
        return float(np.fmax.reduce(recalls[precisions >= precision], initial=0))


def curves(model: LineClassifier, path: PathLike, k: int, workers: int) -> Curves:
    """Collect the scores of each line's `k` likeliest labels, and of the true ones it missed."""
    number_of = {label: number for number, label in enumerate(model.labels)}
    parts: list[Any] = [(np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros(0, bool))]
    n_true = Counter[bytes]()
    for true, predicted, probabilities in _answers(model, path, k, 0, workers):
        n_true.update(true)
        missed = [label for label in true if label not in predicted]
        numbers = np.fromiter(map(number_of.__getitem__, chain(predicted, missed)), np.int32)
        scores = np.full(len(numbers), _MISSED, np.float32)
        scores[: len(predicted)] = np.minimum(probabilities, 1)
        is_true = (numbers[:, None] == [number_of[label] for label in true]).any(axis=1)
        parts.append((numbers, scores, is_true))
    return Curves(model.labels, n_true, *map(np.concatenate, zip(*parts, strict=True)))
