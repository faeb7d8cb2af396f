"""Pretrained word vectors, made ready to start a table."""

import math
import os
from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import check_flag
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._opening import open_vectors
from fastmlp.embeddings.vectors._subword_vectors import with_words
from fastmlp.embeddings.vectors._table import fill
from fastmlp.io._token_table import names_token_table, read_token_table
from fastmlp.tasks._featurizer import fold
from fastmlp.tasks._pieces import PieceTokenizer
from fastmlp.tasks._pool import Floats, Pool
from fastmlp.tasks._words import rough_order

# Weights in a model's tables, unless the user asks for more.
MAX_WEIGHTS = 24_000_000
# Stands in a file or a pickle for vectors that were given as an object. The model has its own copy.
NOT_SAVED = "<vectors given as an object>"
_ROWS_FOR_AXES = 10_000


def check_frozen(freeze_embeddings: Any, embeddings: Any) -> bool:
    """Return whether pretrained vectors are to stay as they are."""
    frozen = check_flag("freeze_embeddings", freeze_embeddings)
    if frozen and embeddings is None:
        raise ValueError("freeze_embeddings=True needs pretrained vectors in embeddings=")
    return frozen


def check_finite(vectors: Floats) -> Floats:
    """Return the vectors, unless they hold NaN or infinity."""
    if not np.isfinite([vectors.min(initial=0), vectors.max(initial=0)]).all():
        raise ValueError("the pretrained vectors hold NaN or infinity")
    return vectors


def saved_setting(given: Any) -> Any:
    """Return the setting `embeddings` as a model file holds it."""
    if given is None:
        return None
    return os.fspath(given) if isinstance(given, str | os.PathLike) else NOT_SAVED


def principal_axes(rows: Floats, count: int) -> Floats:
    """Return a column for each of the directions in which the rows vary most."""
    some = rows[:: len(rows) // _ROWS_FOR_AXES + 1]
    some = some - some.mean(axis=0)
    return np.asarray(np.linalg.eigh(some.T @ some)[1][:, : -count - 1 : -1], np.float32)


def word_vectors(given: Any) -> KeyedVectors:
    """Return the vectors in a file or a model, or those that are given."""
    if isinstance(given, str) and given == NOT_SAVED:
        raise ValueError("the pretrained vectors were not saved; set embeddings= again to refit")
    is_path = isinstance(given, str | os.PathLike)
    vectors: Any = open_vectors(given) if is_path else getattr(given, "wv", given)
    if not hasattr(vectors, "index_to_key"):
        raise TypeError(
            f"embeddings must be KeyedVectors, a path or a model's name, not {type(given).__name__}"
        )
    return cast(KeyedVectors, vectors)


def _from_pieces(given: Any, spelt: Iterable[str]) -> KeyedVectors:
    """Return vectors, from a token table, for these words and for those that are single pieces."""
    table = read_token_table(given)
    tokenizer, width = PieceTokenizer.of(table), table.vectors.shape[1]
    words = list(dict.fromkeys([*spelt, *tokenizer.whole_words()]))
    bags = tokenizer.of_words(words)
    known = np.flatnonzero(np.diff(bags[0]))
    sums = Pool(tokenizer, table.vectors, width).sums(bags)[known]
    return fill(KeyedVectors(width), [words[n] for n in known], sums)


def _folded(spellings: list[str]) -> list[str]:
    return list(map(fold, spellings))


def pretrained(
    given: Any,
    needed: Iterable[Any],
    spelt: Iterable[str],
    size: int,
    known_as: Callable[..., list[Any]] = _folded,
) -> tuple[list[Any], NDArray[np.float32]]:
    """Return the `needed` words that have vectors, then others up to `size` weights, and theirs.

    The vectors are centred, and scaled to a mean square length of 1. `known_as` gives spellings
    the form that the words have. Where two then agree, the first counts. Subwords or pieces, if
    there are any, give vectors to the texts' words as they are `spelt`.
    """
    if names_token_table(given):
        vectors = _from_pieces(given, spelt)
    else:
        vectors = with_words(word_vectors(given), spelt)
    rows: dict[Any, int] = {}
    for row, word in enumerate(known_as(list(map(str, vectors.index_to_key)))):
        rows.setdefault(word, row)
    words = dict.fromkeys(word for word in needed if word in rows)
    if not words:
        raise ValueError(f"none of the texts' words is among the {len(rows):,} pretrained vectors")
    room = math.ceil(size / vectors.vector_size) - len(words)
    others = [word for word in rows if word not in words][: max(room, 0)]
    words |= dict.fromkeys(others[n] for n in rough_order(np.array(others, object)))
    matrix = check_finite(np.array(vectors.vectors[[rows[word] for word in words]], np.float32))
    if len(matrix) > 1:
        matrix -= matrix.mean(axis=0)
    matrix /= np.sqrt(np.einsum("ij,ij", matrix, matrix, dtype=np.float64) / len(matrix)) or 1
    return list(words), matrix
