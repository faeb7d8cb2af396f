"""scikit-learn's own checks of the estimator protocol."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastmlp

WEIGHTS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
BATCHES = "a weight and a repeated row make different mini-batches, as in scikit-learn's own"
FLOAT32 = "the check asks for seven digits, and the weights are float32"


def expected_failures(estimator):
    if "NB" in type(estimator).__name__:
        return {}
    return dict.fromkeys(
        WEIGHTS, FLOAT32 if getattr(estimator, "solver", "") == "lbfgs" else BATCHES
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@parametrize_with_checks(
    [
        fastmlp.MLPClassifier(),
        fastmlp.MLPClassifier((8,), solver="lbfgs"),
        fastmlp.MLPRegressor(),
        fastmlp.LogisticRegression(),
        fastmlp.LogisticRegression(solver="sgd"),
        fastmlp.Perceptron(),
        fastmlp.MultinomialNB(),
        fastmlp.BernoulliNB(),
    ],
    expected_failed_checks=expected_failures,
)
def test_protocol(estimator, check):
    check(estimator)
