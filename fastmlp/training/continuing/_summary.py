"""What a text model remembers of its training texts, and the synthetic bags that stand for them.

A model stores none of its texts. It divides them into groups (see `groups_of`), and stores the mean
bag of each. Bags that are drawn from those means show well enough where the model's scores must not
change.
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
# A word's character n-grams occur together, so about this many terms count as one independent draw.
# Tuned on banking77 and CLINC150.
_TERMS_A_DRAW = 5
# A group with fewer texts than this stores no mean pooled vector, which could reveal their words.
_LEAST_POOLED = 10
# When a summary has to be estimated, the terms that favour a group are assumed to make up this
# fraction of its texts. The fraction is reduced when there are few groups, since many common terms
# then favour each. Tuned on banking77 and polarity.
_FAVOURED_FRACTION = 0.3


def groups_of(targets: Targets, codes: Codes) -> Any:
    """Return a sparse matrix of texts by groups, whose rows sum to 1.

    Each output has a group, which holds the texts of its class or, in regression, those whose
    target is above the mean. One last group holds the remaining texts.
    """
    marks = targets.memberships(codes)
    return sparse.diags_array(1 / marks.sum(axis=1)) @ marks


def _draw(masses: Array, edges: Array, lists: Array, rng: np.random.Generator) -> Array:
    """Draw one index into `masses` for each of `lists`, with a chance in proportion to its mass.

    List i is ``masses[edges[i]:edges[i + 1]]``.
    """
    ends = np.append(0, masses.cumsum(dtype=np.float64))
    low = ends[edges[lists]]
    high = ends[edges[lists + 1]]
    points = low + rng.random(len(lists)) * (high - low)
    # Sorted numbers are found several times faster.
    order = points.argsort()
    places = np.empty(len(lists), np.intp)
    places[order] = ends.searchsorted(points[order], "right") - 1
    return places.clip(max=len(masses) - 1)


@dataclass(frozen=True, eq=False)
class Summary:
    """The number (`counts`), summed weight (`weights`) and mean bag of each group's texts.

    Only the largest entries of the mean bags are kept, as the CSR matrix of `starts`, `terms` and
    `means`. The dropped entries are approximated by one distribution over the terms, `background`,
    which all groups share. `rests` holds the sum of each group's dropped entries. With a pretrained
    table, `vectors` holds each group's mean pooled vector.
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
        zeros = np.zeros(n_groups)
        none = np.zeros(0, np.int32)
        return cls(zeros, zeros, np.zeros(n_groups + 1, np.int32), none, none, zeros, none)

    @classmethod
    def guessed(
        cls, featurizer: GramFeaturizer, counts: Array, scores: Callable[[Ragged], Array]
    ) -> Self:
        """Estimate a summary for a model that was saved without one.

        The featurizer records how common each term was. `scores` gives a bag's score for each
        group, which shows the group that each term favours.
        """
        frequencies = np.asarray(featurizer.shares)
        weights = featurizer.weights.astype(np.float64)
        # The mean count of a term in the texts that have it, if its counts follow a Poisson law.
        repeats = -np.log1p(-frequencies.clip(1e-9, 0.999)) / frequencies.clip(1e-9, 0.999)
        values = weights * (1 + np.log(repeats) if featurizer.sublinear else repeats)
        means = frequencies * values
        kinds = featurizer.keys & 1
        if featurizer.norm:
            power = 2 if featurizer.norm == "l2" else 1
            means /= np.bincount(kinds, frequencies * values**power)[kinds] ** (1 / power) + 1e-30
        terms = np.arange(len(means), dtype=np.int32)
        blank = scores(Ragged(np.zeros(2, np.int64), terms[:0], np.zeros(0, np.float32)))
        parts = np.array_split(terms[:, None], math.ceil(len(terms) * blank.size / SCORES_AT_ONCE))
        alone = (Ragged.from_matrix(part, np.ones(part.shape, np.float32)) for part in parts)
        effects = (scores(bags) - blank for bags in alone)
        # For each term: the group whose score it raises most, and by how much more than the mean.
        favoured, leads = np.hstack([(e.argmax(1), e.max(1) - e.mean(1)) for e in effects])
        favoured = favoured.astype(int)
        excess = means * leads * weights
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
        codes = np.flatnonzero(data.counts).astype(np.int32)
        n_terms = len(featurizer.keys)
        members = groups_of(targets, codes).T
        added = members @ data.counts[codes]
        weights = self.weights + members @ targets.weight_of_each(data.counts)[codes]
        counts = self.counts + added

        # The bags are summed over a sample, which is weighted up to each group's true size.
        rows = data.sample(_SAMPLE_BYTES + _SAMPLE_BYTES_EACH * targets.width)
        members = groups_of(targets, rows.codes).T
        members = sparse.diags_array(added / (members.sum(axis=1) + 1e-30)) @ members
        bags = bag_matrix(featurizer.entries(rows.texts)[0], n_terms)
        members = members.astype(np.float32).tocsr()
        sums = members @ bags
        vectors = None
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
        # The dropped entries join the background, along with those that were dropped earlier.
        dropped = np.where(is_kept, 0, sums.data)
        rests = self.counts * self.rests
        background = np.pad(self.background.astype(float), (0, n_terms - len(self.background)))
        background *= rests.sum() / (background.sum() + 1e-30)
        background += np.bincount(sums.col, dropped, n_terms)
        rests = (rests + np.bincount(sums.row, dropped, len(counts))) / (counts + 1e-30)
        places = sums.row[is_kept], sums.col[is_kept]
        kept = sparse.csr_array((sums.data[is_kept] / counts[places[0]], places), sums.shape)
        means = kept.indptr, kept.indices.astype(np.int32), kept.data.astype(np.float16)
        background *= 1e4 / (background.max() + 1e-30)  # This is near the top of float16's range.
        return type(self)(counts, weights, *means, rests, background.astype(np.float16), vectors)

    def synthetic_bags(
        self, featurizer: GramFeaturizer, sizes: Array, rng: np.random.Generator
    ) -> tuple[Any, Array]:
        """Return `sizes` synthetic bags for each group, as a sparse matrix, and each bag's group.

        A group's bags have the same mean as its texts. They have fewer terms, with larger values,
        so that their variance is about the same too. A group with no terms gets no bags.
        """
        n_terms = len(featurizer.keys)
        n_groups = len(self.counts)
        scales = np.maximum(featurizer.weights, 1e-4, dtype=np.float64)
        kept = self._matrix(n_terms)
        masses = kept.data / scales[kept.indices]
        background = self.background / scales[: len(self.background)]
        kept_mass = kept @ (1 / scales)
        background_total = self.background.sum(dtype=float) + 1e-30
        total_mass = kept_mass + self.rests * background.sum() / background_total

        groups = np.repeat(np.arange(n_groups), np.where(total_mass > 0, sizes, 0))
        length = draws_in_a_text(featurizer)
        rows = np.repeat(np.arange(len(groups)), length)
        # With few groups, these bags would all lie far from the decision boundaries, though many
        # real texts are near them. Each bag therefore takes some of its terms from a second group.
        counts = self.counts * (total_mass > 0) + 1e-30
        partners = rng.choice(n_groups, len(groups), p=counts / counts.sum())
        mixed = rng.random(len(groups)) / max(int(np.count_nonzero(total_mass)), 1)
        sources = np.where(rng.random(len(rows)) < mixed[rows], partners[rows], groups[rows])
        values = total_mass[sources] / length
        # Each draw is from its group's kept means, or from the background, which is the last list.
        is_of_group = rng.random(len(rows)) * total_mass[sources] < kept_mass[sources]
        lists = np.where(is_of_group, sources, n_groups)
        edges = np.append(kept.indptr, kept.nnz + len(background))
        places = _draw(np.append(masses, background), edges, lists, rng)
        terms = np.append(kept.indices, np.arange(len(background)))[places]
        values = (values * scales[terms]).astype(np.float32)
        return sparse.csr_array((values, (rows, terms)), (len(groups), n_terms)), groups


def draws_in_a_text(featurizer: GramFeaturizer) -> int:
    """Return the number of terms in a synthetic bag."""
    together = _TERMS_A_DRAW if featurizer.characters else 1
    return max(2, math.ceil(featurizer.terms_in_a_text / together))
