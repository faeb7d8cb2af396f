"""Opens word vectors, whichever kind of file holds them."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from fastmlp._util.checks import check_integer
from fastmlp.embeddings.training._settings import DocumentSettings, Settings, SubwordSettings
from fastmlp.embeddings.vectors._keyed_table import (
    UNTRAINED,
    follow_keys,
    from_plain,
    untrained_rows,
)
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._subword_vectors import FastTextKeyedVectors, fill_from_plain
from fastmlp.embeddings.vectors._subwords import Rule
from fastmlp.io._files.text import PathLike, check_encoding, name_of
from fastmlp.io._formats.fasttext_model import FastTextFile, fasttext_kind, read_fasttext_model
from fastmlp.io._formats.model_file import (
    check_known,
    is_model_file,
    pack_json,
    read_model,
    saved_class_name,
)

# A model's file holds its vectors under the same names as theirs does, beside other matrices.
_SETTINGS_OF = {
    "Word2Vec": Settings.names(),
    "Doc2Vec": DocumentSettings.names(),
    "FastText": SubwordSettings.names(),
    "FastTextKeyedVectors": Rule._fields,
}
_NOT_NEEDED = ("outputs", "nodes", "dv.vectors")


def open_vectors(path: PathLike, encoding: str = "utf-8", limit: int | None = None) -> KeyedVectors:
    """Open a vector file or a model file, telling the format from the content."""
    vectors: KeyedVectors
    if fasttext_kind(path):
        vectors = read_fasttext_vectors(path, encoding, mmap=False, left_in_file=["outputs"])[0]
    elif is_model_file(path):
        vectors = _saved_vectors(path)
        untrained = untrained_rows(vectors)
        if untrained is not None and len(untrained) and untrained.all():
            raise ValueError(
                f"the word vectors in {name_of(path)} were never trained: with dm=0, Doc2Vec "
                "trains them only if dbow_words=1. Its document vectors are fastmlp.load(path).dv"
            )
    else:
        return KeyedVectors.load_word2vec_format(path, encoding=encoding, limit=limit)
    if limit is None:
        return vectors
    first = vectors.index_to_key[: check_integer("limit", limit, 1)]
    part = vectors.vectors_for_all(first, copy_vecattrs=True)
    part.vectors_lockf = vectors.vectors_lockf[: len(part) or 1]
    return part


def mark_untrained_words(wv: KeyedVectors, settings: Mapping[str, Any]) -> None:
    """Mark a Doc2Vec's words if its settings leave their vectors random, as plain PV-DBOW does."""
    if settings["sg"] and not (settings["dbow_words"] and settings["window"]) and len(wv):
        wv.expandos[UNTRAINED] = np.ones(len(wv), bool)
        follow_keys(wv)


def _saved_vectors(path: PathLike) -> KeyedVectors:
    name = saved_class_name(path)
    expected = name if name in _SETTINGS_OF else "KeyedVectors"
    with read_model(path, expected, left_in_file=_NOT_NEEDED) as (state, tensors):
        settings = state.get("settings", state)
        check_known(settings, _SETTINGS_OF.get(name, ()), "setting")
        if "subwords" not in tensors:
            words = from_plain(KeyedVectors(1), tensors)
            if name == "Doc2Vec" and UNTRAINED not in words.expandos:
                mark_untrained_words(words, settings)
            return words
        vectors = FastTextKeyedVectors(1, *(settings[name] for name in Rule._fields))
        fill_from_plain(vectors, tensors)
        return vectors


def read_fasttext_vectors(
    path: PathLike, encoding: str, mmap: bool, left_in_file: Container[str] = ()
) -> tuple[FastTextKeyedVectors, FastTextFile]:
    """Return the vectors in a file of fastText's, and all that it holds."""
    encoding, file = check_encoding(encoding), read_fasttext_model(path, mmap, left_in_file)
    given, inputs, n_words = file.arguments, file.inputs, len(file.words)
    try:
        if not isinstance(inputs, np.ndarray) or file.pruned is not None:
            raise ValueError(
                "it is a quantised classifier, which fastmlp.fasttext.load_model opens"
            )
        vectors = FastTextKeyedVectors(given.dim, given.minn, given.maxn, given.bucket)
        keys = pack_json([word.decode(encoding, "backslashreplace") for word in file.words])
        rows = {"word_rows": inputs[:n_words], "subwords": inputs[n_words:][: vectors.bucket]}
        fill_from_plain(vectors, {"keys": keys, "counts": file.word_counts, **rows})
        if not np.isfinite(vectors.vectors).all():
            raise ValueError("its vectors hold nan or infinity")
    except ValueError as error:
        raise ValueError(f"cannot load {name_of(path)}: {error}") from None
    return vectors, file
