"""What a model must beat, and a plain verdict on whether it does."""

from collections import Counter
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp.network._naive_bayes import MultinomialNB
from fastmlp.tasks._assessment import label_sets, scores_of
from fastmlp.tasks._featurizer import Featurizer
from fastmlp.tasks._predictor import Predictor
from fastmlp.tasks._windows import N_SPECIAL, WindowFeaturizer
from fastmlp.text._tfidf.counting import NoTermsError
from fastmlp.text._tfidf.vectorizer import TfidfVectorizer

Data = tuple[list[Any], list[Any]]  # inputs and answers
Scores = dict[str, float]

_SMOOTHING = 0.5
# A model that scores this much higher on its own training rows overfits.
_OVERFIT_GAP = 0.1


def _counts(featurizer: Featurizer, train: list[Any], test: list[Any], n_jobs: int) -> list[Any]:
    """Return texts' word counts, or tokens' own word, affixes and shapes."""
    if not isinstance(featurizer, WindowFeaturizer):
        vectorizer = TfidfVectorizer(use_idf=False, norm=None, max_features=200_000, n_jobs=n_jobs)
        return [vectorizer.fit_transform(train), vectorizer.transform(test)]
    n_words, matrices = N_SPECIAL + len(featurizer.learned), []
    for rows, kinds in map(featurizer.look_up, (train, test)):
        ids = np.column_stack([rows[:, 0], rows[:, 2:] + n_words])[kinds[:-1]]
        starts = np.arange(0, ids.size + 1, ids.shape[1])
        shape = len(ids), n_words + N_SPECIAL + len(featurizer.traits)
        matrices.append(sparse.csr_array((np.ones(ids.size), ids.ravel(), starts), shape))
    return matrices


def _naive_bayes(X: Any, X_test: Any, answers: list[Any], n_jobs: int) -> list[Any]:
    bayes, n_rows = MultinomialNB(alpha=_SMOOTHING, n_jobs=n_jobs), X_test.shape[0]
    if not isinstance(answers[0], tuple):
        return list(bayes.fit(X, answers).predict(X_test).tolist())
    found: list[list[str]] = [[] for _ in range(n_rows)]
    for label in sorted(set().union(*answers)):
        has = np.array([label in own for own in answers])
        given = np.ones(n_rows) if has.all() else bayes.fit(X, has).predict(X_test)
        for row in np.flatnonzero(given):
            found[row].append(label)
    return found


def baselines(model: Predictor[Any, Any], train: Data, test: Data, jobs: int) -> dict[str, Scores]:
    """Return the scores on `test` of simple methods that learn from `train`."""
    task, (inputs, truth) = model.task, test
    if task == "regress":
        return {"mean": scores_of(model, truth, [np.mean(train[1], axis=0)] * len(truth))}
    answers, count = train[1], len(truth)
    if task == "tag":
        answers, count = list(chain.from_iterable(answers)), sum(map(len, truth))
    elif model.decoder.form != "single":
        answers = [tuple(sorted(own)) for own in label_sets(answers)]
    drawn = [answers[at] for at in np.random.default_rng(0).integers(len(answers), size=count)]
    guesses = {"majority": [Counter(answers).most_common(1)[0][0]] * count, "random": drawn}
    with suppress(NoTermsError):  # texts without words leave nothing to count
        X, X_test = _counts(model.featurizer, train[0], inputs, jobs)
        guesses["Naive Bayes"] = _naive_bayes(X, X_test, answers, jobs)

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
    rivals = {name: own[metric] for name, own in simple.items()}
    if unbeaten := [f"{name} ({own:.3f})" for name, own in rivals.items() if own >= score]:
        found.append(f"The model's {metric} of {score:.3f} does not beat: {', '.join(unbeaten)}.")
    # Two standard errors of a share, at their largest.
    blind = max(own for name, own in rivals.items() if name != "Naive Bayes")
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
