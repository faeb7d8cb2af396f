"""The compiled network's twin, built from gates.

A `batch` is plain data: the network's `design`, the `inputs` after dropout (a matrix under "dense",
and one with a row for each slot under each table's name), the units `kept` in each layer, the
`targets`, the rows' `weights`, and for a CRF which row `follows` the one before.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmlp.reference._gates import Dropout, Logistic, Normalize, ReLU, Reshape, Sum, Tanh
from fastmlp.reference._graph import Gate, Node
from fastmlp.reference._losses import (
    ChainLoss,
    PoissonDeviance,
    SigmoidCrossEntropy,
    SoftmaxCrossEntropy,
    SquaredError,
)

Nodes = Mapping[str, Node]


def _sums(n: int, previous: Node | None, nodes: Nodes, batch: Any) -> Node:
    width = batch.design.layers[n].width
    total = Node(np.zeros((len(batch.weights), width)))
    if previous is not None:
        total += previous @ nodes[f"weights{n}"]
    for table in batch.design.lookups:
        if table.layer == n:
            bags = Node(batch.inputs[table.name]) @ nodes[table.name]
            side_by_side = Reshape((-1, table.slots * table.width))(bags)
            total += side_by_side @ np.eye(table.slots * table.width, width, table.offset)
    return total


def _layer(n: int, previous: Node | None, nodes: Nodes, batch: Any, training: bool) -> Node:
    layer, x = batch.design.layers[n], _sums(n, previous, nodes, batch)
    if layer.normalization == "layer":
        x = Normalize(axis=1)(x)
    elif layer.normalization and training and len(x.value) > 1:
        x = Normalize(axis=0)(x)
    elif layer.normalization:
        x = (x - nodes[f"mean{n}"].value) * (
            nodes[f"variance{n}"].value + Normalize.epsilon
        ) ** -0.5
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
    if batch.design.head == "crf":
        chains = ChainLoss(batch.targets, batch.follows)
        return chains(scores(nodes, batch, training), nodes["transitions"]) * (
            1 / len(batch.weights)
        )
    positive = batch.design.positive_weights
    heads: dict[str, Gate] = {
        "softmax": SoftmaxCrossEntropy(batch.targets),
        "sigmoid": SigmoidCrossEntropy(batch.targets, 1 if positive is None else positive),
        "squared": SquaredError(batch.targets),
        "poisson": PoissonDeviance(batch.targets),
    }
    losses = heads[batch.design.head](scores(nodes, batch, training))
    return Sum()(losses * (batch.weights / batch.weights.sum()))
