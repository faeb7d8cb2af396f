"""A fitted linear model's weights, kept sparse and in eight bits. Nothing here needs SciPy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.linear import SparseTable
from fastmlp._util.ragged import Ragged
from fastmlp.network._labels import Floats

# The scale of an output that has no weights.
_LEAST_SCALE = np.float32(1e-20)


class Columns(NamedTuple):
    """The weights that are kept for a few outputs. `outputs` counts from the first of those."""

    terms: NDArray[np.int32]
    outputs: NDArray[np.uint8]
    multiples: NDArray[np.int8]  # of the output's scale
    scales: Floats
    bias: Floats


def largest(
    weights: Floats, bias: Floats, spread: Floats, most: int, earlier: Floats | None = None
) -> Columns:
    """Keep the `most` weights of a matrix (terms, outputs) that affect scores most, in 8 bits.

    `spread` says how much a weight of 1 moves the scores, for each term. If the weights were
    quantised before, `earlier` has their scales. A scale then changes only by a power of two, so
    that repeated rounding does not erode the weights.
    """
    width = weights.shape[1]
    places = np.flatnonzero(weights != 0)
    values = weights.reshape(-1)[places]
    if len(places) > most:
        effects = np.abs(values) * spread[places // width]
        kept = np.flatnonzero(effects > np.partition(effects, -most - 1)[-most - 1])
        places = places[kept]
        values = values[kept]
    terms, outputs = np.divmod(places, width)
    scales = np.full(width, _LEAST_SCALE)
    np.maximum.at(scales, outputs, np.abs(values) / 127)
    if earlier is not None:
        doublings = np.ceil(np.log2(scales, dtype=np.float64) - np.log2(earlier) - 1e-3).clip(0)
        scales = (earlier * 2**doublings).astype(np.float32)
    multiples = np.rint(values / scales[outputs]).astype(np.int8)
    used = multiples != 0
    terms = terms[used].astype(np.int32)
    outputs = outputs[used].astype(np.uint8)
    return Columns(terms, outputs, multiples[used], scales, bias)


@dataclass(frozen=True, eq=False)
class LinearWeights:
    """A sparse matrix of terms by outputs, in the form of csrc/kernels/sparse/linear.h.

    Term i has ``entries[starts[i]:starts[i + 1]]``. An entry holds an output's number in its top 24
    bits. Its low 8 bits are the weight, as a signed multiple of that output's scale.
    """

    starts: NDArray[np.uint32]
    entries: NDArray[np.uint32]
    scales: Floats
    bias: Floats

    @classmethod
    def of(cls, parts: Sequence[Columns], n_terms: int) -> Self:
        """Join the weights of successive outputs."""
        counts = np.zeros(n_terms, np.int64)
        for part in parts:
            counts += np.bincount(part.terms, minlength=n_terms)
        starts = np.append(0, counts.cumsum())
        entries = np.empty(starts[-1], np.uint32)
        free = starts[:-1].copy()
        first = 0
        for part in parts:
            # A part is in the order of its terms, so each term's weights lie together in it.
            counts = np.bincount(part.terms, minlength=n_terms)
            free += counts
            places = (free - counts.cumsum())[part.terms] + np.arange(len(part.terms))
            outputs = part.outputs.astype(np.uint32) + first
            entries[places] = outputs << 8 | part.multiples.view(np.uint8)
            first += len(part.bias)
        scales = np.concatenate([part.scales for part in parts])
        bias = np.concatenate([part.bias for part in parts])
        return cls(starts.astype(np.uint32), entries, scales, bias)

    @classmethod
    def blank(cls, n_terms: int, width: int) -> Self:
        """Return a model whose scores are all 0."""
        starts = np.zeros(n_terms + 1, np.uint32)
        bias = np.zeros(width, np.float32)
        return cls(starts, np.zeros(0, np.uint32), np.full(width, _LEAST_SCALE), bias)

    @cached_property
    def table(self) -> SparseTable:
        """The compiled form. Making it checks the parts."""
        return SparseTable(self.starts, self.entries, self.scales, self.bias)

    def add_scores(self, scores: Floats, bags: Ragged) -> None:
        """Add the scores of some texts, in place."""
        self.table.add_scores(scores, *bags)

    def scaled(self, factor: float) -> Self:
        """Return the model whose scores are this many times as large."""
        return replace(
            self, scales=self.scales * np.float32(factor), bias=self.bias * np.float32(factor)
        )

    @property
    def terms(self) -> NDArray[np.intp]:
        """The term of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @property
    def weights(self) -> Floats:
        """The weight of each entry."""
        multiples = self.entries.astype(np.uint8).view(np.int8)
        return np.asarray(multiples * self.scales[self.entries >> 8])

    def keeping(self, kept: NDArray[Any], importance: NDArray[Any], most: int) -> Self:
        """Return the model of the `kept` terms, which are in order, with at most `most` weights.

        Those that stay are the largest, after each is multiplied by its term's `importance`.
        """
        terms = self.terms
        places = np.flatnonzero(np.isin(terms, kept))
        effects = np.abs(self.weights[places]) * importance[terms[places]]
        places = np.sort(places[np.argsort(-effects, kind="stable")[:most]])
        starts = np.append(terms[places].searchsorted(kept), len(places)).astype(np.uint32)
        return replace(self, starts=starts, entries=self.entries[places])

    def with_blank_terms(self, count: int) -> Self:
        """Return the model with `count` more terms, which have no weights."""
        return replace(self, starts=np.pad(self.starts, (0, count), "edge"))

    def with_outputs(self, places: NDArray[Any], width: int) -> Self:
        """Return the model with more outputs. `places` has the new number of each present one."""
        wider = self.blank(len(self.starts) - 1, width)
        wider.bias[:] = self.bias.mean()
        return wider.replacing(places, self)

    def replacing(self, outputs: NDArray[Any], other: Self) -> Self:
        """Return the model with the listed `outputs` replaced by the outputs of `other`."""
        is_kept = ~np.isin(np.arange(len(self.bias)), outputs)[self.entries >> 8]
        moved = outputs.astype(np.uint32)[other.entries >> 8] << 8 | other.entries & 255
        starts = np.append(0, is_kept.cumsum())[self.starts]
        entries = np.insert(self.entries[is_kept], starts[1:][other.terms], moved)
        scales = self.scales.copy()
        bias = self.bias.copy()
        scales[outputs], bias[outputs] = other.scales, other.bias
        return type(self)((starts + other.starts).astype(np.uint32), entries, scales, bias)

    def split(self) -> Self:
        """Return a model of two opposite outputs, whose difference is this model's only one."""
        entries = np.column_stack([-self.entries & 255, self.entries | 1 << 8]).reshape(-1)
        bias = np.append(-self.bias, self.bias)
        return type(self)(2 * self.starts, entries, self.scales.repeat(2), bias).scaled(0.5)

    def dense(self) -> Floats:
        """Return the weights as a table (terms, outputs), to add to a network's direct table."""
        table = np.zeros((len(self.starts) - 1, len(self.bias)), np.float32)
        table[self.terms, self.entries >> 8] = self.weights
        return table

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the compiled form out of pickles."""
        return type(self), (self.starts, self.entries, self.scales, self.bias)
