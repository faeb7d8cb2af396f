"""Scores item vectors by how often the next item of a sequence is near the one before."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.words import SENTENCE_END
from fastmlp.embeddings.vectors._keyed_table import Key
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.text._encoded_text import EncodedText

Rows = NDArray[np.int64]

# To bound memory, this many neighbours are found, or compared with the next items, at a time.
_NEIGHBOURS_AT_ONCE = 1 << 20


class Hits(NamedTuple):
    """Counts of the pairs of consecutive items. Only `repeats` counts an item after itself."""

    pairs: int
    known_pairs: int  # both items have a vector
    repeats: int
    hits: int
    popular_hits: int  # the next item is among the k most frequent
    unknown_items: int  # distinct items without a vector


def _row_of(key: Key, rows: Mapping[Key, int]) -> int:
    """Return an item's row, or -1. A file may hold 7 as text, so that matches "7"."""
    if key in rows or not isinstance(key, str):
        return rows.get(key, rows.get(str(key), -1))
    with suppress(ValueError):
        if str(int(key)) == key:
            return rows.get(int(key), -1)
    return -1


def _most_popular(wv: KeyedVectors, count: int) -> Rows:
    """Return the rows of the most frequent keys. A file without counts has those first."""
    counts = wv.expandos.get("count", np.zeros(len(wv)))[: len(wv)]
    return np.argsort(-counts.astype(np.float64), kind="stable")[:count]


def _neighbours(wv: KeyedVectors, rows: Rows, k: int) -> NDArray[np.int32]:
    """Return the k rows nearest to each row, or -1 where there is none."""
    nearest, known = np.full((len(rows), k), -1, np.int32), np.flatnonzero(rows >= 0)
    step = max(1, _NEIGHBOURS_AT_ONCE // k)
    for part in (known[at : at + step] for at in range(0, len(known), step)):
        keys: Any = wv.top_k([wv.index_to_key[row] for row in rows[part]], k)[0]
        found = map(wv.key_to_index.get, keys.flat, repeat(-1))
        nearest[part] = np.fromiter(found, np.int32).reshape(-1, k)
    return nearest


def _pairs(text: EncodedText, step: int) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Yield the ids of consecutive items."""
    for start in range(0, len(text.ids), step):
        ids = text.ids[start : start + step + 1]
        is_inside = (ids[:-1] != SENTENCE_END) & (ids[1:] != SENTENCE_END)
        yield ids[:-1][is_inside], ids[1:][is_inside]


def count_hits(wv: KeyedVectors, text: EncodedText, k: int) -> Hits:
    """Count how often an item is among the k nearest to the one before it. No item was dropped."""
    k = max(1, min(k, len(wv)))
    items = text.vocabulary.words(slice(None))
    rows = np.array([_row_of(item, wv.key_to_index) for item in items], np.int64)
    nearest = _neighbours(wv, rows, k)
    popularity = np.full(len(wv), k + 1)
    popularity[_most_popular(wv, k + 1)] = np.arange(min(k + 1, len(wv)))

    totals = Counter[str]()
    for before, after in _pairs(text, max(1, _NEIGHBOURS_AT_ONCE // k)):
        differs = before != after
        is_known = differs & (rows[before] >= 0) & (rows[after] >= 0)
        before, wanted = before[is_known], rows[after[is_known]]
        # The baseline does not recommend the previous item either, so the next moves up a place.
        places = popularity[wanted] - (popularity[rows[before]] < popularity[wanted])
        totals.update(
            pairs=int(differs.sum()),
            known_pairs=len(wanted),
            repeats=int((~differs).sum()),
            hits=int((nearest[before] == wanted[:, None]).sum()),
            popular_hits=int((places < k).sum()),
        )
    totals["unknown_items"] = int((rows < 0).sum())
    return Hits(*(totals[name] for name in Hits._fields))
