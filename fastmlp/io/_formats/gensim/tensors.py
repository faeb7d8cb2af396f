"""The tensors that a model file would hold for each of gensim's classes.

A list stands for its tensor of JSON, and an `ArrayFile` for an array that is still in a side file.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.checks import warn
from fastmlp.io._formats.gensim import tree
from fastmlp.io._formats.gensim.saved import Saved
from fastmlp.io._formats.gensim.states import scoring_of
from fastmlp.io._formats.gensim.values import NotPlainError, kind_of

TensorParts = dict[str, Any]

# Training derives these from the counts, or has them as the tree.
_DERIVED = ("sample_int", "code", "point")


def _columns(wv: Saved) -> dict[Any, Any]:
    names, columns = wv.values.entries(wv["expandos"], wv.called("expandos"))
    return dict(zip(names, columns, strict=True))


def _attributes(wv: Saved, n_keys: int) -> TensorParts:
    """Return what set_vecattr stored. gensim leaves a column short when keys are added."""
    parts: TensorParts = {}
    for name, column in _columns(wv).items():
        if name in _DERIVED:
            continue
        wv.values.spend(8 * n_keys)
        what = f"the attribute {name!r:.60} of its keys"
        if wv.values.holds_numbers(column):
            found = wv.values.array(column, what)[:n_keys]
            whole = np.zeros(n_keys, found.dtype.newbyteorder("="))
            whole[: len(found)] = found
            parts["counts" if name == "count" else f"numbers.{name}"] = whole
            continue
        try:
            parts[f"values.{name}"] = (wv.values.plains(column, what) + [0] * n_keys)[:n_keys]
        except NotPlainError as error:
            warn(f"{error}, so it is left out of gensim's model")
    return parts


def _update_scales(wv: Saved, name: str) -> NDArray[np.float32] | None:
    """Return a lockf array, unless it is all ones."""
    scales = wv.floats(name)[:].ravel() if wv.has(name) else np.ones(0, np.float32)
    return scales if np.any(scales != 1) else None


def _table(wv: Saved, rows: str, as_name: str, lockf: str, alone: bool) -> TensorParts:
    """Return the keys, a matrix with a row for each, and the keys' attributes.

    The matrix is the attribute `rows`, and is returned under `as_name`. `alone` says that the table
    was saved by itself, and not as part of a trainable model.
    """
    keys = wv.plains("index_to_key")
    matrix = wv.floats(rows, len(keys), wv.plain("vector_size"), as_is=alone)
    parts = {"keys": keys, as_name: matrix, **_attributes(wv, len(keys))}
    if (scales := _update_scales(wv, lockf)) is not None:
        parts["lockf"] = np.resize(scales, len(keys))  # gensim repeats one that is too short.
    # gensim keeps rows for slots that were never filled, and for the earlier of repeated keys.
    if alone and len(set(keys) - {None}) < len(keys):
        kept = sorted({key: row for row, key in enumerate(keys) if key is not None}.values())
        for name, part in parts.items():
            parts[name] = [part[row] for row in kept] if type(part) is list else part[:][kept]
    return parts


def _vectors(wv: Saved, alone: bool = True) -> TensorParts:
    return _table(wv, "vectors", "vectors", "vectors_lockf", alone)


def _subword_vectors(wv: Saved, alone: bool = True) -> TensorParts:
    parts = _table(wv, "vectors_vocab", "word_rows", "vectors_vocab_lockf", alone)
    size = parts["word_rows"].shape[1]
    # gensim has no rows before it has words, and keeps unused ones if max_n is 0.
    if wv.plain("max_n") and (wv.has("vectors_ngrams") or len(parts["keys"])):
        parts["subwords"] = wv.floats("vectors_ngrams", wv.plain("bucket"), size)
    else:
        parts["subwords"] = np.zeros((0, size), np.float32)
        parts["buckets"] = np.zeros(0, np.uint32)
    if (scales := _update_scales(wv, "vectors_ngrams_lockf")) is not None:
        parts["vectors_ngrams_lockf"] = scales
    return parts


def _tree(wv: Saved, n_words: int) -> NDArray[np.uint32]:
    if n_words == 1:
        return tree.lone_word()
    columns = _columns(wv)
    what = "a word's path for hierarchical softmax"
    paths = []
    for name in ("point", "code"):
        if len(column := wv.values.items(columns.get(name, []), what)) < n_words:
            raise ValueError(f"{what} is missing")
        paths.append([wv.values.array(path, what) for path in column[:n_words]])
    return tree.links_of(*paths)


def _trained(model: Saved, table: Callable[[Saved, bool], TensorParts]) -> TensorParts:
    """Return a model's `wv`, as `table` reads it, and all that is needed to resume training."""
    parts = table(wv := model.part("wv"), False)
    n_keys = len(parts["keys"])
    width = model.plain("layer1_size", model.plain("vector_size"))
    # Keys that were added by hand come last, and have no count and no row in these matrices. If the
    # last key does have a count, a side file with too few rows must be from another model.
    has_added_keys = not np.all(parts.get("counts", np.ones(0))[-1:])
    for loss, name, as_name in (("negative", "syn1neg", "outputs"), ("hs", "syn1", "nodes")):
        if model.has(name):
            short = has_added_keys or model.attributes.get(name) is not None
            parts[as_name] = model.floats(name, n_keys, width, short=short)
        elif model.plain(loss) and n_keys:
            warn(f"gensim's model was saved without {name}, so it cannot predict until trained")
    if len(parts.get("nodes", ())):
        parts["tree"] = _tree(wv, len(parts["nodes"]))
        parts["nodes"] = tree.root_first(parts["nodes"][:])
    # gensim saves no history of losses. A single NaN marks a model that gensim or fastText trained.
    is_trained = model.plain("train_count", 0) or model.has("num_original_vectors")
    parts["loss_history"] = np.full(1 if is_trained else 0, np.nan)
    if model.has("raw_vocab") and (raw := model.numbers_by_key("raw_vocab"))[0]:
        parts["raw_keys"] = raw[0]
        parts["raw_counts"] = np.array(raw[1], np.int64)
    return parts


def _doc2vec(model: Saved) -> TensorParts:
    documents = _vectors(model.part("dv"), False)
    return _trained(model, _vectors) | {f"dv.{name}": part for name, part in documents.items()}


def _strings(words: list[Any], what: str) -> list[str]:
    if not set(map(type, words)) <= {str}:
        raise ValueError(f"its {what} are not all strings")
    return words


def _connectors(model: Saved) -> list[str]:
    return sorted(_strings(model.plains("connector_words"), "connector words"))


def _phrases(model: Saved) -> TensorParts:
    if scoring_of(model) is None:
        warn(
            f"gensim's model was scored by your own {kind_of(model['scoring'])}, which its file "
            "only names; set the model's scoring to that function"
        )
    words, counts = model.numbers_by_key("vocab")
    encoded = [word.encode("utf-8", "surrogatepass") for word in _strings(words, "words")]
    return {
        "bytes": np.frombuffer(b"".join(encoded), np.uint8),
        "offsets": np.cumsum([0, *map(len, encoded)], dtype=np.int64),
        "counts": np.array(counts, np.int64),
        "connectors": _connectors(model),
    }


def _frozen_phrases(model: Saved) -> TensorParts:
    phrases, scores = model.numbers_by_key("phrasegrams")
    by_phrase = dict(zip(_strings(phrases, "phrases"), scores, strict=True))
    return {"phrases": [by_phrase, [], _connectors(model)]}


TENSORS: dict[str, Callable[[Saved], TensorParts]] = {
    "KeyedVectors": _vectors,
    "FastTextKeyedVectors": _subword_vectors,
    "Word2Vec": lambda model: _trained(model, _vectors),
    "FastText": lambda model: _trained(model, _subword_vectors),
    "Doc2Vec": _doc2vec,
    "Phrases": _phrases,
    "FrozenPhrases": _frozen_phrases,
}
