"""Labelled data as reports take it: split in two, sampled, and read a block at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._labels import Labels
from fastmlp.data._splits import hold_out
from fastmlp.network._labels import Array

Block = tuple[list[Any], list[Any]]  # inputs, and their answers

_SAMPLE_BYTES = 1 << 22


@dataclass(frozen=True, eq=False)
class LabelledTexts:
    """Texts, and the answer that each code stands for.

    Scores count each text once, against those answers. Training uses any `weights`, and any `soft`
    labels, of which the answers are the likeliest.
    """

    data: Dataset
    answers: list[Any]
    weights: Array | None = None
    soft: Labels | None = None

    def __len__(self) -> int:
        return len(self.data)

    @property
    def has_unique_answers(self) -> bool:
        """Whether no two texts have the same answer, as if the labels were ids."""
        return len(set(map(str, self.answers))) == len(self)

    def _listed(self, rows: TextRows) -> Block:
        return rows.texts.rows(), [self.answers[code] for code in rows.codes.tolist()]

    def blocks(self) -> Iterator[Block]:
        """Yield all rows."""
        return map(self._listed, self.data.blocks())

    def sample(self, most: int) -> Block:
        """Return about `most` rows, or fewer if they are long."""
        return self._listed(self.data.sample(_SAMPLE_BYTES, most))

    def rows(self) -> TextRows:
        """Return all rows at once."""
        return self.data.sample(math.inf)

    def split(self, fraction: float, most: int, rng: np.random.Generator) -> tuple[Self, Self]:
        """Hold out a fraction of the rows, or about `most`. Equal texts stay on one side."""
        # Numbers and lists of labels seldom repeat, so the split is not stratified by them.
        classes = None
        if not isinstance(self.answers[0], list | float):
            classes = np.unique(list(map(str, self.answers)), return_inverse=True)[1]

        def strata(codes: Array) -> Array | None:
            return None if classes is None else classes[codes]

        rest, held = self.data.split(fraction, most, strata, rng)
        return replace(self, data=rest), replace(self, data=Dataset([held]))


@dataclass(frozen=True, eq=False)
class TaggedSentences:
    """Sentences and their tags, in memory."""

    sentences: list[list[str]]
    tags: list[list[str]]
    has_unique_answers = False

    def __len__(self) -> int:
        return len(self.sentences)

    def blocks(self) -> Iterator[Block]:
        """Yield all rows."""
        yield self.sentences, self.tags

    def sample(self, most: int) -> Block:
        """Return about `most` rows."""
        step = len(self) // most + 1
        return self.sentences[::step], self.tags[::step]

    def split(self, fraction: float, most: int, rng: np.random.Generator) -> tuple[Self, Self]:
        """Hold out a fraction of the rows, or about `most`. Equal sentences stay on one side."""
        numbers: dict[tuple[str, ...], int] = {}
        distinct = np.array(
            [numbers.setdefault(tuple(tokens), len(numbers)) for tokens in self.sentences]
        )
        # Neighbouring sentences name the same things, so they stay together too.
        groups = distinct // min(len(numbers) // 50 + 1, 50)
        parts = hold_out(np.unique(groups), min(fraction, most / len(self)), None, rng)
        rest, held = (np.flatnonzero(np.isin(groups, part)).tolist() for part in parts)
        return self._take(rest), self._take(held)

    def _take(self, rows: list[int]) -> Self:
        return type(self)([self.sentences[n] for n in rows], [self.tags[n] for n in rows])


Labelled = LabelledTexts | TaggedSentences
