"""Cuts a corpus into the slices that threads train on. The cuts never depend on timing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import LINE_FLOATS
from fastmlp._util.ragged import Ragged
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training.parallel._ranks import Ranks
from fastmlp.embeddings.training.parallel._replicas import ROUND_IDS
from fastmlp.embeddings.training.weights._weights import ExtraInputs
from fastmlp.text._encoded_text import EncodedText

# A slice has at most this many ids.
_SLICE_IDS = 1 << 17
# It also takes at most about this many multiply-adds in each matrix product.
_SLICE_WORK = 1 << 29
# A small corpus is still cut into this many rounds, to reach every thread and merge replicas often.
_MIN_ROUNDS = 64
# That never makes a slice shorter than this many ids.
_MIN_SLICE_IDS = 1 << 10
# The same for a replica's slice.
_MIN_REPLICA_IDS = 1 << 7
# Each thread gets this many slices an epoch, since at its end they wait about half a slice.
_SLICES_PER_THREAD = 4
# Starting a slice holds the GIL for about 0.3 ms, so it spans one more round per this many threads.
_THREADS_PER_ROUND = 8
# Ids read beyond a slice for each place in the window. Most may be rare or subsampled words.
_MARGIN_PER_WINDOW = 64
# The work on a sequence grows with the square of its length when the window is all of it.
MAX_WHOLE_SEQUENCE = 100_000


class TextSlice(NamedTuple):
    """The centre words are ``ids[begin:end]``, and those on either side serve as context."""

    ids: NDArray[np.uint32]
    begin: int
    end: int
    seed: int
    fractions_done: tuple[float, float]  # of the epoch, before it and after
    n_tokens: int
    tags: Ragged | None

    @property
    def tag_lists(self) -> tuple[NDArray[np.int64], NDArray[np.uint32]] | None:
        """The tags as the kernels take them."""
        return None if self.tags is None else (self.tags.offsets, self.tags.members)


class Slices:
    """One rank's part of an epoch, as `n_rounds` rounds of `per_round` slices.

    With one set of weights, threads run ahead freely. The rounds then do not depend on their
    number, since a checkpoint counts rounds, and many threads take `rounds_at_once` as one slice.
    With replicas a round is a slice for each thread, and then a merge. A prediction visits at most
    `outputs` rows.
    """

    def __init__(
        self,
        text: EncodedText,
        settings: Settings,
        outputs: int,
        ranks: Ranks,
        extra: ExtraInputs | None = None,
    ) -> None:
        self.extra = extra = extra or ExtraInputs()
        if not extra.per_window:
            _check_sentences(text, settings)
        self.text, self.seed, self.rank = text, settings.seed, ranks.rank
        self.workers, self.n_replicas = ranks.count_threads(settings)
        self.window = text.longest_sentence if settings.radius is None else settings.radius
        self.reach = min(self.window, text.longest_sentence - 1)
        # A corpus that every rank holds whole is divided here.
        parts, part = (ranks.size, ranks.rank) if text.n_shards == 1 else (1, 0)
        size = len(text.ids)
        self.span = range(size * part // parts, size * (part + 1) // parts)
        context = 2 * self.reach + extra.per_window
        rows = (context * outputs if settings.sg else context + outputs) + int(extra.per_token)
        most = max(1, _SLICE_WORK // (rows * (settings.output_size + LINE_FLOATS)))
        self.rounds_at_once = 1
        if self.n_replicas:
            per_worker = -(-len(self.span) // self.workers)
            length = min(most, ROUND_IDS, max(per_worker // _MIN_ROUNDS, _MIN_REPLICA_IDS))
            self.n_rounds = max(ranks.gather(-(-per_worker // length)))
            self.per_round = self.workers
            self.round_length = -(-per_worker // self.n_rounds) * self.workers
        else:
            self.round_length = min(most, _SLICE_IDS, max(size // _MIN_ROUNDS, _MIN_SLICE_IDS))
            self.n_rounds = -(-size // self.round_length)
            wanted = -(-_SLICES_PER_THREAD * self.workers // self.n_rounds)
            self.per_round = max(1, min(wanted, self.round_length // _MIN_SLICE_IDS))
            to_spare = self.n_rounds // (4 * _SLICES_PER_THREAD * self.workers)
            self.rounds_at_once = max(1, min(to_spare, self.workers // _THREADS_PER_ROUND))

    def _part(self, first: int, count: int) -> range:
        """Return the positions in some consecutive slices."""
        begin, end = (
            number * self.round_length // self.per_round for number in (first, first + count)
        )
        return self.span[begin:end]

    def numbers(self, first_round: int) -> range:
        """Return the slices from this round on."""
        return range(
            first_round * self.per_round, self.n_rounds * self.per_round, self.rounds_at_once
        )

    def read(self, stream: int, number: int) -> TextSlice | None:
        """Return a slice with its own seed in this random stream, or None if it is empty."""
        text, span = self.text, self.span
        part = self._part(number, self.rounds_at_once)
        if not part:
            return None
        # Slices that run side by side share one stretch of the rate's fall. Otherwise, with many
        # threads, some would still be at a high rate when training ends.
        wave = self.workers * self.rounds_at_once
        concurrent = self._part(number - number % wave, wave)
        margin = min(_MARGIN_PER_WINDOW * self.window, text.longest_sentence)
        first = max(0, part.start - margin)
        key = (stream, number, self.rank) if self.rank else (stream, number)
        (seed,) = np.random.SeedSequence(self.seed, spawn_key=key).generate_state(1, np.uint64)
        before, after = (at * text.shard_tokens // len(text.ids) for at in (part.start, part.stop))
        return TextSlice(
            text.ids[first : part.stop + margin],
            part.start - first,
            part.stop - first,
            int(seed),
            (
                (concurrent.start - span.start) / len(span),
                (concurrent.stop - span.start) / len(span),
            ),
            after - before,
            self.extra.tags_in(first, part.stop + margin),
        )


def _check_sentences(text: EncodedText, settings: Settings) -> None:
    if text.longest_sentence < 2:
        raise ValueError(
            f"each of the {text.n_sentences:,} sentences is a single token, so no word has "
            "a context; a sentence is a list of tokens, or a line with spaces between them. A "
            "table with one event in each row needs Corpus(table, group=) or --group"
        )
    if settings.window is None and text.longest_sentence > MAX_WHOLE_SEQUENCE:
        raise ValueError(
            f"window=None takes sequences of at most {MAX_WHOLE_SEQUENCE:,} tokens, and one has "
            f"{text.longest_sentence:,}; give the window a size"
        )
