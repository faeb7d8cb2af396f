"""How well a model does on labelled data, and where it goes wrong, as plain data."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, product
from typing import Any

import numpy as np

from fastmlp.network._labels import softmax
from fastmlp.tasks._predictor import LabelPredictor, Predictor
from fastmlp.tasks._spans import span_counts, tagging_scores
from fastmlp.tasks._tag_predictor import Sentences, TagPredictor

Assessment = dict[str, Any]
Counts = Counter[str]

NO_LABEL = "(none)"
_LISTED, _MATRIX_LABELS = 10, 25


def label_sets(labels: Iterable[Any]) -> list[set[str]]:
    """Return each row's labels as strings, since one file may write 1 where another has "1"."""
    return [set(map(str, own)) if isinstance(own, list) else {str(own)} for own in labels]


def _set_counts(truth: list[set[str]], found: list[set[str]]) -> list[Counts]:
    right = map(set.intersection, truth, found)
    return [Counter(chain.from_iterable(sets)) for sets in (right, found, truth)]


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


def scores_of(model: Predictor[Any, Any], truth: list[Any], found: Any) -> dict[str, float]:
    """Return the figures for some answers to this model's task. The main one comes first."""
    if model.task == "regress":
        return {"R²": float(_explained(_columns(truth), _columns(found)).mean())}
    if model.task == "tag":
        scores = tagging_scores(truth, found, model.decoder.span_types is not None)
        spans = {"span F1": scores["f1"]} if "f1" in scores else {}
        return spans | {"accuracy": scores["accuracy"]}
    right, given, true = counts = _set_counts(label_sets(truth), label_sets(found))
    macro = [row["f1"] for row in _per_class(*counts) if row["support"]] or [0]
    single = model.decoder.form == "single" and true.total() == len(truth)
    micro = 2 * right.total() / max(given.total() + true.total(), 1)
    return {"accuracy" if single else "micro-F1": micro, "macro-F1": float(np.mean(macro))}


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


def _as_the_model_spells(model: LabelPredictor, truth: list[Any]) -> list[Any]:
    """Match 1.0 to 1 and TRUE to True, since tools save the same label differently."""

    def loosely(label: str) -> str:
        return label.lower() if label.lower() in ("true", "false") else label.removesuffix(".0")

    known = {str(label) for label in model.decoder.classes.tolist()}
    spellings = {loosely(label): label for label in known} | {label: label for label in known}
    given = label_sets(truth)
    sets = [{spellings.get(x) or spellings.get(loosely(x), x) for x in own} for own in given]
    if any(sets) and known.isdisjoint(found := set().union(*sets)):
        raise ValueError(
            f"the model has none of these labels: {min(found)!r:.40} is not like {min(known)!r:.40}"
        )
    return list(map(sorted, sets))


def _labelling(model: LabelPredictor, texts: list[str], truth: list[Any], jobs: int) -> Assessment:
    truth, labels = _as_the_model_spells(model, truth), model.decoder
    shares = labels.probabilities(scores := model.scores(texts, jobs))
    answers = [labels.classes[own].tolist() for own in labels.ranked(scores)]
    wanted, found = label_sets(truth), label_sets(answers)
    columns = {str(label): n for n, label in enumerate(model.decoder.classes.tolist())}
    pairs, mistakes = Counter[tuple[str, str]](), []
    for row, (true, given) in enumerate(zip(wanted, found, strict=True)):
        pairs.update((label, label) for label in true & given)
        if true != given:
            missed, extra = sorted(true - given), sorted(given - true)
            pairs.update(product(missed or [NO_LABEL], extra or [NO_LABEL]))
            sure = [shares[row, columns[label]] for label in extra]
            sure = sure or [1 - shares[row, columns[label]] for label in missed if label in columns]
            mistakes.append((float(max(sure, default=0)), row))
    return {
        "scores": scores_of(model, truth, answers),
        "classes": _per_class(*_set_counts(wanted, found)),
        "unknown_labels": sorted(set().union(*wanted) - columns.keys()),
        **_confusions(pairs),
        "mistakes": [
            {
                "true": ", ".join(sorted(wanted[row])) or NO_LABEL,
                "predicted": ", ".join(sorted(found[row])) or NO_LABEL,
                "confidence": confidence,
                "text": texts[row][:300],
            }
            for confidence, row in sorted(mistakes, reverse=True)[:_LISTED]
        ],
    }


def _tagging(model: TagPredictor, sentences: Sentences, truth: Sentences, jobs: int) -> Assessment:
    given: list[str] = []
    sure: list[float] = []
    for scores, lengths in model.scores(sentences, jobs):
        shares, (tags, chosen) = softmax(scores), model.decoder.decode(scores, lengths)
        given += map(str, tags)
        sure += shares[np.arange(len(tags)), chosen].tolist()
    wanted, ends = list(chain.from_iterable(truth)), np.cumsum(list(map(len, sentences)))
    found = [given[end - len(own) : end] for own, end in zip(truth, ends, strict=True)]
    if model.decoder.span_types is None:
        counts = _set_counts(label_sets(wanted), label_sets(given))
    else:
        counts = span_counts(truth, found)

    def in_context(at: int) -> str:
        row = np.searchsorted(ends, at, "right")
        tokens, n = sentences[row], at - ends[row] + len(sentences[row])
        return " ".join([*tokens[max(n - 5, 0) : n], f"[{tokens[n]}]", *tokens[n + 1 : n + 6]])

    wrong = [(sure[at], at) for at, tag in enumerate(wanted) if tag != given[at]]
    return {
        "scores": scores_of(model, truth, found),
        "classes": _per_class(*counts),
        "unknown_labels": sorted(set(wanted) - set(map(str, model.decoder.classes.tolist()))),
        **_confusions(Counter(zip(wanted, given, strict=True))),
        "mistakes": [
            {"true": wanted[at], "predicted": given[at], "confidence": p, "text": in_context(at)}
            for p, at in sorted(wrong, reverse=True)[:_LISTED]
        ],
    }


def _regression(texts: list[str], truth: list[Any], answers: Any, names: list[str]) -> Assessment:
    wanted, found = _columns(truth), _columns(answers)
    if wanted.shape != found.shape:
        raise ValueError(f"the model has {found.shape[1]} targets, and the data {wanted.shape[1]}")
    errors, spreads = found - wanted, wanted.std(axis=0) * found.std(axis=0)
    products = ((wanted - wanted.mean(axis=0)) * (found - found.mean(axis=0))).mean(axis=0)
    figures = {
        "R²": _explained(wanted, found),
        "Pearson r": np.divide(products, spreads, np.zeros_like(spreads), where=spreads > 0),
        "RMSE": np.sqrt((errors**2).mean(axis=0)),
        "MAE": np.abs(errors).mean(axis=0),
    }
    names = names if len(names) == len(spreads) else [str(n + 1) for n in range(len(spreads))]
    worst = np.argsort(-(np.abs(errors) / (figures["RMSE"] + 1e-300)).max(axis=1))[:_LISTED]
    return {
        "scores": {"R²": float(figures["R²"].mean())},
        "targets": [
            {"target": name, **{key: float(values[n]) for key, values in figures.items()}}
            for n, name in enumerate(names)
        ],
        "mistakes": [
            {
                "true": ", ".join(f"{value:.6g}" for value in wanted[row]),
                "predicted": ", ".join(f"{value:.6g}" for value in found[row]),
                "text": texts[row][:300],
            }
            for row in worst
        ],
    }


def assess(
    model: Predictor[Any, Any], inputs: list[Any], truth: list[Any], names: list[str], n_jobs: int
) -> Assessment:
    """Score a model. `names` are those of a regressor's targets."""
    if isinstance(model, LabelPredictor):
        found = _labelling(model, inputs, truth, n_jobs)
    elif isinstance(model, TagPredictor):
        found = _tagging(model, inputs, truth, n_jobs)
    else:
        found = _regression(inputs, truth, model.predict(inputs, n_jobs), names)
    return {"task": model.task, "rows": len(inputs), **found}
