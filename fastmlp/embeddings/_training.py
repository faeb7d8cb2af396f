"""Runs Word2Vec's epochs over an encoded corpus, on padded copies of the weights."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmlp._cores import count_workers
from fastmlp._native.word2vec import ALWAYS_KEEP, LINE_FLOATS, Model, Noise, Trainer, tree_depth
from fastmlp._threads import run_slices
from fastmlp.embeddings._model import Word2VecState
from fastmlp.embeddings._schedule import (
    keep_probabilities,
    plan_merging,
    plan_sharing,
    rate_per_alpha,
)
from fastmlp.embeddings._settings import Settings
from fastmlp.embeddings._working_copy import WorkingCopy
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
# The work on a sequence grows with the square of its length when the window is all of it.
MAX_WHOLE_SEQUENCE = 100_000


class Tally(NamedTuple):
    """What some slices came to."""

    loss: float = 0.0
    examples: int = 0  # pairs for skip-gram, and centre words with a context for CBOW
    words: int = 0  # tokens left after min_count and subsampling
    tokens: int = 0

    def plus(self, other: "Tally") -> "Tally":
        """Return the sum."""
        return Tally._make(a + b for a, b in zip(self, other, strict=True))

    @property
    def mean_loss(self) -> float:
        """The loss for each example."""
        return self.loss / self.examples if self.examples else math.nan


class Training:
    """A model's weights set up for the kernels, and a corpus. The model itself is only read."""

    def __init__(self, model: Word2VecState, settings: Settings, corpus: Corpus) -> None:
        self.model, self.settings, self.corpus = model, settings, corpus
        rows, ranks = corpus._vocabulary.find(model.wv.index_to_key)
        _check_corpus(corpus, len(rows), settings)
        # The tables end at the rarest known word: the kernel drops any id past them.
        self.row_of, self.keep = np.zeros((2, int(ranks.max()) + 1), np.uint32)
        self.row_of[ranks] = rows
        counts = model._counts()
        kept_share = keep_probabilities(counts, settings.sample)
        self.keep[ranks] = kept_share[rows] * ALWAYS_KEEP
        noise = counts.astype(np.float64) ** settings.ns_exponent
        self.noise = Noise(noise)

        self.workers = count_workers(settings.workers)
        self.window = settings.window or corpus._longest_sentence
        self.reach = min(self.window, corpus._longest_sentence - 1)
        self.merging = plan_merging(settings, self.workers, self.reach, kept_share * counts, noise)
        self.copies = {
            name: WorkingCopy(model._matrix(name), self.workers, self.merging.hot_rows)
            for name in settings.matrices
        }
        # The rows that a prediction visits at most, and its loss with all weights at zero.
        questions = settings.noise_words + bool(settings.noise_words)
        questions += tree_depth(model._tree, len(counts)) if settings.hs else 0
        self.outputs = max(1, len(counts) if settings.loss else questions)
        self.untrained_loss = (
            math.log(len(counts) + 1) if settings.loss else questions * math.log(2)
        )
        self.prepare()

    def prepare(self) -> None:
        """Take in the weights and the frozen words as they are now."""
        settings, rows = self.settings, {name: copy.rows for name, copy in self.copies.items()}
        freedom = self.model.wv._freedom()
        of_copies = np.tile(freedom[: self.merging.hot_rows], 2 * self.workers)
        kernel_model = Model(
            rows["inputs"],
            rows.get("outputs"),
            settings.vector_size,
            settings.noise_words,
            "skip_gram" if settings.sg else "cbow_mean" if settings.cbow_mean else "cbow_sum",
            nodes=rows.get("nodes"),
            freedom=np.append(freedom, of_copies) if np.any(freedom != 1) else None,
            softmax_words=len(freedom) if settings.loss else 0,
        )
        self.trainer = Trainer(
            kernel_model,
            self.noise,
            self.model._tree,
            self.row_of,
            self.keep,
            window=self.window,
            shrink_windows=settings.shrink_windows and settings.window is not None,
            workers=self.workers,
            **plan_sharing(settings)._asdict(),
            **self.merging._asdict(),
        )
        self.trainer.merge_hot_rows()
        largest = self._largest_weight()
        if not math.isfinite(largest):
            raise ValueError("the model's vectors hold nan or infinity")
        self.weight_limit = _DIVERGED_WEIGHT * max(1.0, largest)

    def _largest_weight(self) -> float:
        return float(np.max([copy.largest() for copy in self.copies.values()]))

    def _slice_length(self) -> int:
        """Return the ids in a slice. Neither threads nor time affect it, so a seed repeats."""
        context = 2 * self.reach
        rows = context * self.outputs if self.settings.sg else context + self.outputs
        length = _SLICE_WORK // (rows * (self.settings.vector_size + LINE_FLOATS))
        fair_share = max(self.corpus._ids.size // _MIN_SLICES, _MIN_SLICE_IDS)
        return max(1, min(length, fair_share, _SLICE_IDS))

    def rate(self, epochs_done: float) -> float:
        """Return the kernel's rate at this point of the call."""
        settings, done = self.settings, epochs_done / self.settings.epochs
        alpha = settings.alpha + done * (settings.min_alpha - settings.alpha)
        return alpha * rate_per_alpha(settings)

    def sweep(
        self, stream: int, rate: Callable[[float], float], report: Callable[[Tally], object]
    ) -> None:
        """Go through the corpus once, at ``rate(share done)``, reporting each slice in order."""
        ids, length = self.corpus._ids, self._slice_length()
        margin = min(_MARGIN_PER_WINDOW * self.window, self.corpus._longest_sentence)

        def tokens_before(position: int) -> int:
            return position * self.corpus.n_tokens // ids.size

        def train(worker: int, start: int) -> Tally:
            stop, first = min(start + length, ids.size), max(0, start - margin)
            seeds = np.random.SeedSequence(self.settings.seed, spawn_key=(stream, start // length))
            seed = int(seeds.generate_state(1, np.uint64)[0])
            part, rates = ids.read(first, stop + margin), (start / ids.size, stop / ids.size)
            result = self.trainer.train(
                worker, part, start - first, stop - first, rate(rates[0]), rate(rates[1]), seed
            )
            return Tally(*result, tokens_before(stop) - tokens_before(start))

        run_slices(train, range(0, ids.size, length), self.workers, report)

    def check_slice(self, tally: Tally) -> None:
        """Raise if a slice's loss shows that the weights have run away."""
        if not tally.loss <= _DIVERGED_SLICE * self.untrained_loss * tally.examples + 1:
            raise self._diverged(f"the loss reached {tally.mean_loss:.3g}")

    def check_epoch(self, tally: Tally) -> None:
        """Raise if an epoch's loss shows it."""
        if tally.mean_loss > _DIVERGED_EPOCH * self.untrained_loss + 1e-3:
            raise self._diverged(
                f"the loss is {tally.mean_loss:.3g} ({self.untrained_loss:.3g} untrained)"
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


def _check_corpus(corpus: Corpus, n_known: int, settings: Settings) -> None:
    if not n_known:
        raise ValueError(
            f"none of the corpus's {corpus.n_tokens:,} tokens is in the model's vocabulary"
        )
    if corpus._longest_sentence < 2:
        raise ValueError(
            f"each of the {corpus.n_sentences:,} sentences is a single token, so no word has "
            "a context; a sentence is a list of tokens, or a line with spaces between them"
        )
    if settings.window is None and corpus._longest_sentence > MAX_WHOLE_SEQUENCE:
        raise ValueError(
            f"window=None takes sequences of at most {MAX_WHOLE_SEQUENCE:,} tokens, and one has "
            f"{corpus._longest_sentence:,}; give the window a size"
        )
