"""Counts right and wrong predictions. Every score of labels, tags or spans comes from here."""

import operator
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from typing import Any, NamedTuple, Self

from fastmlp.inference._spans import spans_of

NO_LABEL = "(none)"


class Scores(NamedTuple):
    """The counts of true positives (`right`), predictions and true labels, and their ratios."""

    right: Any
    predicted: Any
    true: Any
    undefined: float = 0.0  # what a score is if there is nothing to divide by

    @classmethod
    def summed(cls, rows: Collection["Scores"], undefined: float = 0.0) -> "Scores":
        """Add up the counts of several labels, which gives their micro-averaged scores."""
        right = sum(row.right for row in rows)
        predicted = sum(row.predicted for row in rows)
        true = sum(row.true for row in rows)
        return cls(right, predicted, true, undefined)

    def _ratio(self, part: float, whole: float) -> float:
        return float(part / whole) if whole else self.undefined

    @property
    def precision(self) -> float:
        """The fraction of the predicted labels that are right."""
        return self._ratio(self.right, self.predicted)

    @property
    def recall(self) -> float:
        """The fraction of the true labels that were predicted."""
        return self._ratio(self.right, self.true)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return self._ratio(2 * self.right, self.predicted + self.true)


@dataclass
class Meter:
    """Counts cases by their true and predicted labels. The meters of shards add up with ``+``.

    A case is a text, a token, or a stretch of tokens that is a true or a predicted span.
    """

    outcomes: Counter[tuple[tuple[Any, ...], tuple[Any, ...]]] = field(default_factory=Counter)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.outcomes + other.outcomes)

    def add(
        self,
        truth: Iterable[Iterable[Any]],
        predictions: Iterable[Iterable[Any]],
        weights: Iterable[Any] | None = None,
    ) -> Self:
        """Count cases, given the true and the predicted labels of each."""
        cases = zip(map(tuple, truth), map(tuple, predictions), strict=True)
        if weights is None:
            self.outcomes.update(cases)
        else:
            for case, weight in zip(cases, weights, strict=True):
                self.outcomes[case] += weight
        return self

    def add_spans(
        self, truth: Iterable[Iterable[Any]], predictions: Iterable[Iterable[Any]]
    ) -> Self:
        """Count each sentence's true and predicted spans, which are (label, start, end)."""
        for sides in zip(truth, predictions, strict=True):
            true, predicted = ({span[1:]: span[:1] for span in side} for side in sides)
            for place in sorted(true.keys() | predicted.keys()):
                self.outcomes[true.get(place, ()), predicted.get(place, ())] += 1
        return self

    @property
    def n_cases(self) -> int:
        """How many cases were counted."""
        return self.outcomes.total()

    def by_label(self, undefined: float = 0.0) -> dict[Any, Scores]:
        """Return the scores of each label that is true or predicted, in sorted order."""
        right, predicted, true = (Counter[Any]() for _ in range(3))
        for (true_labels, predicted_labels), count in self.outcomes.items():
            for label in true_labels:
                true[label] += count
            for label in predicted_labels:
                predicted[label] += count
                right[label] += count * (label in true_labels)
        labels = sorted(predicted.keys() | true.keys())
        return {key: Scores(right[key], predicted[key], true[key], undefined) for key in labels}

    def overall(self, undefined: float = 0.0) -> Scores:
        """Return the micro-averaged scores. With one label a case, each is the accuracy."""
        return Scores.summed(self.by_label().values(), undefined)

    def macro_f1(self) -> float:
        """Return the mean F1 of the labels that are true of some case."""
        scores = [row.f1 for row in self.by_label().values() if row.true]
        return sum(scores) / max(len(scores), 1)

    def confusions(self) -> Counter[tuple[Any, Any]]:
        """Count the pairs of a true label and the one predicted for it, which may be the same."""
        pairs = Counter[tuple[Any, Any]]()
        for (true, predicted), count in self.outcomes.items():
            missed = sorted({*true} - {*predicted})
            wrong = sorted({*predicted} - {*true})
            case_pairs = [(label, label) for label in sorted({*true} & {*predicted})]
            if missed or wrong:
                case_pairs += product(missed or [NO_LABEL], wrong or [NO_LABEL])
            pairs.update(dict.fromkeys(case_pairs, count))
        return pairs


def tagging_scores(
    truth: Sequence[Sequence[Any]], predictions: Sequence[Sequence[Any]], spans: bool
) -> dict[str, float]:
    """Return the token accuracy and, for `spans`, their precision, recall and F1."""
    hits = sum(map(operator.eq, chain.from_iterable(truth), chain.from_iterable(predictions)))
    scores = {"accuracy": hits / sum(map(len, truth))}
    if spans:
        overall = Meter().add_spans(spans_of(truth), spans_of(predictions)).overall()
        scores |= {"precision": overall.precision, "recall": overall.recall, "f1": overall.f1}
    return scores
