"""Uses a model's output vectors, which only training needs otherwise."""

from collections.abc import Iterable, Sequence

import numpy as np

from fastmlp._util.checks import check_choice, check_integer, refuse, warn
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training.weights._weights import Weights
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._keyed_table import Key
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors.search._nearest import best_rows


def copy_vectors(weights: Weights, settings: Settings, which: str) -> KeyedVectors:
    """Do what `Word2Vec.keyed_vectors` describes."""
    check_choice("which", which, ("input", "output", "sum"))
    wv = weights.make_ready(settings).wv
    refuse(dm_concat=settings.output_size != settings.vector_size)
    if which != "input" and not len(weights.outputs):
        raise ValueError("with hs=1 and negative=0, words have no output vectors")
    with weights.lock:
        vectors, counts = weights.all_vectors(which), wv.expandos["count"].copy()
        empty = KeyedVectors(settings.vector_size)
        return _keyed_table.fill(empty, wv.index_to_key, vectors, counts)


def prepare_to_predict(weights: Weights, settings: Settings, losses: Sequence[float]) -> None:
    """Make the weights ready, or raise if they came from a file that had no output vectors."""
    weights.make_ready(settings)
    # Look at the first row before the whole matrix, since training nearly always changes it.
    learnt = (weights[name][:n] for n in (1, None) for name in settings.word_matrices[1:])
    if np.isnan(losses[-1:]).any() and not any(rows.any() for rows in learnt):
        raise RuntimeError("this model was saved without its output vectors; call train first")


def likeliest_centres(
    weights: Weights, settings: Settings, context: Iterable[Key], topn: int
) -> list[tuple[Key, np.float64]] | None:
    """Do what `Word2Vec.predict_output_word` describes."""
    refuse(dm_concat=settings.output_size != settings.vector_size)
    if isinstance(context, str):
        raise TypeError("context_words_list must be a list of keys, not one str; split it")
    wv = weights.wv
    known = np.fromiter(map(wv.get_index, filter(wv.has_index_for, context)), np.intp)
    if not len(known):
        warn("no context word is in the vocabulary, so nothing is predicted")
        return None
    best = best_rows(weights.centre_probabilities(known, settings), check_integer("topn", topn, 0))
    return [(wv.index_to_key[row], np.float64(chance)) for row, chance in best]
