"""Proposes settings for autotune: a few usual ones, and then changes to the best so far."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

# The least and the most that is tried of each number.
_RANGES = {
    "lr": (0.01, 5.0),
    "epoch": (1, 100),
    "dim": (2, 320),
    "word_ngrams": (1, 5),
    "dsub": (1, 16),
}
# The lengths of subwords that are tried.
_SUBWORDS = [(0, 0), (1, 4), (2, 4), (2, 5), (3, 5), (3, 6), (4, 6)]
# fastText's defaults train too little for most data, and have no n-grams. So these changes come
# first, each made to the best settings so far.
_OPENINGS: list[dict[str, Any]] = [
    {},
    {"lr": 0.5, "epoch": 15, "dim": 48},
    {"lr": 0.7, "epoch": 30, "dim": 48, "word_ngrams": 2},
    {"lr": 2.0, "epoch": 25, "dim": 48, "word_ngrams": 2, "minn": 3, "maxn": 5},
    {"lr": 1.5},
]
# A number is multiplied by 2 to a normal power with this spread.
_SPREAD = 0.9
# The chance that a proposal changes a setting.
_CHANCE = 0.4
# The search ends when this many proposals in a row have been tried before or would take too long.
_MOST_MISSES = 300


class Choice(NamedTuple):
    """The settings that autotune may choose. `dsub` matters only to a model that is quantised."""

    lr: float
    epoch: int
    dim: int
    word_ngrams: int
    minn: int
    maxn: int
    dsub: int = 2

    def scaled(self, name: str, factor: float) -> Self:
        """Return the choice with one number multiplied, and kept within its range."""
        low, high = _RANGES[name]
        value: Any = min(max(getattr(self, name) * factor, low), high)
        value = float(f"{value:.2g}") if name == "lr" else round(value)
        if name == "dim" and value > 16:
            value = 8 * round(value / 8)  # whole vectors train fastest
        return self._replace(**{name: value})


class Search:
    """Iterates over choices that keep the `fixed` fields of `first`.

    The caller sets `best` after each trial that is the best so far. `is_quick` says whether there
    is time for a choice.
    """

    def __init__(
        self,
        first: Choice,
        fixed: Collection[str],
        is_quick: Callable[[Choice], bool],
        most_dim: float,
        rng: np.random.Generator,
    ) -> None:
        self.best = first
        self._is_quick = is_quick
        self._most_dim = most_dim
        self._rng = rng
        self._fixed = {name: getattr(first, name) for name in fixed}

    def _changed(self) -> Choice:
        choice, rng = self.best, self._rng
        for name in _RANGES:
            if rng.random() < _CHANCE:
                choice = choice.scaled(name, 2 ** rng.normal(0, _SPREAD))
        if rng.random() < _CHANCE:
            minn, maxn = _SUBWORDS[rng.integers(len(_SUBWORDS))]
            choice = choice._replace(minn=minn, maxn=maxn)
        return choice

    def _allowed(self, choice: Choice) -> Choice:
        """Restore the fixed settings, and shrink the others until there is time for the choice."""
        dim = max(1, int(min(choice.dim, self._most_dim)))
        choice = choice._replace(**{"dim": dim} | self._fixed)
        if 0 < choice.maxn < choice.minn or (self._fixed.get("minn") and not choice.maxn):
            lengths = {"minn": choice.maxn, "maxn": choice.minn + 3}
            choice = choice._replace(**lengths | self._fixed)
        while not self._is_quick(choice):
            # Narrow rows cost little in score, down to a cache line.
            is_wide = choice.dim > max(16, 0 if "epoch" in self._fixed else choice.epoch)
            name = "dim" if is_wide and "dim" not in self._fixed else "epoch"
            if (smaller := choice.scaled(name, 0.7)._replace(**self._fixed)) == choice:
                break
            choice = smaller
        return choice

    def __iter__(self) -> Iterator[Choice]:
        tried = set[Choice]()
        misses = 0
        openings = list(_OPENINGS)
        while misses < _MOST_MISSES:
            wanted = self.best._replace(**openings.pop(0)) if openings else self._changed()
            choice = self._allowed(wanted)
            if choice in tried or (tried and not self._is_quick(choice)):
                misses += 1
                continue
            tried.add(choice)
            misses = 0
            yield choice
