"""The text regressor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from fastmlp._docs import document
from fastmlp.io._numbers import read_numbers
from fastmlp.network._inputs import finite
from fastmlp.tasks._predictor import TargetScaler, ValuePredictor
from fastmlp.tasks._targets import Targets
from fastmlp.tasks._text_model import SHARED_DOCS, TextModel, read_texts
from fastmlp.tasks._text_training import TextFit


def _numbers(y: Any) -> NDArray[np.float64]:
    """Return targets as numbers. They may be strings, as `read_labeled` gives them."""
    try:
        given = np.asarray(y)
    except ValueError:
        raise ValueError("y must have the same number of targets in every row") from None
    if given.ndim not in (1, 2) or not given.size:
        raise ValueError(
            f"y must have a number or a row of them for each text, not shape {given.shape}"
        )
    table = given.reshape(len(given), -1)
    if table.dtype.kind not in "biuf":
        table = np.transpose([read_numbers(own, "y, row {}".format) for own in table.T.tolist()])
    return finite(table, "y", np.float64).reshape(given.shape)


@document(SHARED_DOCS)
@dataclass(repr=False, eq=False)
class TextRegressor(RegressorMixin, TextModel[ValuePredictor]):  # type: ignore[misc]
    """Predicts numbers from raw text.

    In `fit`, `y` has a number for each text, or a row of them. They may be of any size, since each
    target is standardised inside the model. Predictions stay within the training targets' range.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> texts = ["small flat", "small room", "large house", "large villa"]
    >>> prices = [1e5, 1e5, 9e5, 9e5]
    >>> small, large = TextRegressor(random_state=0).fit(texts, prices).predict(["small", "large"])
    >>> bool(small < 5e5 < large)
    True
    """

    _saved_as = "TextRegressor"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read_targets(self, y: Any, weights: NDArray[Any] | None) -> tuple[Targets, TargetScaler]:
        given = _numbers(y)
        values = given.reshape(len(given), -1)
        size = np.abs(values).max(axis=0) + 1e-300  # so that no square overflows
        means = size * np.average(values / size, axis=0, weights=weights)
        centred = values / size - means / size
        spread = np.sqrt(np.average(centred**2, axis=0, weights=weights))
        if not (values != values[0]).any():
            raise ValueError("every text has the same target, so there is nothing to learn")
        bounds = np.array([values.min(axis=0), values.max(axis=0)])
        scaler = TargetScaler(means, size * spread, bounds, one_column=given.ndim == 1)
        scaled = np.ascontiguousarray(centred / np.where(spread > 1e-15, spread, 1), np.float32)
        weights = None if weights is None else weights.astype(np.float32)
        return Targets("squared", scaled.shape[1], scaled, weights), scaler

    def _predictor_for(self, fit: TextFit, decoder: TargetScaler) -> ValuePredictor:
        return ValuePredictor(fit.featurizer, fit.network, decoder)

    def predict(self, texts: Any) -> NDArray[np.float64]:
        """Predict each text's targets.

        Parameters
        ----------
        texts : iterable of str
            The texts.

        Returns
        -------
        ndarray of shape (n_texts,) or (n_texts, n_targets)
            In the shape of the `y` that was fitted.
        """
        return self._fitted().predict(read_texts(texts), self.n_jobs)

    def score(self, texts: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the targets.

        Parameters
        ----------
        texts, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        return float(super().score(texts, _numbers(y), sample_weight))

    def explain(self, text: str, target: int = 0, top: int = 10) -> list[tuple[str, float]]:
        """Find the words that moved a prediction most.

        Parameters
        ----------
        text : str
            One text.
        target : int, default=0
            Which target, if there are several.
        top : int, default=10
            How many words, at most.

        Returns
        -------
        list of (str, float)
            Each word, and how much higher the prediction is with it than without. The largest
            change comes first.
        """
        return self._fitted().explain(read_texts([text])[0], target, top, self.n_jobs)
