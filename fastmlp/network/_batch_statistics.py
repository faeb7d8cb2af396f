"""Batch normalisation's statistics, taken with the weights as they are.

The running statistics lag some steps behind the weights. That is harmless for centred features, but
a column of years moves a unit's mean by many standard deviations at every step.
"""

from dataclasses import replace

import numpy as np

from fastmlp._native.network import Examples
from fastmlp.network._batches import Part
from fastmlp.network._design import Layer
from fastmlp.network._network import Network


def retake_statistics(network: Network, part: Part, most_rows: int, workers: int) -> None:
    """Set each layer's mean and variance in turn, from at most so many of the part's rows."""
    design, parameters, (examples, rows) = network.design, network.parameters, part
    for n, layer in enumerate(design.layers):
        if layer.normalization != "batch" or len(rows) < 2:
            continue
        if len(rows) > most_rows:
            rows = np.random.default_rng(0).choice(rows, most_rows, replace=False)
        used = [k for k, table in enumerate(design.lookups) if table.layer <= n]
        up_to_here = replace(
            design,
            layers=(*design.layers[:n], Layer(layer.width, bias=False)),
            lookups=tuple(design.lookups[k] for k in used),
            positive_weights=None,
        )
        inputs = Examples(examples.n_rows, examples.dense, [examples.entries[k] for k in used])
        sums = Network(up_to_here, parameters).forward(inputs, rows, workers)[0]
        with np.errstate(all="ignore"):  # training reports weights that have run away
            parameters[f"mean{n}"][:] = sums.mean(axis=0, dtype=np.float64)
            parameters[f"variance{n}"][:] = sums.var(axis=0, dtype=np.float64)
