"""Networks that are a bag of embeddings under `LabelRows`, and how their threads are set up."""

import math

from fastmlp._native.bags import GROUP, BagRunner
from fastmlp._util.memory import aligned_zeros
from fastmlp.network._design import Design, LabelRows, Layer, Lookup
from fastmlp.network._labels import Floats
from fastmlp.network._network import Network

# With at least this many labels, several examples share each pass over the output rows. With fewer
# labels, that saves no time.
_LABELS_FOR_GROUPS = 16
# The changes that all other threads have yet to merge may move a score by about this much.
_UNMERGED_DRIFT = 1.0
# An example whose error is below this updates the input table only some of the time. Tuned on
# languages and imdb.
_LEAST_ERROR = 0.2
# With a head that scores only a few outputs, each thread copies this many floats of them: the top
# of the tree, or the most frequent labels. Threads seldom contend for the other rows.
_COPIED_FLOATS = 1 << 14


def bag_network(inputs: Floats, outputs: Floats | None, head: str, labels: LabelRows) -> Network:
    """Return a network that trains `inputs` in place, and a copy of `outputs`, or else zeros."""
    n_rows, dim = inputs.shape
    lookups = (Lookup("inputs", n_rows, dim),)
    design = Design((Layer(dim, bias=False),), head, lookups=lookups, label_rows=labels)
    padded = aligned_zeros(design.shapes()["outputs"])
    if outputs is not None:
        padded[:, :dim] = outputs
    return Network(design, {"inputs": inputs, "outputs": padded})


def label_weights(network: Network) -> Floats:
    """Return a copy of the outputs, without their padding."""
    return network.parameters["outputs"][:, : network.design.layers[0].width].copy()


def outputs_scored(head: str, labels: LabelRows) -> float:
    """Return about how many outputs an example is scored on."""
    if head == "tree":
        return 1 + math.log2(len(labels.counts))
    return 1 + labels.n_negatives if head == "negatives" else len(labels.counts)


def loss_bound(head: str, labels: LabelRows) -> float:
    """Return a bound on the mean loss when every score is 0."""
    return outputs_scored("tree" if head == "softmax" else head, labels)


def group_size(head: str, n_labels: int) -> int:
    """Return how many examples share a step."""
    return GROUP if head in ("softmax", "sigmoid") and n_labels >= _LABELS_FOR_GROUPS else 1


def bag_runner(network: Network, workers: int) -> BagRunner:
    """Return the runner for one of `workers` threads."""
    design = network.design
    (n_labels, stride) = network.parameters["outputs"].shape
    copied = range(n_labels)
    group = group_size(design.head, n_labels)
    if design.head in ("tree", "negatives"):
        count = _COPIED_FLOATS // stride + 1
        copied = copied[-count:] if design.head == "tree" else copied[:count]
    copied = copied if workers > 1 else range(0)
    drift = _UNMERGED_DRIFT / max(workers - 1, 1)
    return BagRunner(design, network.parameters, group, copied, drift, _LEAST_ERROR)
