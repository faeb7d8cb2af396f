"""Lets a call train the model's own matrices, and undoes it if it fails."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress

import numpy as np

from fastmlp._native.word2vec import JOURNAL_CLAIM, Journal
from fastmlp._util.memory import aligned_zeros, memory_limit
from fastmlp._util.threads import run_slices
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training.weights._weights import Weights, fingerprints_of
from fastmlp.embeddings.training.weights._working_copy import (
    Copies,
    Selection,
    WorkingRows,
    blocks_of,
    take_sums_apart,
)
from fastmlp.embeddings.vectors._keyed_table import replace_first_rows, update_scales
from fastmlp.embeddings.vectors._subwords import VectorMatrix
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.array_file import ArrayFile

# Old values go to disk if they and the weights could take more than this fraction of the memory.
_MEMORY_FRACTION = 0.5
# They stay in memory all the same if they cannot come to this many bytes.
_LEAST_ON_DISK = 48 << 20
# A token seldom reaches more rows of a matrix than this, as noise words, nodes or subwords.
_ROWS_PER_TOKEN = 32
# A pass over a matrix hands each thread this many rows at a time.
_ROWS_AT_ONCE = 1 << 16


class Transaction:
    """The `matrices` that one call trains in place, with `journals` of their rows' old values.

    Whatever writes to a row must have it noted first. The call ends with `keep` or with `undo`.
    """

    def __init__(
        self,
        weights: Weights,
        settings: Settings,
        names: Iterable[str],
        workers: int,
        n_tokens: int,
        folder: PathLike | None,
    ) -> None:
        self.weights, self.workers, self.sums = weights, workers, weights.sums
        self.originals = {name: weights[name] for name in names}
        self.vectors = weights.wv.vectors  # FastText's are not trained, but composed anew.
        self.matrices: Copies = {}
        self.journals: dict[str, Journal] = {}
        self.selection: Selection | None = None
        self.all_noted = False
        self.in_place: list[
            str
        ] = []  # The others are copies, and their originals stay as they are.
        self.held = ExitStack()
        on_disk = _needs_disk(self.originals.values(), n_tokens)
        for name, original in self.originals.items():
            # The user may have put in a matrix of another type, a read-only one, or one twice.
            matrix = np.require(original, np.float32, ["C", "A", "W", "E"])
            if any(np.may_share_memory(matrix, other.rows) for other in self.matrices.values()):
                matrix = matrix.copy()
            copies = None
            if np.may_share_memory(matrix, original):
                shape = len(matrix) + JOURNAL_CLAIM * workers, matrix.shape[1]
                copies = _room_on_disk(shape, folder) if on_disk else aligned_zeros(shape)
                self.in_place.append(name)
            start = settings.seed % 2**64, weights.first_random_rows.get(name, 0)
            self.matrices[name] = WorkingRows(matrix, matrix)
            self.journals[name] = Journal(matrix, copies, workers, *start)

    def _parts(self, names: Iterable[str]) -> list[tuple[Journal, int, int]]:
        return [
            (self.journals[name], start, min(n_rows, start + _ROWS_AT_ONCE))
            for name, n_rows in ((name, len(self.matrices[name].rows)) for name in names)
            for start in range(0, n_rows, _ROWS_AT_ONCE)
        ]

    def _note_every_row(self, names: Iterable[str]) -> None:
        def note(worker: int, part: tuple[Journal, int, int]) -> None:
            journal, start, stop = part
            journal.note(worker, np.arange(start, stop))

        run_slices(note, self._parts(names), self.workers)

    def note(self, selection: Selection | None) -> None:
        """Note the selected rows, or all."""
        if selection is None:
            self._note_every_row(self.matrices)
            self.all_noted = True
        for name, rows in (selection or {}).items():
            self.journals[name].note(0, rows)

    def open_journals(self) -> Mapping[str, Journal] | None:
        """Return the journals that training must tell of its rows, unless they have every row."""
        return None if self.all_noted else dict(self.journals)

    def open(self, selection: Selection | None) -> None:
        """Take apart any sums in the selected rows, or in all. Those rows must have been noted."""
        weights, self.selection = self.weights, selection
        if selection and weights.sums is not None:
            # A model that is saved meanwhile could not say which of its rows are sums.
            self.held.enter_context(weights.lock)
        with weights.lock:
            # A word frozen since the sums were made keeps the vector that it has.
            scales = update_scales(weights.wv)
            moving = None if scales is None else scales != 0
            take_sums_apart(weights, self.matrices, selection, moving)
            if not selection:
                weights.sums = None
            self.show()

    def show(self) -> None:
        """Put the matrices in the model, which drops its norms. New keys may have moved its own."""
        for name, matrix in self.matrices.items():
            self.weights[name] = matrix.rows

    def take_changes(self) -> None:
        """Take in any matrix that a callback has put in the place of the one shown."""
        for name, matrix in self.matrices.items():
            if self.weights[name] is not matrix.rows:
                self._note_every_row([name])
                matrix.rows[:] = self.weights[name][: len(matrix.rows)]
        self.show()

    def largest_before(self) -> float:
        """Return the largest magnitude that a row had when it was noted, or NaN if one had that."""
        return float(np.max([journal.largest_before() for journal in self.journals.values()]))

    def largest_now(self) -> float:
        """Return the same for what the noted rows now hold."""
        found = [0.0]
        parts = self._parts(self.matrices)
        workers = self.workers if len(parts) > len(self.matrices) else 1
        run_slices(lambda _, part: part[0].largest_now(*part[1:]), parts, workers, found.append)
        return float(np.max(found))

    def keep(self, add_outputs: bool) -> None:
        """Leave the trained weights in the model."""
        weights = self.weights
        with self.held, weights.lock:
            self.journals.clear()
            if add_outputs:
                self._add_outputs()
            self.show()

    def _add_outputs(self) -> None:
        inputs, outputs = self.matrices["inputs"].rows, self.matrices["outputs"].rows
        sums = np.empty(len(outputs), np.uint64) if self.weights.sums is None else self.weights.sums
        for block in blocks_of(outputs, self.selection["outputs"] if self.selection else None):
            inputs[block] += outputs[block]
            sums[block] = fingerprints_of(inputs[block])
        self.weights.sums = sums

    def undo(self) -> None:
        """Leave the model as it was."""
        with self.held, self.weights.lock:
            for name in self.in_place:
                self.journals[name].undo()
            self.journals.clear()
            for name, original in self.originals.items():
                self.weights[name] = original
            replace_first_rows(self.weights.wv, self.vectors)
            self.weights.sums = self.sums


def _needs_disk(matrices: Iterable[VectorMatrix], n_tokens: int) -> bool:
    weights = copies = 0
    for matrix in matrices:
        weights += matrix.nbytes
        copies += matrix[: _ROWS_PER_TOKEN * n_tokens].nbytes
    return copies > _LEAST_ON_DISK and weights + copies > _MEMORY_FRACTION * memory_limit()


def _room_on_disk(shape: tuple[int, int], folder: PathLike | None) -> VectorMatrix:
    """Return rows in a nameless file, or in memory if the disk has no room."""
    with suppress(OSError):
        stored = ArrayFile.temporary(folder, np.float32, shape[1])
        stored.reserve(shape[0])
        return np.asarray(stored.memmap("r+"))
    return aligned_zeros(shape)
