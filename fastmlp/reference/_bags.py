"""The twin of the network's fast path: a bag of embeddings under each of fastText's four losses.

A `step` is plain data: the `head`, the labels' `counts`, the `parameters` "inputs" and "outputs"
before the step, the `rate`, and some `lines`. A line is its bag of input rows, its labels, and any
negatives. Every head but "sigmoid" has the one label that was drawn for the step.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastmlp.reference._fasttext import tree_paths
from fastmlp.reference._gates import scaled_gradient
from fastmlp.reference._graph import Float64Array, Node, Nodes
from fastmlp.reference._losses import SigmoidCrossEntropy, SoftmaxCrossEntropy

# csrc/bags/steps.c explains these.
_MOST_GAIN = 4
_MOST_SUMMED_GAIN = 400
_MOST_MOVE = 4


def _scored(
    step: Any, labels: Sequence[int], negatives: Sequence[int]
) -> tuple[Any, SigmoidCrossEntropy | SoftmaxCrossEntropy]:
    """Return the outputs that a line is scored on, and the loss of their scores."""
    if step.head == "softmax":
        return slice(None), SoftmaxCrossEntropy(labels)
    if step.head == "sigmoid":
        return slice(None), SigmoidCrossEntropy(np.isin(np.arange(len(step.counts)), labels))
    if step.head == "tree":
        path = tree_paths(step.counts)[labels[0]]
        return list(path), SigmoidCrossEntropy(list(path.values()))
    return [*labels, *negatives], SigmoidCrossEntropy([1] + [0] * len(negatives))


def _line_objective(
    step: Any, bag: Sequence[int], labels: Sequence[int], negatives: Sequence[int] = ()
) -> Callable[[Nodes], Node]:
    fractions = np.bincount(bag, minlength=len(step.parameters["inputs"]))[None] / len(bag)
    scored, loss = _scored(step, labels, negatives)
    hidden = Node(fractions @ step.parameters["inputs"])
    outputs = step.parameters["outputs"][scored].astype(float)
    loss(hidden @ outputs.T).backward()
    factors = _step_factors(step.head, step.rate, hidden.value[0], hidden.gradient[0], len(bag))

    def line_loss(nodes: Nodes) -> Node:
        mean = scaled_gradient(Node(fractions) @ nodes["inputs"], hidden.value, factors[0])
        rows = scaled_gradient(nodes["outputs"][scored], outputs, factors[1])
        return loss(mean @ rows.T).sum()

    return line_loss


def objective(step: Any) -> Callable[[Nodes], Node]:
    """Return the lines' summed loss, as a function whose gradient the kernel steps along."""
    losses = [_line_objective(step, *line) for line in step.lines]
    return lambda nodes: sum((loss(nodes) for loss in losses), Node(0))


def _step_factors(
    head: str, rate: float, hidden: Float64Array, of_hidden: Float64Array, n_rows: int
) -> tuple[float, float]:
    """Return the factors on one example's steps on the table and on the outputs.

    `of_hidden` is the loss's gradient at `hidden`, which is the mean of `n_rows`.
    """
    gain, move = rate * float(of_hidden @ of_hidden) / n_rows, rate * float(hidden @ hidden)
    if head in ("softmax", "tree"):
        return _MOST_GAIN / max(gain, _MOST_GAIN), 1
    return _MOST_SUMMED_GAIN / max(gain, _MOST_SUMMED_GAIN), _MOST_MOVE / max(move, _MOST_MOVE)
