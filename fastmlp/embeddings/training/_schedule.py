"""Word2Vec's step sizes, and how threads and replicas exchange their rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import MAX_BATCH, MAX_CONTEXT
from fastmlp.embeddings.training._settings import DocumentSettings, Settings
from fastmlp.embeddings.training.parallel._slices import Slices
from fastmlp.embeddings.training.weights._sampling import Sampling
from fastmlp.embeddings.training.weights._working_copy import padded

# A training whose alpha times epochs is under this takes larger steps. Tuned on English.
_SHORT_SKIP_GRAM = 0.125
# The same for CBOW, which learns more slowly. Tuned on English.
_SHORT_CBOW = 0.5
# The highest rate to which a short skip-gram run is raised. Tuned on one epoch of English.
_BRISK_SKIP_GRAM = 0.0325
# Subsampling that keeps less than this fraction of the tokens makes a skip-gram training count as
# shorter. The default `sample` keeps more of any real corpus. Checked on benchmarks/grid.py.
_USUAL_KEPT = 0.5
# A typical word's uses in a call, at alpha=0.025, from which larger steps only overfit. Tuned on
# the purchases and the graph of benchmarks/grid.py.
_ENOUGH_USES = 250
# The same for CBOW with hierarchical softmax, where larger steps help only on prose.
_ENOUGH_USES_CBOW_HS = 10
# The smallest multiple of gensim's step that skip-gram takes. Tuned on walks over graphs of 300 to
# 2,000 nodes.
_SLOWEST_SKIP_GRAM = 0.3
# Skip-gram may begin to slow down at the first evenness of the counts, and fully at the second.
# Prose has up to 0.3, purchases up to 0.7, and walks on a graph without hubs over 0.9.
_EVEN_COUNTS = (0.8, 0.9)
# A draw of negatives serves this many steps, since fetching their rows costs more than using them.
_NOISE_USES = 4

# Each thread keeps private copies of the most used ("hot") rows, and merges them into the shared
# matrix at intervals. A row's "patience" is the number of its uses between two merges.

# A thread's copies of one matrix hold this many floats for each thread that competes for them.
_HOT_FLOATS_PER_THREAD = 1 << 15
# They hold at most this many, about a core's cache. On two EPYC cores, this many is 5% slower.
_MOST_HOT_FLOATS = 1 << 18
# Other threads may use a hot row this often between merges, at alpha=0.025 and window=5.
_UNMERGED_USES = 32
# Each thread merges a row at least this many times in a call. Tuned on baskets.
_MERGES = 200
# The same for a row whose patience exceeds _UNMERGED_USES, so that its merges are damped. Tuned on
# English with 16 and 64 workers (benchmarks/many_cores.py), where 200 costs a tenth of the scores.
_DAMPED_MERGES = 3200
# A row with less patience than this, the uses of one token, gains nothing from a private copy.
_LEAST_PATIENCE = 6
# More patience than this gains nothing, since merging then takes next to no time.
_MOST_PATIENCE = 64
# With fewer steps in a batch, merging costs as much as writing to the shared rows does.
_MIN_BATCH = 32
# The same for a softmax, where every step writes the same rows, so that sharing them is slower.
_MIN_CROWDED_BATCH = 8
# Replicas' steps on a row are summed without damping up to this many uses, at alpha=0.025 and
# window=5. Skip-gram diverges at 250.
_SUMMED_USES = 70

# A token counts as this many uses of its input row, as in csrc/train/word2vec_slice.c.
INPUT_USES = 6
# FastText composes its words' vectors once for this many steps. A longer batch repeats more words,
# but its subwords leave the cache before they are written back. Tuned on English at dimension 100.
_COMPOSED_STEPS = 128


class Pace(NamedTuple):
    """A factor on `alpha`, and CBOW's exponent. See csrc/kernels/word2vec/word2vec.h."""

    rate_per_alpha: float
    power: float


def plan_pace(settings: Settings, sampling: Sampling) -> Pace:
    """Plan from the training's length, and from how much of it the typical word gets.

    In prose that word is rare, and gensim's steps leave it undertrained in a short run. In walks
    over a graph every node is common, and large steps fit single edges at the cost of communities.
    Stronger subsampling can only make the steps larger.
    """
    length = settings.alpha * settings.epochs
    if isinstance(settings, DocumentSettings):
        # Larger steps make up for shared negatives in a short run. Tuned on imdb and Reuters.
        return Pace(max(1.0, min(1.5, math.sqrt(0.5 / length))), 0.0)
    if settings.sg:
        # CBOW gets no such allowance. While its vectors are still nearly parallel, as they are
        # after few uses, larger steps make their nearest neighbours worse before they get better.
        length *= min(1.0, sampling.kept_fraction / _USUAL_KEPT)
    uses = sampling.median_uses * sampling.evenness**2 * length / 0.025

    def boost_for(most: float, short: float, enough_uses: float) -> float:
        return max(1.0, min(most, math.sqrt(short / length), math.sqrt(enough_uses / uses)))

    if settings.sg:
        if not settings.shared_negatives:
            return Pace(1.0, 0.5)
        # Shared windows make steps noisier, which slows the start and brings overfitting sooner.
        boost = boost_for(_BRISK_SKIP_GRAM / settings.alpha, _SHORT_SKIP_GRAM, _ENOUGH_USES)
        # A window narrower than the default trains fewer pairs at each use.
        full_uses = uses * min(1.0, (settings.window or 5) / 5)
        if full_uses > _ENOUGH_USES:
            slowest = float(np.interp(sampling.evenness, _EVEN_COUNTS, (1.0, _SLOWEST_SKIP_GRAM)))
            boost = max(slowest, _ENOUGH_USES / full_uses)
        return Pace(boost, 0.5)
    if settings.hs:
        boost = boost_for(1.2, _SHORT_CBOW, _ENOUGH_USES_CBOW_HS)
    else:
        boost = boost_for(2.0, _SHORT_CBOW, _ENOUGH_USES)
    # The gradient itself learns similarity sooner, and gensim's steps end with better analogies and
    # communities. Only the gradient keeps inputs and outputs at one scale, as adding them needs.
    return Pace(boost, 0.5 if settings.add_outputs else 0.5 * (boost - 1) ** 2)


def _relative_rate(settings: Settings) -> float:
    """Return the highest rate as a multiple of the default, and at least 1."""
    return max(settings.alpha, settings.min_alpha, 0.025) / 0.025


def _relative_step(settings: Settings, reach: int) -> float:
    """Return how far one use moves a row, as a multiple of the default."""
    return _relative_rate(settings) * max(1, reach / 5)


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
        1, int(MAX_CONTEXT / _relative_rate(settings) / max(1, settings.noise_words / 32))
    )
    return Sharing(step_context, _NOISE_USES)


class Merging(NamedTuple):
    """When threads merge their copies of the hot rows, as csrc/train/hot_rows.h defines it."""

    patience: NDArray[np.uint32]  # of each hot row
    summed_uses: float
    batch_steps: int


NO_HOT_ROWS = Merging(np.zeros(0, np.uint32), 1, MAX_BATCH)


def plan_merging(settings: Settings, workers: int, slices: Slices, sampling: Sampling) -> Merging:
    """Plan for the threads that share one set of weights.

    A merge after many uses is damped, which wastes part of their steps. So a row's patience grows
    with its uses in the whole call. The commonest rows, which threads contend for, get the most.
    """
    if workers == 1:
        return NO_HOT_ROWS
    # Replicas gather all copies after every round, so they have few.
    floats = min(_HOT_FLOATS_PER_THREAD * (1 if slices.n_replicas else workers), _MOST_HOT_FLOATS)
    most = None if settings.loss else max(1, floats // padded(settings.output_size))
    frequencies = sampling.update_frequencies(max(5, settings.noise_words), slice(most))
    if settings.hs:  # Node i is met about once in i steps.
        frequencies = np.maximum(frequencies, 1 / np.arange(1, len(frequencies) + 1))
    pressure = (workers - 1) * _relative_step(settings, slices.reach)
    uses = frequencies * len(slices.span) * settings.epochs / pressure
    undamped = np.minimum(uses / _MERGES, _UNMERGED_USES / pressure)
    patience = np.maximum(undamped, uses / _DAMPED_MERGES)
    batch = min(int(patience.max() / frequencies.max()), MAX_BATCH)
    if batch < (_MIN_CROWDED_BATCH if settings.hs or settings.loss else _MIN_BATCH):
        return NO_HOT_ROWS
    if not settings.loss:
        patience = patience[: np.flatnonzero(patience >= _LEAST_PATIENCE).max(initial=-1) + 1]
    patience = np.clip(patience, 1, _MOST_PATIENCE).astype(np.uint32)
    return Merging(patience, _SUMMED_USES / pressure, batch) if len(patience) else NO_HOT_ROWS


def composed_steps(settings: Settings, workers: int, reach: int, overlap: float) -> int:
    """Return the longest batch whose changes to shared subwords may simply be summed."""
    if not overlap:
        return MAX_BATCH
    per_step = workers * overlap * INPUT_USES * update_cost(settings, reach)
    return max(1, min(_COMPOSED_STEPS, int(1 / per_step)))


def update_cost(settings: Settings, reach: int) -> float:
    """Return one update of a row, as a fraction of the most that replicas may simply sum."""
    return _relative_step(settings, reach) / _SUMMED_USES
