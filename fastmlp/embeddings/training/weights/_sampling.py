"""What training draws from the words' counts: which tokens are kept, and the noise words."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import Noise
from fastmlp.embeddings.training._settings import Settings

Frequencies = NDArray[np.float64]


class Sampling:
    """The tables for subsampling and negative sampling. A model caches them while they fit."""

    def __init__(self, counts: NDArray[Any], settings: Settings) -> None:
        self.counts = counts.copy()
        self.sample, self.exponent = settings.sample, settings.ns_exponent
        self.total = self._counts().sum()
        self.noise = Noise(noise := self._noise_weights())
        seen = self._counts()
        kept = self.keep_probabilities(slice(None)) * seen
        self._kept_total, self._noise_total = kept.sum(), noise.sum()
        self.kept_fraction = float(self._kept_total / self.total)
        self.median_uses = float(np.median(kept))  # in an epoch
        # This is measured before subsampling, which would make the counts of any corpus even.
        self.evenness = min(1.0, float(np.median(seen) / seen.mean()))
        self._ranking: tuple[int, Frequencies, NDArray[np.intp]] | None = None

    def fits(self, counts: NDArray[Any], settings: Settings) -> bool:
        """Return whether it was built from these."""
        same_settings = (settings.sample, settings.ns_exponent) == (self.sample, self.exponent)
        return same_settings and np.array_equal(counts, self.counts)

    def _counts(self, words: slice | NDArray[np.int64] = slice(None)) -> NDArray[np.int64]:
        """Return these words' counts, taking one that was never seen as seen once."""
        return np.asarray(np.maximum(self.counts[words], 1), np.int64)

    def _noise_weights(self, words: slice = slice(None)) -> Frequencies:
        return np.asarray(self._counts(words).astype(np.float64) ** self.exponent)

    def keep_probabilities(self, words: slice | NDArray[np.int64]) -> Frequencies:
        """Return the probability that subsampling keeps each of these words."""
        counts, sample = self._counts(words), self.sample
        if not sample:
            return np.ones(len(counts))
        # From 1 up, `sample` is the count above which words begin to be dropped.
        threshold = sample * self.total if sample < 1 else sample * (3 + math.sqrt(5)) / 2
        ratio = threshold / counts
        return np.asarray(np.minimum(1.0, np.sqrt(ratio) + ratio))

    def update_frequencies(self, negatives: int, words: slice = slice(None)) -> Frequencies:
        """Return how often each word's row is updated for a token: as itself, and as noise."""
        kept = self.keep_probabilities(words) * self._counts(words)
        noise = self._noise_weights(words)
        return np.asarray(kept / self._kept_total + negatives * noise / self._noise_total)

    def ranking(self, negatives: int) -> tuple[Frequencies, NDArray[np.intp]]:
        """Return `update_frequencies`, and each word's place when the largest is first."""
        if self._ranking is None or self._ranking[0] != negatives:
            frequencies = self.update_frequencies(negatives)
            places = np.empty(len(frequencies), np.intp)
            places[np.argsort(-frequencies, kind="stable")] = np.arange(len(frequencies))
            self._ranking = negatives, frequencies, places
        return self._ranking[1:]
