"""Skip-gram and CBOW with negative sampling.

Both score a hidden vector against the output vector of the centre word, which should score high,
and those of some noise words, which should score low. Each function returns the loss and its
gradients with respect to the whole input and output matrices.
"""

from collections.abc import Sequence

import numpy as np

from fastmlp.reference._differences import Array


def negative_sampling(
    hidden: Array, outputs: Array, centre: int, negatives: Sequence[int]
) -> tuple[float, Array, Array]:
    """Return -log sigmoid(centre's score) - sum of log sigmoid(-noise score), and its gradients."""
    loss, d_hidden, d_outputs = 0.0, np.zeros_like(hidden), np.zeros_like(outputs)
    labelled = [(centre, 1)] + [(word, 0) for word in negatives if word != centre]
    for word, label in labelled:
        score = hidden @ outputs[word]
        loss += np.logaddexp(0, -score if label else score)
        d_score = np.exp(-np.logaddexp(0, -score)) - label
        d_hidden += d_score * outputs[word]
        d_outputs[word] += d_score * hidden
    return float(loss), d_hidden, d_outputs


def skip_gram(
    inputs: Array, outputs: Array, context: Sequence[int], centre: int, negatives: Sequence[int]
) -> tuple[float, Array, Array]:
    """Let each context word's input vector predict the centre word, against the same negatives."""
    loss, d_inputs, d_outputs = 0.0, np.zeros_like(inputs), np.zeros_like(outputs)
    for word in context:
        pair_loss, d_hidden, d_pair = negative_sampling(inputs[word], outputs, centre, negatives)
        loss += pair_loss
        d_inputs[word] += d_hidden
        d_outputs += d_pair
    return loss, d_inputs, d_outputs


def cbow(
    inputs: Array,
    outputs: Array,
    context: Sequence[int],
    centre: int,
    negatives: Sequence[int],
    mean: bool = True,
) -> tuple[float, Array, Array]:
    """Let the mean, or the sum, of the context's input vectors predict the centre word."""
    share = 1 / len(context) if mean else 1.0
    hidden = share * inputs[list(context)].sum(axis=0)
    loss, d_hidden, d_outputs = negative_sampling(hidden, outputs, centre, negatives)
    d_inputs = np.zeros_like(inputs)
    for word in context:
        d_inputs[word] += share * d_hidden
    return loss, d_inputs, d_outputs
