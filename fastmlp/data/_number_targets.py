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
        given = np.asarray(y)
    except ValueError:
        raise ValueError(f"{name} must have the same number of targets in every row") from None
    if given.ndim not in (1, 2) or not given.size:
        raise ValueError(
            f"{name} must have a number or a row of them for each text, not shape {given.shape}"
        )
    table = given.reshape(len(given), -1)
    if table.dtype.kind not in "biuf":
        place = f"{name}, row {{}}".format
        table = np.transpose([read_numbers(column, place) for column in table.T.tolist()])
    return finite(table, name, np.float64).reshape(given.shape)


def in_fitted_order(y: Any, scaler: TargetScaler) -> Any:
    """Return a data frame's columns in the order that they were fitted in, or else `y`."""
    names = list(map(str, column_names(y)))
    if len(set(names)) > 1 and sorted(names) == sorted(scaler.names):
        return np.asarray(y)[:, list(map(names.index, scaler.names))]
    return y


class NumberAnswers:
    """A text regressor's `y`. Row n is the answer of `counts[n]` texts, and has `weights[n]`.

    `known` is the scaler of the model that these rows go on training, or validate.
    """

    def __init__(
        self, y: Any, name: str, counts: Array, weights: Array | None, known: TargetScaler | None
    ) -> None:
        given = as_numbers(in_fitted_order(y, known) if known else y, name)
        self.values, self.one_column = given.reshape(len(given), -1), given.ndim == 1
        if weights is not None and weights.any():
            # A row without weight is as if absent, however large its target is.
            self.values = np.where(weights[:, None] > 0, self.values, self.values[weights.argmax()])
        self.name, self.counts, self.weights, self.known = name, counts, weights, known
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
        spread = np.sqrt(np.average((values / size - means) ** 2, axis=0, weights=weights))
        # A target that never varies is left at its size, in case later ones do.
        spread = np.where(spread > 1e-15, spread, 1)
        deviations = np.where(size > 1e-299, size * spread, 1)
        return TargetScaler(size * means, deviations, bounds, self.one_column, self.column_names)

    def targets(self, decoder: TargetScaler) -> Targets:
        """Return what a network with this decoder is to learn."""
        scaled = self.values / decoder.deviations - decoder.means / decoder.deviations
        weights = None if self.weights is None else self.weights.astype(np.float32)
        return Targets("squared", scaled.shape[1], finite(scaled, self.name), weights)
