"""Word2Vec's sampling rates, step sizes, and how threads and replicas exchange their rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import MAX_BATCH, MAX_CONTEXT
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


def keep_probabilities(counts: NDArray[np.int64], sample: float) -> NDArray[np.float64]:
    """Return the chance that subsampling keeps each word."""
    if not sample:
        return np.ones(len(counts))
    # From 1 up, `sample` is the count above which words begin to be dropped.
    threshold = sample * counts.sum() if sample < 1 else sample * (3 + math.sqrt(5)) / 2
    ratio = threshold / counts
    return np.minimum(1.0, np.sqrt(ratio) + ratio)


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


def plan_merging(
    settings: Settings,
    workers: int,
    reach: int,
    kept: NDArray[np.float64],
    noise: NDArray[np.float64],
) -> Merging:
    """Plan from how often each word is kept, and drawn as noise.

    Threads that each push a stale row the same way overshoot together, so the more threads and
    the larger the steps, the sooner they merge. Where that would be too often, they share every
    row instead.
    """
    uses = int(_UNMERGED_USES / (workers * _strength(settings, reach)))
    busiest = (kept / kept.sum() + settings.noise_words * noise / noise.sum()).max()
    batch = min(int(uses / busiest), MAX_BATCH)
    if settings.hs:  # every step uses the root
        batch = min(batch, _ROOT_PATIENCE * uses)
    # Where every step writes the same rows, sharing them is slow enough to justify short batches.
    shortest = _MIN_CROWDED_BATCH if settings.hs or settings.loss else _MIN_BATCH
    if workers == 1 or uses < 2 or batch < shortest:
        return Merging(0, 1, MAX_BATCH)
    return Merging(len(kept) if settings.loss else min(_HOT_ROWS, len(kept)), uses, batch)


def wear_per_token(
    settings: Settings, reach: int, kept: NDArray[np.float64], noise: NDArray[np.float64]
) -> dict[str, NDArray[np.float64]]:
    """Return how much a token uses each row of each matrix, as a share of what may be summed."""
    unit = _strength(settings, reach) / _SUMMED_USES
    # An input row meets as many outputs as an output row is drawn, whatever the loss.
    words = unit * (kept / kept.sum() + max(5, settings.noise_words) * noise / noise.sum())
    # Node i is met about once in i steps, and its answer is rarely as certain as a word's.
    return {"inputs": words, "outputs": words, "nodes": unit * 6 / np.arange(1, len(kept) + 1)}
