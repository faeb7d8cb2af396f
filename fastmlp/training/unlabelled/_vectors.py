"""The vectors by which texts are compared. Each source of vectors is called a *view*.

The views are a teacher, a pretrained table, and latent semantic analysis of the texts' n-grams.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from fastmlp._native.grams import Texts
from fastmlp._util.display import progress_bar
from fastmlp._util.ragged import Ragged
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.features._grams import GramFeaturizer
from fastmlp.network._labels import Floats
from fastmlp.network._training import Plan
from fastmlp.pretrained._opening import Pretrained
from fastmlp.pretrained._pool import unit_rows
from fastmlp.pretrained._teacher import Teacher
from fastmlp.text._tfidf.counting import idf
from fastmlp.training._linear_fitting import bag_matrix
from fastmlp.training.inputs._gram_choice import grams_of
from fastmlp.training.inputs._term_choice import new_terms

# Vectors whose rows are each scaled to the range of int8, so that a million take 256 MB.
Directions = NDArray[np.int8]
View = Callable[[Texts], Floats]

# Views are fitted, and centred, on at most this many texts.
SAMPLE_TEXTS = 10_000
# That sample has at most this many bytes.
SAMPLE_BYTES = 2_000_000
# Latent semantic analysis reads this many terms.
_LATENT_TERMS = 30_000
# It keeps this many dimensions.
_LATENT_WIDTH = 256
# The joined views are reduced to this many dimensions, to make the search for neighbours faster.
_WIDTH = 256
# Each view's relative weight in a cosine. Tuned on samples of banking77, CLINC150, polarity, TREC.
_VIEW_WEIGHTS = {"teacher": 3.0, "table": 1.0, "n-grams": 0.5}


def _main_axes(rows: Any, count: int, seed: int) -> Floats:
    """Return a column for each direction in which the rows are largest, however wide they are."""
    axes = randomized_svd(rows, min(count, *rows.shape), n_iter=1, random_state=seed)[2]
    return np.ascontiguousarray(axes.T, np.float32)


def _latent_view(sample: TextRows, grams: GramFeaturizer, plan: Plan, seed: int) -> View:
    """Return the principal axes of TF-IDF, with the same kinds of n-gram as `grams` has."""
    reader = grams_of(grams.characters, grams.word_lengths, grams.verbatim)
    data = Dataset([sample])
    quiet = replace(plan, verbose=False)
    keys, fractions = new_terms(reader, data, sample.nbytes, len(data), _LATENT_TERMS, quiet)
    table = reader.with_terms(keys, idf(fractions, len(data))).table

    def matrix(texts: Texts) -> sparse.csr_array:
        return bag_matrix(Ragged(*table.bags(texts)), len(keys))

    if not len(keys):
        return lambda texts: np.zeros((len(texts), 1), np.float32)
    axes = _main_axes(matrix(sample.texts), _LATENT_WIDTH, seed)
    return lambda texts: np.asarray(matrix(texts) @ axes)


def _unit(vectors: Floats) -> Floats:
    """Return rows of length 1. They are scaled down first, since their squares could overflow."""
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    return unit_rows(np.asarray(vectors / np.where(largest > 0, largest, 1), np.float32))


class Space:
    """The concatenation of several centred views of a text, which are fitted on a `sample`.

    `grams` says which kinds of n-gram suit the texts.
    """

    def __init__(
        self,
        sample: TextRows,
        teacher: Teacher | None,
        table: Pretrained | None,
        grams: GramFeaturizer,
        plan: Plan,
        seed: int,
    ) -> None:
        self._teacher = teacher
        self._progress = plan.progress
        self._seed = seed
        self._views: dict[str, View] = {}
        self._centres: dict[str, Floats] = {}
        if table:
            pool = table.fitted_pool(sample.texts.strings())
            self._views["table"] = lambda texts: pool.vectors(texts.strings())
        if not teacher or not table:
            self._views["n-grams"] = _latent_view(sample, grams, plan, seed)

    def _centred_and_weighted(self, name: str, vectors: Floats) -> Floats:
        vectors = _unit(vectors)
        # Texts of one kind have much in common, which would make every cosine large.
        centre = self._centres.setdefault(name, vectors.mean(axis=0))
        return unit_rows(vectors - centre) * np.float32(_VIEW_WEIGHTS[name] ** 0.5)

    def directions(self, texts: Texts) -> Directions:
        """Return a row for each text. The first texts that are given decide centres and axes."""
        blocks = []
        axes = None
        title = "teacher" if self._teacher else "vectors"
        with progress_bar(self._progress, title, len(texts), "texts") as advance:
            for at in range(0, len(texts), SAMPLE_TEXTS):
                some = texts.between(at, at + SAMPLE_TEXTS)
                found = {name: view(some) for name, view in self._views.items()}
                if self._teacher:
                    found["teacher"] = self._teacher.vectors(some.strings(), advance)
                else:
                    advance(len(some), "")
                rows = np.hstack([self._centred_and_weighted(*pair) for pair in found.items()])
                axes = _main_axes(rows, _WIDTH, self._seed) if axes is None else axes
                rows = rows @ axes
                rows *= 127 / (np.abs(rows).max(axis=1, keepdims=True) + np.float32(1e-30))
                blocks.append(rows.round().astype(np.int8))
        return np.concatenate(blocks)


def units(directions: Directions) -> Floats:
    """Return the rows at a length of 1."""
    return unit_rows(directions.astype(np.float32))
