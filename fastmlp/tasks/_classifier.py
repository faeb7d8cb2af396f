"""The text classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from fastmlp._checks import check_integer, warn
from fastmlp._docs import document
from fastmlp._memory import check_memory
from fastmlp.network._inputs import read_weights
from fastmlp.network._labels import (
    class_numbers,
    class_weights,
    find_classes,
    label_vector,
    read_labels,
)
from fastmlp.network._scoring import probabilities
from fastmlp.tasks._text_model import SHARED_DOCS, TextModel
from fastmlp.tasks._text_training import Targets, TextTraining

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_SIDES = np.array([-0.5, 0.5])
_THRESHOLDS = np.array([0.5, 0.45, 0.55, 0.4, 0.6, 0.35, 0.3, 0.25, 0.2])


def is_label_matrix(y: Any) -> bool:
    """Return whether `y` has a column of 0 and 1 for each label, rather than labels."""
    if hasattr(y, "shape"):
        return len(y.shape) == 2 and y.shape[1] > 1
    if not all(isinstance(row, _COLLECTIONS) and len(row) == len(y[0]) > 1 for row in y):
        return False
    # A list of labels would not name one twice.
    return all(value in (0, 1) for row in y for value in row) and any(
        len(set(row)) < len(row) for row in y
    )


@document(SHARED_DOCS)
@dataclass(repr=False, eq=False)
class TextClassifier(ClassifierMixin, TextModel):  # type: ignore[misc]
    """Labels raw text.

    In `fit`, `y` has a label for each text, a list of labels for each, or a column of 0 and 1 for
    each label. `predict` answers in the same form.

    Parameters
    ----------
    {parameters}
    class_weight : dict or "balanced", optional
        Each class's weight. With several labels a text, the weight of each label's positives.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in order.
    threshold_ : float
        With several labels a text, the probability from which a label is given. If every training
        text had a label, the likeliest is always given.
    {attributes}

    Examples
    --------
    >>> texts = ["my card is lost", "card stolen today", "send money abroad", "money transfer fee"]
    >>> model = TextClassifier(random_state=0).fit(texts, ["card", "card", "transfer", "transfer"])
    >>> model.predict(["I lost my cards"]).tolist()
    ['card']
    """

    _: KW_ONLY
    class_weight: Any = None

    _saved_as = "TextClassifier"
    _also_saved = (*TextModel._also_saved, "_form", "_never_empty")  # type: ignore[assignment]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _encode(self, y: Any) -> NDArray[Any]:
        """Learn the classes and the form of `y`. Return class numbers, or a matrix of 0 and 1."""
        if is_label_matrix(y):
            matrix = read_labels(y if sparse.issparse(y) else np.asarray(y))
            self._form, self.classes_ = "matrix", find_classes(matrix)
            if hasattr(y, "columns"):
                self.classes_ = label_vector(list(y.columns), name="y's header")
            return np.ascontiguousarray(matrix, np.float32)
        y = np.asarray(y).reshape(-1).tolist() if hasattr(y, "shape") else y
        if not isinstance(y[0], _COLLECTIONS):
            labels = label_vector(y)
            self._form, self.classes_ = "single", find_classes(labels)
            if len(labels) > 20 and 10 * len(self.classes_) > 9 * len(labels):
                warn("nearly every text has a label of its own; are those really classes?")
            return class_numbers(labels, self.classes_)
        for row, own in enumerate(y):
            if not isinstance(own, _COLLECTIONS):
                raise ValueError(f"y has {own!r:.40} in row {row}, where the first row has a list")
        rows = np.repeat(np.arange(len(y)), [len(own) for own in y])
        if not len(rows):
            raise ValueError("no text has a label")
        labels = label_vector([label for own in y for label in own], rows)
        self._form, self.classes_ = "lists", np.unique(labels)
        check_memory(
            8 * len(y) * len(self.classes_), "a column for each label", "drop the rare ones"
        )
        matrix = np.zeros((len(y), len(self.classes_)), np.float32)
        matrix[rows, class_numbers(labels, self.classes_)] = 1
        return matrix

    def _read_targets(self, y: Any, weights: NDArray[Any] | None) -> Targets:
        encoded, positive = self._encode(y), None
        if (encoded == encoded[0]).all():
            raise ValueError("every text has the same labels, so there is nothing to learn")
        if self.class_weight is not None:
            each = class_weights(self.class_weight, self.classes_, encoded, weights)
            if encoded.ndim == 2:
                positive = each.astype(np.float32)
            else:
                weights = read_weights(
                    each[encoded] * (1 if weights is None else weights),
                    len(encoded),
                    "class_weight",
                )
        weights = None if weights is None else weights.astype(np.float32)
        if encoded.ndim == 2:
            self._never_empty = bool(encoded.any(axis=1).all())
            return Targets("sigmoid", encoded.shape[1], encoded, weights, positive)
        if len(self.classes_) == 2:
            return Targets("sigmoid", 1, encoded[:, None].astype(np.float32), weights)
        return Targets("softmax", len(self.classes_), encoded, weights)

    def _finish(self, training: TextTraining) -> None:
        if self._form == "single":
            return
        truth, scores = training.targets.values[training.held] > 0, training.held_scores

        def f1(threshold: float) -> float:
            given = self._chosen(scores, threshold)
            return float(2 * (given & truth).sum() / max(given.sum() + truth.sum(), 1))

        self.threshold_ = float(max(_THRESHOLDS, key=f1)) if self.class_weight is None else 0.5

    def _chosen(self, scores: NDArray[Any], threshold: float) -> NDArray[np.bool_]:
        chosen: NDArray[np.bool_] = scores >= special.logit(threshold)
        if self._never_empty:
            chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
        return chosen

    def _class_scores(self, texts: Any) -> NDArray[np.float64]:
        """Return a score for each class, as softmax or, with several labels, sigmoid takes it."""
        scores = self._scores(texts)
        return scores * _SIDES if scores.shape[1] < len(self.classes_) else scores

    def predict(self, texts: Any) -> Any:
        """Label texts.

        Parameters
        ----------
        texts : iterable of str
            The texts.

        Returns
        -------
        ndarray or list of list
            In the form of the `y` that was fitted. A list has the likeliest label first.
        """
        return self._answers(self._class_scores(texts))

    def _shares(self, scores: NDArray[Any]) -> NDArray[np.float64]:
        return probabilities(scores, "softmax") if self._form == "single" else special.expit(scores)

    def _answers(self, scores: NDArray[Any]) -> Any:
        if self._form == "single":
            return self.classes_[scores.argmax(axis=1)]
        chosen = self._chosen(scores, self.threshold_)
        if self._form == "matrix":
            return chosen.astype(int)
        return [
            self.classes_[given][np.argsort(-row[given], kind="stable")].tolist()
            for row, given in zip(scores, chosen, strict=True)
        ]

    def predict_proba(self, texts: Any) -> NDArray[np.float64]:
        """Estimate each label's probability.

        Parameters
        ----------
        texts : iterable of str
            The texts.

        Returns
        -------
        ndarray of shape (n_texts, n_classes)
            Columns are in the order of ``classes_``.
        """
        return self._shares(self._class_scores(texts))

    def predict_top_k(self, texts: Any, k: int = 3) -> list[list[tuple[Any, float]]]:
        """Find each text's likeliest labels.

        Parameters
        ----------
        texts : iterable of str
            The texts.
        k : int, default=3
            How many labels, at most.

        Returns
        -------
        list of list of (label, probability)
            The likeliest first.
        """
        k, shares = check_integer("k", k, 1), self.predict_proba(texts)
        best = np.argsort(-shares, axis=1, kind="stable")[:, :k]
        pairs = zip(
            self.classes_[best].tolist(), np.take_along_axis(shares, best, 1).tolist(), strict=True
        )
        return [list(zip(labels, own, strict=True)) for labels, own in pairs]

    def score(self, texts: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy or, with several labels a text, the micro-averaged F1.

        Parameters
        ----------
        texts, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        if getattr(self, "_form", "single") == "single":
            return float(super().score(texts, y, sample_weight))
        found = self.predict(texts)
        if self._form == "matrix":
            matrices = found, y.toarray() if sparse.issparse(y) else np.asarray(y)
            found, y = ([np.flatnonzero(row).tolist() for row in matrix] for matrix in matrices)
        pairs = [
            (set(own), {true} if isinstance(true, str) else set(true))
            for own, true in zip(found, y, strict=True)
        ]
        counts = [(2 * len(own & true), len(own) + len(true)) for own, true in pairs]
        hits, total = np.average(counts, axis=0, weights=read_weights(sample_weight, len(counts)))
        return float(hits / total) if total else 1.0

    def explain(self, text: str, label: Any = None, top: int = 10) -> list[tuple[str, float]]:
        """Find the words that moved a prediction most.

        Parameters
        ----------
        text : str
            One text.
        label : optional
            The label to explain. By default, the likeliest.
        top : int, default=10
            How many words, at most.

        Returns
        -------
        list of (str, float)
            Each word, and how much higher the label's log-odds are with it than without. The
            largest change comes first.
        """
        column = int(self._class_scores([text])[0].argmax())
        if label is not None:
            column = int(class_numbers(np.array([label]), self.classes_, "label")[0])

        def log_odds(texts: list[str]) -> NDArray[Any]:
            scores = self._class_scores(texts)
            rivals = (
                special.logsumexp(np.delete(scores, column, 1), 1) if self._form == "single" else 0
            )
            return np.asarray(scores[:, column] - rivals)

        return self._explain(text, log_odds, top)
