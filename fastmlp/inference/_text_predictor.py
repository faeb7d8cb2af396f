"""Prediction with a text classifier or regressor."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from fastmlp._native.grams import Texts
from fastmlp._native.network import Examples
from fastmlp._native.tokens import CHARACTERS
from fastmlp._util.checks import check_integer
from fastmlp._util.cores import count_jobs
from fastmlp._util.ragged import cut_slices
from fastmlp._util.threads import run_slices
from fastmlp.features._featurizer import TextFeaturizer
from fastmlp.inference._linear_weights import LinearWeights
from fastmlp.inference._predictor import (
    AnyTexts,
    Decoder,
    Likeliest,
    NetworkPredictor,
    Ranking,
    run_of,
)
from fastmlp.io._annotations.tokenizer import Offsets
from fastmlp.network._labels import Array, LabelEncoder, TargetScaler
from fastmlp.network._network import Network

Result = TypeVar("Result")

# This many texts are copied to UTF-8 at a time.
_TEXTS_AT_ONCE = 20_000
# A call with at most this many texts uses one thread.
_FEW_TEXTS = 100
# A thread's slice of texts has about this many bytes.
_SLICE_BYTES = 1 << 17
# When texts are cut into slices, this many outputs count as one more byte of each text. That keeps
# a slice's matrix of scores small.
_OUTPUTS_A_BYTE = 16
# `explain` scores the text once without each word, up to this many characters in all. In a longer
# text, it tries only the words that have the largest effect on their own.
_EXPLAIN_CHARACTERS = 2_000_000


def text_scores(
    featurizer: TextFeaturizer,
    network: Network,
    texts: Texts,
    workers: int,
    collect: Callable[[Array], object],
    prior: Array | None = None,
    linear: LinearWeights | None = None,
) -> None:
    """Call `collect` with the scores of each slice of the texts, in order.

    A text with no known terms gets the `prior`, since the network was never trained on such a text.
    """

    def score(some: Texts) -> Array:
        entries = featurizer.entries(some)
        dense = featurizer.pool.vectors(some.strings()) if featurizer.pool else None
        scores = network.forward(Examples(len(some), dense, entries))[0]
        if linear:
            linear.add_scores(scores, entries[0])
        starts = entries[0].offsets
        if prior is not None and (is_blank := starts[1:] == starts[:-1]).any():
            scores[is_blank if dense is None else is_blank & ~dense.any(axis=1)] = prior
        return scores

    _by_slices(score, network, texts, workers, collect)


def _by_slices(
    score: Callable[[Texts], Array],
    network: Network,
    texts: Texts,
    workers: int,
    collect: Callable[[Array], object],
) -> None:
    """Call ``collect(score(some))`` for each slice of the texts, in order."""
    overhead = 1 + network.design.layers[-1].width // _OUTPUTS_A_BYTE
    if texts.nbytes + overhead * len(texts) <= _SLICE_BYTES:
        collect(score(texts))  # cutting one text would take longer than scoring it
    else:
        parts = cut_slices(np.diff(texts.starts), _SLICE_BYTES, overhead)
        run_slices(
            lambda _, cut: score(texts.between(cut.start, cut.stop)), parts, workers, collect
        )


class TextPredictor(NetworkPredictor[TextFeaturizer, Decoder]):
    """Gives each text a row of scores."""

    @property
    def n_terms(self) -> int:
        """The words and n-grams that it knows."""
        return sum(len(terms.weights) for terms in self.featurizer.term_sets())

    def decoded(
        self, decode: Callable[[Array], Result], texts: AnyTexts, n_jobs: int | None
    ) -> list[Result]:
        """Return `decode` of each slice of scores. The scores are never all in memory."""
        if not texts:
            return [decode(np.zeros((0, self.network.design.layers[-1].width)))]
        workers = count_jobs(n_jobs) if len(texts) > _FEW_TEXTS else 1
        results = []

        def collect(scores: Array) -> None:
            results.append(decode(scores.astype(np.float64)))

        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            some = run_of(texts, slice(at, at + _TEXTS_AT_ONCE))
            text_scores(
                self.featurizer, self.network, some, workers, collect, self.prior, self.linear
            )
        return results

    def filled(self, decode: Callable[[Array], Array], texts: AnyTexts, n_jobs: Any) -> Array:
        """Apply `decode` to each slice of scores, and return one array with a row for each text."""
        whole: Any = None
        done = 0

        def fill(scores: Array) -> None:
            nonlocal whole, done
            rows = decode(scores)
            if whole is None:
                whole = np.empty((len(texts), *rows.shape[1:]), rows.dtype)
            whole[done : done + len(rows)] = rows
            done += len(rows)

        self.decoded(fill, texts, n_jobs)
        return np.asarray(whole)

    def scores(self, texts: AnyTexts, n_jobs: int | None = None) -> Array:
        """Return the network's outputs."""
        return self.filled(np.asarray, texts, n_jobs)

    def hidden_activations(self, inputs: AnyTexts, layer: int, n_jobs: int | None) -> Array:
        """Return a row for each text."""
        return self._outputs_of(self.featurizer, self.network.up_to_hidden(layer), inputs, n_jobs)

    def word_vectors(self, words: list[str], n_jobs: int | None) -> Array:
        """Return what each word, read as a text, adds to the first layer."""
        if len(self.network.design.layers) == 1:
            raise ValueError(
                "this model has no hidden layer, so it learned a weight for each term and no "
                "vectors; explain shows the effect of each word"
            )
        featurizer = self.featurizer.without_columns()
        return self._outputs_of(featurizer, self.network.embedding(), words, n_jobs)

    def _outputs_of(
        self, featurizer: TextFeaturizer, front: Network, texts: AnyTexts, n_jobs: int | None
    ) -> Array:
        """Return the outputs of `front`, the network's first layers with some of its tables."""
        names = [table.name for table in self.network.design.lookups]
        used = [names.index(table.name) for table in front.design.lookups]
        outputs = np.empty((len(texts), front.design.layers[-1].width), np.float32)
        done = 0

        def score(some: Texts) -> Array:
            entries = featurizer.entries(some)
            dense = featurizer.pool.vectors(some.strings()) if featurizer.pool else None
            return front.forward(Examples(len(some), dense, [entries[n] for n in used]))[0]

        def fill(rows: Array) -> None:
            nonlocal done
            outputs[done : done + len(rows)] = rows
            done += len(rows)

        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            some = run_of(texts, slice(at, at + _TEXTS_AT_ONCE))
            _by_slices(score, front, some, count_jobs(n_jobs), fill)
        return outputs

    def _effects(
        self, text: str, measure: Callable[[Array], Array], top: int, n_jobs: Any
    ) -> Ranking:
        """Return the words and cells whose removal changes `measure` most, and the changes."""
        # A service that never explains does not load the vectorizers' code.
        from fastmlp._util.cells import with_text, without_each_cell
        from fastmlp.text._tfidf.analysis import fold

        top = check_integer("top", top, 1)
        characters = CHARACTERS[self.featurizer.unicode]
        occurrences: dict[str, list[Offsets]] = {}
        for start, end in chain.from_iterable(self.featurizer.words(text)):
            occurrences.setdefault(fold(text[start:end], characters), []).append((start, end))
        words = list(occurrences)
        most = max(top, _EXPLAIN_CHARACTERS // (len(text) + 1))
        if len(words) > most:
            alone = self.filled(measure, [with_text(text, part) for part in (*words, "")], n_jobs)
            estimated_effects = np.abs(alone[:-1] - alone[-1]) * np.log(
                [1 + len(occurrences[w]) for w in words]
            )
            words = [words[n] for n in np.argsort(-estimated_effects)[:most]]
        ablated = {word: with_text(text, _without(text, occurrences[word])) for word in words}
        ablated |= {f"[{name}]": row for name, row in without_each_cell(text).items()}
        values = self.filled(measure, [text, *ablated.values()], n_jobs)
        changes = zip(ablated, (values[0] - values[1:]).tolist(), strict=True)
        return sorted((pair for pair in changes if pair[1]), key=lambda pair: -abs(pair[1]))[:top]


def _without(text: str, words: list[Offsets]) -> str:
    starts, ends = zip(*words, strict=True)
    return "".join(text[a:b] for a, b in zip((0, *ends), (*starts, len(text)), strict=True))


def _largest(values: Array, k: int) -> Array:
    """Return the columns of each row's `k` largest values, in order. Ties go to the first."""
    if 8 * k > values.shape[1]:
        return np.argsort(-values, axis=1, kind="stable")[:, :k]
    # For a small k, repeated argmax is faster than sorting. The values are never negative.
    left = values.copy()
    rows = np.arange(len(values))
    columns = []
    for _ in range(k):
        columns.append(left.argmax(axis=1))
        left[rows, columns[-1]] = -1
    return np.stack(columns, axis=1)


class LabelPredictor(TextPredictor[LabelEncoder]):
    """Labels texts."""

    task, kind = "classify", "TextClassifier"

    @property
    def classes(self) -> Array:
        """The labels, in order."""
        return self.decoder.classes

    def predict(
        self, inputs: AnyTexts, n_jobs: int | None = None, min_confidence: Any = None
    ) -> Any:
        """Return the labels in the form that was fitted, except those under `min_confidence`."""
        decode: Callable[[Array], Any] = self._decoder(min_confidence).decode
        if min_confidence is not None and self.decoder.form == "single":
            least = self.decoder.for_each_class(min_confidence, "min_confidence", 0)
            decode = partial(self._confident_labels, least)
        if self.decoder.form == "lists":
            return list(chain.from_iterable(self.decoded(decode, inputs, n_jobs)))
        return self.filled(decode, inputs, n_jobs)

    def _decoder(self, min_confidence: Any) -> LabelEncoder:
        """Return the decoder. If it is multilabel, `min_confidence` replaces its threshold."""
        if min_confidence is None or self.decoder.form == "single":
            return self.decoder
        return self.decoder.with_minimum(min_confidence)

    def _confident_labels(self, least: Any, scores: Array) -> Any:
        chosen = self.decoder.choose(scores)
        is_confident = self.decoder.probabilities(scores) >= least
        labels = self.decoder.classes[chosen].astype(object)
        labels[~is_confident[np.arange(len(chosen)), chosen]] = None
        return labels

    def probabilities(self, inputs: AnyTexts, n_jobs: int | None) -> Array:
        """Return a column for each class or label."""
        return self.filled(self.decoder.probabilities, inputs, n_jobs)

    def decisions(self, texts: AnyTexts, n_jobs: int | None) -> Array:
        """Return log-odds, or with more than two exclusive classes their log-probabilities."""
        return self.filled(self.decoder.decisions, texts, n_jobs)

    def likeliest(
        self, texts: AnyTexts, k: int | None, wanted: Sequence[int], n_jobs: int | None
    ) -> Likeliest:
        """Return each text's `k` likeliest labels, or one, and the probabilities of `wanted`."""
        labels = self.decoder
        k = None if k is None else check_integer("k", k, 1)

        def rank(scores: Array) -> tuple[Array, Array, Array]:
            probabilities = labels.probabilities(scores)
            if k is None and labels.form == "single":
                best = labels.choose(scores)[:, None]
            else:
                best = _largest(probabilities, k or 1)
            return best, np.take_along_axis(probabilities, best, 1), probabilities[:, list(wanted)]

        return Likeliest(*map(np.concatenate, zip(*self.decoded(rank, texts, n_jobs), strict=True)))

    def ranked(
        self, texts: AnyTexts, k: int | None, n_jobs: Any, min_confidence: Any = None
    ) -> list[Ranking]:
        """Return each text's `k` likeliest labels, or else those predicted, with probabilities."""
        labels = self._decoder(min_confidence)
        if k is not None or labels.form == "single":
            return self.likeliest(texts, k, [], n_jobs).rankings(labels.classes)

        def rank(scores: Array) -> list[Ranking]:
            rows = zip(labels.ranked(scores), labels.probabilities(scores), strict=True)
            pairs = [
                (labels.classes[numbers].tolist(), row[numbers].tolist()) for numbers, row in rows
            ]
            return [list(zip(*pair, strict=True)) for pair in pairs]

        return list(chain.from_iterable(self.decoded(rank, texts, n_jobs)))

    def choices(self, collect: Callable[[Any, Any], None], texts: AnyTexts, n_jobs: Any) -> None:
        """Hand `collect` each slice's chosen labels, by their numbers, and all probabilities."""
        labels = self.decoder

        def answer(scores: Array) -> None:
            collect(
                [numbers.tolist() for numbers in labels.ranked(scores)],
                labels.probabilities(scores),
            )

        self.decoded(answer, texts, n_jobs)

    def explain(self, text: str, which: Any, top: int, n_jobs: int | None) -> Ranking:
        """Return words, and their effects on the log-odds of a label or else the likeliest."""
        labels = self.decoder
        if which is None:
            number = labels.by_class(self.scores([text]))[0].argmax()
        elif (number := labels.find([which])[0]) < 0:
            known = labels.classes[:10].tolist()
            raise ValueError(
                f"the label {which!r} is not among the model's classes, such as {known}"
            )
        return self._effects(text, lambda scores: labels.log_odds(scores, int(number)), top, n_jobs)


class ValuePredictor(TextPredictor[TargetScaler]):
    """Gives numbers for texts."""

    task, kind = "regress", "TextRegressor"

    def _unclipped(self, scores: Array) -> Array:
        return np.asarray(scores * self.decoder.deviations + self.decoder.means)

    def predict(
        self, inputs: AnyTexts, n_jobs: int | None = None, min_confidence: float | None = None
    ) -> Array:
        """Return the targets, in the shape that was fitted."""
        if min_confidence is not None:
            raise self._lacks("min_confidence")
        bounds = self.decoder.bounds
        values = self._unclipped(self.scores(inputs, n_jobs)).clip(bounds[0], bounds[1])
        return values[:, 0] if self.decoder.one_column else values

    def explain(self, text: str, which: Any, top: int, n_jobs: int | None) -> Ranking:
        """Return words, and their effects on one target, by default the first."""
        column = check_integer(
            "target", 0 if which is None else which, 0, len(self.decoder.means) - 1
        )
        return self._effects(text, lambda scores: self._unclipped(scores)[:, column], top, n_jobs)
