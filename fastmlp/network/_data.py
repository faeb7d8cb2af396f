"""The training and validation data of one call to ``fit``."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastmlp._checks import check_real
from fastmlp._native.network import Examples
from fastmlp.network import _inputs
from fastmlp.network._design import Design
from fastmlp.network._estimator import NetworkEstimator
from fastmlp.network._labels import hold_out
from fastmlp.network._scoring import Rows

Given = tuple[Any, Any, Any]  # X, y and sample weights
NOTHING: Given = (None, None, None)


@dataclass
class Labelled:
    """Data as a scorer takes them, and as the kernels do."""

    X: Any
    y: Any
    sample_weight: NDArray[Any] | None
    examples: Examples
    rows: Rows  # those in use


def _read_part(
    model: NetworkEstimator, given: Given, fresh: bool, classes: Any = None, like: Any = None
) -> tuple[Labelled, Any]:
    """Read training data, or validation data in the format of the matrix `like`."""
    suffix, (X, y, weights) = "" if like is None else "_val", given
    matrix, y = _inputs.read(model, X, y, reset=fresh, multi_output=True)
    if like is not None and sparse.issparse(like) != sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix) if sparse.issparse(like) else matrix.toarray()
    targets = model._read_targets(y, f"y{suffix}", fresh, classes)
    weights = _inputs.read_weights(weights, len(targets), f"sample_weight{suffix}")
    examples = _inputs.to_examples(matrix, targets, weights, f"X{suffix}")
    # A scorer must be given the columns' names, if the fit was.
    X = X if hasattr(model, "feature_names_in_") and hasattr(X, "columns") else matrix
    return Labelled(X, y, weights, examples, np.arange(len(targets), dtype=np.int64)), matrix


def read_data(
    model: NetworkEstimator, given: Given, validation: Given, fresh: bool, classes: Any = None
) -> tuple[list[Labelled], Design]:
    """Return the training and any validation data, with class weights, and the network for them."""
    data, matrix = _read_part(model, given, fresh, classes)
    parts = [data]
    if any(part is not None for part in validation):
        if validation[0] is None or validation[1] is None:
            raise ValueError("validation data needs both X_val and y_val")
        parts.append(_read_part(model, validation, False, like=matrix)[0])
    factors, positive_weights = model._weigh(data.examples.targets, data.sample_weight)
    for part in parts:
        old, weights = part.examples, part.examples.weights
        if factors:
            both = factors(old.targets) * (1 if weights is None else weights)
            _inputs.read_weights(both, old.n_rows, "class_weight times sample_weight")
            weights = both.astype(np.float32)
            part.examples = Examples(old.n_rows, old.dense, old.entries, old.targets, weights)
        if weights is not None:
            part.rows = part.rows[weights > 0]
    return parts, replace(model._design(matrix, True), positive_weights=positive_weights)


def split_off(model: NetworkEstimator, data: Labelled, seed: int) -> Labelled:
    """Move some of the training rows to a validation set, and return that."""
    fraction = check_real("validation_fraction", model.validation_fraction, 0, 0.99)
    strata = model._strata(data.examples.targets)
    data.rows, held = hold_out(data.rows, fraction, strata, np.random.default_rng(seed))
    if len(held) < 2:
        raise ValueError(
            f"early stopping needs two validation rows, and n_samples={data.examples.n_rows} "
            f"with validation_fraction={fraction} gives {len(held)}"
        )
    return replace(data, rows=held)
