"""Running a network forward, and turning its scores into probabilities."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastmlp._native.network import Examples, Runner
from fastmlp._threads import run_slices
from fastmlp.network._design import Arrays, Design

Rows = NDArray[np.int64]

# Multiply-adds in a slice of a forward pass: about a millisecond. Epochs are often short, and
# threads wait for each other at the end of one.
_SLICE_WORK = 1 << 25
# What a multiply-add on a table row costs, which comes from memory, against one in a dense layer.
_LOOKUP_COST = 8
_BATCH = 192


def slices(design: Design, examples: Examples, n_rows: int, batch: int) -> Iterator[slice]:
    """Cut `n_rows` of these examples into runs of whole batches."""
    widths = [design.n_inputs, *(layer.width + 16 for layer in design.layers)]
    work = sum((a + 32.0) * b for a, b in pairwise(widths)) * (batch + 8)
    for lookup, (_, ids, _) in zip(design.lookups, examples.entries, strict=True):
        work += _LOOKUP_COST * (lookup.width + 16) * batch * len(ids) / examples.n_rows
    length = batch * max(1, int(_SLICE_WORK / work))
    return (slice(at, at + length) for at in range(0, n_rows, length))


def forward(
    design: Design,
    parameters: Arrays,
    examples: Examples,
    rows: Rows | None = None,
    workers: int = 1,
) -> tuple[NDArray[np.float32], float]:
    """Return the scores of some or all examples, and their weighted sum of losses."""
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

    run_slices(score, slices(design, examples, len(listed), _BATCH), workers, losses.append)
    return scores, sum(losses)


def total_weight(examples: Examples, rows: Rows) -> float:
    """Return the sum of some examples' weights."""
    weights = examples.weights
    return len(rows) if weights is None else float(weights[rows].sum(dtype=np.float64))


def _two_sided(scores: NDArray[Any]) -> NDArray[Any]:
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def probabilities(scores: NDArray[Any], head: str) -> NDArray[Any]:
    """Return a column for each class or label. One sigmoid output stands for two classes."""
    if head == "sigmoid":
        return np.asarray(special.expit(_two_sided(scores)))
    powers: NDArray[Any] = np.exp(scores - scores.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def log_probabilities(scores: NDArray[Any], head: str) -> NDArray[Any]:
    """Return the logarithms of `probabilities`, finite even where those round to zero."""
    shares = probabilities(scores, head)
    exact = (
        special.log_expit(_two_sided(scores))
        if head == "sigmoid"
        else special.log_softmax(scores, 1)
    )
    return np.asarray(np.log(shares, out=exact, where=shares > 1e-30))
