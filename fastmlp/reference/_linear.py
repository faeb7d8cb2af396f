"""A regularised linear model of one output, solved by dual coordinate descent, in float64 NumPy.

The model minimises ``|weights|**2 / 2 + sum(costs * errors**2)``. That is ridge regression, or with
`hinge` a support vector machine with the squared hinge loss. The last weight is the bias, which is
penalised like the others.
"""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# With `hinge`, targets run from -1 to 1, and one of more than this size is sure.
_SURE = 0.9


def with_ones(rows: Array) -> Array:
    """Return the rows with a last column for the bias."""
    return np.column_stack([rows, np.ones(len(rows))])


def errors(weights: Array, rows: Array, targets: Array, hinge: bool) -> Array:
    """Return each target less its score. With `hinge`, a score beyond a sure one has no error."""
    differences = targets - with_ones(rows) @ weights
    is_beyond = (np.abs(targets) > _SURE) & (differences * targets <= 0)
    return np.where(is_beyond, 0, differences) if hinge else differences


def objective(weights: Array, rows: Array, targets: Array, costs: Array, hinge: bool) -> float:
    """Return what the model minimises."""
    return float(weights @ weights / 2 + costs @ errors(weights, rows, targets, hinge) ** 2)


def gradient(weights: Array, rows: Array, targets: Array, costs: Array, hinge: bool) -> Array:
    """Return the objective's gradient, which is zero at the optimum and only there."""
    return weights - with_ones(rows).T @ (2 * costs * errors(weights, rows, targets, hinge))


def solve(rows: Array, targets: Array, costs: Array, hinge: bool, sweeps: int = 300) -> Array:
    """Return the best weights.

    They are a sum of the rows, each times its dual. At the optimum a row's dual is twice its cost
    times its error, and each step makes that true of one row.
    """
    rows = with_ones(rows)
    weights, duals = np.zeros(rows.shape[1]), np.zeros(len(rows))
    rng = np.random.default_rng(0)
    for _ in range(sweeps):
        for i in rng.permutation(len(rows)):
            row, twice = rows[i], 2 * costs[i]
            slope = twice * (targets[i] - row @ weights) - duals[i]
            dual = duals[i] + slope / (twice * (row @ row) + 1)
            if hinge and abs(targets[i]) > _SURE and dual * targets[i] < 0:
                dual = 0
            weights += (dual - duals[i]) * row
            duals[i] = dual
    return weights
