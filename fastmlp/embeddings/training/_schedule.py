"""Word2Vec's step sizes, and how threads and replicas exchange their rows."""

import math
from typing import NamedTuple

from fastmlp._native.word2vec import MAX_BATCH, MAX_CONTEXT
from fastmlp.embeddings.training._sampling import Sampling
from fastmlp.embeddings.training._settings import Settings

# Steps that a set of negatives serves in CBOW, which spends much of its time fetching rows.
_CBOW_NOISE_USES = 4
# The other rows are rarely in another core's cache when they are needed.
_HOT_ROWS = 256
# Uses of a hot row, over all threads, that may pass unmerged at alpha=0.025 and window=5.
_UNMERGED_USES = 32
# With batches any shorter, merging costs as much as sharing the rows does.
_MIN_BATCH, _MIN_CROWDED_BATCH = 32, 8
# The top of the tree can wait this many times longer than a word's row, at no cost in scores.
_ROOT_PATIENCE = 3
# Uses of a row, over all replicas, whose steps may simply be summed. At alpha=0.025 and window=5.
# Skip-gram diverges at 250.
_SUMMED_USES = 70


def rate_per_alpha(settings: Settings) -> float:
    """Return the kernel's rate for an alpha of one.

    CBOW at gensim's pace stops well short in the default five epochs, so short runs go up to
    twice as fast. Long runs overfit when they do, and so does the tree.
    """
    if settings.sg:
        return 1.0
    most = 1.2 if settings.hs else 2.0
    return min(most, max(1.0, math.sqrt(0.5 / (settings.alpha * settings.epochs))))


def _boldness(settings: Settings) -> float:
    """Return the highest rate as a multiple of the default, and at least 1."""
    return max(settings.alpha, settings.min_alpha, 0.025) / 0.025


def _strength(settings: Settings, reach: int) -> float:
    """Return how far one use moves a row, as a multiple of the default."""
    return _boldness(settings) * max(1, reach / 5)


class Sharing(NamedTuple):
    """The context words that share a skip-gram step, and the steps that share negatives."""

    step_context: int
    noise_uses: int


def plan_sharing(settings: Settings) -> Sharing:
    """Plan how far one draw of negatives goes.

    A step moves each output row by the sum over its context words, so high rates, and many
    negatives, get short steps.
    """
    if not settings.shared_negatives:
        return Sharing(1, 1)
    step_context = max(
        1, int(MAX_CONTEXT / _boldness(settings) / max(1, settings.noise_words / 32))
    )
    return Sharing(step_context, 1 if settings.sg else _CBOW_NOISE_USES)


class Merging(NamedTuple):
    """How many rows each thread keeps a copy of, and when it merges them."""

    hot_rows: int
    uses_per_merge: int
    batch_steps: int


NO_HOT_ROWS = Merging(0, 1, MAX_BATCH)


def plan_merging(settings: Settings, workers: int, reach: int, sampling: Sampling) -> Merging:
    """Plan from how often each word is kept, and drawn as noise.

    Threads that each push a stale row the same way overshoot together, so the more threads and
    the larger the steps, the sooner they merge. Where that would be too often, they share every
    row instead.
    """
    if workers == 1:
        return NO_HOT_ROWS
    uses = int(_UNMERGED_USES / (workers * _strength(settings, reach)))
    busiest = sampling.update_shares(settings.noise_words).max()
    batch = min(int(uses / busiest), MAX_BATCH)
    if settings.hs:  # every step uses the root
        batch = min(batch, _ROOT_PATIENCE * uses)
    # Where every step writes the same rows, sharing them is slow enough to justify short batches.
    shortest = _MIN_CROWDED_BATCH if settings.hs or settings.loss else _MIN_BATCH
    if uses < 2 or batch < shortest:
        return NO_HOT_ROWS
    n_words = len(sampling.counts)
    return Merging(n_words if settings.loss else min(_HOT_ROWS, n_words), uses, batch)


def update_cost(settings: Settings, reach: int) -> float:
    """Return one update of a row, as a share of the most that replicas may simply sum."""
    return _strength(settings, reach) / _SUMMED_USES
