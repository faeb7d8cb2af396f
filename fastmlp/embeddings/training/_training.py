"""Runs Word2Vec's epochs over an encoded corpus, on padded copies of the weights."""

import itertools
import math
from collections.abc import Callable, Mapping
from functools import partial, reduce

import numpy as np

from fastmlp._native.word2vec import ALWAYS_KEEP, LINE_FLOATS, Model, Noise, Trainer, tree_depth
from fastmlp._team import Team
from fastmlp._threads import run_slices
from fastmlp.embeddings.training import _replicas
from fastmlp.embeddings.training._divergence import Guard, Tally
from fastmlp.embeddings.training._model import Word2VecState
from fastmlp.embeddings.training._schedule import (
    keep_probabilities,
    plan_merging,
    plan_sharing,
    rate_per_alpha,
    wear_per_token,
)
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training._working_copy import WorkingCopy
from fastmlp.io._array_file import AnyArray
from fastmlp.text._corpus import Corpus

Rate = Callable[[float], float]

# A slice is at most this many ids, and about this many multiply-adds per product.
_SLICE_IDS = 1 << 17
_SLICE_WORK = 1 << 29
# A small corpus is still cut this finely, to reach every thread, and to merge replicas often.
_MIN_ROUNDS, _MIN_SLICE_IDS, _MIN_REPLICA_IDS = 64, 1 << 10, 1 << 7
# Ids read beyond a slice for each place in the window. Most may be rare or subsampled words.
_MARGIN_PER_WINDOW = 64
# The work on a sequence grows with the square of its length when the window is all of it.
MAX_WHOLE_SEQUENCE = 100_000


class Training:
    """A model's weights set up for the kernels, and a corpus. The model itself is only read.

    An epoch is `n_rounds` rounds. With one set of weights a round is one slice, and threads run
    ahead freely. With replicas it is a slice for each thread, and then a merge.
    """

    def __init__(
        self,
        model: Word2VecState,
        settings: Settings,
        corpus: Corpus,
        weights: Mapping[str, AnyArray],
        team: Team,
    ) -> None:
        self.model, self.settings, self.corpus, self.team = model, settings, corpus, team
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
        self.window = settings.window or corpus._longest_sentence
        self.reach = min(self.window, corpus._longest_sentence - 1)
        # The rows that a prediction visits at most, and its loss with all weights at zero.
        questions = settings.noise_words + bool(settings.noise_words)
        questions += tree_depth(model._tree, len(counts)) if settings.hs else 0
        self.outputs = max(1, len(counts) if settings.loss else questions)
        self.untrained_loss = (
            math.log(len(counts) + 1) if settings.loss else questions * math.log(2)
        )

        self.workers = team.count_workers(settings.workers)
        n_replicas = settings.count_replicas(team)
        # The threads that share each set of weights.
        self.sharers = self.workers // max(1, n_replicas)
        self.merging = plan_merging(settings, self.sharers, self.reach, kept_share * counts, noise)
        lay_out = partial(WorkingCopy, workers=self.sharers, hot_rows=self.merging.hot_rows)
        self.trained = [
            {name: lay_out(matrix) for name, matrix in weights.items()}
            for _ in range(max(1, n_replicas))
        ]
        self.copies, self.replicas = self.trained[0], None
        self._plan_rounds(bool(n_replicas))
        if n_replicas:
            self.copies = {name: WorkingCopy(matrix) for name, matrix in weights.items()}
            wear = wear_per_token(settings, self.reach, kept_share * counts, noise)
            wear = {name: wear[name] * corpus.n_tokens / self.n_rounds for name in weights}
            every_row = bool(settings.loss)
            self.replicas = _replicas.Replicas(self.copies, self.trained, wear, every_row, team)
        self.prepare()

    def _plan_rounds(self, merged: bool) -> None:
        """Cut this rank's ids into slices. Time does not affect them, so a seed repeats."""
        team, size = self.team, len(self.corpus._ids)
        # A corpus that every rank holds whole is divided here.
        parts, part = (team.size, team.rank) if self.corpus._team.size == 1 else (1, 0)
        self.span = range(size * part // parts, size * (part + 1) // parts)
        context = 2 * self.reach
        rows = context * self.outputs if self.settings.sg else context + self.outputs
        most = max(1, _SLICE_WORK // (rows * (self.settings.vector_size + LINE_FLOATS)))
        if not merged:
            self.length = min(most, _SLICE_IDS, max(size // _MIN_ROUNDS, _MIN_SLICE_IDS))
            self.n_rounds = -(-size // self.length)
            return
        own = -(-len(self.span) // self.workers)
        length = min(most, _replicas.ROUND_IDS, max(own // _MIN_ROUNDS, _MIN_REPLICA_IDS))
        self.n_rounds = max(team.gather(-(-own // length)))
        self.length = -(-own // self.n_rounds)

    def prepare(self) -> None:
        """Take in `copies` and the frozen words as they are now."""
        for replica in self.trained if self.replicas else ():
            for name, copy in replica.items():
                copy.shared[:] = self.copies[name].shared
        self.trainers = [self._trainer(replica) for replica in self.trained]
        self.settle()
        self.guard = Guard(self.settings, self.untrained_loss, self.copies.values())

    def _trainer(self, copies: _replicas.Copies) -> Trainer:
        settings, rows = self.settings, {name: copy.rows for name, copy in copies.items()}
        freedom = self.model.wv._freedom()
        of_copies = np.tile(freedom[: self.merging.hot_rows], 2 * self.sharers)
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
        return Trainer(
            kernel_model,
            self.noise,
            self.model._tree,
            self.row_of,
            self.keep,
            window=self.window,
            shrink_windows=settings.shrink_windows and settings.window is not None,
            workers=self.sharers,
            **plan_sharing(settings)._asdict(),
            **self.merging._asdict(),
        )

    def settle(self) -> None:
        """Gather the threads' own copies of the hot rows."""
        for trainer in self.trainers:
            trainer.merge_hot_rows()

    def rate(self, epochs_done: float) -> float:
        """Return the kernel's rate at this point of the call."""
        settings, done = self.settings, epochs_done / self.settings.epochs
        alpha = settings.alpha + done * (settings.min_alpha - settings.alpha)
        return alpha * rate_per_alpha(settings)

    def sweep(
        self,
        stream: int,
        rate: Rate,
        report: Callable[[Tally], object],
        start: int = 0,
        pause: Callable[[], bool] = bool,
    ) -> int:
        """Go through the corpus from round `start`, at ``rate(share done)``, reporting in order.

        Return the rounds done: all, unless `pause` said so. `copies` then hold every change.
        """
        train, done = partial(self._train_slice, stream, rate), start
        if self.replicas:
            return self._sweep_replicas(self.replicas, train, report, start, pause)

        def collect(tally: Tally) -> None:
            nonlocal done
            done += 1
            report(tally)

        rounds = range(start, self.n_rounds)
        wanted = itertools.takewhile(lambda number: number == start or not pause(), rounds)
        run_slices(train, wanted, self.workers, collect)
        return done

    def _sweep_replicas(
        self,
        replicas: _replicas.Replicas,
        train: Callable[[int, int], Tally],
        report: Callable[[Tally], object],
        start: int,
        pause: Callable[[], bool],
    ) -> int:
        repeats = max(self.team.gather(self.sharers)) == 1
        for done in range(start + 1, self.n_rounds + 1):
            own: list[Tally] = []
            slices = range((done - 1) * self.workers, done * self.workers)
            run_slices(train, slices, self.workers, own.append)
            tallies, pauses = zip(
                *self.team.gather((reduce(Tally.plus, own), pause())), strict=True
            )
            report(reduce(Tally.plus, tallies))
            due = replicas.due(done)
            # An extra merge would change the result, so a repeatable run waits for a full one.
            on_time = due == replicas.n_rows or not repeats
            stop = done == self.n_rounds or (any(pauses) and on_time)
            self.settle()
            replicas.merge(replicas.n_rows if stop else due)
            self.settle()
            if stop:
                break
        return done

    def _train_slice(self, stream: int, rate: Rate, worker: int, number: int) -> Tally:
        corpus, span = self.corpus, self.span
        part = span[number * self.length : (number + 1) * self.length]
        if not part:
            return Tally()
        margin = min(_MARGIN_PER_WINDOW * self.window, corpus._longest_sentence)
        first = max(0, part.start - margin)
        key = (stream, number, self.team.rank) if self.team.rank else (stream, number)
        seed = np.random.SeedSequence(self.settings.seed, spawn_key=key).generate_state(
            1, np.uint64
        )
        result = self.trainers[number % len(self.trainers)].train(
            worker % self.sharers,
            corpus._ids[first : part.stop + margin],
            part.start - first,
            part.stop - first,
            rate((part.start - span.start) / len(span)),
            rate((part.stop - span.start) / len(span)),
            int(seed[0]),
        )
        before, after = (
            at * corpus._own_tokens // len(corpus._ids) for at in (part.start, part.stop)
        )
        return Tally(*result, after - before)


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
