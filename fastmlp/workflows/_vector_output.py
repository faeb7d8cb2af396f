"""Chooses the format of a file of word vectors, and writes it."""

from typing import Any

from fastmlp import save_facebook_model
from fastmlp.io._files.replace import STDOUT, check_writable
from fastmlp.io._files.source import suffix_of

_FORMAT_OF_SUFFIX = {".bin": "binary", ".txt": "text", ".vec": "text", ".model": "model"}
_FORMATS = ("binary", "text", "glove", "model", "fasttext")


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
            save_facebook_model(model, self.path)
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
