"""The meter's scores and the baselines' Naive Bayes, against scikit-learn's."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.naive_bayes import MultinomialNB

from fastmlp.evaluation._baselines import SparseBayes
from fastmlp.evaluation._meter import Meter


def test_meters_of_shards_add_up_to_scikit_learns_scores():
    truth, found = np.random.default_rng(0).random((2, 300, 6)) < 0.3
    rows = [[np.flatnonzero(row).tolist() for row in side] for side in (truth, found)]
    shards = (Meter().add(*(side[at : at + 70] for side in rows)) for at in range(0, 300, 70))
    meter = sum(shards, Meter())
    assert meter.n_cases == 300
    assert meter.overall().f1 == pytest.approx(f1_score(truth, found, average="micro"))
    assert meter.macro_f1() == pytest.approx(f1_score(truth, found, average="macro"))


@pytest.mark.parametrize("several", [False, True])
def test_the_baselines_naive_bayes_is_scikit_learns(several):
    rng = np.random.default_rng(0)
    X, new = (sparse.csr_array(rng.poisson(0.3, (200, 30))) for _ in range(2))
    y = rng.random((200, 4)) < 0.4 if several else np.eye(4)[rng.integers(4, size=200)]
    marks = sparse.csr_array(np.column_stack([y, np.ones(200)]))
    found = list(SparseBayes(X.T @ marks, marks.sum(axis=0), several).predict(new))
    if several:
        each = [MultinomialNB(alpha=0.5).fit(X, column).predict(new) for column in y.T]
        assert found == [np.flatnonzero(row).tolist() for row in np.transpose(each)]
    else:
        assert np.ravel(found).tolist() == list(
            MultinomialNB(alpha=0.5).fit(X, y.argmax(1)).predict(new)
        )
