"""How well a model does on labelled data, and where it goes wrong, as plain data."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain, product
from typing import Any

import numpy as np

from fastmlp.network._labels import Array, softmax
from fastmlp.tasks._fasttext import FastTextPredictor
from fastmlp.tasks._labelled import Block
from fastmlp.tasks._predictor import BasePredictor, LabelPredictor
from fastmlp.tasks._spans import span_counts, tagging_scores
from fastmlp.tasks._tag_predictor import Sentences, TagPredictor

Assessment = dict[str, Any]
Classifier = LabelPredictor | FastTextPredictor
Model = BasePredictor[Any, Any] | FastTextPredictor
Counts = Counter[str]
Labels = frozenset[str]
Outcomes = Counter[tuple[Labels, Labels]]  # the rows with these true labels, and these found

NO_LABEL = "(none)"
_LISTED, _MATRIX_LABELS = 10, 25


def _label_set(own: Any) -> Labels:
    """Return a row's labels as strings, since one file may write 1 where another has "1"."""
    return frozenset(map(str, own if isinstance(own, list) else [own]))


def _outcomes(truth: Iterable[Any], found: Iterable[Any]) -> Outcomes:
    return Counter(zip(map(_label_set, truth), map(_label_set, found), strict=True))


def _set_counts(outcomes: Outcomes) -> list[Counts]:
    """Return how often each label was right, was found, and is true."""
    counts = [Counts() for _ in range(3)]
    for (true, found), n_rows in outcomes.items():
        for counter, labels in zip(counts, (true & found, found, true), strict=True):
            for label in labels:
                counter[label] += n_rows
    return counts


def _per_class(right: Counts, given: Counts, true: Counts) -> list[dict[str, Any]]:
    return [
        {
            "label": label,
            "precision": right[label] / max(given[label], 1),
            "recall": right[label] / max(true[label], 1),
            "f1": 2 * right[label] / (given[label] + true[label]),
            "support": true[label],
        }
        for label in sorted(given | true)
    ]


def _explained(truth: Any, found: Any) -> Any:
    """Return each target's R². It is 0 for a target that never varies."""
    spread, error = truth.var(axis=0), ((found - truth) ** 2).mean(axis=0)
    return 1 - np.divide(error, spread, np.ones_like(spread), where=spread > 0)


def _columns(values: Any) -> Any:
    return np.asarray(values, np.float64).reshape(len(values), -1)


def _label_scores(model: Model, outcomes: Outcomes) -> dict[str, float]:
    right, given, true = counts = _set_counts(outcomes)
    macro = [row["f1"] for row in _per_class(*counts) if row["support"]] or [0]
    single = model.decoder.form == "single" and true.total() == outcomes.total()
    micro = 2 * right.total() / max(given.total() + true.total(), 1)
    return {"accuracy" if single else "micro-F1": micro, "macro-F1": float(np.mean(macro))}


def _joined(blocks: Iterable[Block]) -> list[list[Any]]:
    return [list(chain.from_iterable(side)) for side in zip(*blocks, strict=True)]


def scores_of(model: BasePredictor[Any, Any], blocks: Iterable[Block]) -> dict[str, float]:
    """Return the figures for blocks of true and found answers. The main one comes first."""
    if model.task == "regress":
        sides = zip(*(map(_columns, block) for block in blocks), strict=True)
        return {"R²": float(_explained(*map(np.concatenate, sides)).mean())}
    if model.task == "tag":
        truth, found = _joined(blocks)
        scores = tagging_scores(truth, found, model.decoder.span_types is not None)
        spans = {"span F1": scores["f1"]} if "f1" in scores else {}
        return spans | {"accuracy": scores["accuracy"]}
    outcomes, spell = Outcomes(), _speller(list(map(str, model.decoder.classes.tolist())))
    for block in blocks:
        for (true, given), n_rows in _outcomes(*block).items():
            outcomes[spell(true), given] += n_rows
    return _label_scores(model, outcomes)


def _confusions(pairs: Counter[tuple[str, str]]) -> Assessment:
    """List the commonest confusions, and tabulate the labels that are most confused."""
    wrong = [(pair, count) for pair, count in pairs.most_common() if pair[0] != pair[1]]
    every = dict.fromkeys(chain.from_iterable([*(pair for pair, _ in wrong), *pairs]))
    labels = sorted(list(every)[:_MATRIX_LABELS])
    counts = [[pairs[true, found] for found in labels] for true in labels]
    return {
        "confusions": [{"true": a, "predicted": b, "count": n} for (a, b), n in wrong[:_LISTED]],
        "matrix": {"labels": labels, "counts": counts, "labels_left_out": len(every) - len(labels)},
    }


def _speller(known: list[str]) -> Callable[[Labels], Labels]:
    """Match 1.0 to 1 and TRUE to True, since tools save the same label differently."""

    def loosely(label: str) -> str:
        return label.lower() if label.lower() in ("true", "false") else label.removesuffix(".0")

    spellings = {loosely(label): label for label in known} | {label: label for label in known}
    return cache(
        lambda own: frozenset(spellings.get(x) or spellings.get(loosely(x), x) for x in own)
    )


class _Labelling:
    """Tallies a classifier's outcomes, and keeps its most confident mistakes."""

    def __init__(self, model: Classifier) -> None:
        self.model, self.names = model, list(map(str, model.decoder.classes.tolist()))
        self.columns = {label: n for n, label in enumerate(self.names)}
        self.spell, self.outcomes = _speller(self.names), Outcomes()
        self.mistakes: list[tuple[float, str, list[str], list[str]]] = []

    def _confidence(self, true: Labels, given: Labels, shares: Array) -> float:
        sure = [shares[self.columns[label]] for label in given - true]
        missed = (true - given) & self.columns.keys()
        return float(max(sure or [1 - shares[self.columns[label]] for label in missed], default=0))

    def add(self, texts: list[str], truth: list[Any], n_jobs: int) -> None:
        rows = zip(texts, truth, strict=True)

        def judge(choices: list[list[int]], probabilities: Any) -> None:
            answers = zip(choices, probabilities, strict=True)
            for (chosen, shares), (text, own) in zip(answers, rows, strict=False):
                true = self.spell(_label_set(own))
                given = frozenset(self.names[n] for n in chosen)
                self.outcomes[true, given] += 1
                if true != given:
                    confidence = self._confidence(true, given, shares)
                    self.mistakes.append((confidence, text[:300], sorted(true), sorted(given)))
            self.mistakes = heapq.nlargest(_LISTED, self.mistakes)

        self.model.judged(judge, texts, n_jobs)

    def result(self) -> Assessment:
        counts, pairs = _set_counts(self.outcomes), Counter[tuple[str, str]]()
        if (wanted := counts[2].keys()) and wanted.isdisjoint(self.names):
            raise ValueError(
                f"the model has none of these labels: {min(wanted)!r:.40} is not like "
                f"{min(self.names)!r:.40}"
            )
        for (true, given), n_rows in self.outcomes.items():
            met = [(label, label) for label in sorted(true & given)]
            if true != given:
                met += product(
                    sorted(true - given) or [NO_LABEL], sorted(given - true) or [NO_LABEL]
                )
            pairs.update(dict.fromkeys(met, n_rows))
        return {
            "rows": self.outcomes.total(),
            "scores": _label_scores(self.model, self.outcomes),
            "classes": _per_class(*counts),
            "unknown_labels": sorted(wanted - self.columns.keys()),
            **_confusions(pairs),
            "mistakes": [
                {
                    "true": ", ".join(true) or NO_LABEL,
                    "predicted": ", ".join(given) or NO_LABEL,
                    "confidence": confidence,
                    "text": text,
                }
                for confidence, text, true, given in self.mistakes
            ],
        }


def _tagging(model: TagPredictor, sentences: Sentences, truth: Sentences, jobs: int) -> Assessment:
    truth, names = [list(map(str, own)) for own in truth], list(map(str, model.decoder.classes))
    if set(names).isdisjoint(chain.from_iterable(truth)):
        raise ValueError(
            f"the model has none of these tags: {truth[0][0]!r:.40} is not like {names[0]!r:.40}"
        )
    given: list[str] = []
    sure: list[float] = []
    for scores, lengths in model.scores(sentences, jobs):
        shares, (tags, chosen) = softmax(scores), model.decoder.decode(scores, lengths)
        given += map(str, tags)
        sure += shares[np.arange(len(tags)), chosen].tolist()
    wanted, ends = list(chain.from_iterable(truth)), np.cumsum(list(map(len, sentences)))
    found = [given[end - len(own) : end] for own, end in zip(truth, ends, strict=True)]
    if model.decoder.span_types is None:
        counts = _set_counts(_outcomes(wanted, given))
    else:
        counts = span_counts(truth, found)

    def in_context(at: int) -> str:
        row = np.searchsorted(ends, at, "right")
        tokens, n = sentences[row], at - ends[row] + len(sentences[row])
        return " ".join([*tokens[max(n - 5, 0) : n], f"[{tokens[n]}]", *tokens[n + 1 : n + 6]])

    wrong = [(sure[at], at) for at, tag in enumerate(wanted) if tag != given[at]]
    return {
        "rows": len(sentences),
        "scores": scores_of(model, [(truth, found)]),
        "classes": _per_class(*counts),
        "unknown_labels": sorted(set(wanted) - set(names)),
        **_confusions(Counter(zip(wanted, given, strict=True))),
        "mistakes": [
            {"true": wanted[at], "predicted": given[at], "confidence": p, "text": in_context(at)}
            for p, at in sorted(wrong, reverse=True)[:_LISTED]
        ],
    }


def _predicted_values(
    model: BasePredictor[Any, Any], blocks: Iterable[Block], n_jobs: int
) -> tuple[Array, Array, dict[int, str]]:
    """Return the true and the found numbers, and by row the texts that may be the worst."""
    parts, texts, before = [], {}, 0
    for inputs, truth in blocks:
        wanted, found = _columns(truth), _columns(model.predict(inputs, n_jobs))
        if wanted.shape != found.shape:
            raise ValueError(
                f"the model has {found.shape[1]} targets, and the data {wanted.shape[1]}"
            )
        for row in np.argsort(-np.abs(found - wanted), axis=0)[:_LISTED].flat:
            texts[before + int(row)] = inputs[row][:300]
        parts.append((wanted, found))
        before += len(inputs)
    wanted, found = map(np.concatenate, zip(*parts, strict=True))
    return wanted, found, texts


def _regression(wanted: Array, found: Array, texts: dict[int, str], names: list[str]) -> Assessment:
    errors, spreads = found - wanted, wanted.std(axis=0) * found.std(axis=0)
    products = ((wanted - wanted.mean(axis=0)) * (found - found.mean(axis=0))).mean(axis=0)
    figures = {
        "R²": _explained(wanted, found),
        "Pearson r": np.divide(products, spreads, np.zeros_like(spreads), where=spreads > 0),
        "RMSE": np.sqrt((errors**2).mean(axis=0)),
        "MAE": np.abs(errors).mean(axis=0),
    }
    names = names if len(names) == len(spreads) else [str(n + 1) for n in range(len(spreads))]
    sizes = (np.abs(errors) / (figures["RMSE"] + 1e-300)).max(axis=1)
    worst = heapq.nlargest(_LISTED, texts, sizes.__getitem__)
    return {
        "rows": len(wanted),
        "scores": {"R²": float(figures["R²"].mean())},
        "targets": [
            {"target": name, **{key: float(values[n]) for key, values in figures.items()}}
            for n, name in enumerate(names)
        ],
        "mistakes": [
            {
                "true": ", ".join(f"{value:.6g}" for value in wanted[row]),
                "predicted": ", ".join(f"{value:.6g}" for value in found[row]),
                "text": texts[row],
            }
            for row in worst
        ],
    }


def assess(model: Model, blocks: Iterable[Block], names: list[str], n_jobs: int) -> Assessment:
    """Score a model on blocks of inputs and answers. `names` are those of a regressor's targets."""
    if isinstance(model, Classifier):
        tally = _Labelling(model)
        for texts, truth in blocks:
            tally.add(texts, truth, n_jobs)
        found = tally.result()
    elif isinstance(model, TagPredictor):
        sentences, tags = _joined(blocks)
        found = _tagging(model, sentences, tags, n_jobs)
    else:
        found = _regression(*_predicted_values(model, blocks, n_jobs), names)
    return {"task": model.task, **found}
