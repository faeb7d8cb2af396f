"""Fits a pretrained table to some texts, so that pooling it tells them apart."""

from typing import Any

import numpy as np

from fastmlp.embeddings.vectors._subword_vectors import with_words
from fastmlp.io._token_table import names_token_table, read_token_table
from fastmlp.network._labels import Array
from fastmlp.network._quantising import quantise
from fastmlp.tasks._pieces import PieceTokenizer
from fastmlp.tasks._pool import Floats, Pool
from fastmlp.tasks._splitting import Splitter
from fastmlp.tasks._term_choice import rarity
from fastmlp.tasks._vectors import MAX_WEIGHTS, check_finite, principal_axes, word_vectors
from fastmlp.tasks._words import WordSplitter, rough_order

# Wider tables are no better with few labels. Tuned on samples of banking77, CLINC150 and polarity.
_MOST_WIDTH = 384


def texts_with_each(splitter: Splitter, texts: list[str]) -> Array:
    """Return how many of the texts have each row."""
    starts, ids = splitter.of_texts(texts)
    owners = np.repeat(np.arange(len(texts)), np.diff(starts))
    pairs = np.unique(owners * splitter.n_rows + ids)
    return np.bincount(pairs % splitter.n_rows, minlength=splitter.n_rows)


def _opened(given: Any, texts: list[str]) -> tuple[Splitter, Floats, Array]:
    """Return a splitter, its table, and all its rows with the commonest roughly first."""
    if names_token_table(given):
        table = read_token_table(given)
        return PieceTokenizer.of(table), table.vectors, np.arange(len(table.vectors))
    vectors = word_vectors(given)
    if hasattr(vectors, "subwords"):
        unknown = map(WordSplitter.of(vectors.index_to_key).unknown_words, texts)
        vectors = with_words(vectors, (word for words in unknown for word in words))
    splitter = WordSplitter.of(vectors.index_to_key)
    return splitter, vectors.vectors, rough_order(splitter.hashes)


def fitted_pool(given: Any, texts: list[str]) -> Pool:
    """Return a pool whose rows are centred on these texts, and weighted by their rarity in them.

    The rows that the texts use most come first, so those are what compression keeps.
    """
    splitter, table, rows_by_rank = _opened(given, texts)
    counts = texts_with_each(splitter, texts)
    if not (n_used := np.count_nonzero(counts)):
        raise ValueError(f"none of the texts' words is among the {len(table):,} pretrained vectors")
    # A token table is kept whole. Of word vectors, the rarest that the texts lack may be dropped.
    most = len(table) if isinstance(splitter, PieceTokenizer) else MAX_WEIGHTS // table.shape[1]
    order = rows_by_rank[np.argsort(-counts[rows_by_rank], kind="stable")]
    order = order[: max(most, n_used)].astype(np.int32)
    splitter, counts = splitter.keeping(order), counts[order]
    rows = check_finite(np.asarray(table[order], np.float32))
    if rows.shape[1] > _MOST_WIDTH:
        rows = rows @ principal_axes(rows, _MOST_WIDTH)
    weights = rarity(counts / len(texts), len(texts)).astype(np.float32)
    mass = (counts * weights)[:n_used].astype(np.float32)
    rows -= mass @ rows[:n_used] / mass.sum()
    rows *= weights[:, None]
    return Pool(splitter, quantise(rows, 8), rows.shape[1], 8)
