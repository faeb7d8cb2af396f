"""The linear model beside a text model's network: its solver, and its sparse weights."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from fastmlp._native.linear import LANES, Rows, Solver, SparseTable
from fastmlp._util.ragged import Ragged
from fastmlp.data._targets import Targets
from fastmlp.inference._linear_weights import LinearWeights, largest
from fastmlp.reference import _linear as reference
from fastmlp.reference._checking import numerical_gradient
from fastmlp.training._blending import best_linear
from fastmlp.training._calibration import Truth
from fastmlp.training._linear_fitting import LinearProblem, converge


def random_rows(n_rows, n_terms, seed=0):
    """Rows of odd and even lengths. The first is empty."""
    rng = np.random.default_rng(seed)
    rows = rng.random((n_rows, n_terms)) * (rng.random((n_rows, n_terms)) < 0.3) / 2
    rows[0] = 0
    return rows.astype(np.float32)


def bags_of(rows):
    matrix = sparse.csr_array(rows)
    return Ragged(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)


def scores_of(weights, rows):
    scores = np.zeros((len(rows), len(weights.bias)), np.float32)
    weights.add_scores(scores, bags_of(rows))
    return scores


def problem_of(rows, targets):
    codes = np.arange(len(rows), dtype=np.int32)
    return LinearProblem(bags_of(rows), rows.shape[1], targets, codes)


def fitted(problem, rows, n_held=0, cost=1, most=10**6, workers=1):
    """Return the model, and its scores for the last rows before it learned them."""
    n_first = len(rows) - n_held
    (weights,), (unseen,) = problem.fit([cost], n_first, bags_of(rows[n_first:]), most, workers)
    return weights, unseen


def classes_problem(width, weights=None):
    """Each class has a term of its own, among noise."""
    y = np.arange(6 * width) % width
    rows = np.hstack([np.eye(width, dtype=np.float32)[y], random_rows(len(y), 10)])
    return rows, y, problem_of(rows, Targets("softmax", width, y, weights))


@pytest.mark.parametrize("hinge", [True, False])
def test_the_reference_has_the_right_gradient_and_finds_its_zero(hinge):
    rng = np.random.default_rng(0)
    case = random_rows(20, 6), rng.choice([-1, -0.95, 0, 0.4, 1], 20), rng.random(20), hinge
    weights = 3 * rng.normal(size=7)
    numerical = numerical_gradient(lambda: reference.objective(weights, *case), weights)
    np.testing.assert_allclose(reference.gradient(weights, *case), numerical, atol=1e-5)
    np.testing.assert_allclose(reference.gradient(reference.solve(*case), *case), 0, atol=1e-8)


@pytest.mark.parametrize("hinge", [True, False])
def test_every_lane_reaches_the_optimum(target, hinge):
    rng, rows = np.random.default_rng(1), random_rows(60, 25)
    targets = rows @ rng.normal(size=(25, LANES))
    targets = (np.where(targets > 0, 1, -1) if hinge else targets).astype(np.float32)
    targets[:20] *= np.linspace(0, 1, 20)[:, None]  # soft labels
    costs = (4 * rng.random(targets.shape) * (rng.random(targets.shape) < 0.8)).astype(np.float32)
    solver = Solver(Rows(*bags_of(rows), 25), targets, costs, hinge)
    reached = converge(solver, tolerance=1e-10)
    found = np.vstack([solver.weights, solver.bias]).astype(np.float64)
    for lane in range(LANES):
        case = rows, targets[:, lane], costs[:, lane], hinge
        np.testing.assert_allclose(reference.gradient(found[:, lane], *case), 0, atol=5e-3)
        # The dual objective meets the objective at the optimum.
        assert reached[lane] == pytest.approx(reference.objective(found[:, lane], *case), rel=1e-4)
    np.testing.assert_allclose(found[:, -1], reference.solve(*case), atol=1e-3)
    assert not solver.duals[costs == 0].any()
    assert (solver.duals[costs > 0] == 0).any() == hinge
    listed = np.array([59, 0, 7], np.int32)
    expected = reference.with_ones(rows[listed]) @ found
    np.testing.assert_allclose(solver.scores(listed), expected, atol=1e-5)


def test_threads_change_nothing(target):
    rows, y, problem = classes_problem(50)
    (one, held_one), (three, held_three) = (
        fitted(problem, rows, 20, workers=workers) for workers in (1, 3)
    )
    np.testing.assert_array_equal(one.entries, three.entries)
    np.testing.assert_array_equal(held_one, held_three)
    np.testing.assert_array_equal(scores_of(one, rows).argmax(axis=1), y)


def test_held_rows_are_scored_unseen_and_then_learned():
    rows, y = np.eye(200, dtype=np.float32), np.arange(200) % 2
    problem = problem_of(rows, Targets("softmax", 2, y))
    weights, unseen = fitted(problem, rows, 50)
    assert np.ptp(unseen, axis=0).max() == 0
    np.testing.assert_array_equal(scores_of(weights, rows).argmax(axis=1), y)


def test_folds_are_scored_as_held_rows_are():
    rows, y, problem = classes_problem(7)
    scores = problem.cross_scores(np.arange(len(y)) // 14)
    np.testing.assert_allclose(scores[-14:], fitted(problem, rows, 14)[1], atol=0.1)


def test_costs_that_share_a_solver_are_fitted_as_if_alone():
    rows, _, problem = classes_problem(7)
    costs = [0.03, 0.3, 3]
    models, scores = problem.fit(costs, 28, bags_of(rows[28:]), 10**6, 2)
    for cost, model, own in zip(costs, models, scores, strict=True):
        alone, unseen = fitted(problem, rows, 14, cost)
        np.testing.assert_allclose(model.dense(), alone.dense(), atol=0.1)
        np.testing.assert_allclose(own, unseen, atol=0.1)


def test_noise_gets_a_smaller_cost_than_a_clear_rule():
    rng, rows = np.random.default_rng(0), random_rows(300, 100)
    clear, noise = rows @ rng.normal(size=(100, 1)), rng.normal(size=(300, 1))
    for y, expected in ((noise, 0), (clear, 2)):
        targets = Targets("squared", 1, y)
        scores = problem_of(rows, targets).fit([0.1, 1, 3], 200, bags_of(rows[200:]), 999, 1)[1]
        assert best_linear(Truth(targets, np.arange(200, 300)), scores) == expected


def test_a_row_without_weight_is_as_if_absent():
    rows, y, problem = classes_problem(3)
    more = np.vstack([rows, np.full((1, rows.shape[1]), 999_999, np.float32)])
    weights = np.append(np.full(len(y), 7), 0).astype(np.float32)
    other = problem_of(more, Targets("softmax", 3, np.append(y, 0), weights))
    first, second = (fitted(own, rows)[0] for own in (problem, other))
    np.testing.assert_allclose(first.dense(), second.dense(), atol=0.05)


def test_pruning_keeps_to_its_budget_and_keeps_what_matters():
    rows, y, problem = classes_problem(64)
    weights = fitted(problem, rows, most=4 * 64)[0]
    assert len(weights.entries) <= 4 * 64
    np.testing.assert_array_equal(scores_of(weights, rows).argmax(axis=1), y)


def test_sparse_weights_score_as_dense_ones_do(target):
    rng, rows = np.random.default_rng(0), random_rows(9, 30)
    table = (
        rng.normal(size=(30, 300)) * (rng.random((30, 300)) < rng.random((30, 1)) ** 3)
    ).astype(np.float32)
    table[:, 5] = 0
    bias, spread = rng.normal(size=300).astype(np.float32), np.ones(30, np.float32)
    parts = [
        largest(table[:, k : k + 16], bias[k : k + 16], spread, 999) for k in range(0, 300, 16)
    ]
    weights = LinearWeights.of(parts, 30).scaled(2)
    np.testing.assert_allclose(weights.dense(), 2 * table, atol=np.abs(table).max() / 127)
    expected = rows @ weights.dense() + 2 * bias
    np.testing.assert_allclose(scores_of(weights, rows), expected, atol=1e-5)
    copy = pickle.loads(pickle.dumps(weights))
    np.testing.assert_array_equal(scores_of(copy, rows), scores_of(weights, rows))


@pytest.mark.parametrize(
    ("starts", "terms", "value", "message"),
    [
        ([0, 3], [0, 1], 1, "starts"),
        ([0, 5, 2], [0, 1], 1, "starts"),
        ([0, 2], [0, 4], 1, "term outside"),
        ([0, 2], [0, -1], 1, "term outside"),
        ([0, 2], [0, 1], np.nan, "not numbers"),
    ],
)
def test_broken_rows_are_refused(starts, terms, value, message):
    with pytest.raises(ValueError, match=message):
        Rows(np.array(starts, np.int64), np.array(terms, np.int32), np.full(2, value, "f4"), 4)


@pytest.mark.parametrize(
    ("starts", "entry"), [([], 1), ([0, 2], 1), ([0, 9, 1], 1), ([0, 1], 2 << 8)]
)
def test_broken_weights_are_refused(starts, entry):
    with pytest.raises(ValueError, match=r"starts|does not exist"):
        SparseTable(np.array(starts, "u4"), np.array([entry], "u4"), *np.ones((2, 2), "f4"))
