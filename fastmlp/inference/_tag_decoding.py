"""From tags to a tagger's outputs, and from its scores back. It needs only NumPy."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from fastmlp._native.network import best_path, decode_spans
from fastmlp.features._windows import Ids, follows_of
from fastmlp.inference._posterior import Likely, Posterior
from fastmlp.inference._spans import Runs, SpanScheme
from fastmlp.network._labels import Array, LabelEncoder

Sentences = list[list[Any]]

# Spans that are less likely than this before calibration are too numerous to return.
_LEAST_LIKELY = 0.01
# A probability that was computed in float32 cannot be told from 0 or 1 beyond this.
_PRECISION = 1e-7


def log_odds(probabilities: Array) -> Array:
    """Return the logits of probabilities, which are finite even for 0 and 1."""
    clipped = np.clip(probabilities, _PRECISION, 1 - _PRECISION)
    return np.asarray(np.log(clipped / (1 - clipped)))


@dataclass(frozen=True, eq=False)
class TagEncoder:
    """The tags. If they mark spans, the network's outputs are a `SpanScheme`'s states instead."""

    classes: Array
    span_types: list[str] | None = None
    spelling: list[str] | None = None
    # The calibration. Taggers that were saved without it give the network's own probabilities.
    span_scaling: tuple[float, float] | None = None  # a slope and a bias for a span's log odds
    temperature: float | None = None  # for the probabilities of a token's tags

    @cached_property
    def scheme(self) -> SpanScheme | None:
        """The scheme of the spans, if tags mark any."""
        return None if self.span_types is None else SpanScheme(self.span_types, self.spelling or [])

    @property
    def width(self) -> int:
        """The network's outputs."""
        return 1 + 4 * len(self.scheme.types) if self.scheme else len(self.classes)

    def encode(self, tags: Sentences) -> Ids:
        """Return each token's output, or -1 for a tag that has none."""
        if self.scheme:
            return self.scheme.states(tags)
        return LabelEncoder(self.classes).find(chain.from_iterable(tags))

    @cached_property
    def allowed(self) -> Array:
        """Which output may follow which."""
        return self.scheme.allowed() if self.scheme else np.ones((self.width, self.width), bool)

    def span_confidences(self, probabilities: Array) -> Array:
        """Calibrate the probabilities of spans."""
        if self.span_scaling is None:
            return probabilities
        slope, bias = self.span_scaling
        return np.asarray(1 / (1 + np.exp(-slope * log_odds(probabilities) - bias)))

    def tag_confidences(self, probabilities: Array) -> Array:
        """Calibrate each token's row of probabilities."""
        if self.temperature is None:
            return probabilities
        powers = probabilities.astype(np.float64) ** (1 / self.temperature)
        return np.asarray(powers / powers.sum(axis=1, keepdims=True).clip(1e-300))

    def safest_cut(self, scores: Array) -> int:
        """Return where to split a long run of tokens so that its tags are least likely to change.

        The cut is outside any span if possible, or else between two spans. Among such places, it is
        the one where both tokens' best outputs have the largest margin over their second best.
        """
        best = scores.argmax(axis=1)
        top_two = np.partition(scores, -2, axis=1)[:, -2:]
        margins = top_two[:, 1] - top_two[:, 0]
        before = best[:-1]
        after = best[1:]
        is_between = self.allowed[before, 0] & self.allowed[0, after]
        is_outside = (before == 0) & (after == 0) & (self.scheme is not None)
        return 1 + int(
            np.lexsort([np.minimum(margins[:-1], margins[1:]), is_between, is_outside])[-1]
        )


class Decoding:
    """The answers for sentences of these `lengths`, whose tokens have these `scores`."""

    def __init__(
        self, encoder: TagEncoder, scores: Array, transitions: Array | None, lengths: Array
    ) -> None:
        self.encoder = encoder
        self.scheme = encoder.scheme
        self.lengths = lengths
        self.scores = scores
        self.transitions = transitions
        self.follows = follows_of(lengths)
        if transitions is not None and self.scheme:
            allowed = encoder.allowed
            is_last = np.append(~self.follows[1:], True)
            self.transitions = np.where(allowed, transitions, np.float32(-np.inf))
            scores[np.ix_(~self.follows, ~allowed[0])] = -np.inf
            scores[np.ix_(is_last, ~allowed[:, 0])] = -np.inf

    @cached_property
    def _best(self) -> Array:
        """The outputs of the likeliest valid sequence."""
        if self.transitions is not None:
            return best_path(self.scores.copy(), self.transitions, self.follows)
        if self.scheme:
            return decode_spans(self.scores.copy(), self.lengths)
        return LabelEncoder(self.encoder.classes).choose(self.scores)

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self.scores, self.transitions, self.follows)

    def spans(self, least: float | None) -> Likely:
        """Return the best sequence's spans, or else all with a confidence of at least `least`.

        If tags do not mark spans, each token is one.
        """
        if not self.scheme:
            tokens = np.arange(len(self.scores))
            marginals = self.encoder.tag_confidences(self._posterior.marginals())
            probabilities = marginals[tokens, self._best].astype(np.float64)
            kept = tokens[probabilities >= (least or 0)]
            return Likely(Runs(self._best[kept], kept, kept + 1), probabilities[kept])
        if least is None:
            runs = Runs.among(self._best)
            return Likely(runs, self.encoder.span_confidences(self._posterior.of_runs(runs)))
        runs, probabilities = self._posterior.likely_spans(_LEAST_LIKELY)
        confidences = self.encoder.span_confidences(probabilities)
        is_kept = confidences >= least
        return Likely(Runs(*(array[is_kept] for array in runs)), confidences[is_kept])

    def tags(self, least: float | None) -> list[Any]:
        """Return each token's tag.

        With a minimum confidence `least`, the tags mark the spans that reach it. If tags do not
        mark spans, a tag that does not reach it is None.
        """
        if self.scheme and least is not None:
            states = np.zeros(len(self.scores), np.int32)
            tokens, in_spans = self.spans(least).runs.members()
            states[tokens] = in_spans
            return list(self.scheme.tags(states, self.lengths).tolist())
        if self.scheme:
            return list(self.scheme.tags(self._best, self.lengths).tolist())
        tags = self.encoder.classes[self._best]
        if least is not None:
            tags = tags.astype(object)
            tags[self.spans(None).probabilities < least] = None
        return list(tags.tolist())

    def probabilities(self) -> Array:
        """Return a row for each token, with a column for each of the data's own tags."""
        return self.encoder.tag_confidences(self._uncalibrated())

    def _uncalibrated(self) -> Array:
        states = self._posterior.marginals().astype(np.float64)
        if not self.scheme:
            return np.asarray(states / states.sum(axis=1, keepdims=True))
        columns = self.scheme.columns(self.encoder.classes.tolist())
        # A last column takes "O", if the data lack it.
        probabilities = np.zeros((len(states), len(self.encoder.classes) + 1))
        tokens = np.arange(len(states))
        # In IOB1 a tag depends on the span before it, which is taken from the best sequence.
        chosen = columns[self.scheme.spellings(self._best, self.lengths)]
        probabilities[tokens, chosen] = states[tokens, self._best]
        states[tokens, self._best] = 0
        # Every other state counts for its tag in the plain context, where no span touches it.
        for state, column in enumerate(columns[::4]):
            probabilities[:, column] += states[:, state]
        of_tags = probabilities[:, :-1]
        return np.asarray(of_tags / of_tags.sum(axis=1, keepdims=True).clip(1e-300))
