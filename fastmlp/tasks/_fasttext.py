"""Prediction with a model that fastText trained."""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import prod
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import check_integer
from fastmlp._native.fasttext import Model
from fastmlp._threads import run_slices
from fastmlp.io._fasttext import PREFIX
from fastmlp.io._fasttext_model import FastTextFile, Matrix, QuantisedMatrix, read_fasttext_model
from fastmlp.io._text import PathLike, name_of
from fastmlp.network._labels import LabelEncoder

Name = TypeVar("Name")
Floats = NDArray[np.float32]

_MAX_DIM = 16_384
# A quantised table that decodes to no more than this is decoded once. A larger one stays small.
_DECODED_BYTES = 1 << 26
# The characters in a thread's slice of texts. A text counts one more for each label.
_SLICE_CHARACTERS = 1 << 18
# A report gives probabilities to three places, so it takes smaller ones as zero.
_NEGLIGIBLE = 1e-4


def _dense(matrix: Matrix) -> Floats:
    return matrix.decoded() if isinstance(matrix, QuantisedMatrix) else matrix


def label_names(file: FastTextFile) -> list[str]:
    """Return the labels without their prefix, as labelled files are read."""
    return [own.decode(errors="backslashreplace").removeprefix(PREFIX) for own in file.labels]


class FastTextPredictor:
    """A file's model, called `name` in messages. Any number of threads may use it.

    To the commands it is a `LabelPredictor` with one label a text, which is fastText's default.
    Callers with one short text go straight to `compiled`, since a further call would slow them.
    """

    task = "classify"

    def __init__(self, file: FastTextFile, name: str) -> None:
        self.file, self.name = file, name
        self.is_supervised = file.arguments.model == "supervised"
        is_small = 4 * prod(file.inputs.shape) <= _DECODED_BYTES
        try:
            check_integer("dim", file.arguments.dim, 1, _MAX_DIM)
            inputs = _dense(file.inputs) if is_small else file.inputs
            outputs = _dense(file.outputs) if self.is_supervised else None
            self.compiled = Model(file, inputs, outputs, name)
        except ValueError as error:
            raise ValueError(f"cannot load {name}: {error}") from None

    @classmethod
    def load(cls, path: PathLike, mmap: bool = False) -> Self:
        """Open a file. With `mmap`, its dense matrices are mapped."""
        return cls(read_fasttext_model(path, mmap), name_of(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.file, self.name)

    def require_labels(self) -> None:
        """Raise unless it is a classifier."""
        if not self.is_supervised:
            raise ValueError(f"{self.name} holds word vectors, and predicts no labels")

    def word_vector(self, word: str) -> Floats:
        """Return the mean of a word's own row, if it has one, and its subwords'."""
        vector: Floats = self.compiled.vectors([word], True)[0]
        return vector

    def text_vector(self, text: str | bytes) -> Floats:
        """Return a classifier's hidden layer, or else the mean of the words' unit vectors."""
        if self.is_supervised:
            vector: Floats = self.compiled.vectors([text], False)[0]
            return vector
        data = text if isinstance(text, bytes) else text.encode("utf-8", "surrogatepass")
        words, counts = np.unique(np.array(data.split(), object), return_counts=True)
        vectors = self.compiled.vectors(words.tolist(), True).astype(np.float64)
        lengths = np.linalg.norm(vectors, axis=1)
        counts[lengths == 0], lengths[lengths == 0] = 0, 1
        return np.asarray(counts / lengths @ vectors / max(counts.sum(), 1), np.float32)

    def in_slices(
        self, work: Callable[[list[Any]], Any], texts: list[Any], workers: int, collect: Any
    ) -> None:
        """Call ``collect(work(some))`` for one slice of the texts after another."""

        def slices() -> Iterator[list[Any]]:
            start, size, each = 0, 0, len(self.file.labels)
            for end, length in enumerate(map(len, texts), 1):
                size += length + each
                if size >= _SLICE_CHARACTERS or end == len(texts):
                    yield texts[start:end]
                    start, size = end, 0

        run_slices(lambda _, some: work(some), slices(), workers, collect)

    def best(
        self, texts: list[Any], k: int, threshold: float, names: list[Name], workers: int
    ) -> tuple[list[list[Name]], list[Floats]]:
        """Return each text's `k` likeliest labels, as these `names`, and their probabilities."""
        labels: list[list[Name]] = []
        shares: list[Floats] = []

        def collect(found: tuple[list[list[Name]], list[Floats]]) -> None:
            labels.extend(found[0])
            shares.extend(found[1])

        self.in_slices(
            lambda some: self.compiled.predict(some, k, threshold, names), texts, workers, collect
        )
        return labels, shares

    @cached_property
    def decoder(self) -> LabelEncoder:
        """The labels, as the commands name them."""
        return LabelEncoder(np.array(label_names(self.file), object))

    def ranked(self, texts: list[str], k: int | None, workers: int) -> list[list[tuple[Any, Any]]]:
        """Return each text's `k` likeliest labels, or its one, with probabilities."""
        names = self.decoder.classes.tolist()
        k = 1 if k is None else min(check_integer("k", k, 1), len(names))
        rows = zip(*self.best(texts, k, 0, names, workers), strict=True)
        return [list(zip(labels, shares.tolist(), strict=True)) for labels, shares in rows]

    def judged(self, judge: Callable[[Any, Any], None], texts: list[str], workers: Any) -> None:
        """Hand `judge` each slice's chosen labels and all probabilities, by the labels' numbers."""
        numbers = list(range(len(self.file.labels)))

        def answer(some: list[str]) -> tuple[Any, Any]:
            shares = np.zeros((len(some), len(numbers)))
            likely = self.compiled.predict(some, len(numbers), _NEGLIGIBLE, numbers)
            for row, columns, own in zip(shares, *likely, strict=True):
                row[columns] = own
            return self.compiled.predict(some, 1, 0, numbers)[0], shares

        self.in_slices(answer, texts, workers, lambda found: judge(*found))
