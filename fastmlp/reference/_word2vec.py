"""Skip-gram and CBOW with their three losses, built from gates. FastText and Doc2Vec use them too.

A `step` is plain data, which fastmlp/embeddings/training/_gradient_case.py describes. Its
`parameters` are "inputs", any of "outputs" and "nodes", and any of "subwords" and "documents".
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmlp.reference._gates import Concatenate, scaled_gradient
from fastmlp.reference._graph import Float64Array, Node, Nodes
from fastmlp.reference._losses import SigmoidCrossEntropy, SoftmaxCrossEntropy

# The sign of the exponents in CBOW's step sizes. csrc/kernels/word2vec/word2vec.h has the table.
_SIGNS = {"skip_gram": 0, "cbow_mean": 1, "cbow_sum": -1, "concatenated": 0}


def _rows(nodes: Nodes, step: Any, name: str, rows: Any, factor: Any) -> Node:
    """Look rows up. They step by `factor` times their gradient, or by less if they are frozen."""
    if name in step.update_scales:
        factor = factor * step.update_scales[name][rows, None]
    return scaled_gradient(nodes[name][rows], step.parameters[name][rows], factor)


def _word_vectors(nodes: Nodes, step: Any, words: list[int], factor: float) -> Node:
    if "subwords" not in nodes:
        return _rows(nodes, step, "inputs", words, factor)
    # A word's vector is the mean of its own row and its subwords' rows. As in fastText, each of
    # those takes the vector's whole step, which is its gradient times their number.
    uses = np.zeros((len(words), nodes["subwords"].shape[0]))
    for row, word in zip(uses, words, strict=True):
        np.add.at(row, step.subwords[word], 1)
    n_parts = 1 + uses.sum(axis=1, keepdims=True)
    now, start = (
        (matrices["inputs"][words] + uses @ matrices["subwords"]) / n_parts
        for matrices in (nodes, step.parameters)
    )
    return scaled_gradient(now, start, factor * n_parts)


def _hidden(nodes: Nodes, step: Any, window: Any, factor: float) -> Node:
    """Return a row for each prediction of the centre word. Tags are more rows in the context."""
    before, after = list(window.before), list(window.after)
    if step.objective == "concatenated":
        before = [step.padding] * (step.radius - len(before)) + before
        after = after + [step.padding] * (step.radius - len(after))
    context = _word_vectors(nodes, step, before + after, factor)
    if window.tags:
        context = Concatenate()(_rows(nodes, step, "documents", window.tags, factor), context)
    if step.objective == "skip_gram":
        return context
    if step.objective == "concatenated":
        return context.reshape(1, -1)
    pooled = context.mean if step.objective == "cbow_mean" else context.sum
    return pooled(axis=0, keepdims=True)


def _window_loss(nodes: Nodes, step: Any, window: Any) -> Node:
    n_inputs = len(window.tags) + len(window.before) + len(window.after)
    size = float(n_inputs) ** _SIGNS[step.objective]
    hidden, loss = _hidden(nodes, step, window, size ** (1 - step.power)), Node(0)

    def scores(name: str, rows: Any) -> Node:
        return hidden @ _rows(nodes, step, name, rows, size**step.power).T

    if step.softmax:
        loss += SoftmaxCrossEntropy([window.centre])(scores("outputs", slice(None))).sum()
    if len(window.negatives):
        # The centre word should score high, and each noise word low.
        rows = [window.centre, *(word for word in window.negatives if word != window.centre)]
        loss += SigmoidCrossEntropy(np.equal(rows, window.centre))(scores("outputs", rows)).sum()
    if window.path:
        # Hierarchical softmax predicts the turn at each node above the centre word.
        rows, turns = map(list, zip(*window.path, strict=True))
        loss += SigmoidCrossEntropy(turns)(scores("nodes", rows)).sum()
    return loss


def objective(step: Any) -> Callable[[Nodes], Node]:
    """Return the windows' summed loss, as a function whose gradient the kernel steps along."""
    return lambda nodes: sum((_window_loss(nodes, step, one) for one in step.windows), Node(0))


def subword_buckets(word: str, min_n: int, max_n: int, n_buckets: int) -> list[int]:
    """Return the bucket of each run of characters in "<word>", by fastText's signed FNV-1a."""
    marked, buckets = f"<{word}>", []
    for start in range(len(marked)):
        for end in range(start + max(1, min_n), min(start + max_n, len(marked)) + 1):
            if (start, end) not in ((0, 1), (len(marked) - 1, len(marked))):
                value = 2166136261
                for byte in np.frombuffer(marked[start:end].encode(), np.int8).tolist():
                    value = (value ^ byte) * 16777619 % 2**32
                buckets.append(value % n_buckets)
    return buckets


def adasum(a: Float64Array, b: Float64Array, damping: float) -> Float64Array:
    """Merge two replicas' changes to one row.

    The result is a + b, less `damping` times half of each one's projection on the other.
    """
    if not (a.any() and b.any()):
        return a + b
    return a + b - damping * (a @ b / (a @ a) * a + a @ b / (b @ b) * b) / 2


def in_eight_bits(change: Float64Array) -> Float64Array:
    """Round a row's change as it travels between ranks, to 127 steps on each side of zero.

    A step has 16 significant bits, so that its multiples are exact in float32.
    """
    if not change.any():
        return change
    fraction, exponent = np.frexp(np.float32(np.abs(change).max() / 127))
    step = np.ldexp(np.floor(float(fraction) * 2**16), int(exponent) - 16)
    rounded: Float64Array = step * np.floor(change / step + 0.5)
    return rounded
