"""A network: a design, and the parameters that fill it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.network import Examples, Runner
from fastmlp._util.checks import check_integer
from fastmlp._util.memory import aligned_copy
from fastmlp._util.ragged import Ragged
from fastmlp._util.threads import run_slices
from fastmlp.io._formats.estimator_file import fields_from_plain, fields_to_plain
from fastmlp.io._formats.model_file import check_known
from fastmlp.network._design import Arrays, Design, Layer, Lookup
from fastmlp.network._labels import Floats
from fastmlp.network._quantising import dequantise, quantise

Indices = NDArray[np.int64]  # of examples
Scored = tuple[Floats, float]

# Multiply-adds in the forward pass of the shortest slice: about a millisecond.
_SLICE_WORK = 1 << 25
# The longest slice is this many times the shortest.
_LONGEST = 16
# Slices shrink so that this many remain for each thread, until they reach the shortest length.
_SLICES_LEFT = 4
# A multiply-add on a table row costs this many in a dense layer, since it has to wait for memory.
_LOOKUP_COST = 8
# The rows that are scored at once.
_BATCH = 192


def shortest_slice(design: Design, examples: Examples, batch: int) -> int:
    """Return the rows, in whole batches, that are worth handing to a thread."""
    widths = [design.n_inputs, *(layer.width + 16 for layer in design.layers)]
    work = sum((a + 32.0) * b for a, b in pairwise(widths)) * (batch + 8)
    for lookup, (_, ids, _) in zip(design.lookups, examples.entries, strict=True):
        work += _LOOKUP_COST * (lookup.width + 16) * batch * len(ids) / examples.n_rows
    return batch * max(1, int(_SLICE_WORK / work))


def slices(n_rows: int, shortest: int, workers: int) -> Iterator[slice]:
    """Cut rows into slices that begin long and end short.

    Long slices take the GIL less often. Short ones at the end keep threads from waiting long for
    the last to finish.
    """
    at = 0
    while at < n_rows:
        multiple = (n_rows - at) // (_SLICES_LEFT * workers * shortest)
        length = shortest * min(max(multiple, 1), _LONGEST)
        yield slice(at, at + length)
        at += length


@dataclass(frozen=True, eq=False)
class Network:
    """Training changes the arrays in `parameters`, and nothing else.

    The methods named ``with_...`` return a new network, which shares the arrays that they leave
    unchanged.
    """

    design: Design
    parameters: Arrays

    @property
    def output_bias(self) -> Floats:
        """The last layer's bias. Writing to it changes the network."""
        return self.parameters[self.design.output_bias]

    @property
    def transitions(self) -> Floats | None:
        """A CRF's score for each output following each other one. Other heads have None."""
        return self.parameters.get("transitions")

    def table(self, lookup: Lookup) -> Floats:
        """Return a table's rows as floats, however they are stored."""
        return dequantise(self.parameters[lookup.name], lookup.width, lookup.bits)

    def forward(self, examples: Examples, rows: Indices | None = None, workers: int = 1) -> Scored:
        """Return the scores of some or all examples, and their weighted sum of losses."""
        design, parameters = self.design, self.parameters
        listed = np.arange(examples.n_rows, dtype=np.int64) if rows is None else rows
        scores = np.empty((len(listed), design.layers[-1].width), np.float32)
        if len(listed) <= _BATCH:
            return scores, Runner(design, parameters, examples, len(listed)).score(listed, scores)
        runners: dict[int, Runner] = {}
        losses: list[float] = []

        def score(worker: int, part: slice) -> float:
            if worker not in runners:
                runners[worker] = Runner(design, parameters, examples, _BATCH)
            return runners[worker].score(listed[part], scores[part])

        parts = slices(len(listed), shortest_slice(design, examples, _BATCH), workers)
        run_slices(score, parts, workers, losses.append)
        return scores, sum(losses)

    def forward_windows(self, tokens: Examples, windows: NDArray[Any], workers: int) -> Floats:
        """Return the scores of `windows`, a matrix whose rows hold the numbers of some `tokens`.

        This is for a network whose first layer is the concatenated embeddings of a window. The next
        layer is linear in those, so each distinct token's contribution to it from each slot is
        computed once. A window then only sums contributions, which is several times less work on
        real text.
        """
        tables = self.design.lookups
        layers = self.design.layers[1:]
        slots = windows.shape[1]
        units = layers[0].width
        matrix = self.parameters["weights1"]

        # The first network maps one token to its contributions from all the slots.
        one_slot = tuple(table.for_one_slot() for table in tables)
        by_slot = [matrix[t.offset :][: slots * t.width].reshape(slots, -1, units) for t in tables]
        weights = np.concatenate(by_slot, axis=1).transpose(1, 0, 2).reshape(-1, slots * units)
        linear = (Layer(len(weights), bias=False), Layer(slots * units, bias=False))
        parameters = self.parameters | {"weights1": np.ascontiguousarray(weights)}
        first = Network(Design(linear, "softmax", lookups=one_slot), parameters)
        contributions = first.forward(tokens, None, workers)[0].reshape(-1, units)

        # The second one sums those contributions, and applies the remaining layers.
        parameters = {"terms": contributions}
        for n in range(len(layers)):
            for kind in ("weights", "bias"):
                parameters[f"{kind}{n}"] = self.parameters[f"{kind}{n + 1}"]
        design = Design(layers, "softmax", lookups=(Lookup("terms", len(contributions), units),))
        bags = Ragged.from_matrix((windows * slots + np.arange(slots)).astype(np.int32))
        examples = Examples(len(windows), None, [bags])
        return Network(design, parameters).forward(examples, None, workers)[0]

    def up_to_hidden(self, layer: Any) -> Self:
        """Return the network whose scores are the outputs of one hidden layer, given its index.

        A first layer without a bias only holds embeddings, and users do not count it as hidden.
        """
        design = self.design
        hidden = [n for n, each in enumerate(design.layers[:-1]) if each.bias]
        if not hidden:
            raise ValueError("this model has no hidden layer; fit it with hidden_layer_sizes")
        name = f"layer, an index into the model's {len(hidden)} hidden layer(s),"
        last = hidden[check_integer(name, layer, -len(hidden), len(hidden) - 1)]
        lookups = tuple(table for table in design.lookups if table.layer <= last)
        design = Design(design.layers[: last + 1], "squared", design.n_inputs, lookups=lookups)
        return replace(self, design=design)

    def embedding(self, n_tables: int | None = None) -> Self:
        """Return the network whose scores are what one text or token adds to the first layer.

        It reads the first `n_tables` tables, or all of that layer's.
        """
        design = self.design
        lookups = tuple(t.for_one_slot() for t in design.lookups[:n_tables] if t.layer == 0)
        layer = Layer(max(table.offset + table.width for table in lookups), bias=False)
        return replace(self, design=Design((layer,), "squared", design.n_inputs, lookups=lookups))

    def copy(self) -> Self:
        """Return a network that can be trained without changing this one."""
        copies = {name: aligned_copy(array) for name, array in self.parameters.items()}
        return replace(self, parameters=copies)

    def with_design(self, **changes: Any) -> Self:
        """Return the network with other values for fields of its design, such as `rates`."""
        return replace(self, design=replace(self.design, **changes))

    def with_weights(self, layer: int, weights: Floats) -> Self:
        """Return the network with another matrix into a layer. Layer 0 takes the dense input."""
        design = self.design if layer else replace(self.design, n_inputs=len(weights))
        return type(self)(design, self.parameters | {f"weights{layer}": weights})

    def with_tables(self, tables: Mapping[str, Floats], bits: int = 32) -> Self:
        """Return the network with any number of other rows in the named tables."""
        parameters = dict(self.parameters)
        lookups = list(self.design.lookups)
        for n, lookup in enumerate(lookups):
            if (rows := tables.get(lookup.name)) is not None:
                parameters[lookup.name] = rows if bits == 32 else quantise(rows, bits)
                lookups[n] = replace(lookup, n_rows=len(rows), bits=bits)
        return type(self)(replace(self.design, lookups=tuple(lookups)), parameters)

    def with_blank_rows(self, count: int) -> Self:
        """Return the network with `count` more rows in each table, which add nothing."""
        tables = self.design.lookups
        # A quantised row of zeros has a scale of 0.
        longer = {t.name: np.pad(self.parameters[t.name], ((0, count), (0, 0))) for t in tables}
        lookups = tuple(replace(table, n_rows=table.n_rows + count) for table in tables)
        return type(self)(replace(self.design, lookups=lookups), self.parameters | longer)

    def with_bits(self, bits: int, only: str | None = None) -> Self:
        """Return the network with its tables, or `only` one, at 32, 8 or 4 bits a weight."""
        network = self
        for lookup in self.design.lookups:
            if only in (None, lookup.name):
                network = network.with_tables({lookup.name: self.table(lookup)}, bits)
        return network

    def with_scaled_outputs(self, scale: Any, offset: Floats) -> Self:
        """Return a network whose scores are ``scale * scores + offset``."""
        scale = np.asarray(scale, np.float32)
        changed = {name: self.parameters[name] * scale for name in self.design.output_matrices()}
        changed[self.design.output_bias] = (scale * self.output_bias + offset).astype(np.float32)
        return replace(self, parameters=self.parameters | changed)

    def with_outputs(self, head: str, bias: Floats, convert: Callable[[str, Floats], Any]) -> Self:
        """Return a network with another head, and an output for each element of `bias`.

        Each matrix that feeds the outputs is replaced by ``convert(name, matrix)``.
        """
        design = self.design
        width = len(bias)
        changed = {name: convert(name, self.parameters[name]) for name in design.output_matrices()}
        changed[design.output_bias] = bias
        layers = (*design.layers[:-1], replace(design.layers[-1], width=width))
        lookups = tuple(replace(t, width=width) if t.name in changed else t for t in design.lookups)
        design = replace(design, layers=layers, lookups=lookups, head=head)
        return type(self)(design, self.parameters | changed)

    def to_plain(self) -> dict[str, Any]:
        """Return what prediction from tables needs, as a model file holds it."""
        design = self.design
        layers = list(map(fields_to_plain, design.layers))
        lookups = list(map(fields_to_plain, design.lookups))
        plain: dict[str, Any] = {"head": design.head, "layers": layers, "lookups": lookups}
        plain |= {"n_inputs": design.n_inputs}
        return {"design": plain, "parameters": self.parameters}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        check_known(plain, ("design", "parameters"), "network part")
        saved = plain["design"]
        check_known(saved, ("head", "layers", "lookups", "n_inputs"), "network part")
        layers = tuple(fields_from_plain(Layer, layer) for layer in saved["layers"])
        lookups = tuple(fields_from_plain(Lookup, table) for table in saved["lookups"])
        design = Design(layers, saved["head"], saved.get("n_inputs", 0), lookups=lookups)
        if {name: array.shape for name, array in plain["parameters"].items()} != design.shapes():
            raise ValueError("the weights do not fit the network")
        return cls(design, plain["parameters"])
