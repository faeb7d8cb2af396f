"""Writes vectors or a whole model in a chosen format, and converts files between formats."""

import os
from collections import Counter
from itertools import chain
from typing import Any

import fastmlp
from fastmlp._util.checks import check_integer
from fastmlp.embeddings.vectors._keyed_table import checked_keys
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._opening import open_vectors
from fastmlp.io._files.paths import check_outputs
from fastmlp.io._files.replace import STDOUT, check_writable
from fastmlp.io._files.source import suffix_of
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.fasttext_model import fasttext_kind
from fastmlp.io._formats.model_file import is_model_file, saved_class_name, saved_state
from fastmlp.io._formats.vectors.pairs import PAIRS
from fastmlp.io._formats.vectors.writing import float32_blocks
from fastmlp.io._tables.output.spool import AnsweredInput
from fastmlp.io._tables.output.writing import output_format, write_table

_FORMAT_OF_SUFFIX = {
    ".bin": "binary",
    ".txt": "text",
    ".vec": "text",
    ".model": "model",
    ".parquet": "parquet",
    **{pair.suffix: name for name, pair in PAIRS.items()},
}
_FORMATS = ("binary", "text", "glove", "model", "fasttext", "parquet", *PAIRS)
_CLASSIFIER = "fastText classifier"
_WITH_WORDS = ("KeyedVectors", "FastTextKeyedVectors", "Word2Vec", "FastText", "Doc2Vec")
_TRAINING = "the output vectors and settings that more training needs"
_BESIDE_VECTORS = {
    "Word2Vec": [_TRAINING],
    "Doc2Vec": ["the document vectors", _TRAINING],
    "FastText": ["the subwords", _TRAINING],
    "FastTextKeyedVectors": ["the subwords"],
    _CLASSIFIER: ["the classifier's labels and weights", "any subwords and word n-grams"],
}


class VectorOutput:
    """A file to write, or "-" for standard output. It is checked at once, before any long work."""

    def __init__(self, path: str, format: str | None) -> None:
        self.path = STDOUT if path == "-" else os.fspath(path)
        self.format = format or _FORMAT_OF_SUFFIX.get(suffix_of(self.path), "")
        if not self.format:
            raise ValueError(f"end {self.path} in {', '.join(_FORMAT_OF_SUFFIX)}, or give --format")
        if self.format not in _FORMATS:
            raise ValueError(f"format must be one of {', '.join(_FORMATS)}, not {format!r}")
        self.holds_model = self.format in ("model", "fasttext")
        check_writable(self.path)
        if self.format == "parquet":
            output_format(self.path, "parquet")  # This raises if pyarrow is missing.
        self.keys_path = PAIRS[self.format].keys_path(self.path) if self.format in PAIRS else None

    def least_bytes(self, n_words: int, vector_size: int, n_matrices: int) -> int:
        """Return about how much room the file needs. A model file holds all the matrices."""
        # In text, a number takes at least nine digits, a point and a space.
        sizes = {"binary": 4, "npy": 4, "parquet": 4, "model": 4 * n_matrices, "fasttext": 8}
        per_number = sizes.get(self.format, 11)
        return n_words * vector_size * per_number

    def write(self, model: Any) -> None:
        """Write a model or its vectors, as the format allows. `model` may be only vectors."""
        wv = getattr(model, "wv", model)
        if self.format == "model":
            model.save(self.path)
        elif self.format == "fasttext":
            fastmlp.save_facebook_model(model, self.path)
        elif self.format == "parquet":
            _write_parquet(self.path, wv)
        elif self.format in PAIRS:
            keys = checked_keys(wv)
            PAIRS[self.format].write(self.path, keys, wv.vectors[: len(keys)])
        else:
            wv.save_word2vec_format(
                self.path, binary=self.format == "binary", write_header=self.format != "glove"
            )

    def facts(self, vectors: Any = None) -> dict[str, Any]:
        """Return the part of a result that says what was written."""
        facts: dict[str, Any] = {"output": self.path, "format": self.format}
        if self.keys_path:
            facts["keys_output"] = self.keys_path
        if vectors is not None:
            facts |= {"words": len(vectors), "vector_size": vectors.vector_size}
        return facts


def _write_parquet(path: str, wv: KeyedVectors) -> None:
    """Write a table of keys and vectors. The second column is named as `encode` names it."""
    keys = checked_keys(wv)
    for key, count in Counter(map(str, keys)).most_common(1):
        if count > 1:
            raise ValueError(
                f"two keys would both be written as {key!r:.60}; a .npy or .model output keeps "
                "integers apart from strings"
            )
    vectors = wv.vectors[: len(keys)]
    # A batch with no rows gives the vectors' column its type, even if there are no keys.
    blocks = chain([(slice(0), vectors[:0].astype("f4"))], float32_blocks(keys, vectors))
    batches = (([{"key": key} for key in keys[block]], [rows]) for block, rows in blocks)
    write_table(path, "parquet", [AnsweredInput(["key"], batches)], ["embedding"], "new_")


def convert(
    path: PathLike | KeyedVectors,
    output: PathLike,
    *,
    format: str | None = None,
    limit: int | None = None,
    encoding: str = "utf-8",
) -> dict[str, Any]:
    """Write vectors or a saved model in another format, as ``fastmlp convert`` does.

    Parameters
    ----------
    path : path or KeyedVectors
        A vector file or a model file, or vectors such as ``model.wv`` or ``model.dv``.
    output : path
        The file to write.
    format : str, optional
        "binary", "text", "glove", "model", "fasttext", "parquet", "npy" or "projector". By default,
        the suffix of `output` decides.
    limit : int, optional
        Keep only this many of the first vectors.
    encoding : str, default="utf-8"
        The encoding of the keys in `path`.

    Returns
    -------
    dict
        What was written, and what was "left_out". It has a "class" if the model was written, and
        not only its vectors, and a "keys_output" if the keys went to a second file.
    """
    target = VectorOutput(os.fspath(output), format)
    if isinstance(path, KeyedVectors):
        return _export(path, target, limit)
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"give a path or KeyedVectors, such as model.wv, not {path!r:.60}")
    path = os.fspath(path)
    check_outputs([target.path, target.keys_path], models=[path])
    if fasttext := fasttext_kind(path):
        kind = _CLASSIFIER if fasttext == "supervised" else "FastText"
    else:
        kind = saved_class_name(path) if is_model_file(path) else "KeyedVectors"

    is_model = fasttext or is_model_file(path)
    if not (is_model and target.holds_model and limit is None):
        vectors = open_vectors(path, encoding, limit)
        target.write(vectors)
        return target.facts(vectors) | {"left_out": _left_out_of_vectors(kind, vectors, target)}

    if kind == _CLASSIFIER:
        raise ValueError(
            f"{path} is a fastText classifier, which the commands read as it is and which cannot "
            "be converted whole; for its word vectors alone, write a .vec or .bin file"
        )
    model = fastmlp.load_facebook_model(path, encoding) if fasttext else fastmlp.load(path)
    target.write(model)
    facts = target.facts() | {"class": kind, "left_out": _left_out_of_model(model, path, target)}
    return facts | target.facts(getattr(model, "wv", model)) if kind in _WITH_WORDS else facts


def _export(vectors: KeyedVectors, target: VectorOutput, limit: int | None) -> dict[str, Any]:
    """Write vectors that are in memory."""
    check_outputs([target.path, target.keys_path])
    keeps_subwords = target.format == "model" and limit is None
    kind = "KeyedVectors" if keeps_subwords else type(vectors).__name__
    if limit is not None:
        vectors = vectors.vectors_for_all(
            checked_keys(vectors)[: check_integer("limit", limit, 1)], copy_vecattrs=True
        )
    target.write(vectors)
    return target.facts(vectors) | {"left_out": _left_out_of_vectors(kind, vectors, target)}


def _left_out_of_vectors(kind: str, vectors: KeyedVectors, target: VectorOutput) -> list[str]:
    """List what the input has besides the vectors that are written."""
    parts = list(_BESIDE_VECTORS.get(kind, ()))
    if target.format != "model":
        parts += [f"the keys' attribute {name!r}" for name in vectors.expandos]
        if vectors.vectors.dtype == "float64":
            parts.append("the digits beyond float32's")
        if (vectors.vectors_lockf != 1).any():
            parts.append("vectors_lockf")
    return parts


def _left_out_of_model(model: Any, path: str, target: VectorOutput) -> list[str]:
    """List what the input has besides the model that is written."""
    parts = []
    if is_model_file(path) and "run" in saved_state(path):
        parts.append("the checkpoint's place in its run")
    if is_model_file(path) and target.format == "fasttext":
        parts.append("the settings and the losses that fastText's format lacks")
        parts += [f"the keys' attribute {name!r}" for name in model.wv.expandos if name != "count"]
        if model.hs and model.negative:
            parts.append("the nodes of hierarchical softmax")
    return parts
