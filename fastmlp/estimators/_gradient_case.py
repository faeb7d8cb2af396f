"""One compiled step of a network, as plain data for the reference to check."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._native.network import Examples, Runner
from fastmlp._util.gradient_case import GradientCase, Weights
from fastmlp._util.memory import aligned_copy, check_memory
from fastmlp._util.ragged import Ragged
from fastmlp.network._design import Arrays, Design
from fastmlp.network._network import Network
from fastmlp.network._training import add_state
from fastmlp.network._used_rows import UsedRows

# A check takes at most this many rows, since each finite difference scores them all.
BATCH_ROWS = 32


@dataclass
class NetworkStep:
    """A batch as fastmlp/reference/_network.py describes it, and what the kernels made of it."""

    design: Design
    parameters: Arrays
    inputs: Arrays
    kept: dict[Any, Any]
    targets: Any
    weights: Any
    follows: Any
    candidates: list[int] | None
    loss: float
    gradients: Arrays


def open_step(design: Design, start: Weights, examples: Examples, seed: int) -> NetworkStep:
    """Find the gradient of all the examples as one batch, with the draws that `seed` gives."""
    parameters = {name: aligned_copy(x.astype(np.float32)) for name, x in start.items()}
    n_rows = examples.n_rows
    weights = np.ones(n_rows) if examples.weights is None else examples.weights.astype(np.float64)
    state = add_state({}, design, "gradient")
    runner = Runner(design, parameters, examples, n_rows, "gradient", state)
    rows = np.arange(n_rows, dtype=np.int64)
    loss, _ = runner.train(rows, row_scale=1 / weights.mean(), seed=seed)
    kept, inputs = {name: mask > 0 for name, mask in runner.masks().items()}, {}
    if examples.dense is not None:
        inputs["dense"] = examples.dense * np.divide(kept.get("input", 1), 1 - design.input_dropout)
    for table, (starts, ids, values) in zip(design.lookups, examples.entries, strict=True):
        shape = (n_rows * table.slots, table.n_rows)
        check_memory(64 * shape[0] * shape[1], "the reference", "check a smaller batch")
        scales = np.divide(kept.get(table.name, np.ones(len(ids))), 1 - table.dropout)
        entries = scales * (1 if values is None else values), ids
        every = np.arange(len(ids) + 1) if starts is None else starts
        inputs[table.name] = sparse.csr_array((*entries, every), shape).toarray()
    gradients = {name: state[f"{name}.first"].astype(np.float64) for name in design.learned()}
    answers = examples.targets, weights, examples.follows
    candidates = runner.candidates() if design.sampling else None
    loss /= weights.sum()
    return NetworkStep(design, parameters, inputs, kept, *answers, candidates, loss, gradients)


def _batch(design: Design, examples: Examples, rng: np.random.Generator) -> Examples:
    """Return some random rows that have weight. A chain's rows must stay in order."""
    rows = np.arange(examples.n_rows)
    if examples.weights is not None and not len(rows := np.flatnonzero(examples.weights)):
        raise ValueError("every row of the batch has a weight of 0")
    rows = (rng.permutation(rows) if examples.follows is None else rows)[:BATCH_ROWS]
    entries = []
    for table, (starts, ids, values) in zip(design.lookups, examples.entries, strict=True):
        lists = Ragged(np.arange(len(ids) + 1) if starts is None else starts, ids, values)
        entries.append(lists.take((rows[:, None] * table.slots + np.arange(table.slots)).ravel()))
    parts: list[Any] = [examples.dense, examples.targets, examples.weights, examples.follows]
    dense, targets, weights, follows = (None if part is None else part[rows] for part in parts)
    return Examples(len(rows), dense, entries, targets, weights, follows)


def network_case(network: Network, examples: Examples, seed: int) -> GradientCase:
    """Draw a batch, and copy the dense weights and the rows that it uses, as floats."""
    batch = _batch(network.design, examples, np.random.default_rng(seed))
    used = UsedRows(network.design, [batch])
    narrow = Network(used.design, used.take(network.parameters)).with_bits(32)
    answers = batch.targets, batch.weights, batch.follows
    batch = Examples(batch.n_rows, batch.dense, used.examples[0].entries, *answers)
    step = partial(open_step, narrow.design, examples=batch, seed=seed)
    return GradientCase("network", narrow.parameters, step, rows=used.used)


def estimator_case(
    network: Network, examples: Examples, names: dict[str, str], seed: int
) -> GradientCase:
    """Return the case of an estimator's network, whose parameters have these public `names`."""
    if network.design.layers[-1].activation in ("step", "sign"):
        raise ValueError(
            "a threshold unit has no gradient, and learns by the perceptron rule; check a "
            "differentiable activation, such as 'tanh'"
        )
    return replace(network_case(network, examples, seed), names=names)
