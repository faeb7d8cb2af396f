"""The twin of the network's fast path: a bag of embeddings under each of fastText's four losses."""

from collections.abc import Sequence

import numpy as np

from fastmlp.reference._fasttext import tree_paths
from fastmlp.reference._gates import Sum
from fastmlp.reference._graph import Float64Array, Node
from fastmlp.reference._losses import SigmoidCrossEntropy, SoftmaxCrossEntropy

# csrc/bags/steps.c explains these.
_MOST_GAIN = 4
_MOST_SUMMED_GAIN = 400
_MOST_MOVE = 4


def bag_loss(
    inputs: Node,
    outputs: Node,
    head: str,
    counts: Sequence[int],
    bag: Sequence[int],
    labels: Sequence[int],
    negatives: Sequence[int] = (),
) -> Node:
    """Return one example's loss. `outputs` has a column for each label.

    Every head but "sigmoid" takes the one label that was drawn for the step.
    """
    fractions = np.bincount(bag, minlength=len(inputs.value)) / len(bag)
    scores, columns = Node(fractions[None]) @ inputs @ outputs, np.eye(len(counts))
    if head == "sigmoid":
        return Sum()(SigmoidCrossEntropy([columns[labels].max(axis=0)])(scores))
    (label,) = labels
    if head == "softmax":
        return Sum()(SoftmaxCrossEntropy([label])(scores))
    if head == "tree":
        scored, targets = zip(*tree_paths(counts)[label].items(), strict=True)
    else:
        scored, targets = (label, *negatives), (1, *[0] * len(negatives))
    return Sum()(SigmoidCrossEntropy([targets])(scores @ columns[:, list(scored)]))


def step_factors(
    head: str, rate: float, hidden: Float64Array, of_hidden: Float64Array, n_rows: int
) -> tuple[float, float]:
    """Return the factors on one example's steps on the table and on the outputs.

    `of_hidden` is the loss's gradient at `hidden`, which is the mean of `n_rows`.
    """
    gain, move = rate * float(of_hidden @ of_hidden) / n_rows, rate * float(hidden @ hidden)
    if head in ("softmax", "tree"):
        return _MOST_GAIN / max(gain, _MOST_GAIN), 1
    return _MOST_SUMMED_GAIN / max(gain, _MOST_SUMMED_GAIN), _MOST_MOVE / max(move, _MOST_MOVE)
