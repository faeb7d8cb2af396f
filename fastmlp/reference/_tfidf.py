"""TF-IDF in plain Python, from text to a dense matrix."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from fastmlp.reference._graph import Float64Array


def normalize(text: str) -> str:
    """Lower-case the text, then compose it."""
    return unicodedata.normalize("NFC", text.lower())


def words(text: str, keep_joiners: bool = False) -> list[str]:
    """Return the runs of letters, numbers and underscores, with the marks that follow them.

    With `keep_joiners`, a zero-width joiner or non-joiner between two of those is part of the run.
    """

    def continues(char: str) -> bool:
        return char.isalnum() or char == "_" or unicodedata.category(char).startswith("M")

    found, inside = [], False
    for char, following in zip(text, text[1:] + " ", strict=False):
        was_inside, joins = inside, keep_joiners and char in "\u200c\u200d" and continues(following)
        inside = char.isalnum() or char == "_" or (was_inside and (continues(char) or joins))
        if inside and not was_inside:
            found.append("")
        if inside:
            found[-1] += char
    return found


def terms(text: str, analyzer: str = "word", ngram_range: tuple[int, int] = (1, 1)) -> list[str]:
    """Return a document's n-grams."""

    def grams(units: Sequence[str], gap: str = "") -> list[str]:
        lengths = range(ngram_range[0], ngram_range[1] + 1)
        return [gap.join(units[i : i + n]) for n in lengths for i in range(len(units) - n + 1)]

    text = normalize(text)
    if analyzer == "word":
        return grams([word for word in words(text) if len(word) > 1], " ")
    if analyzer == "char":
        return grams(re.sub(r"\s{2,}", " ", text))
    return [gram for word in text.split() for gram in grams(f" {word} ") or [f" {word} "]]


def tfidf(
    documents: Iterable[list[str]],
    sublinear_tf: bool = False,
    smooth_idf: bool = True,
    norm: str | None = "l2",
) -> tuple[list[str], Float64Array]:
    """Return the sorted terms, and a row of weights for each document's list of terms."""
    counts = [Counter(document) for document in documents]
    frequencies = Counter(term for count in counts for term in count)
    columns = sorted(frequencies)
    matrix = np.zeros((len(counts), len(columns)))
    for row, count in zip(matrix, counts, strict=True):
        for column, term in enumerate(columns):
            if term in count:
                tf = 1 + math.log(count[term]) if sublinear_tf else count[term]
                idf = 1 + math.log((len(counts) + smooth_idf) / (frequencies[term] + smooth_idf))
                row[column] = tf * idf
        if norm and count:
            row /= np.linalg.norm(row, 1 if norm == "l1" else 2)
    return columns, matrix
