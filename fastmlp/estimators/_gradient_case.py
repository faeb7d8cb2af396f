"""One compiled training step, as plain data for the reference to check."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._native.network import Examples, Runner
from fastmlp._util.memory import check_memory
from fastmlp.network._design import Arrays, Design
from fastmlp.network._network import Network
from fastmlp.network._training import add_state
from fastmlp.network._used_rows import UsedRows


@dataclass
class Case:
    """A batch as fastmlp/reference/_network.py describes it, and what the kernels made of it."""

    design: Design
    parameters: Arrays
    inputs: Arrays
    kept: dict[Any, Any]
    targets: Any
    weights: Any
    loss: float
    gradients: Arrays
    names: dict[str, str]  # of the gradients, for messages
    rows: Arrays = field(default_factory=dict)  # by those names, the rows that a table holds
    follows: Any = None


def open_step(design: Design, parameters: Arrays, examples: Examples, seed: int) -> Case:
    """Find the gradient of all the examples as one batch, with the dropout that `seed` gives."""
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
    loss, names = loss / weights.sum(), {name: name for name in gradients}
    case = Case(design, parameters, inputs, kept, examples.targets, weights, loss, gradients, names)
    case.follows = examples.follows
    return case


def gradient_case(network: Network, examples: Examples, names: dict[str, str], seed: int) -> Case:
    """Record a step of an estimator's network, whose parameters have these public `names`."""
    if network.design.layers[-1].activation in ("step", "sign"):
        raise ValueError("a threshold unit has no gradient; check a differentiable activation")
    used = UsedRows(network.design, [examples])
    case = open_step(used.design, used.take(network.parameters), used.examples[0], seed)
    case.names = {name: names[name] for name in case.gradients}
    case.rows = {names[name]: rows for name, rows in used.used.items()}
    return case
