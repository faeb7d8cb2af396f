"""What a text model remembers of its training texts, and the made-up bags that stand for them.

A model holds none of its texts. It keeps the mean bag of each group of them, and bags drawn from
those means show well enough where its scores must not change.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastmlp._util.ragged import Ragged
from fastmlp.data._dataset import Dataset
from fastmlp.data._targets import Codes, Targets
from fastmlp.features._grams import GramFeaturizer
from fastmlp.network._labels import SCORES_AT_ONCE, Array
from fastmlp.training._linear_fitting import bag_matrix

# The means are taken from a sample of this many bytes of text.
_SAMPLE_BYTES = 1 << 21
# The sample grows by this many bytes for each output.
_SAMPLE_BYTES_EACH = 1000
# A word's character n-grams come and go together, so about this many terms count as one draw.
# Tuned on banking77 and CLINC150.
_TERMS_A_DRAW = 5
# The mean pooled vector of fewer texts than this is not kept, as their words could be worked out.
_LEAST_POOLED = 10
# Without a summary, terms that favour a group are taken to be this fraction of its texts. With few
# groups it is less, as each is favoured by many common terms. Tuned on banking77 and polarity.
_FAVOURED_FRACTION = 0.3


def groups_of(targets: Targets, codes: Codes) -> Any:
    """Return a sparse matrix with each text's part in each group.

    Each output has a group: the texts of its class, or those above its mean. The last has the rest.
    """
    marks = targets.memberships(codes)
    return sparse.diags_array(1 / marks.sum(axis=1)) @ marks


def _draw(masses: Array, edges: Array, lists: Array, rng: np.random.Generator) -> Array:
    """Draw a place from each of the `lists`, which `edges` cut out of the `masses`."""
    ends = np.append(0, masses.cumsum(dtype=np.float64))
    low, high = ends[edges[lists]], ends[edges[lists + 1]]
    points = low + rng.random(len(lists)) * (high - low)
    # Sorted numbers are found several times faster.
    order, places = points.argsort(), np.empty(len(lists), np.intp)
    places[order] = ends.searchsorted(points[order], "right") - 1
    return places.clip(max=len(masses) - 1)


@dataclass(frozen=True, eq=False)
class Summary:
    """The number, the summed weight and the mean bag of each group's texts.

    Only the largest `means` are kept, as a CSR matrix with `starts` and `terms`. Of the others,
    there is each group's sum in `rests`, and each term's relative part in `background`. With a
    pretrained table, `vectors` has each group's mean pooled vector.
    """

    counts: Array
    weights: Array
    starts: Array
    terms: Array
    means: Array
    rests: Array
    background: Array
    vectors: Array | None = None

    @classmethod
    def empty(cls, n_groups: int) -> Self:
        """Return the summary of no texts."""
        zeros, none = np.zeros(n_groups), np.zeros(0, np.int32)
        return cls(zeros, zeros, np.zeros(n_groups + 1, np.int32), none, none, zeros, none)

    @classmethod
    def guessed(
        cls, featurizer: GramFeaturizer, counts: Array, scores: Callable[[Ragged], Array]
    ) -> Self:
        """Return a summary for a model that was saved without one.

        The model knows how common each term was, and `scores` for the groups show which it favours.
        """
        frequencies, weights = np.asarray(featurizer.shares), featurizer.weights.astype(np.float64)
        # Occurrences are taken to fall on texts at random.
        repeats = -np.log1p(-frequencies.clip(1e-9, 0.999)) / frequencies.clip(1e-9, 0.999)
        values = weights * (1 + np.log(repeats) if featurizer.sublinear else repeats)
        means, kinds = frequencies * values, featurizer.keys & 1
        if featurizer.norm:
            power = 2 if featurizer.norm == "l2" else 1
            means /= np.bincount(kinds, frequencies * values**power)[kinds] ** (1 / power) + 1e-30
        terms = np.arange(len(means), dtype=np.int32)
        blank = scores(Ragged(np.zeros(2, np.int64), terms[:0], np.zeros(0, np.float32)))
        parts = np.array_split(terms[:, None], math.ceil(len(terms) * blank.size / SCORES_AT_ONCE))
        alone = (Ragged.from_matrix(part, np.ones(part.shape, np.float32)) for part in parts)
        effects = (scores(bags) - blank for bags in alone)
        favoured, leads = np.hstack([(e.argmax(1), e.max(1) - e.mean(1)) for e in effects])
        favoured, excess = favoured.astype(int), means * leads * weights
        fraction = _FAVOURED_FRACTION * (1 - 1 / len(counts)) ** 3
        excess *= fraction * means.sum() / (np.bincount(favoured, excess)[favoured] + 1e-30)
        kept = sparse.csr_array((excess, (favoured, terms)), (len(counts), len(terms)))
        rests = means.sum() - kept.sum(axis=1)
        return cls(counts, counts, kept.indptr, kept.indices, kept.data, rests, means)

    def _matrix(self, n_terms: int) -> Any:
        parts = self.means.astype(np.float32), self.terms, self.starts
        means = sparse.csr_array(parts, (len(self.counts), n_terms))
        means.check_format()  # a file may be damaged, and SciPy's products trust their input
        return means

    def regrouped(self, places: Array, n_groups: int) -> Self:
        """Return the summary with more groups. `places` has the new number of each present one."""
        moves = sparse.eye_array(n_groups, format="csc", dtype=np.float32)[:, places]
        means = (moves @ self._matrix(len(self.background))).tocsr()
        moved = {name: moves @ getattr(self, name) for name in ("counts", "weights", "rests")}
        if self.vectors is not None:
            moved["vectors"] = moves @ self.vectors.astype(np.float32)
        return replace(self, starts=means.indptr, terms=means.indices, means=means.data, **moved)

    def with_texts(
        self, data: Dataset, targets: Targets, featurizer: GramFeaturizer, most_means: int
    ) -> Self:
        """Return the summary of these texts too. The featurizer may have gained terms."""
        codes, n_terms = np.flatnonzero(data.counts).astype(np.int32), len(featurizer.keys)
        members = groups_of(targets, codes).T
        added = members @ data.counts[codes]
        weights = self.weights + members @ targets.weight_of_each(data.counts)[codes]
        counts = self.counts + added

        rows = data.sample(_SAMPLE_BYTES + _SAMPLE_BYTES_EACH * targets.width)
        members = groups_of(targets, rows.codes).T
        members = sparse.diags_array(added / (members.sum(axis=1) + 1e-30)) @ members
        bags = bag_matrix(featurizer.entries(rows.texts)[0], n_terms)
        sums, vectors = (members := members.astype(np.float32).tocsr()) @ bags, None
        if featurizer.pool:
            vectors = members @ featurizer.pool.vectors(rows.texts.strings())
            vectors += 0 if self.vectors is None else self.counts[:, None] * self.vectors
            vectors[counts < _LEAST_POOLED] = 0
            vectors = (vectors / (counts[:, None] + 1e-30)).astype(np.float16)
        sums = (sums + sparse.diags_array(self.counts) @ self._matrix(n_terms)).tocoo()

        # A large group has more terms that are worth keeping, but not in proportion to its size.
        support = sums.data / np.sqrt(counts[sums.row]) / (featurizer.weights[sums.col] + 1e-4)
        is_kept = np.ones(sums.nnz, bool)
        is_kept[np.argpartition(-support, min(most_means, sums.nnz) - 1)[most_means:]] = False
        dropped, rests = np.where(is_kept, 0, sums.data), self.counts * self.rests
        background = np.pad(self.background.astype(float), (0, n_terms - len(self.background)))
        background *= rests.sum() / (background.sum() + 1e-30)
        background += np.bincount(sums.col, dropped, n_terms)
        rests = (rests + np.bincount(sums.row, dropped, len(counts))) / (counts + 1e-30)
        places = sums.row[is_kept], sums.col[is_kept]
        kept = sparse.csr_array((sums.data[is_kept] / counts[places[0]], places), sums.shape)
        means = kept.indptr, kept.indices.astype(np.int32), kept.data.astype(np.float16)
        background *= 1e4 / (background.max() + 1e-30)  # the top of the range of 16 bits
        return type(self)(counts, weights, *means, rests, background.astype(np.float16), vectors)

    def made_up(
        self, featurizer: GramFeaturizer, sizes: Array, rng: np.random.Generator
    ) -> tuple[Any, Array]:
        """Return about so many bags for each group, as a sparse matrix, and the group of each.

        A group's bags have its mean. They have fewer terms than its texts, with larger values, so
        that they also vary about as much.
        """
        n_terms, n_groups = len(featurizer.keys), len(self.counts)
        scales = np.maximum(featurizer.weights, 1e-4, dtype=np.float64)
        kept = self._matrix(n_terms)
        masses = kept.data / scales[kept.indices]
        background = self.background / scales[: len(self.background)]
        kept_mass = kept @ (1 / scales)
        background_total = self.background.sum(dtype=float) + 1e-30
        whole = kept_mass + self.rests * background.sum() / background_total

        groups = np.repeat(np.arange(n_groups), np.where(whole > 0, sizes, 0))
        length = draws_in_a_text(featurizer)
        rows = np.repeat(np.arange(len(groups)), length)
        # With few groups, such bags would all lie far from the boundaries, where many texts are. So
        # each takes a part of its terms from a second group.
        counts = self.counts * (whole > 0) + 1e-30
        partners = rng.choice(n_groups, len(groups), p=counts / counts.sum())
        mixed = rng.random(len(groups)) / max(int(np.count_nonzero(whole)), 1)
        sources = np.where(rng.random(len(rows)) < mixed[rows], partners[rows], groups[rows])
        values = whole[sources] / length
        # Each draw is from its group's kept means, or from the background, which is the last list.
        is_of_group = rng.random(len(rows)) * whole[sources] < kept_mass[sources]
        lists = np.where(is_of_group, sources, n_groups)
        edges = np.append(kept.indptr, kept.nnz + len(background))
        places = _draw(np.append(masses, background), edges, lists, rng)
        terms = np.append(kept.indices, np.arange(len(background)))[places]
        values = (values * scales[terms]).astype(np.float32)
        return sparse.csr_array((values, (rows, terms)), (len(groups), n_terms)), groups


def draws_in_a_text(featurizer: GramFeaturizer) -> int:
    """Return the number of terms in a made-up bag."""
    together = _TERMS_A_DRAW if featurizer.characters else 1
    return max(2, math.ceil(featurizer.terms_in_a_text / together))
