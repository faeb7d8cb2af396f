"""What a network is made of, and its starting weights. See csrc/kernels/network/network.h."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.memory import aligned_zeros, check_memory
from fastmlp.network._quantising import row_bytes

Arrays = dict[str, NDArray[Any]]

# The rows of labels are padded with zeros to whole cache lines.
_LINE_FLOATS = 16
_NORMALIZATION_VECTORS = {None: (), "layer": ("gain",), "batch": ("gain", "mean", "variance")}


@dataclass(frozen=True)
class Layer:
    """Layer n has the parameters ``weights{n}`` (given a dense input), ``bias{n}`` and so on."""

    width: int
    activation: str = "identity"
    slope: float = 0  # of "relu" below zero
    normalization: str | None = None
    dropout: float = 0
    residual: bool = False
    bias: bool = True


@dataclass(frozen=True)
class Lookup:
    """A table whose rows are added to a layer: sparse input, a bag or a window of embeddings."""

    name: str
    n_rows: int
    width: int
    layer: int = 0
    slots: int = 1
    offset: int = 0
    dropout: float = 0
    bits: int = 32  # of a weight; with 8 or 4, the table is bytes that only predict

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the table's array."""
        return self.n_rows, self.width if self.bits == 32 else row_bytes(self.width, self.bits)

    def for_one_slot(self) -> Self:
        """Return the table as it lies in a window of one token."""
        return replace(self, slots=1, offset=self.offset // self.slots)


@dataclass(frozen=True, eq=False)
class OutputSampling:
    """Training scores a batch's true labels, and each other output with some `chance`.

    csrc/network/candidates.h explains the `corrections`.
    """

    chance: float
    corrections: NDArray[np.float32]

    @classmethod
    def for_labels(cls, fractions: NDArray[Any], batch: int, chance: float) -> Self:
        """Return the sampling for labels that these `fractions` of the rows have."""
        left_out = (1 - chance) * (1 - fractions.astype(np.float64)) ** (batch - 1)
        return cls(chance, -np.log1p(-left_out).astype(np.float32))


@dataclass(frozen=True, eq=False)
class LabelRows:
    """A linear head with a row for each label, above the mean of one table's rows.

    Such a network trains by plain SGD, on the fast path of csrc/kernels/fasttext/bags.h. Its
    examples have two entries: the bags and the lists of labels.

    The heads "softmax" and "sigmoid" score every label. "tree" scores a path in the Huffman tree of
    the labels' `counts`, and "negatives" scores a label against `n_negatives` others.
    """

    counts: NDArray[np.int64]
    n_negatives: int = 0


@dataclass(frozen=True, eq=False)
class Design:
    """A network. `rates` and `decays` hold factors for single parameters; a rate of 0 freezes."""

    layers: tuple[Layer, ...]
    head: str
    n_inputs: int = 0  # dense ones
    input_dropout: float = 0
    lookups: tuple[Lookup, ...] = ()
    positive_weights: NDArray[np.float32] | None = None
    rates: Mapping[str, float] = field(default_factory=dict)
    decays: Mapping[str, float] = field(default_factory=dict)
    sampling: OutputSampling | None = None
    label_rows: LabelRows | None = None

    @property
    def output_weights(self) -> str:
        """The name of the last layer's dense weights, which exist if it has a dense input."""
        return f"weights{len(self.layers) - 1}"

    @property
    def output_bias(self) -> str:
        """The name of the last layer's bias."""
        return f"bias{len(self.layers) - 1}"

    def output_matrices(self) -> list[str]:
        """Return the names of the weights and tables that have a column for each output."""
        tables = [table.name for table in self.lookups if table.layer == len(self.layers) - 1]
        return [name for name in (self.output_weights, *tables) if name in self.shapes()]

    def rate(self, name: str) -> float:
        """Return the factor on a parameter's learning rate."""
        return self.rates.get(name, 0 if name.startswith(("mean", "variance")) else 1)

    def decay(self, name: str) -> float:
        """Return the factor on a parameter's L2 penalty."""
        return self.decays.get(name, 0 if name.startswith(("bias", "gain", "transitions")) else 1)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shape of each parameter."""
        shapes: dict[str, tuple[int, ...]] = {table.name: table.shape for table in self.lookups}
        inputs = self.n_inputs
        for n, layer in enumerate(self.layers):
            if inputs:
                shapes[f"weights{n}"] = (inputs, layer.width)
            vectors = _NORMALIZATION_VECTORS[layer.normalization]
            if layer.bias:
                vectors = ("bias", *vectors)
            shapes |= {f"{name}{n}": (layer.width,) for name in vectors}
            inputs = layer.width
        if self.head == "crf":
            shapes["transitions"] = (inputs, inputs)
        if self.label_rows:
            shapes["outputs"] = (len(self.label_rows.counts), inputs + -inputs % _LINE_FLOATS)
        return shapes

    def learned(self) -> list[str]:
        """Return the names of the parameters that follow a gradient."""
        return [name for name in self.shapes() if self.rate(name)]


@dataclass(frozen=True)
class Initializer:
    """The distribution of starting weights: uniform, or `normal` with a mean of zero.

    Without a `std`, the normal distribution has the variance of the uniform one that it replaces.
    """

    normal: bool = False
    std: float | None = None

    def draw(
        self, shape: tuple[int, ...], bound: float, rng: np.random.Generator
    ) -> NDArray[np.float32]:
        """Return weights. Uniform ones lie between -bound and bound."""
        check_memory(8 * math.prod(shape), f"training {shape} weights", "use narrower layers")
        values = aligned_zeros(shape)
        if self.normal:
            rng.standard_normal(dtype=np.float32, out=values)
            values *= bound / math.sqrt(3) if self.std is None else self.std
        else:
            rng.random(dtype=np.float32, out=values)
            values -= 0.5
            values *= 2 * bound
        return values


_UNIFORM = Initializer()


def _bound(layer: Layer, inputs: int, he: bool) -> float:
    if he:
        return math.sqrt(6 / (1 + layer.slope**2) / inputs)
    return math.sqrt((2 if layer.activation == "logistic" else 6) / (inputs + layer.width))


def initial_parameters(
    design: Design,
    rng: np.random.Generator,
    initializer: Initializer = _UNIFORM,
    rows: Mapping[str, int] | None = None,
    he: bool = False,
) -> Arrays:
    """Return Glorot's or He's initial values. `rows` limits the rows of named matrices."""
    shapes = design.shapes()
    parameters = {}
    for n, layer in enumerate(design.layers):
        bound = 0.0
        for name in (f"weights{n}", *(t.name for t in design.lookups if t.layer == n)):
            if name in shapes and name not in parameters:
                inputs, width = shapes[name]
                bound = _bound(layer, inputs, he and layer is not design.layers[-1])
                shape = (rows or {}).get(name, inputs), width
                parameters[name] = initializer.draw(shape, bound, rng)
        if layer.bias and initializer.normal:
            parameters[f"bias{n}"] = aligned_zeros((layer.width,))
        elif layer.bias:
            # Random biases spread the units' kinks out, which helps when the input has few
            # dimensions.
            spread = 0 if layer.normalization else bound
            parameters[f"bias{n}"] = initializer.draw((layer.width,), spread, rng)
        for name, value in (("gain", 1), ("mean", 0), ("variance", 1)):
            if f"{name}{n}" in shapes:
                parameters[f"{name}{n}"] = np.full(layer.width, value, np.float32)
    return parameters
