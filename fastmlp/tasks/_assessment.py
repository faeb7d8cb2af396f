"""How well a model does on labelled data, and where it goes wrong, as plain data."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, product
from typing import Any

import numpy as np
from scipy import special

from fastmlp.tasks._spans import span_counts, tagging_scores

Assessment = dict[str, Any]

NO_LABEL = "(none)"
_LISTED, _MATRIX_LABELS = 10, 25


def task_of(model: Any) -> str:
    """Return "classify", "regress" or "tag"."""
    return {"TextClassifier": "classify", "TextRegressor": "regress"}.get(model._saved_as, "tag")


def label_sets(labels: Iterable[Any]) -> list[set[str]]:
    """Return each row's labels as strings, since one file may write 1 where another has "1"."""
    return [set(map(str, own)) if isinstance(own, list) else {str(own)} for own in labels]


def _set_counts(truth: list[set[str]], found: list[set[str]]) -> list[Counter[str]]:
    return [
        Counter(chain.from_iterable(sets))
        for sets in (map(set.intersection, truth, found), found, truth)
    ]


def _per_class(
    right: Counter[str], given: Counter[str], true: Counter[str]
) -> list[dict[str, Any]]:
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
    spread = truth.var(axis=0)
    return 1 - np.divide(
        ((found - truth) ** 2).mean(axis=0), spread, np.ones_like(spread), where=spread > 0
    )


def _columns(values: Any) -> Any:
    return np.asarray(values, np.float64).reshape(len(values), -1)


def scores_of(model: Any, truth: list[Any], found: Any) -> dict[str, float]:
    """Return the figures for some answers to this model's task. The main one comes first."""
    if task_of(model) == "regress":
        return {"R²": float(_explained(_columns(truth), _columns(found)).mean())}
    if task_of(model) == "tag":
        scores = tagging_scores(truth, found, model.span_types_ is not None)
        return ({"span F1": scores["f1"]} if "f1" in scores else {}) | {
            "accuracy": scores["accuracy"]
        }
    right, given, true = counts = _set_counts(label_sets(truth), label_sets(found))
    macro = [row["f1"] for row in _per_class(*counts) if row["support"]] or [0]
    single = model._form == "single" and true.total() == len(truth)
    micro = 2 * right.total() / max(given.total() + true.total(), 1)
    return {"accuracy" if single else "micro-F1": micro, "macro-F1": float(np.mean(macro))}


def _confusions(pairs: Counter[tuple[str, str]]) -> Assessment:
    """List the commonest confusions, and tabulate the labels that are most confused."""
    wrong = [(pair, count) for pair, count in pairs.most_common() if pair[0] != pair[1]]
    every = dict.fromkeys(chain.from_iterable([*(pair for pair, _ in wrong), *pairs]))
    labels = sorted(list(every)[:_MATRIX_LABELS])
    return {
        "confusions": [{"true": a, "predicted": b, "count": n} for (a, b), n in wrong[:_LISTED]],
        "matrix": {
            "labels": labels,
            "counts": [[pairs[true, found] for found in labels] for true in labels],
            "labels_left_out": len(every) - len(labels),
        },
    }


def _as_the_model_spells(model: Any, truth: list[Any]) -> list[Any]:
    """Match 1.0 to 1 and TRUE to True, since tools save the same label differently."""

    def loosely(label: str) -> str:
        return label.lower() if label.lower() in ("true", "false") else label.removesuffix(".0")

    known = {str(label) for label in model.classes_.tolist()}
    spellings = {loosely(label): label for label in known} | {label: label for label in known}
    sets = [
        {spellings.get(x) or spellings.get(loosely(x), x) for x in own} for own in label_sets(truth)
    ]
    if any(sets) and known.isdisjoint(found := set().union(*sets)):
        raise ValueError(
            f"the model has none of these labels: {min(found)!r:.40} is not like {min(known)!r:.40}"
        )
    return list(map(sorted, sets))


def _classification(model: Any, texts: list[str], truth: list[Any]) -> Assessment:
    truth = _as_the_model_spells(model, truth)
    answers, shares = model._answers(scores := model._class_scores(texts)), model._shares(scores)
    if model._form == "matrix":
        answers = [model.classes_[row > 0].tolist() for row in answers]
    wanted, found = label_sets(truth), label_sets(answers)
    columns = {str(label): n for n, label in enumerate(model.classes_.tolist())}
    pairs, mistakes = Counter[tuple[str, str]](), []
    for row, (true, given) in enumerate(zip(wanted, found, strict=True)):
        pairs.update((label, label) for label in true & given)
        if true != given:
            pairs.update(
                product(sorted(true - given) or [NO_LABEL], sorted(given - true) or [NO_LABEL])
            )
            sure = [shares[row, columns[label]] for label in given - true]
            sure = sure or [
                1 - shares[row, columns[label]] for label in true - given if label in columns
            ]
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


def _tagging(model: Any, sentences: list[list[str]], truth: list[list[str]]) -> Assessment:
    given: list[str] = []
    sure: list[float] = []
    for tags, scores, chosen in model._tag(sentences, keep_scores=True):
        given += map(str, tags)
        sure += special.softmax(scores, axis=1)[np.arange(len(tags)), chosen].tolist()
    wanted, ends = list(chain.from_iterable(truth)), np.cumsum(list(map(len, sentences)))
    found = [given[end - len(own) : end] for own, end in zip(truth, ends, strict=True)]
    spans = model.span_types_ is not None
    counts = (
        span_counts(truth, found) if spans else _set_counts(label_sets(wanted), label_sets(given))
    )

    def in_context(at: int) -> str:
        row = np.searchsorted(ends, at, "right")
        tokens, n = sentences[row], at - ends[row] + len(sentences[row])
        return " ".join([*tokens[max(n - 5, 0) : n], f"[{tokens[n]}]", *tokens[n + 1 : n + 6]])

    wrong = sorted(
        ((sure[at], at) for at, tag in enumerate(wanted) if tag != given[at]), reverse=True
    )
    return {
        "scores": scores_of(model, truth, found),
        "classes": _per_class(*counts),
        "unknown_labels": sorted(set(wanted) - set(map(str, model.classes_.tolist()))),
        **_confusions(Counter(zip(wanted, given, strict=True))),
        "mistakes": [
            {
                "true": wanted[at],
                "predicted": given[at],
                "confidence": confidence,
                "text": in_context(at),
            }
            for confidence, at in wrong[:_LISTED]
        ],
    }


def _regression(model: Any, texts: list[str], truth: list[Any], names: list[str]) -> Assessment:
    wanted, found = _columns(truth), _columns(model.predict(texts))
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
        "scores": scores_of(model, truth, found),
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


def assess(model: Any, inputs: list[Any], truth: list[Any], names: list[str]) -> Assessment:
    """Score a model. `names` are those of a regressor's targets."""
    task = task_of(model)
    if task == "regress":
        found = _regression(model, inputs, truth, names)
    else:
        found = (_tagging if task == "tag" else _classification)(model, inputs, truth)
    return {"task": task, "rows": len(inputs), **found}
