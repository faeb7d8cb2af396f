"""The compiled network's twin, built from gates.

A `batch` is plain data: the network's `design`, the `inputs` after dropout (a matrix under "dense",
and one with a row for each slot under each table's name), the units `kept` in each layer, the
`targets`, the rows' `weights`, for a CRF which row `follows` the one before, and with sampled
outputs the `candidates`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmlp.reference._gates import Concatenate, Dropout, Logistic, Normalize, ReLU, Tanh
from fastmlp.reference._graph import Gate, Node, Nodes
from fastmlp.reference._losses import (
    ChainLoss,
    PoissonDeviance,
    SigmoidCrossEntropy,
    SoftmaxCrossEntropy,
    SquaredError,
)


def _sums(n: int, previous: Node | None, nodes: Nodes, batch: Any) -> Node:
    n_rows, width = len(batch.weights), batch.design.layers[n].width
    total = Node(np.zeros((n_rows, width)))
    if previous is not None:
        total += previous @ nodes[f"weights{n}"]
    for table in batch.design.lookups:
        if table.layer == n:
            bags = batch.inputs[table.name] @ nodes[table.name]
            side_by_side = bags.reshape(n_rows, table.slots * table.width)
            beyond = width - table.offset - table.slots * table.width
            before, after = np.zeros((n_rows, table.offset)), np.zeros((n_rows, beyond))
            total += Concatenate(axis=1)(before, side_by_side, after)
    return total


def _layer(n: int, previous: Node | None, nodes: Nodes, batch: Any, training: bool) -> Node:
    layer, x = batch.design.layers[n], _sums(n, previous, nodes, batch)
    if layer.normalization == "layer":
        x = Normalize(axis=1)(x)
    elif layer.normalization and training and len(x.value) > 1:
        x = Normalize(axis=0)(x)
    elif layer.normalization:
        deviation = np.sqrt(nodes[f"variance{n}"].value + Normalize.epsilon)
        x = (x - nodes[f"mean{n}"].value) / deviation
    if layer.normalization:
        x *= nodes[f"gain{n}"]
    if layer.bias:
        x += nodes[f"bias{n}"]
    if layer.activation != "identity":
        x = {"relu": ReLU(layer.slope), "tanh": Tanh(), "logistic": Logistic()}[layer.activation](x)
    if training and layer.dropout:
        x = Dropout(batch.kept[n], layer.dropout)(x)
    return x + previous if layer.residual and previous else x


def scores(nodes: Nodes, batch: Any, training: bool = True) -> Node:
    """Return the last layer's output."""
    x = _layer(
        0, Node(batch.inputs["dense"]) if batch.design.n_inputs else None, nodes, batch, training
    )
    for n in range(1, len(batch.design.layers)):
        x = _layer(n, x, nodes, batch, training)
    return x


def mean_loss(nodes: Nodes, batch: Any, training: bool = True) -> Node:
    """Return the weighted mean of the rows' losses, with no penalty."""
    design, outputs, targets = batch.design, scores(nodes, batch, training), batch.targets
    if design.head == "crf":
        return ChainLoss(targets, batch.follows)(outputs, nodes["transitions"]) / len(batch.weights)
    positive = design.positive_weights
    if training and (chosen := batch.candidates) is not None:
        # Only the candidates are scored. csrc/network/candidates.h explains the corrections.
        outputs = outputs[:, chosen] + design.sampling.corrections[chosen]
        targets = targets[:, chosen] if targets.ndim == 2 else list(map(chosen.index, targets))
        positive = None if positive is None else positive[chosen]
    heads: dict[str, Gate] = {
        "softmax": SoftmaxCrossEntropy(targets),
        "sigmoid": SigmoidCrossEntropy(targets, 1 if positive is None else positive),
        "squared": SquaredError(targets),
        "poisson": PoissonDeviance(targets),
    }
    losses: Node = heads[design.head](outputs) * batch.weights
    return losses.sum() / float(batch.weights.sum())


def objective(batch: Any) -> Callable[[Nodes], Node]:
    """Return the batch's loss in training, as a function of the parameters."""
    return partial(mean_loss, batch=batch)
