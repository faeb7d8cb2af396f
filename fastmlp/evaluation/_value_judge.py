"""Judges a regressor on texts with numbers."""

import heapq
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastmlp.evaluation._confidence import Abstention
from fastmlp.evaluation._judge import N_LISTED, QUOTED_CHARACTERS, Judge
from fastmlp.inference._text_predictor import ValuePredictor
from fastmlp.network._labels import Array


def _r_squared(truth: Array, predicted: Array) -> Any:
    """Return each target's R². It is 0 for a target that never varies."""
    variance = truth.var(axis=0)
    error = ((predicted - truth) ** 2).mean(axis=0)
    return 1 - np.divide(error, variance, np.ones_like(variance), where=variance > 0)


def _columns(values: Any) -> Array:
    return np.asarray(values, np.float64).reshape(len(values), -1)


def _joined(blocks: Iterable[tuple[Any, Any]]) -> list[Array]:
    return [np.concatenate(list(map(_columns, side))) for side in zip(*blocks, strict=True)]


class ValueJudge(Judge[ValuePredictor]):
    """Keeps the true and the predicted numbers, and the texts that may have the largest errors."""

    def __init__(self, model: ValuePredictor, n_jobs: int | None) -> None:
        super().__init__(model, n_jobs)
        self._blocks: list[tuple[Array, Array]] = []
        self._texts: dict[int, str] = {}
        self._n_rows = 0

    def add(self, inputs: list[str], truth: Any) -> None:
        """Predict, and note the errors."""
        true = _columns(truth)
        predicted = _columns(self.model.predict(inputs, self.n_jobs))
        if true.shape != predicted.shape:
            raise ValueError(
                f"the model has {predicted.shape[1]} targets, and the data {true.shape[1]}"
            )
        for row in np.argsort(-np.abs(predicted - true), axis=0)[:N_LISTED].flat:
            self._texts[self._n_rows + int(row)] = inputs[row][:QUOTED_CHARACTERS]
        self._blocks.append((true, predicted))
        self._n_rows += len(inputs)

    def scores_of(self, blocks: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        """Score blocks of true and predicted numbers."""
        return {"R²": float(_r_squared(*_joined(blocks)).mean())}

    def findings(self, abstention: Abstention, targets: list[str]) -> dict[str, Any]:
        """Return the fields of a `Report`."""
        true, predicted = _joined(self._blocks)
        errors = predicted - true
        spreads = true.std(axis=0) * predicted.std(axis=0)
        covariances = ((true - true.mean(axis=0)) * (predicted - predicted.mean(axis=0))).mean(
            axis=0
        )
        figures = {
            "R²": _r_squared(true, predicted),
            "Pearson r": np.divide(covariances, spreads, np.zeros_like(spreads), where=spreads > 0),
            "RMSE": np.sqrt((errors**2).mean(axis=0)),
            "MAE": np.abs(errors).mean(axis=0),
        }
        if len(targets) != len(spreads):
            targets = [str(n + 1) for n in range(len(spreads))]
        sizes = (np.abs(errors) / (figures["RMSE"] + 1e-300)).max(axis=1)
        return {
            "rows": len(true),
            "scores": {"R²": float(figures["R²"].mean())},
            "targets": [
                {"target": name, **{key: float(values[n]) for key, values in figures.items()}}
                for n, name in enumerate(targets)
            ],
            "mistakes": [
                {
                    "true": ", ".join(f"{value:.6g}" for value in true[row]),
                    "predicted": ", ".join(f"{value:.6g}" for value in predicted[row]),
                    "text": self._texts[row],
                }
                for row in heapq.nlargest(N_LISTED, self._texts, sizes.__getitem__)
            ],
        }
