"""Precision and recall on a file of labelled lines, counted as fastText counts them."""

import codecs
import math
from collections import Counter
from itertools import chain

from fastmlp.io._text import PathLike, cut_after, name_of, read_chunks, to_utf8
from fastmlp.tasks._fasttext import FastTextPredictor


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else math.nan


class Tally:
    """How often each of a model's labels was right, was given, and is true."""

    def __init__(
        self, model: FastTextPredictor, path: PathLike, k: int, threshold: float, workers: int
    ) -> None:
        self.labels, self.n_lines = model.file.labels, 0
        self.right, self.given, self.true = (Counter[bytes]() for _ in range(3))
        known, name, chunks = set(self.labels), name_of(path), read_chunks(path)
        head = next(chunks, b"")
        text = chain([head], chunks)
        # Unmarked bytes are taken as they are, since a model may have been trained on any encoding.
        marked = head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        for block in cut_after(
            b"\n", to_utf8(text, name) if marked else text, name, "a line break"
        ):
            lines = block.split(b"\n")
            found = model.best(lines, k, threshold, self.labels, workers)[0]
            for line, given in zip(lines, found, strict=True):
                true = list(filter(known.__contains__, line.split()))
                # A line that has no row at all is left out.
                if true and (given or model.text_vector(line).any()):
                    self.n_lines += 1
                    self.right.update(label for label in given if label in true)
                    self.given.update(given)
                    self.true.update(true)

    def overall(self) -> tuple[int, float, float]:
        """Return the lines counted, the precision and the recall."""
        right = self.right.total()
        return self.n_lines, _ratio(right, self.given.total()), _ratio(right, self.true.total())

    def by_label(self) -> list[dict[str, float]]:
        """Return each label's scores."""
        counts = ((self.right[own], self.given[own], self.true[own]) for own in self.labels)
        return [
            {
                "precision": _ratio(right, given),
                "recall": _ratio(right, true),
                "f1score": _ratio(2 * right, given + true),
            }
            for right, given, true in counts
        ]
