"""The rows and labels of every line, hashed once, and kept on disk in shuffled pieces.

Each run of lines is shuffled and cut into as many stretches as there are pieces. A piece is the
same stretch of every run, so it is a uniform sample of the file, in whatever order the lines came.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from fastmlp._native.fasttext_lines import Encoder
from fastmlp._native.network import Examples
from fastmlp.io._formats.array_file import ArrayFile
from fastmlp.network._batches import Cutting, Part, Piece
from fastmlp.network._network import Indices
from fastmlp.training.fasttext._lines import Lines

# Multiply-adds in the forward pass of a piece, which then takes some milliseconds to train.
_PIECE_WORK = 1 << 25
# A thread gets at least this many pieces of an epoch, so that none waits long for the others.
_PIECES_PER_WORKER = 8
# Whatever those two rules ask for, a piece has at least this many lines.
_LEAST_LINES = 128
# A piece also takes at least this many tokens from each run, so that reads from disk stay long.
_LEAST_READ = 1 << 12


def count_pieces(lines: Lines, work: float, workers: int) -> int:
    """Return the number of pieces for an epoch of `work` multiply-adds."""
    wanted = math.ceil(max(work / _PIECE_WORK / workers, _PIECES_PER_WORKER)) * workers
    most = lines.n_lines // _LEAST_LINES
    if lines.n_runs > 1:
        most = min(most, lines.n_tokens // lines.n_runs // _LEAST_READ)
    return max(1, min(wanted, most))


class StoredBags:
    """The `Batches` of the lines that have a label.

    `check` is called between pieces, and may raise to end the work.
    """

    def __init__(
        self,
        lines: Lines,
        encoder: Encoder,
        n_pieces: int,
        rng: np.random.Generator,
        check: Callable[[], None],
    ) -> None:
        self._encoder, self._check = encoder, check
        self._records = ArrayFile.temporary(None, np.int32)
        self._sizes = np.zeros(n_pieces, np.int64)
        self.n_unlabelled = 0
        edges = []
        for tokens, starts, stops in lines.runs():
            check()
            order = rng.permutation(len(starts))
            records, places = encoder.encode(tokens, starts[order], stops[order])
            places = np.append(0, places[1:][np.diff(places) > 0])
            count = len(places) - 1
            self.n_unlabelled += len(order) - count
            # The random offset spreads runs that have fewer lines than there are pieces.
            cuts = (np.arange(n_pieces + 1) * count + rng.integers(n_pieces)) // n_pieces
            edges.append(self._records.append(records) + places[cuts])
            self._sizes += np.diff(cuts)
        self._edges, self._pieces = np.array(edges), np.flatnonzero(self._sizes)
        self.n_rows = int(self._sizes.sum())
        self.weight = float(self.n_rows)

    @property
    def n_pieces(self) -> int:
        """How many pieces have lines."""
        return len(self._pieces)

    def _examples(self, piece: int) -> Examples:
        stretches = [self._records[a:b] for a, b in self._edges[:, piece : piece + 2].tolist()]
        records = np.concatenate(stretches) if len(stretches) > 1 else stretches[0]
        entries = [(*lists, None) for lists in self._encoder.unpack(records)]
        return Examples(self._sizes[piece], None, entries)

    def _part(self, piece: int, order: Indices) -> Part:
        return Part(self._examples(piece), order)

    def epoch(self, rng: np.random.Generator, cutting: Cutting) -> Iterator[Piece]:
        """Give the pieces in a new order, and the lines of each too."""
        for piece in rng.permutation(self._pieces).tolist():
            self._check()
            order = rng.permutation(self._sizes[piece]).astype(np.int64, copy=False)
            yield Piece(len(order), partial(self._part, piece, order))

    @cached_property
    def _sample(self) -> Part:
        examples = self._examples(self._pieces[0])
        return Part(examples, np.arange(examples.n_rows, dtype=np.int64))

    def sample(self) -> Part:
        """Return the first piece."""
        return self._sample
