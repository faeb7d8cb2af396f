"""Word Mover's Distance (Kusner, Sun, Kolkin and Weinberger, 2015), as a linear program."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist


def word_movers_distance(
    first: Counter[Any], second: Counter[Any], vector_of: Callable[[Any], NDArray[Any]]
) -> float:
    """Return the least mean distance that one document's words must move to become the other's."""
    if not first or not second:
        return math.inf
    costs = cdist(*(np.array([vector_of(word) for word in bag]) for bag in (first, second)))
    n_first, n_second = costs.shape
    # There is a flow for each pair of words. Those from a word, or to it, add up to its weight.
    leaving = sparse.kron(sparse.eye(n_first), np.ones((1, n_second)))
    arriving = sparse.kron(np.ones((1, n_first)), sparse.eye(n_second))
    # The solver's tolerances are absolute, so weights are whole numbers and costs at most 1.
    weights = [n * second.total() for n in first.values()]
    weights += [n * first.total() for n in second.values()]
    scaled = costs.ravel() / (costs.max() or 1)
    flows = linprog(scaled, A_eq=sparse.vstack([leaving, arriving]), b_eq=weights).x
    return float(costs.ravel() @ flows / (first.total() * second.total()))
