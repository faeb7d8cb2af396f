"""A text regressor's `y`, and the standardised targets that it makes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._frames import column_names
from fastmlp.io._numbers import read_numbers
from fastmlp.network._inputs import finite
from fastmlp.network._labels import Array
from fastmlp.tasks._predictor import TargetScaler
from fastmlp.tasks._targets import Targets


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
        table = np.transpose([read_numbers(own, place) for own in table.T.tolist()])
    return finite(table, name, np.float64).reshape(given.shape)


def in_fitted_order(y: Any, scaler: TargetScaler) -> Any:
    """Return a data frame's columns in the order that they were fitted in, or else `y`."""
    names = list(map(str, column_names(y)))
    if len(set(names)) > 1 and sorted(names) == sorted(scaler.names):
        return np.asarray(y)[:, list(map(names.index, scaler.names))]
    return y


class GivenNumbers:
    """The rows of `y`, each of which `counts` texts have, with these `weights`."""

    def __init__(self, y: Any, name: str, counts: Array, weights: Array | None) -> None:
        given = as_numbers(y, name)
        self.values, self.one_column = given.reshape(len(given), -1), given.ndim == 1
        self.y, self.name, self.counts, self.weights = y, name, counts, weights

    def _read_as(self, scaler: TargetScaler) -> None:
        if (ordered := in_fitted_order(self.y, scaler)) is not self.y:
            self.values = as_numbers(ordered, self.name)
        if (width := self.values.shape[1]) != len(scaler.means):
            raise ValueError(f"{self.name} has {width} targets, and the model {len(scaler.means)}")

    def decoder(self, known: TargetScaler | None, classes: Any = None) -> TargetScaler:
        """Return a scaler for these numbers. A `known` one only has its range widened."""
        values = self.values
        if known:
            self._read_as(known)
            values = np.vstack([self.values, known.bounds])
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
        names = tuple(map(str, column_names(self.y)))
        return TargetScaler(size * means, deviations, bounds, self.one_column, names)

    def targets(self, decoder: TargetScaler) -> Targets:
        """Return what a network with this decoder is to learn."""
        self._read_as(decoder)
        scaled = self.values / decoder.deviations - decoder.means / decoder.deviations
        weights = None if self.weights is None else self.weights.astype(np.float32)
        return Targets("squared", scaled.shape[1], finite(scaled, self.name), weights)
