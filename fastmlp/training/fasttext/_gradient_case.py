"""A few compiled steps of a fastText classifier, as plain data for the reference to check."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmlp._native.bags import BagRunner
from fastmlp._native.fasttext_lines import Encoder
from fastmlp._native.network import Examples
from fastmlp._util.gradient_case import MOST_OUTPUTS, GradientCase
from fastmlp.io._formats.fasttext_model import FastTextFile, SparseMatrix, StoredMatrix
from fastmlp.network._bags import bag_network, group_size, label_weights
from fastmlp.network._design import Arrays, LabelRows
from fastmlp.training.fasttext._dictionary import Dictionary
from fastmlp.training.fasttext._fitting import HEADS
from fastmlp.training.fasttext._lines import Lines

# The batch has this many lines.
_LINES = 8
# At this rate, rounding the weights hides nothing of a step, and some steps reach their limits.
_RATE = 8.0
_NAMES = {"inputs": "input_matrix", "outputs": "output_matrix"}


class Line(NamedTuple):
    """A line's input rows, the labels that it is trained on, and the kernel's draw of negatives."""

    bag: Any
    labels: Any
    negatives: Any = ()


@dataclass(frozen=True)
class BagSteps:
    """A step on each of the `lines`, all from the same `parameters`, and the sum of the results."""

    head: str
    counts: Any  # of the labels
    lines: list[Line]
    parameters: Arrays
    rate: float = _RATE
    n_negatives: int = 0
    loss: float = 0
    gradients: Arrays = field(default_factory=dict)  # what the rows moved by, over minus the rate


def examples_of(lines: list[Line]) -> Examples:
    """Return lines as the kernel takes them."""
    entries = []
    for lists in ([line.bag for line in lines], [line.labels for line in lines]):
        starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
        entries.append((starts, np.concatenate(lists).astype(np.int32), None))
    return Examples(len(lines), None, entries)


def take_steps(steps: BagSteps, seed: int, weights: Mapping[str, Any]) -> BagSteps:
    """Run the kernel on each group of lines, starting from these weights each time."""
    start = {name: np.array(matrix, np.float32) for name, matrix in weights.items()}
    loss, gradients = 0.0, {name: np.zeros(matrix.shape) for name, matrix in start.items()}
    labels, taken = LabelRows(steps.counts, steps.n_negatives), []
    size = group_size(steps.head, len(steps.counts))
    for first in range(0, len(steps.lines), size):
        group = steps.lines[first : first + size]
        network = bag_network(start["inputs"].copy(), start["outputs"], steps.head, labels)
        runner = BagRunner(network.design, network.parameters, size)
        # Sigmoids take lines singly until one has a low loss, as an empty one does.
        examples = examples_of([Line([], [])] * (steps.head == "sigmoid") + group)
        order = np.arange(examples.n_rows, dtype=np.int64)
        loss += runner.train(examples, order, rate=steps.rate, seed=seed + first)
        negatives = runner.listed()[1:] if steps.head == "negatives" else []
        taken += [line._replace(negatives=negatives) for line in group]
        moved = {"inputs": network.parameters["inputs"], "outputs": label_weights(network)}
        for name, gradient in gradients.items():
            gradient += (start[name].astype(np.float64) - moved[name]) / steps.rate
    return replace(steps, lines=taken, parameters=start, loss=loss, gradients=gradients)


def _drawn_lines(
    file: FastTextFile, lines: Lines, prefix: bytes, rng: np.random.Generator
) -> list[Line]:
    """Return some lines that have a label, with their rows in the whole input matrix."""
    dictionary, n_words = Dictionary.of_model(lines, prefix, file), len(file.words)
    numbers = dictionary.terms, n_words, dictionary.label_tokens
    encoder = Encoder(lines.tokens, *numbers, file.arguments, file.pruned)
    records, _ = encoder.encode(*next(lines.runs()))
    (starts, ids), (label_starts, labels) = encoder.unpack(records)
    # The encoder numbers buckets as it meets them, unless the model has a list of them.
    buckets = encoder.buckets() if file.pruned is None else np.arange(len(file.pruned))
    rows = np.concatenate([np.arange(n_words), n_words + buckets.astype(np.int64)])
    if len(starts) < 2:
        raise ValueError("no line has both a label and a word that the model knows")
    drawn = []
    for n in rng.permutation(len(starts) - 1)[:_LINES]:
        answers = labels[label_starts[n] : label_starts[n + 1]]
        answers = answers if file.arguments.loss == "ova" else rng.choice(answers, 1)
        drawn.append(Line(rows[ids[starts[n] : starts[n + 1]]], answers))
    return drawn


def stored_rows(matrix: StoredMatrix, rows: Any) -> Any:
    """Return a copy of some distinct rows of a matrix that is not quantised."""
    if not isinstance(matrix, SparseMatrix):
        return np.asarray(matrix)[rows]
    found, places = np.zeros((len(rows), matrix.shape[1]), np.float32), matrix.places
    _, wanted, stored = np.intersect1d(rows, places, assume_unique=True, return_indices=True)
    found[wanted] = matrix.rows[stored]
    return found


def gradient_case(file: FastTextFile, lines: Lines, prefix: bytes, seed: int) -> GradientCase:
    """Draw a batch from the lines, and copy the rows that it uses. The model is not quantised."""
    drawn = _drawn_lines(file, lines, prefix, np.random.default_rng(seed))
    used = np.unique(np.concatenate([line.bag for line in drawn]))
    frequent = np.arange(min(len(file.labels), MOST_OUTPUTS))
    labels = np.union1d(frequent, np.concatenate([line.labels for line in drawn]))
    rows = {"inputs": used, "outputs": labels}
    parameters = {name: stored_rows(getattr(file, name), rows[name]) for name in rows}
    steps = BagSteps(
        HEADS[file.arguments.loss],
        file.label_counts[labels],
        [Line(used.searchsorted(line.bag), labels.searchsorted(line.labels)) for line in drawn],
        parameters,
        n_negatives=file.arguments.neg,
    )
    return GradientCase("bags", parameters, partial(take_steps, steps, seed), _NAMES, rows)
