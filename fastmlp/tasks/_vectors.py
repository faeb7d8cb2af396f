"""Pretrained word vectors, made ready to start a table."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import check_flag
from fastmlp.embeddings.vectors._opening import open_vectors
from fastmlp.embeddings.vectors._subword_vectors import with_words
from fastmlp.tasks._featurizer import fold

# Weights in a model's tables, unless the user asks for more.
MAX_WEIGHTS = 24_000_000
# Stands in a model file for vectors that were given as an object. The model has its own copy.
NOT_SAVED = "<vectors given as an object>"


def check_frozen(freeze_embeddings: Any, embeddings: Any) -> bool:
    """Return whether pretrained vectors are to stay as they are."""
    frozen = check_flag("freeze_embeddings", freeze_embeddings)
    if frozen and embeddings is None:
        raise ValueError("freeze_embeddings=True needs pretrained vectors in embeddings=")
    return frozen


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
    the form that the words have. Where two then agree, the first counts. Subwords, if there
    are any, give vectors to the texts' words as they are `spelt`.
    """
    if isinstance(given, str) and given == NOT_SAVED:
        raise ValueError("the pretrained vectors were not saved; set embeddings= again to refit")
    is_path = isinstance(given, str | os.PathLike)
    vectors = open_vectors(given) if is_path else getattr(given, "wv", given)
    if not hasattr(vectors, "index_to_key"):
        raise TypeError(f"embeddings must be KeyedVectors or a path, not {type(given).__name__}")
    vectors = with_words(vectors, spelt)
    rows: dict[Any, int] = {}
    for row, word in enumerate(known_as(list(map(str, vectors.index_to_key)))):
        rows.setdefault(word, row)
    words = dict.fromkeys(word for word in needed if word in rows)
    if not words:
        raise ValueError(f"none of the texts' words is among the {len(rows):,} pretrained vectors")
    for word in rows:
        if len(words) * vectors.vector_size >= size:
            break
        words[word] = None
    matrix = np.array(vectors.vectors[[rows[word] for word in words]], np.float32)
    if not np.isfinite(matrix).all():
        raise ValueError("the pretrained vectors hold NaN or infinity")
    if len(matrix) > 1:
        matrix -= matrix.mean(axis=0)
    matrix /= np.sqrt(np.einsum("ij,ij", matrix, matrix, dtype=np.float64) / len(matrix)) or 1
    return list(words), matrix
