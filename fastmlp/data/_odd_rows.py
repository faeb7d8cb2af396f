"""Trims huge texts and heavily repeated ones, so that they do not distort a fit.

A fit chooses its terms, dropout and epochs from the number and the size of the texts. One huge row,
or one text that is repeated very often, would mislead all three choices.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastmlp._native.grams import Texts
from fastmlp._util.cells import with_text
from fastmlp.data._dataset import Dataset, Hashes, TextRows
from fastmlp.network._labels import Array

# The texts' lengths and repeats are judged on a sample of at most this many bytes.
_SAMPLE_BYTES = 1 << 24
# A text is cut to this many times the 90th percentile of the texts' lengths.
_LONGEST_FACTOR = 20
# No text is cut to fewer than this many characters.
_ALWAYS_READ = 8000
# A text is trained on at most this many times in an epoch.
_MOST_REPEATS = 20
# With very few different texts, it may be repeated until there are about this many rows. They then
# still show how often each text has each answer.
_ENOUGH_ROWS = 20_000
# A text must occur this often in the sample for its number of repeats to be estimated.
_LEAST_SAMPLED = 5
# Dropping a smaller fraction of the rows than this is not worth copying the rest.
_WORTH_DROPPING = 0.1


def _repeated_texts(sample: TextRows, n_rows: int) -> tuple[Hashes, Array]:
    """Return the hashes of texts that are repeated too often, and the fraction of each to keep."""
    hashes, sampled = np.unique(sample.hashes, return_counts=True)
    repeats = sampled * n_rows / len(sample)
    most = max(_MOST_REPEATS, _ENOUGH_ROWS / len(hashes))
    is_heavy = (repeats > most) & (sampled >= _LEAST_SAMPLED)
    is_heavy &= (repeats - most)[is_heavy].sum() > _WORTH_DROPPING * n_rows
    return hashes[is_heavy], most / repeats[is_heavy]


def without_odd_rows(data: Dataset, rng: np.random.Generator) -> Dataset:
    """Return the data with huge texts cut short, and fewer copies of much repeated ones.

    Ordinary data are returned as they are. Each text keeps its hash, so splits still apply.
    """
    sample = data.sample(_SAMPLE_BYTES)
    heavy, kept_fractions = _repeated_texts(sample, len(data))
    lengths = np.diff(sample.texts.starts)[np.unique(sample.hashes, return_index=True)[1]]
    longest = int(max(_ALWAYS_READ, _LONGEST_FACTOR * np.quantile(lengths, 0.9, method="lower")))
    if not len(heavy) and data.longest <= longest:
        return data

    def parts() -> Iterator[TextRows]:
        for rows in data.blocks():
            if len(heavy):
                places = heavy.searchsorted(rows.hashes).clip(max=len(heavy) - 1)
                chances = np.where(heavy[places] == rows.hashes, kept_fractions[places], 1)
                rows = rows.take(np.flatnonzero(rng.random(len(rows)) < chances))
            if rows.longest > longest:
                texts = Texts.of([with_text(row, row[:longest]) for row in rows.texts.rows()])
                rows = replace(rows, texts=texts)
            yield rows

    return Dataset.stored(parts(), rng, data.folder)
