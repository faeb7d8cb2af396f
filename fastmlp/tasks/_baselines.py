"""What a model must beat, and a plain verdict on whether it does."""

from collections import Counter
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp.network._naive_bayes import MultinomialNB
from fastmlp.tasks._assessment import label_sets, scores_of, task_of
from fastmlp.text._tfidf import TfidfVectorizer
from fastmlp.text._tfidf.counting import NoTermsError

Data = tuple[list[Any], list[Any]]  # inputs and answers
Scores = dict[str, float]

_SMOOTHING = 0.5
# A model that scores this much higher on its own training rows overfits.
_OVERFIT_GAP = 0.1


def _counts(model: Any, train: list[Any], test: list[Any]) -> tuple[Any, Any]:
    """Return texts' word counts, or tokens' own word, affixes and shapes."""
    if task_of(model) != "tag":
        vectorizer = TfidfVectorizer(
            use_idf=False, norm=None, max_features=200_000, n_jobs=model.n_jobs
        )
        return vectorizer.fit_transform(train), vectorizer.transform(test)
    parts = [model._ready[0][0].rows(sentences)[:-1] for sentences in (train, test)]
    n_words, n_traits = (table.n_rows for table in model._ready[1].lookups[:2])

    def matrix(rows: Any) -> Any:
        ids = np.column_stack([rows[:, 0], rows[:, 2:] + n_words])
        starts = np.arange(0, ids.size + 1, ids.shape[1])
        return sparse.csr_array(
            (np.ones(ids.size), ids.ravel(), starts), (len(ids), n_words + n_traits)
        )

    return matrix(parts[0]), matrix(parts[1])


def _naive_bayes(model: Any, train: list[Any], answers: list[Any], test: list[Any]) -> list[Any]:
    X, X_test = _counts(model, train, test)
    bayes = MultinomialNB(alpha=_SMOOTHING, n_jobs=model.n_jobs)
    if not isinstance(answers[0], tuple):
        return list(bayes.fit(X, answers).predict(X_test).tolist())
    found: list[list[str]] = [[] for _ in test]
    for label in sorted(set().union(*answers)):
        has = np.array([label in own for own in answers])
        for row in np.flatnonzero(
            np.ones(len(test)) if has.all() else bayes.fit(X, has).predict(X_test)
        ):
            found[row].append(label)
    return found


def baselines(model: Any, train: Data, test: Data) -> dict[str, Scores]:
    """Return the scores on `test` of simple methods that learn from `train`."""
    task, (inputs, truth) = task_of(model), test
    if task == "regress":
        return {"mean": scores_of(model, truth, [np.mean(train[1], axis=0)] * len(truth))}
    answers, count = train[1], len(truth)
    if task == "tag":
        answers, count = list(chain.from_iterable(answers)), sum(map(len, truth))
    elif model._form != "single":
        answers = [tuple(sorted(own)) for own in label_sets(answers)]
    guesses = {
        "majority": [Counter(answers).most_common(1)[0][0]] * count,
        "random": [
            answers[at] for at in np.random.default_rng(0).integers(len(answers), size=count)
        ],
    }
    with suppress(NoTermsError):  # texts without words leave nothing to count
        guesses["Naive Bayes"] = _naive_bayes(model, train[0], answers, inputs)

    def shaped(flat: list[Any]) -> list[Any]:
        if task == "tag":
            rest = iter(flat)
            return [list(islice(rest, len(own))) for own in truth]
        return [list(own) if isinstance(own, tuple) else own for own in flat]

    return {name: scores_of(model, truth, shaped(flat)) for name, flat in guesses.items()}


def verdicts(held_out: Scores, training: Scores, simple: dict[str, Scores], rows: int) -> list[str]:
    """Return what is wrong, in sentences."""
    metric, found = next(iter(held_out)), []
    score = held_out[metric]
    if unbeaten := [
        f"{name} ({own[metric]:.3f})" for name, own in simple.items() if own[metric] >= score
    ]:
        found.append(f"The model's {metric} of {score:.3f} does not beat: {', '.join(unbeaten)}.")
    # Two standard errors of a share, at their largest.
    blind = max(own[metric] for name, own in simple.items() if name != "Naive Bayes")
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
