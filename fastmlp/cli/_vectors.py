"""The vector files that several commands read and write."""

import argparse
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

from fastmlp.cli._output import is_stdout, show

if TYPE_CHECKING:
    from fastmlp.embeddings._word2vec import Word2Vec
    from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors

_SUFFIXES = {".bin": "binary", ".txt": "text", ".vec": "text", ".model": "model"}


def add_vectors_argument(
    parser: argparse.ArgumentParser,
    name: str = "VECTORS",
    what: str = "a vector file or a model file",
) -> None:
    """Add the argument."""
    parser.add_argument("vectors", metavar=name, help=what)
    parser.add_argument("--encoding", default="utf-8", help="of the files read (default: utf-8)")


def load_vectors(args: argparse.Namespace, limit: int | None = None) -> "KeyedVectors":
    """Open the vectors, telling the format from the content."""
    from fastmlp.embeddings.vectors._opening import open_vectors

    return open_vectors(args.vectors, args.encoding, limit)


def show_scores(as_json: bool, results: list[dict[str, Any]]) -> None:
    """Print the results of `score_vectors`."""
    lines = []
    for result in results:
        if result["kind"] == "analogies":
            scores = f"accuracy {result['accuracy']:.3f}"
        else:
            scores = f"Spearman {result['spearman']:.3f}, Pearson {result['pearson']:.3f}"
        known = "{scored:,} of {total:,} {kind} with known words".format_map(result)
        lines.append(f"{result['file']}: {scores} on the {known}")
    show(as_json, results, lines)


class VectorOutput:
    """Where vectors will go. Whatever can be refused is refused before the long work."""

    HELP = ".bin for word2vec binary, .txt or .vec for word2vec text, .model for a model file"

    def __init__(self, path: str, chosen: str | None) -> None:
        from fastmlp.io._replace import STDOUT, check_writable
        from fastmlp.io._source import suffix_of

        self.path = STDOUT if path == "-" else path
        self.format = chosen or _SUFFIXES.get(suffix_of(self.path))
        if self.format is None:
            raise ValueError(f"end {self.path} in {', '.join(_SUFFIXES)}, or give --format")
        self.is_stdout = is_stdout(self.path)
        check_writable(self.path)

    @staticmethod
    def add_format_argument(parser: argparse.ArgumentParser) -> None:
        """Add --format."""
        parser.add_argument(
            "--format",
            choices=["binary", "text", "glove", "model", "fasttext"],
            help="for an output with another name; glove is text without the first line, and "
            "fasttext is fastText's .bin, for a model with subwords",
        )

    def least_bytes(self, words: int, size: int, matrices: int) -> int:
        """Return about how much room the file needs. A model holds all its `matrices`."""
        # Nine digits, a point and a space are the least for a number in text.
        each = {"binary": 4, "model": 4 * matrices, "fasttext": 8}.get(str(self.format), 11)
        return words * size * each

    def write(self, vectors: "KeyedVectors", model: "Word2Vec | None" = None) -> None:
        """Write the vectors, or to a model file the whole of their model."""
        if self.format == "model":
            (vectors if model is None else model).save(self.path)
        elif self.format == "fasttext":
            from fastmlp.embeddings._facebook import save_facebook_model

            save_facebook_model(vectors if model is None else model, self.path)  # type: ignore[arg-type]
        else:
            vectors.save_word2vec_format(
                self.path, binary=self.format == "binary", write_header=self.format != "glove"
            )

    def show(self, as_json: bool, vectors: "KeyedVectors", facts: Any, lines: list[str]) -> None:
        """Report what was written, on standard error if the vectors took standard output."""
        words, size = len(vectors), vectors.vector_size
        result = {"output": self.path, "format": self.format, "words": words, "vector_size": size}
        wrote = f"Wrote {words:,} vectors of size {size} to {self.path}"
        with redirect_stdout(sys.stderr if self.is_stdout else sys.stdout):
            show(as_json, result | facts, [*lines, wrote])
