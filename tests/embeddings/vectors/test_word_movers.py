import math

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fastmlp import KeyedVectors


def random_vectors(scale=1.0):
    vectors = KeyedVectors(5)
    vectors.add_vectors(list("abcdefghij"), scale * np.random.default_rng(0).normal(size=(10, 5)))
    return vectors


@pytest.mark.parametrize(("norm", "scale"), [(True, 1), (False, 1), (False, 1e-9)])
@pytest.mark.parametrize(
    "texts", [("a", "b"), ("aabc", "cde"), ("abcdeff", "ghijja"), ("ab", "ba")]
)
def test_the_distance_is_that_of_the_best_matching(texts, norm, scale):
    # Repeated to one length, the documents are matched word for word by another algorithm.
    vectors, (first, second) = random_vectors(scale), map(list, texts)
    repeated = first * len(second), second * len(first)
    costs = cdist(*([vectors.get_vector(word, norm) for word in each] for each in repeated))
    expected = costs[linear_sum_assignment(costs)].mean()
    assert vectors.wmdistance([*first, "?"], second, norm) == pytest.approx(expected, 1e-6, 0)


def test_a_document_needs_known_keys():
    assert random_vectors().wmdistance(["a"], ["?"]) == math.inf
    with pytest.raises(TypeError, match="split it"):
        random_vectors().wmdistance("a b", ["a"])
