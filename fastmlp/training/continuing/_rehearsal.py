"""Mixes new rows with synthetic ones, which stand for all the texts that a model learned before.

The synthetic rows weigh as much as those texts did, and their targets are the model's present
predictions (pseudo-rehearsal: Robins 1995). New rows therefore count about as much as they would in
a fit on everything. The constants were tuned on validation rows of banking77, CLINC150, polarity,
EmoBank, Reuters, imdb and several sets of the wide suite.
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
from fastmlp.training._calibration import expected
from fastmlp.training._linear_fitting import bag_matrix
from fastmlp.training.continuing._correction import Correction
from fastmlp.training.continuing._summary import Summary, draws_in_a_text, groups_of

# One correction takes at most this many scores of synthetic rows, and as many of new ones.
MOST_SCORES = 1 << 23
# It takes at most this many entries of synthetic rows.
_MOST_ENTRIES = 1 << 21
# There are this many synthetic rows for each earlier text, within the limits below.
_SYNTHETIC_PER_TEXT = 3
# The least and the most synthetic rows.
_SYNTHETIC_ROWS = (2000, 20_000)
# An output is corrected only if its prediction for some row is wrong by at least this much.
_LEAST_ERROR = 0.02
# The prior variance of the correction to a score, for a model that is uncertain about every text.
_LEAST_VARIANCE = 2
# For other models, that variance is divided by this power of their relative uncertainty.
_UNCERTAINTY_POWER = 1.5
# The upper limit on that variance. It is also used whenever there are new classes.
_MOST_VARIANCE = 150
# A row is weighted by this power of its class's inverse frequency, as in a fit of the linear model.
_BALANCE_POWER = 0.5
# One synthetic row in this many is held out, to show what a correction does to other texts.
_HELD_EVERY = 4
# A class's growth counts as skew only once its frequency exceeds this fraction of a uniform one.
_LEAST_SKEWED_FRACTION = 0.7
# A bias is moved back by at most this many times the change that a batch's skew would explain.
_MOST_RESTORED = 8
# A synthetic row's pooled vector is this fraction of its group's mean, since a real text is less
# typical of the group than the mean is.
_POOLED_FRACTION = 0.75
# A new class's odds are multiplied by this, and by its inverse relative frequency. That makes up
# for the network, which was trained only on the other classes.
_NEW_CLASS_BOOST = 3
# New classes are boosted only until they take this much of the earlier texts' probability.
_MOST_TAKEN = 0.005
# In regression, the largest errors are treated as outliers, up to this fraction of all the texts.
_OUTLIER_FRACTION = 0.005
# An outlier is clipped to this many times the largest other error, or this many standard deviations
# if that is more.
_LARGEST_ERROR = 5


def _row_variance(featurizer: GramFeaturizer, mean: Array) -> float:
    """Estimate the mean squared distance of a text's bag from the `mean` bag."""
    if featurizer.norm == "l2":
        size = float(bool(featurizer.characters) + bool(featurizer.word_lengths))
    else:
        size = max(featurizer.terms_in_a_text, 1) ** (-1 if featurizer.norm else 1)
    return max(size - float(np.square(mean).sum()), size / 4)


def _within(values: Array, limits: Array) -> Array:
    """Clip each value to lie between 0 and its limit, which may have either sign."""
    return np.asarray(values.clip(np.minimum(limits, 0), np.maximum(limits, 0)))


class Rehearsal:
    """The new `rows`, followed by synthetic bags that are drawn from the summary `before` them.

    `after` is the summary that includes the new rows. `score` returns the model's scores for a
    matrix of bags and any pooled vectors. The slices `new` and `old` select the real and the
    synthetic rows.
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
        self.rows = rows
        self.targets = targets
        self.before = before
        self.after = after
        self.head = targets.head
        self.new = slice(len(rows))
        self.old = slice(len(rows), None)
        self.is_one_label = self.head == "softmax" or (self.head, targets.width) == ("sigmoid", 1)
        self.is_new_class = ((before.counts == 0) & (after.counts > 0))[:-1] & (
            self.head != "squared"
        )

        self.new_fraction = float(1 - before.weights.sum() / after.weights.sum())
        code_weights = targets.weights
        self.new_weights = np.ones(len(rows)) if code_weights is None else code_weights[rows.codes]

        n_synthetic = min(
            np.clip(_SYNTHETIC_PER_TEXT * before.counts.sum(), *_SYNTHETIC_ROWS),
            MOST_SCORES / targets.width,
            _MOST_ENTRIES / draws_in_a_text(featurizer),
        )
        # Small groups are oversampled, and their rows get smaller weights to make up for it.
        sizes = n_synthetic * np.sqrt(before.counts) / np.sqrt(before.counts).sum()
        # Random rounding keeps each group's expected number of rows.
        rounded = (sizes + rng.random(len(sizes))).astype(int)
        synthetic, self.groups = before.synthetic_bags(featurizer, rounded, rng)
        self.old_weights = before.weights[self.groups] / sizes[self.groups]
        self.is_held = np.arange(len(self.groups)) % _HELD_EVERY == _HELD_EVERY - 1
        real = bag_matrix(featurizer.entries(rows.texts)[0], len(featurizer.keys))
        self.bags = sparse.vstack([real, synthetic], "csr")
        pooled = None
        if pool := featurizer.pool:
            pooled = np.zeros((self.bags.shape[0], pool.width), np.float32)
            pooled[self.new] = pool.vectors(rows.texts.strings())
            if before.vectors is not None:
                pooled[self.old] = _POOLED_FRACTION * before.vectors[self.groups]
        self.scores = score(self.bags, pooled)
        self.wanted = self._target_values()
        mean = synthetic.T @ self.old_weights / before.weights.sum()
        self.row_variance = _row_variance(featurizer, mean)

    def _target_values(self) -> Array:
        """Return the new rows' answers, and then the targets of the synthetic rows."""
        values = self.targets.of(self.rows.codes)[0]
        scores = self.scores[self.old]
        if self.head == "squared":
            # A squared error has no bound, so one mistyped number would outweigh all other rows.
            errors = values - self.scores[self.new]
            rank = min(math.ceil(_OUTLIER_FRACTION * self.after.counts.sum()), len(errors))
            sizes = np.sort(np.abs(np.pad(errors, ((0, 1), (0, 0)))), axis=0)
            most = _LARGEST_ERROR * np.maximum(sizes[-1 - rank], 1)
            return np.vstack([self.scores[self.new] + errors.clip(-most, most), scores])
        kept = expected(self.head, np.where(self.before.counts[:-1] == 0, -np.inf, scores))
        if values.ndim == 1:
            values = values[:, None] == np.arange(self.targets.width)
        if self.is_one_label:
            # A batch of only a few classes cannot show what separates those from the others, so it
            # would take probability from all of them. The more a batch changes the class
            # frequencies, the further the synthetic rows' targets therefore move from the model's
            # predictions towards their groups' labels.
            before, after = (one.counts / one.counts.sum() for one in (self.before, self.after))
            fraction = np.abs(after - before).sum() / 2
            kept += fraction * ((self.groups[:, None] == np.arange(self.targets.width)) - kept)
        return np.vstack([values, kept], dtype=np.float32)

    def _weights(self, balanced: bool) -> Array:
        """Return each row's weight, as the number of texts that it stands for."""
        # A text without known terms is given the prior, so its answer says nothing of the weights.
        new = self.new_weights * (np.diff(self.bags.indptr)[self.new] > 0)
        counts = self.after.counts
        old = self.old_weights * ~self.is_held / (1 - 1 / _HELD_EVERY)
        weights = np.append(new, old)
        whole = self.after.weights
        if self.is_one_label:
            factors = (counts + 1e-30) ** -(1 if balanced else _BALANCE_POWER)
            of_new = groups_of(self.targets, self.rows.codes) @ factors
            weights = weights * np.append(of_new, factors[self.groups])
            whole = whole * factors
        return np.asarray(weights * counts.sum() / whole.sum())

    def _variance(self) -> float:
        """Return the prior variance of the correction to a text's score.

        An uncertain model suggests noisy labels. A large correction would then fit the noise and
        make the model overconfident.
        """
        if self.head == "squared":
            return 1  # The targets are standardised, so this is their variance.
        if self.is_new_class.any() or not len(self.groups):
            return _MOST_VARIANCE
        wanted = self.wanted[self.old]
        weights = self.old_weights / self.old_weights.sum()
        means = weights @ wanted
        uncertainty = (weights @ (wanted * (1 - wanted))).sum() / (
            (means * (1 - means)).sum() + 1e-9
        )
        # The more labels a text may have, the rarer they are, and the further each must move.
        least = _LEAST_VARIANCE * (1 if self.is_one_label else self.targets.width)
        return float(min(least / (uncertainty + 1e-9) ** _UNCERTAINTY_POWER, _MOST_VARIANCE))

    def correction(self, balanced: bool) -> Correction:
        """Return the problem to solve. With `balanced`, all classes weigh the same."""
        errors = np.abs(expected(self.head, self.scores) - self.wanted).max(axis=0)
        outputs = np.flatnonzero(errors >= min(_LEAST_ERROR, errors.max()))
        costs = self._variance() * self._weights(balanced)[:, None]
        wanted = self.wanted
        if (positive := self.targets.positive_weights) is not None:
            costs = costs.repeat(len(outputs), axis=1)
            wanted = wanted.copy()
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

        A skewed batch says little about how common its answers will be. The shifts therefore
        restore the mean prediction for the earlier texts, as far as the skew explains its change.
        """
        shifts = np.zeros(self.targets.width)
        if not self.is_held.any():
            return shifts
        scores = self.scores[self.old].copy()
        weights = self.old_weights * self.is_held
        scores[:, solved.outputs] += solved.moves[self.old]
        predicted = expected(self.head, scores)
        weights = weights / weights.sum()
        drift = weights @ (predicted - self.wanted[self.old])
        if self.head == "squared":
            # A fit on everything would move them by no more than the mean error of all rows.
            errors = self.mean_answer() - self._mean_score(self.new, self.new_weights)
            shifts = _within(drift, self.new_fraction * errors) - drift
            drift += shifts
        else:
            drift /= np.maximum(weights @ (predicted * (1 - predicted)), np.abs(drift) + 1e-9)
        shifts -= _within(drift, _MOST_RESTORED * self._skew())
        if self.is_new_class.any():
            # A new class's few texts can be separated by their rare terms alone, so the class would
            # be predicted for little else. A larger bias makes up for its low frequency.
            counts = self.after.counts
            boost = _NEW_CLASS_BOOST * counts[counts > 0].mean() / counts[:-1][self.is_new_class]
            most_boost = (
                _MOST_TAKEN
                / self.is_new_class.sum()
                / (weights @ predicted[:, self.is_new_class] + 1e-30)
            )
            shifts[self.is_new_class] += np.log(np.minimum(boost, most_boost).clip(1))
        return shifts

    def _skew(self) -> Array:
        """Return how far the choice of the new rows, alone, would move each output's bias."""
        before, after = self.before.counts, self.after.counts
        if self.head == "squared":
            # Texts that were selected for their high targets also have high scores, which is skew.
            # If the targets of all texts have risen, the scores have not, and that change is kept.
            earlier = self._mean_score(self.old, self.old_weights)
            later = self._mean_score(self.new, self.new_weights)
            return np.asarray(self.new_fraction * (later - earlier))
        if not self.is_one_label:
            return np.zeros(self.targets.width)  # labels do not compete
        least = _LEAST_SKEWED_FRACTION / np.count_nonzero(after)
        earlier, later = (np.maximum(counts / counts.sum(), least) for counts in (before, after))
        growth = np.log(later / earlier).clip(0) * (before > 0)
        return np.asarray(growth[:-1] - growth[-1])  # with one output, the last is the other class
