"""Prediction, apart from fitting: a featurizer, a network, and the decoding of its scores.

Nothing here, or in what it imports, needs scikit-learn or SciPy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from fastmlp._checks import check_integer
from fastmlp._cores import count_jobs
from fastmlp._native.network import Examples
from fastmlp._native.tokens import CHARACTERS
from fastmlp.network._labels import Array, LabelEncoder
from fastmlp.network._network import Network
from fastmlp.tasks._featurizer import Featurizer, Offsets, fold

Features = TypeVar("Features", bound=Featurizer)
Decoder = TypeVar("Decoder")
Effects = list[tuple[str, float]]

# Texts whose n-grams are held at once.
_TEXTS_AT_ONCE = 20_000
# Characters that `explain` may score. Past that, it tries only the likeliest words.
_EXPLAIN_CHARACTERS = 2_000_000


@dataclass(frozen=True, eq=False)
class Predictor(Generic[Features, Decoder]):
    """A fitted model. Nothing changes it, so any number of threads may use it."""

    featurizer: Features
    network: Network
    decoder: Decoder
    task: ClassVar[str]

    def predict(self, inputs: list[Any], n_jobs: int | None = None) -> Any:
        """Return the answers, in the form that was fitted."""
        raise NotImplementedError


class TextPredictor(Predictor[Featurizer, Decoder]):
    """Gives each text a row of scores."""

    def scores(self, texts: list[str], n_jobs: int | None = None) -> Array:
        """Return the network's outputs."""
        workers = count_jobs(n_jobs) if len(texts) > 100 else 1
        scores = np.empty((len(texts), self.network.design.layers[-1].width))
        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            part = texts[at : at + _TEXTS_AT_ONCE]
            examples = Examples(len(part), None, self.featurizer.entries(part, workers))
            scores[at : at + len(part)] = self.network.forward(examples, None, workers)[0]
        return scores

    def _effects(
        self, text: str, measure: Callable[[Array], Array], top: int, n_jobs: Any
    ) -> Effects:
        """Return the words whose removal changes `measure` of the scores most, and the changes."""
        top, characters = check_integer("top", top, 1), CHARACTERS[self.featurizer.unicode]
        found: dict[str, list[Offsets]] = {}
        for start, end in chain.from_iterable(self.featurizer.words(text)):
            found.setdefault(fold(text[start:end], characters), []).append((start, end))
        words, most = list(found), max(top, _EXPLAIN_CHARACTERS // (len(text) + 1))
        if len(words) > most:
            alone = measure(self.scores([*words, ""], n_jobs))
            promise = np.abs(alone[:-1] - alone[-1]) * np.log([1 + len(found[w]) for w in words])
            words = [words[n] for n in np.argsort(-promise)[:most]]
        values = measure(self.scores([text, *(_without(text, found[w]) for w in words)], n_jobs))
        changes = zip(words, (values[0] - values[1:]).tolist(), strict=True)
        return sorted((pair for pair in changes if pair[1]), key=lambda pair: -abs(pair[1]))[:top]


def _without(text: str, words: list[Offsets]) -> str:
    starts, ends = zip(*words, strict=True)
    return "".join(text[a:b] for a, b in zip((0, *ends), (*starts, len(text)), strict=True))


class LabelPredictor(TextPredictor[LabelEncoder]):
    """Labels texts."""

    task = "classify"

    def predict(self, inputs: list[str], n_jobs: int | None = None) -> Any:
        """Return the labels, in the form that was fitted."""
        return self.decoder.decode(self.scores(inputs, n_jobs))

    def ranked(self, texts: list[str], k: int | None, n_jobs: Any) -> list[list[tuple[Any, float]]]:
        """Return each text's `k` likeliest labels, or else those predicted, with probabilities."""
        scores = self.scores(texts, n_jobs)
        shares, classes = self.decoder.probabilities(scores), self.decoder.classes
        if k is None:
            rows = zip(self.decoder.ranked(scores), shares, strict=True)
            pairs = [(classes[own].tolist(), row[own].tolist()) for own, row in rows]
        else:
            best = np.argsort(-shares, axis=1, kind="stable")[:, : check_integer("k", k, 1)]
            tops = np.take_along_axis(shares, best, 1)
            pairs = list(zip(classes[best].tolist(), tops.tolist(), strict=True))
        return [list(zip(*pair, strict=True)) for pair in pairs]

    def explain(self, text: str, label: Any = None, top: int = 10, n_jobs: Any = None) -> Effects:
        """Return words, and their effects on the log-odds of a label or else the likeliest."""
        labels = self.decoder
        if label is None:
            number = labels.by_class(self.scores([text]))[0].argmax()
        else:
            number = labels.numbers(np.array([label]), "label")[0]
        return self._effects(text, lambda scores: labels.log_odds(scores, int(number)), top, n_jobs)


@dataclass(frozen=True, eq=False)
class TargetScaler:
    """How each target was standardised, and in `bounds` their least values and their greatest."""

    means: Array
    deviations: Array
    bounds: Array
    one_column: bool  # whether the targets came as a vector


class ValuePredictor(TextPredictor[TargetScaler]):
    """Gives numbers for texts."""

    task = "regress"

    def _unclipped(self, scores: Array) -> Array:
        return np.asarray(scores * self.decoder.deviations + self.decoder.means)

    def predict(self, inputs: list[str], n_jobs: int | None = None) -> Array:
        """Return the targets, in the shape that was fitted."""
        bounds = self.decoder.bounds
        values = self._unclipped(self.scores(inputs, n_jobs)).clip(bounds[0], bounds[1])
        return values[:, 0] if self.decoder.one_column else values

    def explain(self, text: str, target: int = 0, top: int = 10, n_jobs: Any = None) -> Effects:
        """Return words, and their effects on one target."""
        column = check_integer("target", target, 0, len(self.decoder.means) - 1)
        return self._effects(text, lambda scores: self._unclipped(scores)[:, column], top, n_jobs)
