"""A text regressor's `y`, and the standardised targets that it makes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.frames import column_names
from fastmlp.data._matrices import finite
from fastmlp.data._targets import Targets
from fastmlp.io._tables.numbers import read_numbers
from fastmlp.network._labels import Array, TargetScaler


def as_numbers(y: Any, name: str = "y") -> NDArray[np.float64]:
    """Return targets as numbers. They may be strings, as `read_labeled` gives them."""
    try:
        numbers = np.asarray(y)
    except ValueError:
        raise ValueError(f"{name} must have the same number of targets in every row") from None
    if numbers.ndim not in (1, 2) or not numbers.size:
        raise ValueError(
            f"{name} must have a number or a row of them for each text, not shape {numbers.shape}"
        )
    table = numbers.reshape(len(numbers), -1)
    if table.dtype.kind not in "biuf":
        place = f"{name}, row {{}}".format
        table = np.transpose([read_numbers(column, place) for column in table.T.tolist()])
    return finite(table, name, np.float64).reshape(numbers.shape)


def in_fitted_order(y: Any, scaler: TargetScaler) -> Any:
    """Return a data frame's columns in the order that they were fitted in, or else `y`."""
    names = list(map(str, column_names(y)))
    if len(set(names)) > 1 and sorted(names) == sorted(scaler.names):
        return np.asarray(y)[:, list(map(names.index, scaler.names))]
    return y


class NumberAnswers:
    """A text regressor's `y`. Row n is the answer of `counts[n]` texts, and has `weights[n]`.

    `known` is the scaler of the model that these rows continue to train, or validate.
    """

    def __init__(
        self, y: Any, name: str, counts: Array, weights: Array | None, known: TargetScaler | None
    ) -> None:
        numbers = as_numbers(in_fitted_order(y, known) if known else y, name)
        self.values = numbers.reshape(len(numbers), -1)
        self.one_column = numbers.ndim == 1
        if weights is not None and weights.any():
            # A row without weight is as if absent, however large its target is.
            self.values = np.where(weights[:, None] > 0, self.values, self.values[weights.argmax()])
        self.name = name
        self.counts = counts
        self.weights = weights
        self.known = known
        self.column_names = tuple(map(str, column_names(y)))
        if known and (width := self.values.shape[1]) != len(known.means):
            raise ValueError(f"{name} has {width} targets, and the model {len(known.means)}")

    def decoder(self, classes: Any = None) -> TargetScaler:
        """Return a scaler for these numbers. A known one only has its range widened."""
        known = self.known
        values = np.vstack([self.values, known.bounds]) if known else self.values
        bounds = np.array([values.min(axis=0), values.max(axis=0)])
        if known:
            return replace(known, bounds=bounds)
        if not (values != values[0]).any():
            raise ValueError("every text has the same target, so there is nothing to learn")
        weights = self.counts if self.weights is None else self.counts * self.weights
        size = np.abs(values).max(axis=0) + 1e-300  # so that no square overflows
        means = np.average(values / size, axis=0, weights=weights)
        relative_deviations = np.sqrt(
            np.average((values / size - means) ** 2, axis=0, weights=weights)
        )
        # A constant target is scaled by its magnitude, in case later rows vary.
        relative_deviations = np.where(relative_deviations > 1e-15, relative_deviations, 1)
        deviations = np.where(size > 1e-299, size * relative_deviations, 1)
        return TargetScaler(size * means, deviations, bounds, self.one_column, self.column_names)

    def targets(self, decoder: TargetScaler) -> Targets:
        """Return what a network with this decoder is to learn."""
        scaled = self.values / decoder.deviations - decoder.means / decoder.deviations
        weights = None if self.weights is None else self.weights.astype(np.float32)
        return Targets("squared", scaled.shape[1], finite(scaled, self.name), weights)
