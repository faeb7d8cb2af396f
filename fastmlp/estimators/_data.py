"""The training and validation data of one call to ``fit``."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.network import Examples
from fastmlp._util.checks import check_real
from fastmlp.data._class_targets import class_weights
from fastmlp.data._matrices import read_weights
from fastmlp.data._splits import hold_out
from fastmlp.estimators._outputs import ClassOutputs, Outputs
from fastmlp.network._network import Indices

Given = tuple[Any, Any, Any]  # X, y and sample weights
NOTHING: Given = (None, None, None)


@dataclass
class FitData:
    """Data as a scorer takes them, and as the kernels do."""

    X: Any
    y: Any
    sample_weight: NDArray[Any] | None
    examples: Examples
    rows: Indices  # those in use


def weigh(parts: list[FitData], outputs: Outputs) -> NDArray[np.float32] | None:
    """Weigh rows by the first part's classes. Return any weights of labels' positives instead."""
    each = positives = None
    if isinstance(outputs, ClassOutputs) and outputs.class_weight is not None:
        labels, data = outputs.labels, parts[0]
        encoded = labels.choose(data.examples.targets)
        each = class_weights(outputs.class_weight, labels.classes, encoded, data.sample_weight)
    for part in parts:
        old, weights = part.examples, part.examples.weights
        if each is not None and (classes := outputs.classes_of(old.targets)) is not None:
            both = each[classes] * (1 if weights is None else weights)
            read_weights(both, old.n_rows, "class_weight times sample_weight")
            weights = both.astype(np.float32)
            part.examples = Examples(old.n_rows, old.dense, old.entries, old.targets, weights)
        elif each is not None:
            positives = each.astype(np.float32)
        if weights is not None:
            part.rows = part.rows[weights > 0]
    return positives


def split_off(data: FitData, fraction: float, outputs: Outputs, seed: int) -> FitData:
    """Move some of the training rows to a validation set, and return that."""
    fraction = check_real("validation_fraction", fraction, 0, 0.99)
    strata = outputs.classes_of(data.examples.targets)
    data.rows, held = hold_out(data.rows, fraction, strata, np.random.default_rng(seed))
    if len(held) < 2:
        raise ValueError(
            f"early stopping needs two validation rows, and n_samples={data.examples.n_rows} "
            f"with validation_fraction={fraction} gives {len(held)}"
        )
    return replace(data, rows=held)
