"""From parsed labels to what a classifier learns: its classes, and each row's target and weight."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._util.checks import check_real, warn
from fastmlp.data._labels import label_vector, read_labels
from fastmlp.data._matrices import read_weights
from fastmlp.data._targets import Targets
from fastmlp.network._labels import Array, LabelEncoder


def check_partial(fitted: bool, classes: Any, class_weight: Any = None) -> None:
    """Refuse a call to a matrix classifier's ``partial_fit`` that lacks what it cannot learn."""
    if classes is None and not fitted:
        raise ValueError("classes must be passed on the first call to partial_fit")
    if isinstance(class_weight, str):
        raise ValueError(
            "class_weight='balanced' is not supported for partial_fit, which sees only part "
            "of the data; pass a dict"
        )


def is_balanced(class_weight: Any) -> bool:
    """Return whether this setting asks for weights that even the classes out."""
    return isinstance(class_weight, str) and class_weight == "balanced"


def _listed_weights(class_weight: Any, classes: Array) -> Array:
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    numbers = LabelEncoder(classes).find(class_weight)
    # A fold of cross-validation may lack a class, so a spare key alone is no mistake.
    if (numbers < 0).any() and np.count_nonzero(numbers >= 0) < len(classes):
        unknown = list(class_weight)[numbers.argmin()]
        raise ValueError(
            f"class_weight has {unknown!r}, which is not among {classes[:10].tolist()}"
        )
    weights = np.ones(len(classes))
    for number, weight in zip(numbers, class_weight.values(), strict=True):
        if number >= 0:
            weights[number] = check_real("class_weight", weight, 0, 1e12)
    return weights


def class_weights(
    class_weight: Any, classes: Array, encoded: Array, weights: Array | None
) -> Array:
    """Return each class's weight. For a matrix of labels, the weight of each one's positives."""
    if not is_balanced(class_weight):
        return _listed_weights(class_weight, classes)
    if encoded.ndim == 2:
        weights = np.ones(encoded.shape[0]) if weights is None else weights.astype(np.float64)
        positive: Array = encoded.T @ weights / weights.sum()
        varies = (positive > 0) & (positive < 1)
        return np.asarray(np.divide(1 - positive, positive, np.ones(len(varies)), where=varies))
    return _balancing_weights(np.bincount(encoded, weights, len(classes)).astype(np.float64))


def _balancing_weights(totals: Array) -> Array:
    """Return the weights that make the classes' totals equal."""
    mean = totals.sum() / np.count_nonzero(totals)
    return np.asarray(np.divide(mean, totals, out=np.ones(len(totals)), where=totals > 0))


def _with_classes(encoder: LabelEncoder, more: Array, name: str) -> LabelEncoder:
    """Return an encoder that also has these classes. Columns of a matrix keep their order."""
    known = encoder.classes.tolist()
    new = more[encoder.find(more.tolist()) < 0].tolist()
    if not new:
        return encoder
    # A CSV file's numbers are read as text, and later rows may come from Python.
    if known and all(isinstance(label, str) and label.lstrip("-").isdigit() for label in known):
        new = list(map(str, new))
    if known and isinstance(new[0], str) != isinstance(known[0], str):
        raise ValueError(
            f"{name} has {new[0]!r:.40}, and the other labels are like {known[0]!r:.40}"
        )
    classes = label_vector(known + list(dict.fromkeys(new)), name=name)
    wider = replace(encoder, classes=classes if encoder.form == "matrix" else np.sort(classes))
    if isinstance(encoder.threshold, np.ndarray):
        thresholds = np.full(len(classes), np.median(encoder.threshold))
        thresholds[wider.find(known)] = encoder.threshold
        return replace(wider, threshold=thresholds)
    return wider


class ClassAnswers:
    """A text classifier's `y`. Row n is the answer of `counts[n]` texts, and has `weights[n]`.

    `known` is the encoder of the model that these rows continue to train, or validate.
    """

    def __init__(
        self,
        y: Any,
        name: str,
        counts: Array,
        weights: Array | None,
        class_weight: Any,
        known: LabelEncoder | None,
        soft_labels: str = "auto",
    ) -> None:
        self.labels = read_labels(y, name, known, soft_labels=soft_labels)
        self.known = known
        self.counts, self.weights, self.class_weight = counts, weights, class_weight

    def _check_learnable(self) -> None:
        labels = self.labels
        n_texts = self.counts.sum()
        if not len(labels.classes):
            raise ValueError("no text has a label")
        if labels.is_soft:
            if not (labels.values.max(axis=0) - labels.values.min(axis=0)).count_nonzero():
                raise ValueError("every text has the same labels, so there is nothing to learn")
        elif labels.form != "single":
            if np.isin(np.bincount(labels.values.indices), (0, len(labels))).all():
                raise ValueError("every text has the same labels, so there is nothing to learn")
        elif n_texts > 20 and 10 * len(labels.classes) > 9 * n_texts:
            warn("nearly every text has a label of its own; are those really classes?")

    def decoder(self, classes: Any = None) -> LabelEncoder:
        """Return the encoder of these labels, of the known ones, and of any other `classes`."""
        labels = self.labels
        if self.known:
            labels.check_form(self.known)
            encoder = _with_classes(self.known, labels.classes, labels.name)
        elif labels.form == "single":
            encoder = LabelEncoder(labels.classes)
        else:
            encoder = LabelEncoder(labels.classes, labels.form, threshold=0.5, never_empty=True)
        if classes is not None:
            encoder = _with_classes(encoder, label_vector(list(classes), name="classes"), "classes")
        elif not self.known:
            self._check_learnable()
        if encoder.form == "single" and len(encoder.classes) < 2:
            raise ValueError(
                f"there is only one class, {encoder.classes.tolist()}; a classifier needs two"
            )
        if not np.diff(labels.hardened().values.indptr).all():
            encoder = replace(encoder, never_empty=False)
        return encoder

    def _distributions(self, encoded: Any, decoder: LabelEncoder) -> Targets:
        """Return the targets for a sparse matrix that has a distribution in each row."""
        weights = self.weights
        if self.class_weight is not None:
            row_weights = 1 if weights is None else weights
            if is_balanced(self.class_weight):
                by_class = _balancing_weights(
                    encoded.T @ (self.counts * row_weights).astype(np.float64)
                )
            else:
                by_class = _listed_weights(self.class_weight, decoder.classes)
            # This gives a row the mean loss of hard labels that are drawn from its distribution.
            means = encoded @ by_class
            weights = read_weights(means * row_weights, len(means), "class_weight")
            reweighted = sparse.diags_array(1 / np.where(means > 0, means, 1)) @ encoded
            reweighted = reweighted @ sparse.diags_array(by_class)
            # A row that is left without weight keeps its distribution.
            encoded = (reweighted + sparse.diags_array(1.0 * (means == 0)) @ encoded).astype(
                np.float32
            )
        values = encoded[:, [1]].toarray() if decoder.width == 1 else sparse.csr_array(encoded)
        weights = None if weights is None else weights.astype(np.float32)
        return Targets(decoder.head, decoder.width, values, weights)

    def targets(self, decoder: LabelEncoder) -> Targets:
        """Return what a network with this decoder is to learn."""
        encoded = self.labels.encoded(decoder)
        weights = self.weights
        positive = None
        if decoder.form == "single" and encoded.ndim == 2:
            return self._distributions(encoded, decoder)
        # In a multilabel model, "balanced" sets no weights. It lowers the rare labels' thresholds.
        uses_thresholds = encoded.ndim == 2 and is_balanced(self.class_weight)
        if self.class_weight is not None and not uses_thresholds:
            row_weights = 1 if weights is None else weights
            totals = self.counts * row_weights
            by_class = class_weights(self.class_weight, decoder.classes, encoded, totals)
            if encoded.ndim == 2:
                positive = by_class.astype(np.float32)
            else:
                weights = read_weights(
                    by_class[encoded] * row_weights, len(encoded), "class_weight"
                )
        weights = None if weights is None else weights.astype(np.float32)
        return Targets(decoder.head, decoder.width, decoder.targets(encoded), weights, positive)
