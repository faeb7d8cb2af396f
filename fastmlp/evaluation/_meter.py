"""The one count of right and wrong answers that every score of labels, tags or spans comes from."""

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from typing import Any, NamedTuple, Self

from fastmlp.inference._spans import spans_of

NO_LABEL = "(none)"


class Scores(NamedTuple):
    """How often a label, or all labels together, were right, were given, and are true."""

    right: Any
    given: Any
    true: Any
    undefined: float = 0.0  # what a score is if there is nothing to divide by

    def _ratio(self, part: float, whole: float) -> float:
        return float(part / whole) if whole else self.undefined

    @property
    def precision(self) -> float:
        """The fraction of the given labels that are right."""
        return self._ratio(self.right, self.given)

    @property
    def recall(self) -> float:
        """The fraction of the true labels that were given."""
        return self._ratio(self.right, self.true)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return self._ratio(2 * self.right, self.given + self.true)


@dataclass
class Meter:
    """Counts cases by their true and their given labels. Meters of shards add up with ``+``.

    A case is a text, a token, or a stretch of tokens that is a true or a given span.
    """

    outcomes: Counter[tuple[tuple[Any, ...], tuple[Any, ...]]] = field(default_factory=Counter)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.outcomes + other.outcomes)

    def add(
        self,
        truth: Iterable[Iterable[Any]],
        found: Iterable[Iterable[Any]],
        weights: Iterable[Any] | None = None,
    ) -> Self:
        """Count cases, given the true and the found labels of each."""
        cases = zip(map(tuple, truth), map(tuple, found), strict=True)
        if weights is None:
            self.outcomes.update(cases)
        else:
            for case, weight in zip(cases, weights, strict=True):
                self.outcomes[case] += weight
        return self

    def add_spans(self, truth: Iterable[Iterable[Any]], found: Iterable[Iterable[Any]]) -> Self:
        """Count spans, given each sentence's true and found ones as label, start and end."""
        for sides in zip(truth, found, strict=True):
            true, given = ({span[1:]: span[:1] for span in side} for side in sides)
            for place in sorted(true.keys() | given.keys()):
                self.outcomes[true.get(place, ()), given.get(place, ())] += 1
        return self

    @property
    def n_cases(self) -> int:
        """How many cases were counted."""
        return self.outcomes.total()

    def by_label(self, undefined: float = 0.0) -> dict[Any, Scores]:
        """Return the scores of each label that was given or is true, in order."""
        right, given, true = (Counter[Any]() for _ in range(3))
        for (wanted, found), count in self.outcomes.items():
            for label in wanted:
                true[label] += count
            for label in found:
                given[label] += count
                right[label] += count * (label in wanted)
        labels = sorted(given.keys() | true.keys())
        return {key: Scores(right[key], given[key], true[key], undefined) for key in labels}

    def overall(self, undefined: float = 0.0) -> Scores:
        """Return the micro-averaged scores. With one label a case, each is the accuracy."""
        rows = self.by_label().values()
        return Scores(*(sum(row[n] for row in rows) for n in range(3)), undefined)  # type: ignore[call-arg]

    def macro_f1(self) -> float:
        """Return the mean F1 of the labels that are true of some case."""
        scores = [row.f1 for row in self.by_label().values() if row.true]
        return sum(scores) / max(len(scores), 1)

    def confusions(self) -> Counter[tuple[Any, Any]]:
        """Count the pairs of a true label and the one given for it, which may be the same."""
        pairs = Counter[tuple[Any, Any]]()
        for (true, given), count in self.outcomes.items():
            missed, wrong = sorted({*true} - {*given}), sorted({*given} - {*true})
            met = [(label, label) for label in sorted({*true} & {*given})]
            if missed or wrong:
                met += product(missed or [NO_LABEL], wrong or [NO_LABEL])
            pairs.update(dict.fromkeys(met, count))
        return pairs


def tagging_scores(
    truth: Sequence[Sequence[Any]], found: Sequence[Sequence[Any]], spans: bool
) -> dict[str, float]:
    """Return the token accuracy and, for `spans`, their precision, recall and F1."""
    hits = sum(map(operator.eq, chain.from_iterable(truth), chain.from_iterable(found)))
    scores = {"accuracy": hits / sum(map(len, truth))}
    if spans:
        overall = Meter().add_spans(spans_of(truth), spans_of(found)).overall()
        scores |= {"precision": overall.precision, "recall": overall.recall, "f1": overall.f1}
    return scores
