"""Prediction with a model in fastText's format."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.fasttext import Model
from fastmlp._util.checks import check_confidence, check_integer
from fastmlp._util.cores import count_jobs
from fastmlp._util.ragged import cut_slices, lengths_of
from fastmlp._util.threads import run_slices
from fastmlp.embeddings.vectors.search._nearest import best_rows, cosines, row_norms, unit_rows
from fastmlp.inference._fasttext_dictionary import Dictionary
from fastmlp.inference._predictor import AnyTexts, BasePredictor, Likeliest, Ranking, run_of
from fastmlp.io._files.source import LABEL_PREFIX
from fastmlp.io._files.text import PathLike, name_of
from fastmlp.io._formats.array_file import row_blocks
from fastmlp.io._formats.fasttext_model import (
    FastTextFile,
    QuantisedMatrix,
    StoredMatrix,
    read_fasttext_model,
)
from fastmlp.io._formats.fasttext_text import as_utf8
from fastmlp.network._labels import Array, Floats, LabelEncoder

Name = TypeVar("Name")

_MAX_DIM = 16_384
# A quantised table is decoded once, on loading, if that takes at most this many bytes. A larger one
# stays quantised.
_DECODED_BYTES = 1 << 26
# The characters in a thread's slice of texts. A text counts one more for each label.
_SLICE_CHARACTERS = 1 << 18
# A report gives probabilities to three places, so it takes smaller ones as zero.
_NEGLIGIBLE = 1e-4


def _unquantised(matrix: StoredMatrix) -> Any:
    return matrix.decoded() if isinstance(matrix, QuantisedMatrix) else matrix


def _label_prefix(labels: Sequence[str]) -> str:
    """Return the prefix of a fastText model's labels, which its file does not state."""
    common = labels[0] if labels else ""
    for label in labels:
        while not label.startswith(common):
            common = common[:-1]
    if common.startswith(LABEL_PREFIX) or not common:
        return LABEL_PREFIX
    # The names after the prefix may begin alike too, as neutral and negative do.
    marked = re.match(r".*[\W_]", common)
    return marked[0] if marked else common


def label_names(file: FastTextFile) -> list[str]:
    """Return the labels without their prefix, as labelled files are read."""
    return [
        label.decode(errors="backslashreplace").removeprefix(LABEL_PREFIX) for label in file.labels
    ]


class LineClassifier(Protocol):
    """What fastText's predict and test need of a model. Its `labels` have their prefix."""

    labels: list[bytes]

    def require_labels(self) -> None:
        """Raise unless it is a classifier."""

    def best(
        self, texts: list[Any], k: int, threshold: float, names: list[Name], workers: int
    ) -> tuple[list[list[Name]], list[Floats]]:
        """Return each text's `k` likeliest labels, as these `names`, and their probabilities."""

    def best_of_one(
        self, text: str, k: int, threshold: float, names: list[Name]
    ) -> tuple[tuple[Name, ...], NDArray[np.float64]]:
        """Do the same for one text."""

    def knows_some_of(self, line: bytes) -> bool:
        """Return whether a line has anything to predict from."""


class FastTextPredictor(BasePredictor):
    """A file's model, called `name` in messages. It gives one label a text, as fastText does.

    `label_prefix` is the one that it was trained with, if that is known. A file does not hold it.
    """

    task, kind = "classify", "fastText model"

    def __init__(self, file: FastTextFile, name: str, label_prefix: str | None = None) -> None:
        self.file, self.name, self._given_prefix = file, name, label_prefix
        self.skipped_prefix = as_utf8(label_prefix or LABEL_PREFIX)  # marks an unknown label
        self.labels = file.labels
        self.dictionary = Dictionary(file)
        self.is_supervised = file.arguments.model == "supervised"
        names = [label.decode(errors="replace") for label in file.labels]
        self.label_prefix = label_prefix or _label_prefix(names)
        is_small = 4 * prod(file.inputs.shape) <= _DECODED_BYTES
        try:
            check_integer("dim", file.arguments.dim, 1, _MAX_DIM)
            inputs = _unquantised(file.inputs) if is_small else file.inputs
            outputs = _unquantised(file.outputs) if self.is_supervised else None
            self.compiled = Model(file, inputs, outputs, name, self.skipped_prefix)
        except ValueError as error:
            raise ValueError(f"cannot load {name}: {error}") from None
        # The compiled method is exposed directly, since a wrapper would slow calls with one short
        # text.
        self.best_of_one = self.compiled.predict_one

    @classmethod
    def load(cls, path: PathLike, mmap: bool = False) -> Self:
        """Open a file. With `mmap`, its dense matrices are mapped."""
        return cls(read_fasttext_model(path, mmap), name_of(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.file, self.name, self._given_prefix)

    def with_file(self, file: FastTextFile) -> Self:
        """Return the predictor of a changed model, with the same name and prefix."""
        return type(self)(file, self.name, self._given_prefix)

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
        data = text if isinstance(text, bytes) else as_utf8(text)
        words, counts = np.unique(np.array(data.split(), object), return_counts=True)
        vectors = self.compiled.vectors(words.tolist(), True).astype(np.float64)
        lengths = np.linalg.norm(vectors, axis=1)
        counts[lengths == 0], lengths[lengths == 0] = 0, 1
        return np.asarray(counts / lengths @ vectors / max(counts.sum(), 1), np.float32)

    def knows_some_of(self, line: bytes) -> bool:
        """Return whether a line has anything to predict from."""
        return bool(self.text_vector(line).any())

    @cached_property
    def _word_vectors(self) -> tuple[Floats, Floats]:
        """Every word's vector, and their lengths."""
        words = self.file.words
        vectors = np.empty((len(words), self.file.arguments.dim), np.float32)
        for block in row_blocks(vectors):
            vectors[block] = self.compiled.vectors(words[block], True)
        return vectors, row_norms(vectors)

    def nearest_words(
        self, words: list[str], signs: list[int], k: int
    ) -> list[tuple[float, bytes]]:
        """Return the `k` other words nearest to a sum of words' unit vectors, with the cosines."""
        query = np.array(signs, np.float32) @ unit_rows(self.compiled.vectors(words, True))
        query_rows = {self.dictionary.word_id(as_utf8(word)) for word in words}
        found = best_rows(cosines(unit_rows(query), *self._word_vectors), k + len(query_rows))
        return [(score, self.file.words[row]) for row, score in found if row not in query_rows][:k]

    def _in_slices(
        self, work: Callable[[list[Any]], Any], texts: list[Any], workers: int, collect: Any
    ) -> None:
        """Call ``collect(work(some))`` for one slice of the texts after another."""
        parts = cut_slices(lengths_of(texts), _SLICE_CHARACTERS, len(self.file.labels))
        run_slices(lambda _, part: work(texts[part]), parts, workers, collect)

    def best(
        self, texts: list[Any], k: int, threshold: float, names: list[Name], workers: int
    ) -> tuple[list[list[Name]], list[Floats]]:
        """Return each text's `k` likeliest labels, as these `names`, and their probabilities."""
        labels: list[list[Name]] = []
        probabilities: list[Floats] = []

        def collect(found: tuple[list[list[Name]], list[Floats]]) -> None:
            labels.extend(found[0])
            probabilities.extend(found[1])

        self._in_slices(
            lambda some: self.compiled.predict(some, k, threshold, names), texts, workers, collect
        )
        return labels, probabilities

    @cached_property
    def decoder(self) -> LabelEncoder:
        """The labels, as the commands name them."""
        return LabelEncoder(np.array(label_names(self.file), object))

    @property
    def classes(self) -> Array:
        """The labels, in the order of the file."""
        return self.decoder.classes

    def _tabulate(
        self, collect: Callable[..., None], texts: AnyTexts, k: int, least: Any, n_jobs: Any
    ) -> None:
        """Hand `collect` what the compiled `tabulate` gives for one slice after another."""

        def work(_: int, cut: slice) -> tuple[Array, Array, Array]:
            some = run_of(texts, cut)
            return self.compiled.tabulate(some.data, some.starts, k, least)

        sizes = lengths_of(texts) if isinstance(texts, list) else np.diff(texts.starts)
        parts = cut_slices(sizes, _SLICE_CHARACTERS, len(self.file.labels)) or [slice(0, 0)]
        run_slices(work, parts, count_jobs(n_jobs), lambda found: collect(*found))

    def likeliest(
        self, texts: AnyTexts, k: int | None, wanted: Sequence[int], n_jobs: int | None
    ) -> Likeliest:
        """Return each text's `k` likeliest labels, or one, and the probabilities of `wanted`."""
        k = 1 if k is None else min(check_integer("k", k, 1), len(self.classes))
        parts = []

        def collect(numbers: Array, confidences: Array, table: Array) -> None:
            parts.append((numbers, confidences, table[:, list(wanted)]))

        self._tabulate(collect, texts, k, 0 if wanted else None, n_jobs)
        return Likeliest(*map(np.concatenate, zip(*parts, strict=True)))

    def ranked(
        self, texts: AnyTexts, k: int | None, n_jobs: int | None, min_confidence: Any = None
    ) -> list[Ranking]:
        """Return each text's `k` likeliest labels, or its one, with probabilities."""
        return self.likeliest(texts, k, [], n_jobs).rankings(self.classes)

    def predict(
        self, inputs: AnyTexts, n_jobs: int | None = None, min_confidence: float | None = None
    ) -> Array:
        """Return each text's likeliest label, or None if it is too unsure or nothing is known."""
        least = 0 if min_confidence is None else check_confidence(min_confidence)
        numbers, confidences, _ = self.likeliest(inputs, 1, [], n_jobs)
        labels: Array = self.classes[numbers[:, 0]]
        labels[((numbers < 0) | (confidences < least))[:, 0]] = None
        return labels

    def probabilities(self, inputs: AnyTexts, n_jobs: int | None) -> Array:
        """Return a column for each label."""
        parts = []
        self._tabulate(lambda *found: parts.append(found[2]), inputs, 1, _NEGLIGIBLE, n_jobs)
        return np.concatenate(parts)

    def choices(self, collect: Callable[[Any, Any], None], texts: AnyTexts, n_jobs: Any) -> None:
        """Hand `collect` each slice's chosen labels, by their numbers, and all probabilities."""

        def answer(numbers: Array, _: Array, table: Array) -> None:
            collect([[] if n < 0 else [n] for n in numbers[:, 0].tolist()], table)

        if texts:
            self._tabulate(answer, texts, 1, _NEGLIGIBLE, n_jobs)
