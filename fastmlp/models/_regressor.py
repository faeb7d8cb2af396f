"""The text regressor."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from fastmlp._util.public import document
from fastmlp.data._number_targets import NumberAnswers, as_numbers, in_fitted_order
from fastmlp.inference._text_predictor import ValuePredictor
from fastmlp.io._labels.answers import Answers
from fastmlp.models._text_docs import SHARED_DOCS
from fastmlp.models._text_model import TextModel
from fastmlp.network._labels import Array, TargetScaler
from fastmlp.training._text_fit import TextFit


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

    def _parse(
        self, y: Any, name: str, counts: Array, weights: Array | None = None, known: Any = None
    ) -> NumberAnswers:
        return NumberAnswers(y, name, counts, weights, known)

    def _from_file(self, answers: Answers) -> list[Any]:
        return answers.labels(numeric=True)

    def _predictor_for(self, fit: TextFit, decoder: TargetScaler) -> ValuePredictor:
        network, linear = fit.finished()
        return ValuePredictor(fit.featurizer, network, decoder, fit.blank_scores, linear)

    def partial_fit(self, texts: Any, y: Any, sample_weight: Any = None) -> Self:
        """Go on training on more texts, which may bring new terms.

        They are weighed against all earlier texts, so a batch may be small or skewed.
        On an unfitted model this is `fit`. If it fails or is interrupted, the model is unchanged.

        Parameters
        ----------
        texts, y, sample_weight
            As in `fit`.

        Returns
        -------
        self
        """
        return self._partial_fit(texts, y, None, sample_weight)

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
        return np.asarray(self.predictor_.predict(texts))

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
        y = in_fitted_order(y, self._fitted().decoder)
        return float(super().score(texts, as_numbers(y), sample_weight))

    def explain(self, text: Any, target: int = 0, top: int = 10) -> list[tuple[str, float]]:
        """Find the words that moved a prediction most.

        Parameters
        ----------
        text : str or dict
            One text, or one row if the model has columns beside its text. Those are listed among
            the words, as "[name]".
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
        return self.predictor_.explain(text, top=top, target=target)
