"""Writes vectors or a whole model in a chosen format, and converts files between formats."""

from typing import Any

import fastmlp
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._opening import open_vectors
from fastmlp.io._files.paths import check_outputs
from fastmlp.io._files.replace import STDOUT, check_writable
from fastmlp.io._files.source import suffix_of
from fastmlp.io._formats.fasttext_model import fasttext_kind
from fastmlp.io._formats.model_file import is_model_file, saved_class_name, saved_state

_FORMAT_OF_SUFFIX = {".bin": "binary", ".txt": "text", ".vec": "text", ".model": "model"}
_FORMATS = ("binary", "text", "glove", "model", "fasttext")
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
        self.path = STDOUT if path == "-" else path
        self.format = format or _FORMAT_OF_SUFFIX.get(suffix_of(self.path), "")
        if not self.format:
            raise ValueError(f"end {self.path} in {', '.join(_FORMAT_OF_SUFFIX)}, or give --format")
        if self.format not in _FORMATS:
            raise ValueError(f"format must be one of {', '.join(_FORMATS)}, not {format!r}")
        self.holds_model = self.format in ("model", "fasttext")
        check_writable(self.path)

    def least_bytes(self, n_words: int, vector_size: int, n_matrices: int) -> int:
        """Return about how much room the file needs. A model file holds all the matrices."""
        # In text, a number takes at least nine digits, a point and a space.
        per_number = {"binary": 4, "model": 4 * n_matrices, "fasttext": 8}.get(self.format, 11)
        return n_words * vector_size * per_number

    def write(self, model: Any) -> None:
        """Write a model or its vectors, as the format allows. `model` may be only vectors."""
        if self.format == "model":
            model.save(self.path)
        elif self.format == "fasttext":
            fastmlp.save_facebook_model(model, self.path)
        else:
            getattr(model, "wv", model).save_word2vec_format(
                self.path, binary=self.format == "binary", write_header=self.format != "glove"
            )

    def facts(self, vectors: Any = None) -> dict[str, Any]:
        """Return the part of a result that says what was written."""
        facts: dict[str, Any] = {"output": self.path, "format": self.format}
        if vectors is not None:
            facts |= {"words": len(vectors), "vector_size": vectors.vector_size}
        return facts


def convert(
    path: str,
    output: str,
    *,
    format: str | None = None,
    limit: int | None = None,
    encoding: str = "utf-8",
) -> dict[str, Any]:
    """Convert a file of vectors or a model, as ``fastmlp convert`` does.

    The result says what was written and what was "left_out". It has a "class" if the model was
    written, and not only its vectors.
    """
    target = VectorOutput(output, format)
    check_outputs([target.path], models=[path])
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
