"""The update rules: the usual dense ones, and the lazy ones for the rows of a table."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastmlp.reference._graph import Float64Array


@dataclass
class UpdateRule:
    """One parameter's optimiser. `beta1` is also the momentum."""

    name: str
    shape: tuple[int, ...]
    rate: float
    decay: float = 0
    beta1: float = 0
    beta2: float = 0
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        self.first, self.second = np.zeros(self.shape), np.zeros(self.shape)
        self.steps, self.last_step = 0, np.zeros(self.shape[0], int)

    def _adam_rate(self) -> float:
        return float(self.rate * np.sqrt(1 - self.beta2**self.steps) / (1 - self.beta1**self.steps))

    def dense_step(self, values: Float64Array, gradient: Float64Array) -> None:
        """Update every value, as the textbooks do."""
        self.steps += 1
        g = gradient + self.decay * values
        if self.name == "adam":
            self.first = self.beta1 * self.first + (1 - self.beta1) * g
            self.second = self.beta2 * self.second + (1 - self.beta2) * g**2
            values -= self._adam_rate() * self.first / (np.sqrt(self.second) + self.epsilon)
        elif self.name in ("adagrad", "row_adagrad"):
            self.first += g**2
            values -= self.rate * g / (np.sqrt(self.first) + self.epsilon)
        else:
            self.first = self.beta1 * self.first - self.rate * g
            ahead = self.beta1 * self.first - self.rate * g
            values += ahead if self.name == "nesterov" else self.first

    def lazy_step(
        self, values: Float64Array, gradient: Float64Array, rows: NDArray[np.integer]
    ) -> None:
        """Update only the rows that a batch uses.

        A row last updated `gap` steps ago stands for that many steps. It takes their weight decay,
        and moves at once as far as its momentum would carry it in that many. So a gradient moves a
        rare row as far in all as a dense rule would. With a gap of 1, this is `dense_step`.
        """
        self.steps += 1
        for row in np.unique(rows):
            gap, self.last_step[row] = self.steps - self.last_step[row], self.steps
            reach, first = (self.beta1 ** np.arange(gap)).sum(), self.first[row]
            decay = self.decay * gap
            if self.name == "row_adagrad":  # a plain step, at one rate for the whole row
                first += np.mean(gradient[row] ** 2)
                rate = self.rate / (np.sqrt(first[0]) + self.epsilon)
                values[row] -= rate * (gradient[row] + min(decay, 1 / rate) * values[row])
                continue
            if self.name not in ("adam", "adagrad"):  # or it could carry a weight past zero
                decay = min(decay, max(self.decay, (1 - self.beta1) / self.rate))
            g = gradient[row] + decay * values[row]
            if self.name == "adagrad":
                first += g**2
                values[row] -= self.rate * g / (np.sqrt(first) + self.epsilon)
                continue
            if self.name == "adam":
                first[:] = self.beta1 * first + (1 - self.beta1) * g
                self.second[row] = self.beta2**gap * self.second[row] + (1 - self.beta2) * g**2
                size = np.sqrt(self.second[row]) + self.epsilon
                values[row] -= self._adam_rate() * reach * first / size
            else:
                first[:] = self.beta1 * first - self.rate * g
                ahead = self.beta1 * reach * first - self.rate * g
                values[row] += ahead if self.name == "nesterov" else reach * first
            first *= self.beta1 ** (gap - 1)
