"""Starts a model's words from vectors that were trained elsewhere."""

import os
from collections.abc import Iterable
from typing import Any

from fastmlp.embeddings.training.weights._weights import Weights
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._keyed_table import Key
from fastmlp.embeddings.vectors._opening import open_vectors


def start_from(weights: Weights, vectors: Any, freeze: bool | Iterable[Key]) -> int:
    """Do what `Word2Vec.use_pretrained` describes."""
    if isinstance(freeze, str):
        raise TypeError(f"freeze must be True, False or a list of keys, not {freeze!r:.60}")
    wv, frozen = weights.wv, []
    if isinstance(freeze, Iterable):
        frozen = [wv.get_index(key) for key in _keyed_table.plain_keys(freeze)]
    other = open_vectors(vectors) if isinstance(vectors, str | os.PathLike) else vectors
    if not hasattr(other := getattr(other, "wv", other), "key_to_index"):
        raise TypeError(f"vectors must be KeyedVectors or a path, not {type(other).__name__}")
    rows = _keyed_table.put(wv, *_keyed_table.pretrained_for(wv, other), replace=True)
    weights.take_as_inputs(rows)
    if not isinstance(freeze, Iterable) and freeze:
        frozen = rows
    _keyed_table.set_update_scale(wv, frozen, 0)
    return len(rows)
