"""Simple baselines that a model should beat, and a plain verdict on whether it does."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._native.grams import Texts
from fastmlp._util.display import progress_bar
from fastmlp._util.ragged import Ragged
from fastmlp._util.threads import run_slices
from fastmlp.data._dataset import TextRows
from fastmlp.data._labelled import Labelled, LabelledTexts, TaggedSentences
from fastmlp.evaluation._judge import Judge
from fastmlp.features._grams import GramFeaturizer
from fastmlp.features._windows import N_SPECIAL, WindowFeaturizer
from fastmlp.network._labels import SCORES_AT_ONCE, Array
from fastmlp.network._training import Plan
from fastmlp.training._linear_fitting import bag_matrix
from fastmlp.training.inputs._term_choice import new_terms

Figures = dict[str, float]
Guess = Callable[[list[Any]], list[Any]]  # gives an answer for each input

# The vocabulary of the Naive Bayes baseline has at most this many words.
_MOST_WORDS = 200_000
# That vocabulary is chosen on a sample of this many bytes of text.
_SAMPLE_BYTES = 12_000_000
# A model that scores this much higher on its training rows overfits.
_OVERFIT_GAP = 0.1
# Naive Bayes adds this to every count.
_SMOOTHING = 0.5


class SparseBayes:
    """Multinomial Naive Bayes with sparse weights, one against the rest if `is_multi_label`.

    `counts` has a row for each term. It has a column for each class, and a last one for all texts
    together. `sizes` has the number of texts that each of those columns counts.
    """

    def __init__(self, counts: Any, sizes: Array, is_multi_label: bool) -> None:
        n_terms = counts.shape[0]
        self.is_multi_label = is_multi_label
        overall = counts[:, [-1]].toarray()[:, 0]
        by_class = sparse.csr_array(counts[:, :-1])
        totals = by_class.sum(axis=0, dtype=np.float64)
        # All the terms that a class never had share one log-probability. The weights are the
        # differences from it, so they stay sparse.
        self.weights = by_class.astype(np.float64)
        self.weights.data = np.log1p(by_class.data / _SMOOTHING)
        self.unseen_log_probability = -np.log(totals / _SMOOTHING + n_terms)
        self.term_offsets = np.zeros(n_terms)
        with np.errstate(divide="ignore"):
            self.prior = np.log(sizes[:-1])
            if is_multi_label:
                # Subtract the log-probabilities of the rows that lack the label.
                others = np.repeat(overall, np.diff(by_class.indptr))
                self.weights.data += np.log(
                    (others + _SMOOTHING) / (others - by_class.data + _SMOOTHING)
                )
                self.term_offsets = -np.log1p(overall / _SMOOTHING)
                self.unseen_log_probability += np.log(
                    (overall.sum() - totals) / _SMOOTHING + n_terms
                )
                self.prior -= np.log(sizes[-1] - sizes[:-1])

    def predict(self, X: Any) -> Iterator[list[int]]:
        """Yield the numbers of each row's classes."""
        step = max(1, SCORES_AT_ONCE // len(self.prior))
        for start in range(0, X.shape[0], step):
            rows = X[start : start + step]
            scores = (rows @ self.weights).toarray() + np.outer(
                rows.sum(axis=1), self.unseen_log_probability
            )
            scores += (rows @ self.term_offsets)[:, None] + self.prior
            if self.is_multi_label:
                yield from (np.flatnonzero(row > 0).tolist() for row in scores)
            else:
                yield from scores.argmax(axis=1)[:, None].tolist()


def _blind_guesses(answers: list[Any], counts: Array) -> dict[str, Guess]:
    """Return the guesses that know only how often each answer occurs."""
    rng = np.random.default_rng(0)
    fractions = counts / counts.sum()
    return {
        "majority": lambda rows: [answers[counts.argmax()]] * len(rows),
        "random": lambda rows: [
            answers[n] for n in rng.choice(len(fractions), len(rows), p=fractions)
        ],
    }


def _indicator_matrix(answers: list[list[Any]], classes: list[Any]) -> Any:
    """Return a sparse matrix with a 1 for each answer's classes, and a last column of ones."""
    numbers = {label: number for number, label in enumerate(classes)}
    rows = [[*(numbers[label] for label in answer), len(classes)] for answer in answers]
    starts = np.cumsum([0, *map(len, rows)])
    ids = list(chain.from_iterable(rows))
    return sparse.csr_array((np.ones(len(ids)), ids, starts), (len(rows), len(classes) + 1))


def _text_guesses(train: LabelledTexts, is_multi_label: bool, plan: Plan) -> dict[str, Guess]:
    data, counts = train.data, train.data.counts
    # With sample weights or soft labels, many codes can have the same labels, so they are merged.
    numbers: dict[tuple[str, ...], int] = {}
    label_lists = (
        answer if is_multi_label else [answer] for answer in train.answers[: len(counts)]
    )
    each = (tuple(sorted(set(map(str, labels)))) for labels in label_lists)
    of_code = np.fromiter((numbers.setdefault(answer, len(numbers)) for answer in each), np.int32)
    sets = list(map(list, numbers))
    counts = np.bincount(of_code, counts)
    guesses = _blind_guesses(sets, counts)
    words = GramFeaturizer(None, (1, 1))
    keys = new_terms(words, data, _SAMPLE_BYTES, len(data), _MOST_WORDS, plan)[0]
    if not len(keys):
        return guesses
    table = words.with_terms(keys, np.ones(len(keys))).table
    classes = sorted(set().union(*sets))
    marks = _indicator_matrix(sets, classes)
    totals = sparse.csr_array((marks.shape[1], len(keys)))

    def word_counts(texts: Texts) -> Any:
        return bag_matrix(Ragged(*table.bags(texts)), len(keys))

    def count(_: int, rows: TextRows) -> tuple[Any, int]:
        return marks[of_code[rows.codes]].T.tocsr() @ word_counts(rows.texts), len(rows)

    def collect(result: tuple[Any, int]) -> None:
        nonlocal totals
        totals = totals + result[0]
        advance(result[1], "")

    with progress_bar(plan.progress, "baselines", len(data), "texts") as advance:
        run_slices(count, data.blocks(), plan.workers, collect)
    bayes = SparseBayes(totals.T, marks.T @ counts, is_multi_label)

    def guess(texts: list[str]) -> list[Any]:
        return [
            [classes[n] for n in found] for found in bayes.predict(word_counts(Texts.of(texts)))
        ]

    return guesses | {"Naive Bayes": guess}


def _token_counts(featurizer: WindowFeaturizer, sentences: list[Any]) -> Any:
    """Return a row for each token, which marks its word, affixes and shapes."""
    n_words = N_SPECIAL + len(featurizer.learned)
    (rows, _), token_ids = featurizer.look_up(sentences)
    ids = np.column_stack([rows[:, 0], rows[:, 2:] + n_words])[token_ids[:-1]]
    starts = np.arange(0, ids.size + 1, ids.shape[1])
    shape = len(ids), n_words + N_SPECIAL + len(featurizer.traits)
    return sparse.csr_array((np.ones(ids.size), ids.ravel(), starts), shape)


def _tag_guesses(train: TaggedSentences, featurizer: WindowFeaturizer) -> dict[str, Guess]:
    flat = list(chain.from_iterable(train.tags))
    tags, counts = map(list, zip(*sorted(Counter(flat).items()), strict=True))
    marks = _indicator_matrix([[tag] for tag in flat], tags)
    totals = _token_counts(featurizer, train.sentences).T @ marks
    bayes = SparseBayes(totals, marks.sum(axis=0), is_multi_label=False)

    def by_sentence(found: Iterator[Any], sentences: list[Any]) -> list[Any]:
        return [list(islice(found, len(sentence))) for sentence in sentences]

    def by_token(guess: Guess) -> Guess:
        return lambda rows: by_sentence(iter(guess(list(chain.from_iterable(rows)))), rows)

    def by_bayes(rows: list[Any]) -> list[Any]:
        return by_sentence(
            (tags[n] for (n,) in bayes.predict(_token_counts(featurizer, rows))), rows
        )

    blind = _blind_guesses(tags, np.array(counts))
    return {name: by_token(guess) for name, guess in blind.items()} | {"Naive Bayes": by_bayes}


def baselines(
    judge: Judge[Any], train: Labelled, test: Labelled, workers: int, verbose: bool
) -> dict[str, Figures]:
    """Return the scores on `test` of simple methods that learn from `train`."""
    guesses: dict[str, Guess]
    model = judge.model
    if isinstance(train, TaggedSentences):
        guesses = _tag_guesses(train, model.featurizer)
    elif model.task == "regress":
        counts = train.data.counts
        mean = np.average(train.answers[: len(counts)], axis=0, weights=counts)
        guesses = {"mean": lambda rows: [mean] * len(rows)}
    else:
        plan = Plan("sgd", 0, workers=workers, verbose=verbose)
        guesses = _text_guesses(train, model.decoder.form != "single", plan)
    return {
        name: judge.scores_of(((truth, guess(inputs)) for inputs, truth in test.blocks()))
        for name, guess in guesses.items()
    }


def verdicts(
    held_out: Figures, training: Figures, simple: dict[str, Figures], rows: int
) -> list[str]:
    """Return a sentence for each problem that the scores show."""
    metric = next(iter(held_out))
    found = []
    score = held_out[metric]
    rivals = {name: scores[metric] for name, scores in simple.items()}
    unbeaten = [f"{name} ({rival:.3f})" for name, rival in rivals.items() if rival >= score]
    blind = max(rival for name, rival in rivals.items() if name != "Naive Bayes")
    # Nothing is wrong with a perfect model that only Naive Bayes equals.
    if unbeaten and (score < 1 or blind >= score):
        found.append(f"The model's {metric} of {score:.3f} does not beat: {', '.join(unbeaten)}.")
    # Two standard errors of a proportion, at their largest.
    if 0 < score - blind < rows**-0.5:
        found.append(
            f"The model does not clearly beat a guess: a lead of {score - blind:.3f} may be luck."
        )
    if training[metric] - score > _OVERFIT_GAP:
        found.append(
            f"The model overfits: its {metric} is {training[metric]:.3f} on its training rows, "
            f"and {score:.3f} on new ones. More labelled data would help most."
        )
    if rows < 100:
        found.append(f"Only {rows} rows were held out, so these scores are rough.")
    return found
