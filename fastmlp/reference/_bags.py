"""The twin of the network's fast path: a bag of embeddings under each of fastText's four losses."""

from collections.abc import Sequence

import numpy as np

from fastmlp.reference._fasttext import tree_paths
from fastmlp.reference._gates import Sum
from fastmlp.reference._graph import Node
from fastmlp.reference._losses import SigmoidCrossEntropy, SoftmaxCrossEntropy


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

    The heads "tree" and "negatives" take the one label that was drawn for the step.
    """
    fractions = np.bincount(bag, minlength=len(inputs.value)) / len(bag)
    scores, columns = Node(fractions[None]) @ inputs @ outputs, np.eye(len(counts))
    if head == "softmax":
        repeated = np.ones((len(labels), 1)) @ scores
        return Sum()(SoftmaxCrossEntropy(labels)(repeated)) * (1 / len(labels))
    if head == "sigmoid":
        return Sum()(SigmoidCrossEntropy([columns[labels].max(axis=0)])(scores))
    (label,) = labels
    if head == "tree":
        scored, targets = zip(*tree_paths(counts)[label].items(), strict=True)
    else:
        scored, targets = (label, *negatives), (1, *[0] * len(negatives))
    return Sum()(SigmoidCrossEntropy([targets])(scores @ columns[:, list(scored)]))
