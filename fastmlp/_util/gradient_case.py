"""The data that a model passes to `check_gradients`.

They are defined here because the checker and the engines may not import each other.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

Weights = Mapping[str, NDArray[Any]]

# A softmax in a check has at most about this many outputs, since each difference scores them all.
MOST_OUTPUTS = 500


@dataclass(frozen=True)
class GradientCase:
    """A small batch, and copies of the `parameters` that it uses.

    ``step(parameters)`` runs the compiled step on the batch, with the same random draws each time,
    and changes nothing. Its result has the float32 `parameters`, the `loss` and the `gradients`,
    and whatever else the reference of this `kernel` needs to find them again.
    """

    kernel: str  # "network", "word2vec" or "bags"
    parameters: Weights
    step: Callable[[Weights], Any]
    # The name to show to the user, for each parameter whose public name differs.
    names: Mapping[str, str] = field(default_factory=dict)
    # For each parameter that copies only some rows of a model's table, the numbers of those rows.
    rows: Weights = field(default_factory=dict)
