"""Copies of the weights that are laid out for the kernels, and the ways to and from the model."""

import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import LINE_FLOATS
from fastmlp._util.memory import aligned_zeros
from fastmlp.embeddings.training.weights._weights import Weights, fingerprints_of, split_sums
from fastmlp.embeddings.vectors._keyed_table import update_scales
from fastmlp.embeddings.vectors._subwords import VectorMatrix
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.array_file import AnyArray, ArrayFile, row_blocks

# The rows of each matrix that a call can touch. Outputs begin with the rows of the inputs,
# and have no others if they are to be added to them.
Selection = Mapping[str, NDArray[np.intp]]

# A larger matrix is never in memory twice.
_SET_ASIDE_BYTES = 48 << 20


def padded(dim: int) -> int:
    """Return the floats in a row of whole cache lines."""
    return -(-dim // LINE_FLOATS) * LINE_FLOATS


class RowLayout(NamedTuple):
    """The rows that the kernels take a matrix to have. Those never written take no memory."""

    n_rows: int
    workers: int = 1
    hot_rows: int = 0


Layouts = Mapping[str, RowLayout]  # of each matrix that a call trains


class WorkingCopy:
    """Rows padded to cache lines, then each worker's hot rows (see csrc/train/hot_rows.h)."""

    def __init__(self, matrix: AnyArray, layout: RowLayout) -> None:
        (n_used, dim), (n_rows, workers, hot_rows) = matrix.shape, layout
        self.rows = aligned_zeros((n_rows + 2 * workers * hot_rows, padded(dim)))
        self.shared = _copy_rows(self.rows[:n_used, :dim], matrix)
        self.rows[n_rows:].reshape(2 * workers, hot_rows, padded(dim))[:] = self.rows[:hot_rows]

    def largest(self) -> float:
        """Return the largest magnitude, or NaN if there is one."""
        rows = self.rows[: len(self.shared)]
        return float(np.maximum(rows.max(initial=0), -rows.min(initial=0)))


Copies = dict[str, WorkingCopy]


def _copy_rows(target: VectorMatrix, source: AnyArray) -> VectorMatrix:
    for block in row_blocks(source):
        target[block] = source[block]
    return target


def _writable(matrix: VectorMatrix) -> VectorMatrix:
    """Return the matrix, unless the user put in one of another type, or a read-only one."""
    return np.require(matrix, np.float32, ["C", "W", "E"])


def _set_aside(matrix: VectorMatrix, folder: PathLike | None) -> AnyArray:
    """Return a large matrix's copy on disk if there is room, and otherwise the matrix."""
    if matrix.nbytes > _SET_ASIDE_BYTES:
        with suppress(OSError):
            stored = ArrayFile.temporary(folder, matrix.dtype, matrix.shape[1])
            for block in row_blocks(matrix):
                stored.append(matrix[block])
            return stored
    return matrix


def _readable(stored: AnyArray) -> VectorMatrix:
    return stored.mapped() if isinstance(stored, ArrayFile) else stored


def copy_weights(weights: Weights, selection: Selection | None, layouts: Layouts) -> Copies:
    """Return copies of the selected rows, or of all, with input vectors in place of any sums."""
    copies = {}
    with weights.lock:
        for name, layout in layouts.items():
            matrix = weights[name][selection[name]] if selection else weights[name]
            copies[name] = WorkingCopy(matrix, layout)
        _take_outputs_off(weights, copies, selection["inputs"] if selection else slice(None))
    return copies


def _take_outputs_off(
    weights: Weights,
    copies: Copies,
    rows: slice | NDArray[np.intp],
    moving: NDArray[np.bool_] | bool = True,
) -> None:
    if weights.sums is not None:
        outputs = copies["outputs"].shared if "outputs" in copies else weights.outputs[rows].copy()
        split_sums(copies["inputs"].shared[: len(outputs)], outputs, weights.sums[rows], moving)


class WholeCheckout:
    """Lends whole matrices to a training. The model shows the working copies meanwhile.

    A large matrix waits on disk, and is mapped from there while it moves in or out. So the model
    has true vectors at every moment, and the memory holds them once.
    """

    def __init__(self, weights: Weights, names: Iterable[str], folder: PathLike | None) -> None:
        self.weights, self.folder, self.sums = weights, folder, weights.sums
        self.copies: Copies = {}
        # An array that is small, or that the user also holds, lives on and is updated in place.
        self.homes = {name: weakref.ref(weights[name]) for name in names}
        self.originals = {name: _set_aside(weights[name], folder) for name in self.homes}

    def open(self, layouts: Layouts) -> Copies:
        """Make the working copies."""
        weights = self.weights
        with weights.lock:
            for name, original in self.originals.items():
                weights[name] = _readable(original)
                self.copies[name] = WorkingCopy(original, layouts[name])
            # A word frozen since the sums were made keeps the vector that it has.
            scales = update_scales(weights.wv)
            moving = True if scales is None else scales[: weights.n_words] != 0
            _take_outputs_off(weights, self.copies, slice(None), moving)
            weights.sums = None
            self.show()
        return self.copies

    def show(self) -> None:
        """Let the model show the working copies as they are now."""
        for name, copy in self.copies.items():
            self.weights[name] = copy.shared

    def take_changes(self) -> None:
        """Take in any matrix that a callback has put in the place of the one shown."""
        for name, copy in self.copies.items():
            if self.weights[name] is not copy.shared:
                copy.shared[:] = self.weights[name][: len(copy.shared)]
        self.show()

    def keep(self, add_outputs: bool) -> None:
        """Leave the trained weights in the model. Nothing else may hold the copies."""
        weights = self.weights
        with weights.lock:
            self.show()
            if add_outputs:
                weights.sums = _add_outputs(self.copies)
                self.show()
            for name in list(self.copies):
                if (home := self.homes[name]()) is not None:
                    weights[name] = _copy_rows(_writable(home), self.copies.pop(name).shared)
                else:
                    self._move_in(name, _set_aside(self.copies.pop(name).shared, self.folder))

    def undo(self) -> None:
        """Leave the model as it was."""
        self.copies.clear()
        with self.weights.lock:
            for name, original in self.originals.items():
                if (home := self.homes[name]()) is not None:
                    self.weights[name] = home
                else:
                    self._move_in(name, original)
            self.weights.sums = self.sums

    def _move_in(self, name: str, stored: AnyArray) -> None:
        self.weights[name] = _readable(stored)  # This frees the working copy.
        self.weights[name] = _copy_rows(np.empty(stored.shape, stored.dtype), stored)


class RowCheckout:
    """Lends only the rows that a small training can touch, so the rest cost it nothing."""

    def __init__(self, weights: Weights, selection: Selection) -> None:
        self.weights, self.selection = weights, selection
        self.copies: Copies = {}
        self.originals: dict[str, VectorMatrix] = {}

    def open(self, layouts: Layouts) -> Copies:
        """Make the working copies."""
        self.copies = copy_weights(self.weights, self.selection, layouts)
        return self.copies

    def show(self) -> None:
        """Write the working copies into the model."""
        if not self.originals:
            self.originals = {
                name: self.weights[name][rows] for name, rows in self.selection.items()
            }
        self._write({name: copy.shared for name, copy in self.copies.items()})

    def take_changes(self) -> None:
        """Take in the rows as a callback has left them."""
        for name, copy in self.copies.items():
            copy.shared[:] = self.weights[name][self.selection[name]]

    def keep(self, add_outputs: bool) -> None:
        """Leave the trained weights in the model."""
        weights = self.weights
        with weights.lock:
            if add_outputs and weights.sums is not None:
                weights.sums[self.selection["outputs"]] = _add_outputs(self.copies)
            self._write({name: copy.shared for name, copy in self.copies.items()})

    def undo(self) -> None:
        """Leave the model as it was."""
        self._write(self.originals)

    def _write(self, matrices: Mapping[str, VectorMatrix]) -> None:
        with self.weights.lock:
            for name, rows in matrices.items():
                matrix = _writable(self.weights[name])
                matrix[self.selection[name]] = rows
                self.weights[name] = matrix


def _add_outputs(copies: Copies) -> NDArray[np.uint64]:
    """Add the output vectors to the input vectors, and return the sums' fingerprints."""
    outputs = copies["outputs"].shared
    sums = copies["inputs"].shared[: len(outputs)]
    sums += outputs
    return fingerprints_of(sums)
