"""Runs Word2Vec's epochs over an encoded corpus, on padded copies of the weights."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import warn
from fastmlp._cores import count_workers
from fastmlp._native.word2vec import ALWAYS_KEEP, LINE_FLOATS, Model, Noise, Trainer
from fastmlp._threads import run_slices
from fastmlp.embeddings._schedule import (
    keep_probabilities,
    plan_merging,
    plan_sharing,
    rate_per_alpha,
)
from fastmlp.embeddings._settings import Settings
from fastmlp.embeddings._working_copy import Matrix, WorkingCopy
from fastmlp.text import Corpus

# A slice is at most this many ids, and about this many multiply-adds per product.
_SLICE_IDS = 1 << 17
_SLICE_WORK = 1 << 29
# A small corpus is still cut this finely, to reach every thread.
_MIN_SLICES, _MIN_SLICE_IDS = 64, 1 << 10
# Ids read beyond a slice for each place in the window. Most may be rare or subsampled words.
_MARGIN_PER_WINDOW = 64
# Losses, as multiples of an untrained model's, that mean the weights are running away.
_DIVERGED_SLICE, _DIVERGED_EPOCH = 50, 2
_DIVERGED_WEIGHT = 1000


class Training:
    """One call's training. The model's own weights change only in `copy_back`."""

    def __init__(
        self,
        settings: Settings,
        corpus: Corpus,
        keys: Sequence[str | int],
        counts: NDArray[np.int64],
        weights: tuple[Matrix, Matrix],
    ) -> None:
        self.settings, self.corpus = settings, corpus
        self.losses: list[float] = []
        self.words_trained = self.examples = 0

        rows, ranks = corpus._find(keys)
        if not len(rows):
            raise ValueError(
                f"none of the corpus's {corpus.n_tokens:,} tokens is in the model's vocabulary"
            )
        if corpus._longest_sentence < 2:
            raise ValueError(
                f"each of the {corpus.n_sentences:,} sentences is a single token, so no word has "
                "a context; a sentence is a list of tokens, or a line with spaces between them"
            )
        # The tables end at the rarest known word: the kernel drops any id past them.
        row_of, keep = np.zeros((2, int(ranks.max()) + 1), np.uint32)
        row_of[ranks] = rows
        kept_share = keep_probabilities(counts, settings.sample)
        keep[ranks] = kept_share[rows] * ALWAYS_KEEP
        noise = counts.astype(np.float64) ** settings.ns_exponent

        self.workers = count_workers(settings.workers)
        self.reach = min(settings.window, corpus._longest_sentence - 1)
        merging = plan_merging(settings, self.workers, self.reach, kept_share * counts, noise)
        self.weights = [WorkingCopy(matrix, self.workers, merging.hot_rows) for matrix in weights]
        largest = self._largest_weight()
        if not math.isfinite(largest):
            raise ValueError("the model's vectors hold nan or infinity")
        self.weight_limit = _DIVERGED_WEIGHT * max(1.0, largest)

        objective = (
            "skip_gram" if settings.sg else "cbow_mean" if settings.cbow_mean else "cbow_sum"
        )
        inputs, outputs = (copy.rows for copy in self.weights)
        self.trainer = Trainer(
            Model(inputs, outputs, settings.vector_size, settings.negative, objective),
            Noise(noise),
            row_of,
            keep,
            window=settings.window,
            shrink_windows=settings.shrink_windows,
            workers=self.workers,
            **plan_sharing(settings)._asdict(),
            **merging._asdict(),
        )

    def _largest_weight(self) -> float:
        return float(np.max([copy.largest() for copy in self.weights]))

    def _slice_length(self) -> int:
        """Return the ids in a slice. Neither threads nor time affect it, so a seed repeats."""
        context, outputs = 2 * self.reach, self.settings.negative + 1
        rows = context * outputs if self.settings.sg else context + outputs
        length = _SLICE_WORK // (rows * (self.settings.vector_size + LINE_FLOATS))
        fair_share = max(self.corpus._ids.size // _MIN_SLICES, _MIN_SLICE_IDS)
        return max(1, min(length, fair_share, _SLICE_IDS))

    def run(self, epochs_before: int, advance: Callable[[int, str], None]) -> None:
        """Train every epoch, reporting tokens done to `advance`."""
        for epoch in range(self.settings.epochs):
            self._run_epoch(epoch, epochs_before + epoch, advance)
        if not self._largest_weight() <= self.weight_limit:
            raise self._diverged(f"weights reached {self._largest_weight():.3g}")
        if not self.examples:
            if not self.settings.sample:
                raise ValueError("no sentence holds two words of the vocabulary")
            warn(
                f"nothing was learnt: min_count and subsampling left no two of the "
                f"{self.corpus.n_tokens:,} tokens in one sentence; try sample=0 and min_count=1"
            )

    def _run_epoch(self, epoch: int, stream: int, advance: Callable[[int, str], None]) -> None:
        settings, ids, length = self.settings, self.corpus._ids, self._slice_length()
        margin = min(_MARGIN_PER_WINDOW * settings.window, self.corpus._longest_sentence)
        untrained_loss = (1 + settings.negative) * math.log(2)
        total_loss, total_examples = 0.0, 0

        def rate(position: int) -> float:
            done = (epoch + position / ids.size) / settings.epochs
            alpha = settings.alpha + done * (settings.min_alpha - settings.alpha)
            return alpha * rate_per_alpha(settings)

        def tokens_before(position: int) -> int:
            return position * self.corpus.n_tokens // ids.size

        def train(worker: int, start: int) -> tuple[float, int, int, int]:
            stop, first = min(start + length, ids.size), max(0, start - margin)
            seeds = np.random.SeedSequence(settings.seed, spawn_key=(stream, start // length))
            seed = int(seeds.generate_state(1, np.uint64)[0])
            part = ids.read(first, stop + margin)
            result = self.trainer.train(
                worker, part, start - first, stop - first, rate(start), rate(stop), seed
            )
            return *result, tokens_before(stop) - tokens_before(start)

        def collect(result: tuple[float, int, int, int]) -> None:
            nonlocal total_loss, total_examples
            loss, examples, words, tokens = result
            if not loss <= _DIVERGED_SLICE * untrained_loss * examples:
                raise self._diverged(f"the loss reached {loss / examples:.3g}")
            total_loss += loss
            total_examples += examples
            self.words_trained += words
            mean = total_loss / max(1, total_examples)
            advance(tokens, f"epoch {epoch + 1}/{settings.epochs}, loss {mean:.3f}")

        run_slices(train, range(0, ids.size, length), self.workers, collect)
        mean_loss = total_loss / total_examples if total_examples else math.nan
        if mean_loss > _DIVERGED_EPOCH * untrained_loss:
            raise self._diverged(f"the loss is {mean_loss:.3g} ({untrained_loss:.3g} untrained)")
        self.examples += total_examples
        self.losses.append(mean_loss)

    def _diverged(self, symptom: str) -> FloatingPointError:
        settings = self.settings
        name = "min_alpha" if settings.min_alpha > settings.alpha else "alpha"
        return FloatingPointError(
            f"training diverged: {symptom}. Lower the learning rate, "
            f"{name}={getattr(settings, name):g}"
        )

    def copy_back(self, inputs: Matrix, outputs: Matrix) -> None:
        """Write the trained weights to the model's, freeing each copy before the next is made."""
        del self.trainer
        for matrix in (inputs, outputs):
            self.weights.pop(0).copy_to(matrix)
