"""Tells when Word2Vec's weights are running away."""

import math
from typing import NamedTuple

from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training.weights._transaction import Transaction
from fastmlp.embeddings.training.weights._working_copy import check_finite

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
    """Checks that raise FloatingPointError, naming the rate. They look at the rows in use."""

    def __init__(self, settings: Settings, untrained_loss: float, weights: Transaction) -> None:
        self.settings, self.untrained_loss, self.weights = settings, untrained_loss, weights
        # A callback or a checkpoint may have changed the rows since they were noted.
        self.largest_given = check_finite(weights.largest_now())

    def _largest_at_start(self) -> float:
        return max(self.largest_given, check_finite(self.weights.largest_before()))

    def check_slice(self, totals: SliceTotals) -> None:
        """Raise if a slice's loss shows that the weights have run away."""
        if not totals.loss <= _DIVERGED_SLICE * self.untrained_loss * totals.examples + 1:
            self._largest_at_start()  # The rate is not to blame for a nan that was there before.
            raise self._diverged(f"the loss reached {totals.mean_loss:.3g}")

    def check_epoch(self, totals: SliceTotals) -> None:
        """Raise if an epoch's loss shows it.

        A trained model can also be confidently wrong about a new text, with its weights at rest.
        """
        is_high = totals.mean_loss > _DIVERGED_EPOCH * self.untrained_loss + 1e-3
        if is_high and not self.weights.largest_now() <= _GROWN_WEIGHT * self._largest_at_start():
            raise self._diverged(
                f"the loss is {totals.mean_loss:.3g} ({self.untrained_loss:.3g} untrained)"
            )

    def check_weights(self) -> None:
        """Raise if the weights themselves show it."""
        limit = _DIVERGED_WEIGHT * max(1.0, self._largest_at_start())
        if not (largest := self.weights.largest_now()) <= limit:
            raise self._diverged(f"weights reached {largest:.3g}")

    def _diverged(self, symptom: str) -> FloatingPointError:
        settings = self.settings
        name = "min_alpha" if settings.min_alpha > settings.alpha else "alpha"
        return FloatingPointError(
            f"training diverged: {symptom}. Lower the learning rate, "
            f"{name}={getattr(settings, name):g}"
        )
