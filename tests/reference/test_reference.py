import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastmlp import LogisticRegression, MLPClassifier, MLPRegressor, Perceptron
from fastmlp import reference as r
from fastmlp.estimators import _gradient_case
from fastmlp.reference._optimisers import UpdateRule

rng = np.random.default_rng(0)
A, B = STACK = rng.normal(size=(2, 4, 3))


def test_the_known_answer():
    x, y, z = r.Node(-2), r.Node(5), r.Node(-4)
    f = r.Multiply()(r.Add()(x, y), z)
    for _ in range(2):  # gradients do not pile up
        f.backward()
        assert (f.value, x.gradient, y.gradient, z.gradient) == (-12, -4, -4, 3)


def test_a_node_used_twice_adds_its_gradients_and_deep_graphs_work():
    x = r.Node([3.0])
    y = 1 - x * x + np.ones(1) @ x
    for _ in range(5000):
        y = y + 0
    y.backward()
    assert (y.value, x.gradient) == (-5, -5)


@pytest.mark.parametrize(
    ("gate", "inputs"),
    [
        (r.Add(), (A, B[0])),
        (r.Multiply(), (A[:, :1], B)),
        (r.Multiply(), (2.0, B)),
        (r.MatMul(), (A, B.T)),
        (r.MatMul(), (A, B[0])),
        (r.MatMul(), (A[0], B.T)),
        (r.MatMul(), (A[0], B[0])),
        (r.MatMul(), (STACK, B.T)),
        (r.MatMul(), (A[None], STACK.swapaxes(1, 2))),
        (r.MatMul(), (A[:, 0], STACK)),
        (r.MatMul(), (STACK, A[0])),
        (r.Divide(), (A[:, :1], 1 + B[0] ** 2)),
        (r.Power(), (1 + A[:, :1] ** 2, B[0])),
        (r.Sum(), (A,)),
        (r.Sum((0, -1)), (STACK,)),
        (r.Transpose((-1, 0, 1)), (STACK,)),
        (r.Lookup([[3, 0], [3, -1]]), (A,)),
        (r.Concatenate(), (A,)),
        (r.Concatenate(-1), (A, B[:, :1], A)),
        (r.Exp(), (A,)),
        (r.Log(), (1 + A**2,)),
        (r.Softmax(), (A,)),
        (r.Softmax(0), (STACK,)),
        (r.LogSoftmax(), (A * 5,)),
        (r.LogSoftmax(1), (STACK,)),
        (r.Reshape((-1, 6)), (A,)),
        (r.Logistic(), (A,)),
        (r.Tanh(), (A,)),
        (r.ReLU(0.2), (np.append(A, 0),)),
        (r.Dropout(B > 0, 0.3), (A,)),
        (r.Normalize(0), (A,)),
        (r.Normalize(1), (A,)),
        (r.SoftmaxCrossEntropy([0, 2, 1, 2]), (A * 5,)),
        (r.SigmoidCrossEntropy(B > 0, [1, 2, 3]), (A * 5,)),
        (r.SoftmaxCrossEntropy(B**2 / (B**2).sum(axis=1, keepdims=True)), (A * 5,)),
        (r.SigmoidCrossEntropy(B**2 / (1 + B**2), [1, 2, 3]), (A * 5,)),
        (r.SoftmaxCrossEntropy(B**2), (A,)),
        (r.SoftmaxCrossEntropy(1), (A[0],)),
        (r.SoftmaxCrossEntropy([[0, 2, 1, 2], [1, 1, 0, 2]]), (STACK,)),
        (r.SigmoidCrossEntropy(B[:, 0] > 0), (A[:, 0],)),
        (r.SquaredError(STACK[::-1]), (STACK,)),
        (r.SquaredError(2), (0.5,)),
        (r.SquaredError(B), (A,)),
        (r.PoissonDeviance(np.maximum(B, 0)), (A,)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_gate_matches_finite_differences(gate, inputs):
    errors = r.check_gradients(gate, *inputs)
    assert len(errors) == len(inputs)
    assert max(errors.values()) < 1e-6


EXPRESSIONS = [
    *("-x", "x - x[0]", "2 - x", "B[0] - x", "np.float32(2) * x", "[1, 2, 3] + x"),
    *("x / 3", "x / x[:, :1]", "1 / x", "STACK / x", "np.float64(3) / x"),
    *("x ** 2", "(x - 2) ** 3", "x ** -0.5", "x ** x[0]", "2 ** x", "(B**2) ** x"),
    *("B.T @ x", "x @ x.T", "x.transpose()", "x[None].transpose(2, 0, 1)", "x.transpose((1, 0))"),
    *("x[1]", "x[1, 2]", "x[::-2, 1:]", "x[[0, 0, 3], [1, 1, 2]]", "x[B > 0]", "x[..., [2, 2]]"),
    *("x.sum()", "x.sum(0)", "x.sum(-1, keepdims=True)", "x.reshape(2, 6)", "x.reshape((-1,))"),
    *("x.mean()", "x.mean(1)", "x.mean((0, 1), keepdims=True)", "x - x.mean(0)"),
]  # fmt: skip


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_operators_give_numpys_values_and_their_gradients(expression):
    def function(x):
        return eval(expression, globals(), {"x": x})

    values = 0.5 + A**2
    np.testing.assert_allclose(function(x := r.Node(values)).value, function(values))
    assert function(x).shape == np.shape(function(values))
    assert max(r.check_gradients(function, x).values()) < 1e-6


def test_extreme_values_stay_finite():
    scores = r.Node([[1e300, 0, -1e300], [-1000, -1000, -np.inf]])
    (probabilities := r.Softmax()(scores)).backward([[1, 2, 3], [1, 3, 5]])
    np.testing.assert_allclose(probabilities.value, [[1, 0, 0], [0.5, 0.5, 0]])
    np.testing.assert_allclose(scores.gradient, [[0, 0, 0], [-0.5, 0.5, 0]])
    (loss := -r.LogSoftmax()(scores)[0, 1]).backward()
    assert (loss.value, scores.gradient[0].tolist()) == (1e300, [1, -1, 0])

    x = r.Node([0.0, -2.0])
    (x**2 + x**0).backward()
    assert x.gradient.tolist() == [0, -4]
    tiny = r.Node(1e-200)
    (1e-200 / tiny).backward()
    assert tiny.gradient == pytest.approx(-1e200)


@pytest.mark.parametrize("kind", [r.SigmoidCrossEntropy, r.SquaredError, r.PoissonDeviance])
def test_a_vector_and_a_column_are_paired_row_by_row(kind):
    scores, targets = A[:, :1], np.array([[0], [1], [1], [0]])
    expected = kind(targets)(scores).value
    for given, node in [(targets[:, 0], r.Node(scores)), (targets, r.Node(scores[:, 0]))]:
        np.testing.assert_array_equal(kind(given)(node).value, expected)
        r.check_gradients(kind(given), node)
    with pytest.raises(ValueError, match=r"shape \(4, 1\) need a target for each score"):
        kind([0, 1, 1])(scores)


def test_labels_in_any_form_give_the_same_loss():
    labels = np.array([0, 2, 1, 2])
    expected = -r.LogSoftmax()(A).value[np.arange(4), labels]
    one_hot = np.eye(3, dtype=int)[labels]
    for form in (labels, labels[:, None], labels * 1.0, one_hot, one_hot > 0):
        np.testing.assert_allclose(r.SoftmaxCrossEntropy(form)(A).value, expected)
    assert r.SoftmaxCrossEntropy([0])([[0, 0, -np.inf]]).value == pytest.approx([np.log(2)])


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        (r.SoftmaxCrossEntropy([1, 2, 3, 1]), "from 0 to 2, not 3"),
        (r.SoftmaxCrossEntropy([1, -1, 1, 1]), "from 0 to 2, not -1"),
        (r.SoftmaxCrossEntropy([1, 0.5, 1, 1]), "from 0 to 2, not 0.5"),
        (r.SoftmaxCrossEntropy(list("abca")), "not 'a'; np.unique"),
        (r.SoftmaxCrossEntropy([1, 0]), "a label for each row"),
        (r.SigmoidCrossEntropy(np.sign(B)), "not -1"),
        (r.PoissonDeviance(-np.ones((4, 3))), "at least 0, not -1"),
    ],
)
def test_targets_that_would_give_a_meaningless_loss_are_refused(gate, message):
    with pytest.raises(ValueError, match=message):
        gate(A)


@pytest.mark.parametrize(
    "call",
    [
        *(np.argmax, np.exp, np.transpose, B.dot, r.Node),
        lambda x: np.where(B > 0, x, 0),
        lambda x: np.stack([x, x]),
        lambda x: np.add(B, x, out=B.copy()),
        lambda x: math.exp(x.sum()),
    ],
)
def test_what_would_lose_the_gradient_is_refused(call):
    with pytest.raises(TypeError, match=r"use node\.value"):
        call(r.Node(A))


def test_other_containers_work_as_arrays_do():
    x = r.Node(A)
    np.testing.assert_array_equal((pd.Series(B[0]) * x[0]).value, B[0] * A[0])
    np.testing.assert_array_equal((pd.DataFrame(B) - x).value, B - A)
    np.testing.assert_allclose((r.Node(sparse.csr_array(B.T)) @ x).value, B.T @ A)
    np.testing.assert_array_equal(r.Concatenate(1)([x, B]).value, np.hstack([A, B]))
    np.testing.assert_allclose(sum(x).value, A.sum(axis=0))
    with pytest.raises(TypeError, match="unsized"):
        sum(x.sum())


def test_a_step_that_would_train_nothing_is_refused():
    def shifted(x):
        x -= 1
        x *= x
        return x

    r.check_gradients(shifted, A)
    shifted(parameter := r.Node(A)).backward()
    np.testing.assert_allclose(parameter.gradient, 2 * (A - 1))
    with pytest.raises(TypeError, match=r"write node\.value -="):
        parameter -= 0.1 * parameter.gradient


def test_slips_in_using_gates_are_explained():
    class Forgetful(r.Gate):
        def forward(self, x):
            pass

    with pytest.raises(TypeError, match="what forward returns"):
        Forgetful()(A)
    with pytest.raises(TypeError, match=r"as in Softmax\(\.\.\.\)\(x\)"):
        r.Softmax(r.Node(A))
    with pytest.raises(ValueError, match="NaN or infinite"):
        r.check_gradients(r.Tanh(), [np.nan])


@pytest.mark.parametrize("factor", [1.001, 0, np.nan])
def test_the_wrong_input_of_a_gate_is_named(factor):
    class Faulty(r.Gate):
        def forward(self, left, right):
            return left * right

        def backward(self, gradient, left, right):
            return gradient * right, gradient * left * factor

    with pytest.raises(AssertionError, match="gradient of right is off") as caught:
        r.check_gradients(Faulty(), A, B)
    assert "of left" not in str(caught.value)


def test_a_gradient_of_the_wrong_shape_is_explained():
    class Faulty(r.Sum):
        def backward(self, gradient, x):
            return gradient

    with pytest.raises(ValueError, match=r"Faulty.backward gave .* shapes \[\(4, 3\)\]"):
        r.check_gradients(Faulty(), A)


X = sparse.random(12, 40, 0.05, "csr", random_state=0)
Y = np.arange(12) % 3


@pytest.mark.parametrize("form", [X, X.toarray()], ids=["sparse", "dense"])
@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier((5, 5), dropout=0.2, input_dropout=0.1, residual=True, normalization="batch"),
        MLPClassifier((), class_weight="balanced"),
        MLPRegressor((7,), "tanh", normalization="layer", loss="poisson"),
        LogisticRegression(),
        Perceptron(activation="tanh"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimators_pass_and_are_left_alone(model, form):
    before = dict(vars(model))
    assert max(r.check_gradients(model, form, Y, sample_weight=Y + 1).values()) < 1e-3
    assert vars(model) == before


def test_the_wrong_parameter_of_an_estimator_is_named(monkeypatch):
    model = MLPClassifier((5,), "tanh", learning_rate="linear", max_iter=3).fit(X, Y)
    real, column = _gradient_case.open_step, np.unique(X.indices)[-1]

    def spoiled(*arguments, **options):
        case = real(*arguments, **options)
        case.gradients["weights0"][-1, 2] += 1
        return case

    monkeypatch.setattr(_gradient_case, "open_step", spoiled)
    with pytest.raises(
        AssertionError, match=rf"^the gradient of coefs_\[0\] .* \[{column}, 2\].*$"
    ):
        r.check_gradients(model, X, Y)


def test_what_cannot_be_checked_is_refused():
    with pytest.raises(ValueError, match="no gradient"):
        r.check_gradients(Perceptron(), X, Y)
    with pytest.raises(TypeError, match="must return a Node"):
        r.check_gradients(lambda x: x.value, A)
    with pytest.raises(TypeError, match="takes a Gate"):
        r.check_gradients(np.tanh, A)


@pytest.mark.parametrize("name", ["momentum", "nesterov", "adagrad", "adam"])
def test_a_lazy_rule_is_the_dense_one_when_every_row_is_used(name):
    lazy, dense = (UpdateRule(name, A.shape, 0.1, 0.01, 0.9, 0.99) for _ in range(2))
    ours, theirs = A.copy(), A.copy()
    for step in range(5):
        lazy.lazy_step(ours, B * step, np.arange(4))
        dense.dense_step(theirs, B * step)
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("name", ["momentum", "nesterov"])
def test_lazy_momentum_moves_a_rare_row_as_far_as_dense_momentum(name):
    lazy, dense = (UpdateRule(name, A.shape, 0.1, 0, 0.9) for _ in range(2))
    ours, theirs = A.copy(), A.copy()
    for step in range(400):
        gradient = B * (step == 13)
        lazy.lazy_step(ours, gradient, np.arange(4 if step % 13 == 0 else 0))
        dense.dense_step(theirs, gradient)
    np.testing.assert_allclose(ours, theirs)
