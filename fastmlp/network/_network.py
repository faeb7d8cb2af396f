"""A network: a design, and the parameters that fill it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.network import Examples, Runner
from fastmlp._threads import run_slices
from fastmlp.io._estimator_file import from_fields, to_fields
from fastmlp.io._model_file import check_known
from fastmlp.network._design import Arrays, Design, Layer, Lookup
from fastmlp.network._quantising import dequantise, quantise

Indices = NDArray[np.int64]  # of examples
Scored = tuple[NDArray[np.float32], float]

# Multiply-adds in the forward pass of the shortest slice: about a millisecond.
_SLICE_WORK = 1 << 25
# The longest slice is this many times that. A slice takes at most a quarter of its thread's rest.
_LONGEST, _SLICES_LEFT = 16, 4
# What a multiply-add on a table row costs, which comes from memory, against one in a dense layer.
_LOOKUP_COST = 8
_BATCH = 192


def shortest_slice(design: Design, examples: Examples, batch: int) -> int:
    """Return the rows, in whole batches, that are worth handing to a thread."""
    widths = [design.n_inputs, *(layer.width + 16 for layer in design.layers)]
    work = sum((a + 32.0) * b for a, b in pairwise(widths)) * (batch + 8)
    for lookup, (_, ids, _) in zip(design.lookups, examples.entries, strict=True):
        work += _LOOKUP_COST * (lookup.width + 16) * batch * len(ids) / examples.n_rows
    return batch * max(1, int(_SLICE_WORK / work))


def slices(n_rows: int, shortest: int, workers: int) -> Iterator[slice]:
    """Cut rows into slices that begin long and end short.

    Every slice takes the GIL, and at the end threads wait for each other's last one.
    """
    at = 0
    while at < n_rows:
        share = (n_rows - at) // (_SLICES_LEFT * workers * shortest)
        length = shortest * min(max(share, 1), _LONGEST)
        yield slice(at, at + length)
        at += length


@dataclass(frozen=True, eq=False)
class Network:
    """Training changes the arrays in `parameters`, and nothing else."""

    design: Design
    parameters: Arrays

    def forward(self, examples: Examples, rows: Indices | None = None, workers: int = 1) -> Scored:
        """Return the scores of some or all examples, and their weighted sum of losses."""
        design, parameters = self.design, self.parameters
        listed = np.arange(examples.n_rows, dtype=np.int64) if rows is None else rows
        scores = np.empty((len(listed), design.layers[-1].width), np.float32)
        if len(listed) <= _BATCH:
            return scores, Runner(design, parameters, examples, len(listed)).score(listed, scores)
        runners: dict[int, Runner] = {}
        losses: list[float] = []

        def score(worker: int, part: slice) -> float:
            if worker not in runners:
                runners[worker] = Runner(design, parameters, examples, _BATCH)
            return runners[worker].score(listed[part], scores[part])

        parts = slices(len(listed), shortest_slice(design, examples, _BATCH), workers)
        run_slices(score, parts, workers, losses.append)
        return scores, sum(losses)

    def with_bits(self, bits: int, only: str | None = None) -> Self:
        """Return the network with its tables, or `only` one, at 32, 8 or 4 bits a weight."""
        parameters, lookups = dict(self.parameters), list(self.design.lookups)
        for n, table in enumerate(lookups):
            if only in (None, table.name):
                values = dequantise(parameters[table.name], table.width, table.bits)
                parameters[table.name] = values if bits == 32 else quantise(values, bits)
                lookups[n] = replace(table, bits=bits)
        return type(self)(replace(self.design, lookups=tuple(lookups)), parameters)

    def to_plain(self) -> dict[str, Any]:
        """Return what prediction from tables needs, as a model file holds it."""
        design = self.design
        layers, lookups = list(map(to_fields, design.layers)), list(map(to_fields, design.lookups))
        plain: dict[str, Any] = {"head": design.head, "layers": layers, "lookups": lookups}
        plain |= {"n_inputs": design.n_inputs}
        return {"design": plain, "parameters": self.parameters}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        check_known(plain, ("design", "parameters"), "network part")
        saved = plain["design"]
        check_known(saved, ("head", "layers", "lookups", "n_inputs"), "network part")
        layers = tuple(from_fields(Layer, layer) for layer in saved["layers"])
        lookups = tuple(from_fields(Lookup, table) for table in saved["lookups"])
        design = Design(layers, saved["head"], saved.get("n_inputs", 0), lookups=lookups)
        if {name: array.shape for name, array in plain["parameters"].items()} != design.shapes():
            raise ValueError("the weights do not fit the network")
        return cls(design, plain["parameters"])
