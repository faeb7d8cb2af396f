"""How well a model does on labelled data, and where it goes wrong, as plain data."""

import heapq
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from fastmlp.network._labels import Array
from fastmlp.tasks._confidence import Abstention
from fastmlp.tasks._fasttext import FastTextPredictor
from fastmlp.tasks._label_counts import (
    LISTED,
    Assessment,
    Outcomes,
    label_scores,
    outcomes_of,
    speller,
)
from fastmlp.tasks._label_tally import Classifier, LabelTally
from fastmlp.tasks._labelled import Block
from fastmlp.tasks._predictor import BasePredictor
from fastmlp.tasks._tag_assessment import TagTally, tag_scores
from fastmlp.tasks._tag_predictor import TagPredictor

Model = BasePredictor[Any, Any] | FastTextPredictor


def _explained(truth: Any, found: Any) -> Any:
    """Return each target's R². It is 0 for a target that never varies."""
    spread, error = truth.var(axis=0), ((found - truth) ** 2).mean(axis=0)
    return 1 - np.divide(error, spread, np.ones_like(spread), where=spread > 0)


def _columns(values: Any) -> Any:
    return np.asarray(values, np.float64).reshape(len(values), -1)


def _joined(blocks: Iterable[Block]) -> list[list[Any]]:
    return [list(chain.from_iterable(side)) for side in zip(*blocks, strict=True)]


def scores_of(model: BasePredictor[Any, Any], blocks: Iterable[Block]) -> dict[str, float]:
    """Return the figures for blocks of true and found answers. The main one comes first."""
    if model.task == "regress":
        sides = zip(*(map(_columns, block) for block in blocks), strict=True)
        return {"R²": float(_explained(*map(np.concatenate, sides)).mean())}
    if isinstance(model, TagPredictor):
        return tag_scores(model, *_joined(blocks))
    outcomes, spell = Outcomes(), speller(list(map(str, model.decoder.classes.tolist())))
    for block in blocks:
        for (true, given), n_rows in outcomes_of(*block).items():
            outcomes[spell(true), given] += n_rows
    return label_scores(outcomes, model.decoder.form)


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
        for row in np.argsort(-np.abs(found - wanted), axis=0)[:LISTED].flat:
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
    worst = heapq.nlargest(LISTED, texts, sizes.__getitem__)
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


def assess(
    model: Model, blocks: Iterable[Block], names: list[str], n_jobs: int, abstention: Abstention
) -> Assessment:
    """Score a model on blocks of inputs and answers. `names` are those of a regressor's targets."""
    if isinstance(model, Classifier):
        tally = LabelTally(model)
        for texts, truth in blocks:
            tally.add(texts, truth, n_jobs)
        found = tally.result(abstention)
    elif isinstance(model, TagPredictor):
        sentences, tags = _joined(blocks)
        found = TagTally(model, sentences, tags, n_jobs).result(abstention)
    else:
        found = _regression(*_predicted_values(model, blocks, n_jobs), names)
    return {"task": model.task, **found}
