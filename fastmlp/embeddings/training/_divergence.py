"""Tells when Word2Vec's weights are running away."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training.weights._working_copy import WorkingCopy

# Training has diverged if a slice's loss is this many times an untrained model's.
_DIVERGED_SLICE = 50
# An epoch's loss counts as high at this many times an untrained model's.
_DIVERGED_EPOCH = 2
# Training has diverged if a weight is this many times the largest at the start.
_DIVERGED_WEIGHT = 1000
# A weight counts as having grown at this many times the largest at the start.
_GROWN_WEIGHT = 2


class SliceTotals(NamedTuple):
    """The loss and the counts of some slices."""

    loss: float = 0.0
    examples: int = 0  # pairs for skip-gram, and centre words with a context for CBOW
    words: int = 0  # tokens left after min_count and subsampling
    tokens: int = 0

    def plus(self, other: "SliceTotals") -> "SliceTotals":
        """Return the sum."""
        return SliceTotals._make(a + b for a, b in zip(self, other, strict=True))

    @property
    def mean_loss(self) -> float:
        """The loss for each example."""
        return self.loss / self.examples if self.examples else math.nan


class Guard:
    """Checks that raise FloatingPointError, naming the rate."""

    def __init__(
        self, settings: Settings, untrained_loss: float, copies: Iterable[WorkingCopy]
    ) -> None:
        self.settings, self.untrained_loss, self.copies = settings, untrained_loss, list(copies)
        if not math.isfinite(largest := self._largest_weight()):
            raise ValueError("the model's vectors hold nan or infinity")
        self.grown_weight = _GROWN_WEIGHT * largest
        self.weight_limit = _DIVERGED_WEIGHT * max(1.0, largest)

    def _largest_weight(self) -> float:
        return float(np.max([copy.largest() for copy in self.copies]))

    def check_slice(self, totals: SliceTotals) -> None:
        """Raise if a slice's loss shows that the weights have run away."""
        if not totals.loss <= _DIVERGED_SLICE * self.untrained_loss * totals.examples + 1:
            raise self._diverged(f"the loss reached {totals.mean_loss:.3g}")

    def check_epoch(self, totals: SliceTotals) -> None:
        """Raise if an epoch's loss shows it.

        A trained model can also be confidently wrong about a new text, with its weights at rest.
        """
        is_high = totals.mean_loss > _DIVERGED_EPOCH * self.untrained_loss + 1e-3
        if is_high and not self._largest_weight() <= self.grown_weight:
            raise self._diverged(
                f"the loss is {totals.mean_loss:.3g} ({self.untrained_loss:.3g} untrained)"
            )

    def check_weights(self) -> None:
        """Raise if the weights themselves show it."""
        if not self._largest_weight() <= self.weight_limit:
            raise self._diverged(f"weights reached {self._largest_weight():.3g}")

    def _diverged(self, symptom: str) -> FloatingPointError:
        settings = self.settings
        name = "min_alpha" if settings.min_alpha > settings.alpha else "alpha"
        return FloatingPointError(
            f"training diverged: {symptom}. Lower the learning rate, "
            f"{name}={getattr(settings, name):g}"
        )
