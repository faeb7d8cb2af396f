"""Keeps ``decision_function`` from the calibrators that were fitted before it existed.

scikit-learn's ``CalibratedClassifierCV`` asks at each prediction whether its classifier has that
method. One that was pickled with an earlier release learned to map probabilities, and would give
wrong answers, without any error, if it were now handed scores.
"""

from typing import Any

from fastmlp.estimators._publishing import Estimator


class DecidingClassifier(Estimator):
    """A classifier that has ``decision_function``, unless an earlier release pickled it."""

    _hides_decisions = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # This setting came in the same release as the method.
        if "initialization_std" not in state and self.__sklearn_is_fitted__():
            self._hides_decisions = True

    def _offers_decisions(self) -> bool:
        if self._hides_decisions:
            raise AttributeError(
                "this model was pickled by a release without decision_function, and a "
                "CalibratedClassifierCV around it would be wrong if it gained one. To get the "
                "method, call model.save(path) and fastmlp.load(path)"
            )
        return True
