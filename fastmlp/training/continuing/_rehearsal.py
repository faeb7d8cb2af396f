"""Sets new rows against made-up ones, which stand for all the texts that a model learned before.

The made-up rows weigh as much as those texts did, and should keep the scores that they have
(pseudo-rehearsal: Robins 1995). So new rows count about as they would in a fit on everything.
The constants were tuned on validation rows of banking77, CLINC150, polarity, EmoBank, Reuters, imdb
and several sets of the wide suite.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp.data._dataset import TextRows
from fastmlp.data._targets import Targets, with_positive_weights
from fastmlp.features._grams import GramFeaturizer
from fastmlp.network._labels import Array
from fastmlp.training._linear_fitting import bag_matrix
from fastmlp.training.continuing._correction import Correction, expected
from fastmlp.training.continuing._summary import Summary, draws_in_a_text, groups_of

# One correction takes at most this many scores of made-up rows, and as many of new ones.
MOST_SCORES = 1 << 23
# It takes at most this many entries of made-up rows.
_MOST_ENTRIES = 1 << 21
# There are this many made-up rows for each earlier text, within the limits below.
_MADE_UP_EACH = 3
# The least and the most made-up rows.
_MADE_UP_ROWS = (2000, 20_000)
# An output is left alone unless it is this far from right for some row.
_LEAST_ERROR = 0.02
# The prior variance of the correction to a score, for a model that is unsure of every text.
_LEAST_VARIANCE = 2
# It grows as this power of the fraction of its doubt that a model has lost.
_DOUBT_POWER = 1.5
# It is this for a model that is sure, and for one that meets new classes.
_MOST_VARIANCE = 150
# Rare classes' rows are weighted by this power of their rarity, as the linear model's are in a fit.
_BALANCE = 0.5
# One made-up row in this many is not fitted, and shows what a correction does to other texts.
_HELD_EVERY = 4
# A class may grow to this fraction of an even share before its growth counts as skew.
_FAIR_SHARE = 0.7
# A bias is restored by at most this many times what the skew of a batch would move it in theory.
_MOST_RESTORED = 8
# A made-up row has this part of its group's mean pooled vector, since a text's is less typical.
_POOLED_PART = 0.75
# A new class's odds are multiplied by this, and by its rarity. The network knows only its rivals.
_NEWCOMER = 3
# But new classes are favoured only until they take this much of earlier texts' probability.
_MOST_TAKEN = 0.005
# Large errors are believed only if more than this fraction of all the texts have them.
_ODD_FRACTION = 0.005
# Other errors count as at most this many standard deviations.
_LARGEST_ERROR = 5


def _row_variance(featurizer: GramFeaturizer, mean: Array) -> float:
    """Return about how far, squared, a text's bag lies from the `mean` one."""
    if featurizer.norm == "l2":
        size = float(bool(featurizer.characters) + bool(featurizer.word_lengths))
    else:
        size = max(featurizer.terms_in_a_text, 1) ** (-1 if featurizer.norm else 1)
    return max(size - float(np.square(mean).sum()), size / 4)


def _within(values: Array, limits: Array) -> Array:
    """Clip each value to lie between 0 and its limit, which may have either sign."""
    return np.asarray(values.clip(np.minimum(limits, 0), np.maximum(limits, 0)))


class Rehearsal:
    """The new `rows`, and then bags that are made up from the summary `before` them.

    `score` gives the model's scores for a matrix of bags, and any pooled vectors.
    """

    def __init__(
        self,
        rows: TextRows,
        targets: Targets,
        featurizer: GramFeaturizer,
        before: Summary,
        after: Summary,
        score: Callable[[Any, Array | None], Array],
        rng: np.random.Generator,
    ) -> None:
        self.rows, self.targets, self.before, self.after = rows, targets, before, after
        self.head, self.new, self.old = targets.head, slice(len(rows)), slice(len(rows), None)
        self.is_one_label = self.head == "softmax" or (self.head, targets.width) == ("sigmoid", 1)
        self.is_new = ((before.counts == 0) & (after.counts > 0))[:-1] & (self.head != "squared")

        self.new_fraction = float(1 - before.weights.sum() / after.weights.sum())
        given = targets.weights
        self.new_weights = np.ones(len(rows)) if given is None else given[rows.codes]

        n_made_up = min(
            np.clip(_MADE_UP_EACH * before.counts.sum(), *_MADE_UP_ROWS),
            MOST_SCORES / targets.width,
            _MOST_ENTRIES / draws_in_a_text(featurizer),
        )
        # Small groups get more than their part of the rows, and each of those weighs less.
        sizes = n_made_up * np.sqrt(before.counts) / np.sqrt(before.counts).sum()
        rounded = (sizes + rng.random(len(sizes))).astype(int)
        made_up, self.groups = before.made_up(featurizer, rounded, rng)
        self.old_weights = before.weights[self.groups] / sizes[self.groups]
        self.is_held = np.arange(len(self.groups)) % _HELD_EVERY == _HELD_EVERY - 1
        real = bag_matrix(featurizer.entries(rows.texts)[0], len(featurizer.keys))
        self.bags = sparse.vstack([real, made_up], "csr")
        pooled = None
        if pool := featurizer.pool:
            pooled = np.zeros((self.bags.shape[0], pool.width), np.float32)
            pooled[self.new] = pool.vectors(rows.texts.strings())
            if before.vectors is not None:
                pooled[self.old] = _POOLED_PART * before.vectors[self.groups]
        self.scores = score(self.bags, pooled)
        self.wanted = self._wanted()
        mean = made_up.T @ self.old_weights / before.weights.sum()
        self.row_variance = _row_variance(featurizer, mean)

    def _wanted(self) -> Array:
        """Return the new rows' answers, and what the model should predict for the made-up ones."""
        values, scores = self.targets.of(self.rows.codes)[0], self.scores[self.old]
        if self.head == "squared":
            # A squared error has no bound, so one mistyped number would outweigh all other rows.
            errors = values - self.scores[self.new]
            rank = min(math.ceil(_ODD_FRACTION * self.after.counts.sum()), len(errors))
            sizes = np.sort(np.abs(np.pad(errors, ((0, 1), (0, 0)))), axis=0)
            most = _LARGEST_ERROR * np.maximum(sizes[-1 - rank], 1)
            return np.vstack([self.scores[self.new] + errors.clip(-most, most), scores])
        kept = expected(self.head, np.where(self.before.counts[:-1] == 0, -np.inf, scores))
        if values.ndim == 1:
            values = values[:, None] == np.arange(self.targets.width)
        if self.is_one_label:
            # Rows of a few classes alone cannot show what tells those from the others, and they
            # take probability from all. So the more a batch changes the classes' shares, the more
            # the made-up rows are asked for their groups' labels.
            before, after = (one.counts / one.counts.sum() for one in (self.before, self.after))
            fraction = np.abs(after - before).sum() / 2
            kept += fraction * ((self.groups[:, None] == np.arange(self.targets.width)) - kept)
        return np.vstack([values, kept], dtype=np.float32)

    def _weights(self, balanced: bool) -> Array:
        """Return each row's weight, in texts."""
        # A text without known terms is given the prior, so its answer says nothing of the weights.
        new = self.new_weights * (np.diff(self.bags.indptr)[self.new] > 0)
        counts = self.after.counts
        old = self.old_weights * ~self.is_held / (1 - 1 / _HELD_EVERY)
        weights, whole = np.append(new, old), self.after.weights
        if self.is_one_label:
            factors = (counts + 1e-30) ** -(1 if balanced else _BALANCE)
            of_new = groups_of(self.targets, self.rows.codes) @ factors
            weights, whole = weights * np.append(of_new, factors[self.groups]), whole * factors
        return np.asarray(weights * counts.sum() / whole.sum())

    def _variance(self) -> float:
        """Return how far a correction may be expected to move a text's score, squared.

        Where answers are noisy, a large one would learn the noise and make the model too sure.
        """
        if self.head == "squared":
            return 1  # as the targets' own is
        if self.is_new.any() or not len(self.groups):
            return _MOST_VARIANCE
        wanted, weights = self.wanted[self.old], self.old_weights / self.old_weights.sum()
        means = weights @ wanted
        doubt = (weights @ (wanted * (1 - wanted))).sum() / ((means * (1 - means)).sum() + 1e-9)
        # The more labels a text may have, the rarer they are, and the further each must move.
        least = _LEAST_VARIANCE * (1 if self.is_one_label else self.targets.width)
        return float(min(least / (doubt + 1e-9) ** _DOUBT_POWER, _MOST_VARIANCE))

    def correction(self, balanced: bool) -> Correction:
        """Return the problem to solve. With `balanced`, all classes weigh the same."""
        errors = np.abs(expected(self.head, self.scores) - self.wanted).max(axis=0)
        outputs = np.flatnonzero(errors >= min(_LEAST_ERROR, errors.max()))
        costs = self._variance() * self._weights(balanced)[:, None]
        wanted = self.wanted
        if (positive := self.targets.positive_weights) is not None:
            costs, wanted = costs.repeat(len(outputs), axis=1), wanted.copy()
            wanted[self.new], factors = with_positive_weights(wanted[self.new], positive)
            costs[self.new] *= factors[:, outputs]
        scale = self.row_variance**-0.5
        return Correction(self.head, self.bags, scale, self.scores, wanted, costs, outputs)

    def mean_answer(self) -> Array:
        """Return each output's mean target among the new rows."""
        return np.asarray(np.average(self.wanted[self.new], axis=0, weights=self.new_weights))

    def _mean_score(self, rows: slice, weights: Array) -> Array:
        return np.asarray(np.average(self.scores[rows], axis=0, weights=weights))

    def shifts(self, solved: Correction) -> Array:
        """Return what to add to each output's bias once the correction is made.

        A skewed batch says little about how common its answers will be. So earlier texts get back
        the mean prediction that they had, as far as the skew explains its change.
        """
        shifts = np.zeros(self.targets.width)
        if not self.is_held.any():
            return shifts
        scores, weights = self.scores[self.old].copy(), self.old_weights * self.is_held
        scores[:, solved.outputs] += solved.moves[self.old]
        found, weights = expected(self.head, scores), weights / weights.sum()
        steps = weights @ (found - self.wanted[self.old])
        if self.head == "squared":
            # A fit on everything would move them by no more than the mean error of all rows.
            errors = self.mean_answer() - self._mean_score(self.new, self.new_weights)
            shifts = _within(steps, self.new_fraction * errors) - steps
            steps += shifts
        else:
            steps /= np.maximum(weights @ (found * (1 - found)), np.abs(steps) + 1e-9)
        shifts -= _within(steps, _MOST_RESTORED * self._skew())
        if self.is_new.any():
            # A few texts can be told from all others by rare terms, so their class would be given
            # to little else. Its bias makes up for its rarity.
            counts = self.after.counts
            scarcity = _NEWCOMER * counts[counts > 0].mean() / counts[:-1][self.is_new]
            room = _MOST_TAKEN / self.is_new.sum() / (weights @ found[:, self.is_new] + 1e-30)
            shifts[self.is_new] += np.log(np.minimum(scarcity, room).clip(1))
        return shifts

    def _skew(self) -> Array:
        """Return how far the choice of the new rows, alone, would move each output's bias."""
        before, after = self.before.counts, self.after.counts
        if self.head == "squared":
            # Texts that were chosen for high targets also have high scores. Targets that have risen
            # for all texts do not, and that change is kept.
            earlier = self._mean_score(self.old, self.old_weights)
            later = self._mean_score(self.new, self.new_weights)
            return np.asarray(self.new_fraction * (later - earlier))
        if not self.is_one_label:
            return np.zeros(self.targets.width)  # labels do not compete
        least = _FAIR_SHARE / np.count_nonzero(after)
        earlier, later = (np.maximum(counts / counts.sum(), least) for counts in (before, after))
        growth = np.log(later / earlier).clip(0) * (before > 0)
        return np.asarray(growth[:-1] - growth[-1])  # with one output, the last is the other class
