"""The text classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from fastmlp._util.checks import check_choice
from fastmlp._util.public import document
from fastmlp.data._class_targets import ClassAnswers, is_balanced
from fastmlp.data._files import class_labels
from fastmlp.data._inputs import read_pairs
from fastmlp.data._matrices import read_weights
from fastmlp.data._soft_labels import KINDS, TRUE_THRESHOLD
from fastmlp.estimators._decisions import DecidingClassifier
from fastmlp.evaluation._confidence import Goal
from fastmlp.evaluation._label_judge import LabelJudge, label_names, settled
from fastmlp.evaluation._meter import Meter
from fastmlp.evaluation._thresholds import balanced_thresholds, best_threshold
from fastmlp.inference._text_predictor import LabelPredictor
from fastmlp.io._labels.answers import Answers
from fastmlp.models._model import decoder_attribute
from fastmlp.models._text_docs import SHARED_DOCS
from fastmlp.models._text_model import TextModel
from fastmlp.network._labels import Array, LabelEncoder
from fastmlp.training._text_fit import TextFit


@document(SHARED_DOCS)
@dataclass(repr=False, eq=False)
class TextClassifier(ClassifierMixin, DecidingClassifier, TextModel[LabelPredictor]):  # type: ignore[misc]
    """Labels raw text.

    In `fit`, `y` has a label for each text, a list of labels for each, or a column of 0 and 1 for
    each label. `predict` answers in the same form. It may also have soft labels: a matrix or a
    data frame with a column of probabilities or votes for each class.

    Parameters
    ----------
    {parameters}
    class_weight : dict or "balanced", optional
        Each class's weight. With several labels a text, a dict weighs each label's positives, and
        "balanced" lowers the thresholds of rare labels.
    soft_labels : {"auto", "exclusive", "independent"}, default="auto"
        What columns of numbers in `y` mean. With "exclusive", a text has one class, and each row is
        divided by its sum. With "independent", each number is the probability of one of a text's
        several labels. With either, a single column of fractions is the probability of the class
        1, against 0. "auto" takes 0 and 1 for several labels a text, takes rows that sum to 1 as
        exclusive, and refuses other numbers.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in order.
    threshold_ : float or ndarray
        With several labels a text, the probability from which a label is given. If every training
        text had a label, the likeliest is always given. It can be set, also to a dict by label.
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
    soft_labels: str = "auto"

    _saved_as = "TextClassifier"
    classes_ = decoder_attribute("classes", lambda _, classes: np.asarray(classes))
    threshold_ = decoder_attribute(
        "threshold", lambda old, new: old.for_each_class(new, "threshold_", old.threshold), None
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _parse(
        self, y: Any, name: str, counts: Array, weights: Array | None = None, known: Any = None
    ) -> ClassAnswers:
        return ClassAnswers(y, name, counts, weights, self.class_weight, known, self.soft_labels)

    def _soft_labels(self) -> str:
        return check_choice("soft_labels", self.soft_labels, KINDS)

    def _from_file(self, answers: Answers) -> Any:
        return class_labels(answers, self.soft_labels)

    def _predictor_for(self, fit: TextFit, decoder: LabelEncoder) -> LabelPredictor:
        """With several labels a text, choose the thresholds on the validation rows."""
        if decoder.form != "single":
            judged = (fit.judged[0], fit.judged[1].values >= TRUE_THRESHOLD) if fit.judged else None
            if is_balanced(self.class_weight):
                decoder = balanced_thresholds(decoder, fit.mean_targets, judged)
            elif judged and self.class_weight is None:
                decoder = best_threshold(decoder, *judged)
        network, linear = fit.finished()
        return LabelPredictor(fit.featurizer, network, decoder, fit.blank_scores, linear)

    def partial_fit(
        self, texts: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Go on training on more texts, which may bring new terms and new classes.

        They are weighed against all earlier texts, so a batch may be small, skewed or of one class.
        On an unfitted model this is `fit`. If it fails or is interrupted, the model is unchanged.

        Parameters
        ----------
        texts, y, sample_weight
            As in `fit`.
        classes : array-like, optional
            Classes to make room for, beside those in `y`. It is needed only if the first texts
            all have the same labels.

        Returns
        -------
        self
        """
        return self._partial_fit(texts, y, classes, sample_weight, is_balanced(self.class_weight))

    def predict(self, texts: Any, *, min_confidence: Any = None) -> Any:
        """Label texts.

        Parameters
        ----------
        texts : iterable of str
            The texts.
        min_confidence : float or dict, optional
            A label with a lower probability is not given. A dict has a minimum for each label. With
            one label a text, None takes an unsure one's place, in an array of objects. With
            several, every label that is so likely is given, down to 0.001.

        Returns
        -------
        ndarray or list of list
            In the form of the `y` that was fitted. A list has the likeliest label first.
        """
        return self.predictor_.predict(texts, min_confidence=min_confidence)

    def choose_min_confidence(
        self,
        texts: Any,
        y: Any,
        *,
        precision: float | None = None,
        recall: float | None = None,
        coverage: float | None = None,
        per_class: bool = False,
    ) -> Any:
        """Find the `min_confidence` that meets one goal, on texts that the model has not learned.

        Parameters
        ----------
        texts, y
            As in `fit`. A text with only labels that the model lacks, or None, is out of scope.
        precision : float, optional
            The fraction of the given labels that are to be right. As many as possible are given.
        recall : float, optional
            The fraction of the true labels that are to be given, of those that the model has. With
            one label a text, this is the accuracy in scope, where no answer is a wrong one.
        coverage : float, optional
            The fraction of its labels that the model is still to give.
        per_class : bool, default=False
            Whether each class is to meet the goal by itself. One that cannot reach a precision gets
            1, and one that cannot reach another goal gets 0.

        Returns
        -------
        float, or with `per_class` a dict by label

        Raises
        ------
        ValueError
            If no minimum meets the goal. The message says what can be had.
        """
        goal, model = Goal.among(precision, recall, coverage), self._fitted()
        texts, y = read_pairs(texts, y, "texts", "y", self._origin())
        judge = LabelJudge(model, self.n_jobs, self.soft_labels)
        judge.add(texts, y)
        judge.check_labels()
        return (
            judge.min_confidences(goal) if per_class else judge.confidences().min_confidence(goal)
        )

    def predict_proba(self, texts: Any) -> Array:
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
        return np.asarray(self.predictor_.predict_proba(texts))

    @available_if(lambda self: self._offers_decisions())  # type: ignore[untyped-decorator]
    def decision_function(self, texts: Any) -> Array:
        """Return the blended and calibrated scores from which labels and probabilities follow.

        Parameters
        ----------
        texts : iterable of str
            The texts.

        Returns
        -------
        ndarray of shape (n_texts,) for two classes, and otherwise (n_texts, n_classes)
            The log-odds of the second of two classes, or the log-probabilities of more. With
            several labels a text, each label's log-odds, which `predict` compares with those of
            ``threshold_``.
        """
        return np.asarray(self.predictor_.decision_function(texts))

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
        return self.predictor_.predict_top_k(texts, k)

    def score(self, texts: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy or, with several labels a text, the micro-averaged F1.

        Soft labels count as their likeliest class, or as the labels with a probability of 0.5 or
        more. Of classes that tie, any is right.

        Parameters
        ----------
        texts, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        model = self._fitted()
        texts, y = read_pairs(texts, y, "texts", "y", self._origin())
        true = label_names(y, model.decoder, self.soft_labels)
        found = label_names(model.predict(texts, self.n_jobs), model.decoder)
        true = list(map(settled, true, found))
        meter = Meter().add(true, found, read_weights(sample_weight, len(texts)))
        # With one label a text, the micro-averaged F1 is the accuracy.
        return meter.overall(undefined=1.0).f1

    def explain(self, text: Any, label: Any = None, top: int = 10) -> list[tuple[str, float]]:
        """Find the words that moved a prediction most.

        Parameters
        ----------
        text : str or dict
            One text, or one row if the model has columns beside its text. Those are listed among
            the words, as "[name]".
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
        return self.predictor_.explain(text, label, top)
