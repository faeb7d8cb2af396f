"""Guesses labels for unlabelled texts in blocks, so that time and memory grow only linearly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._native.grams import Texts
from fastmlp._util.display import progress_bar
from fastmlp.data._dataset import TextRows
from fastmlp.data._targets import Targets
from fastmlp.data._unlabelled import are_copies
from fastmlp.network._labels import Array
from fastmlp.network._training import Plan
from fastmlp.pretrained._pool import unit_rows
from fastmlp.training.unlabelled._guessing import (
    Evidence,
    Probe,
    Recipe,
    best_penalty,
    compact,
    dense_targets,
)
from fastmlp.training.unlabelled._spreading import neighbour_graph
from fastmlp.training.unlabelled._vectors import Space, units

Scorer = Callable[[Texts], Array]

# Neighbours are sought within blocks of at most this many unlabelled texts.
_BLOCK_TEXTS = 16_000
# With many classes a block is smaller, so that it has about this many scores.
_BLOCK_SCORES = 1 << 22
# It is never smaller than this.
_LEAST_BLOCK = 1000


def block_texts(width: int) -> int:
    """Return how many texts may be guessed together, if each has `width` scores."""
    return int(np.clip(_BLOCK_SCORES // width, _LEAST_BLOCK, _BLOCK_TEXTS))


@dataclass(frozen=True, eq=False)
class Guesses:
    """Unlabelled `rows`, and a row of `values` for each, as `Targets` holds them."""

    rows: TextRows
    values: Any

    def unlike(self, others: TextRows) -> "Guesses":
        """Return the guesses without near copies of `others`, which a student is validated on."""
        kept = np.flatnonzero(~are_copies(self.rows, others))
        return Guesses(self.rows.take(kept), self.values[kept])


@dataclass(frozen=True, eq=False)
class Source:
    """The models that guesses come from, fitted on only the `known` rows of the labelled texts."""

    known: Array
    answers: Array
    probe: Probe
    scorer: Scorer


class Guesser:
    """Guesses answers for a shuffled `pool`. The `labelled` texts join each block's graph."""

    def __init__(
        self, labelled: TextRows, pool: TextRows, space: Space, targets: Targets, plan: Plan
    ) -> None:
        self.labelled = labelled
        self._pool = pool
        self._targets = targets
        self._plan = plan
        directions = space.directions(TextRows.joined([labelled, pool]).texts)
        self._labelled_directions, self._pool_directions = np.split(directions, [len(labelled)])
        n_blocks = -(-len(pool) // block_texts(targets.width))
        edges = [len(pool) * n // n_blocks for n in range(n_blocks + 1)]
        self._blocks = list(map(slice, edges, edges[1:]))
        self._first_graph = self._graph(self._blocks[0])
        self._penalty: float | None = None

    def _graph(self, block: slice) -> tuple[Any, Array]:
        """Return the neighbour graph of the labelled texts and a block, and their smoothed vectors.

        Averaging a vector with its neighbours' removes some of the noise from its text's wording.
        """
        every = units(np.concatenate([self._labelled_directions, self._pool_directions[block]]))
        graph = neighbour_graph(every, self._plan.workers)
        return graph, unit_rows(every + graph @ every)

    def source(self, known: Array, scorer: Scorer) -> Source:
        """Learn the answers of these labelled texts. `scorer` is a model of the labels alone."""
        values, weights = self._targets.of(self.labelled.codes[known])
        labelled = self._first_graph[1][known]
        answers = dense_targets(values, self._targets.width)
        self._penalty = self._penalty or best_penalty(labelled, answers)
        weights = np.ones(len(known)) if weights is None else weights
        return Source(known, answers, Probe(labelled, answers, weights, self._penalty), scorer)

    def evidence(self, source: Source, number: int = 0) -> Evidence:
        """Return the graph and the scores of the labelled texts and of one block."""
        block = self._blocks[number]
        graph, every = self._graph(block) if number else self._first_graph
        opinions, is_on_topic = source.probe.read(every)
        rows = TextRows.joined([self.labelled, self._pool.between(block.start, block.stop)])
        scores = np.array([*opinions, source.scorer(rows.texts)], np.float32)
        return Evidence(graph, scores, source.known, source.answers, is_on_topic)

    def block_guesses(self, recipe: Recipe, evidence: Evidence, number: int = 0) -> Guesses:
        """Return the guesses for those of a block's texts that are on topic."""
        kept = np.flatnonzero(evidence.is_on_topic[len(self.labelled) :])
        values = recipe.guesses(evidence)[len(self.labelled) + kept]
        rows = self._pool.take(self._blocks[number].start + kept)
        return Guesses(rows, compact(recipe.head, values))

    def guesses(self, recipe: Recipe, source: Source) -> Guesses:
        """Return the guesses for all the texts that are on topic."""
        parts = []
        with progress_bar(self._plan.progress, "guessing", len(self._pool), "texts") as advance:
            for number, block in enumerate(self._blocks):
                parts.append(self.block_guesses(recipe, self.evidence(source, number), number))
                advance(block.stop - block.start, "")
        rows = TextRows.joined([part.rows for part in parts])
        return Guesses(rows, stacked([part.values for part in parts]))


def stacked(parts: list[Any]) -> Any:
    """Return the rows of several matrices as one, which is sparse if the last is."""
    if sparse.issparse(parts[-1]):
        return sparse.csr_array(sparse.vstack(list(map(sparse.csr_array, parts)), "csr"))
    return np.concatenate([part.toarray() if sparse.issparse(part) else part for part in parts])
