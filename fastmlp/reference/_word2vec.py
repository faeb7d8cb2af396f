"""Skip-gram and CBOW, and their three losses.

A loss scores a hidden vector against output vectors, and returns its value and its gradients by
the hidden vector and by the whole output matrix. Skip-gram and CBOW make the hidden vectors, and
return the value and the gradients by the whole input and output matrices.

Doc2Vec needs little more: a tag is one more input row in the context.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from fastmlp.reference._graph import Float64Array

Gradients = tuple[
    float, Float64Array, Float64Array
]  # the loss, then its gradients for inputs and outputs
Loss = Callable[[Float64Array, Float64Array], Gradients]


def yes_or_no(
    hidden: Float64Array, outputs: Float64Array, answers: Iterable[tuple[int, int]]
) -> Gradients:
    """Sum the logistic loss over (row, answer), where sigmoid(score) is the chance of a 1.

    This is hierarchical softmax, given the nodes above the centre word and their turns.
    """
    loss, d_hidden, d_outputs = 0.0, np.zeros_like(hidden), np.zeros_like(outputs)
    for row, answer in answers:
        score = hidden @ outputs[row]
        loss += np.logaddexp(0, -score if answer else score)
        d_score = np.exp(-np.logaddexp(0, -score)) - answer
        d_hidden += d_score * outputs[row]
        d_outputs[row] += d_score * hidden
    return float(loss), d_hidden, d_outputs


def negative_sampling(
    hidden: Float64Array, outputs: Float64Array, centre: int, negatives: Sequence[int]
) -> Gradients:
    """Ask for a high score from the centre word, and a low one from each noise word."""
    answers = [(centre, 1)] + [(word, 0) for word in negatives if word != centre]
    return yes_or_no(hidden, outputs, answers)


def full_softmax(hidden: Float64Array, outputs: Float64Array, centre: int) -> Gradients:
    """Return -log of the centre word's probability among all words."""
    scores = outputs @ hidden
    log_chances = scores - np.logaddexp.reduce(scores)
    d_scores = np.exp(log_chances)
    d_scores[centre] -= 1
    return float(-log_chances[centre]), d_scores @ outputs, np.outer(d_scores, hidden)


def skip_gram(
    inputs: Float64Array, outputs: Float64Array, context: Sequence[int], loss: Loss
) -> Gradients:
    """Let each context word's input vector predict the centre word."""
    total, d_inputs, d_outputs = 0.0, np.zeros_like(inputs), np.zeros_like(outputs)
    for word in context:
        pair_loss, d_hidden, d_pair = loss(inputs[word], outputs)
        total += pair_loss
        d_inputs[word] += d_hidden
        d_outputs += d_pair
    return total, d_inputs, d_outputs


def cbow(
    inputs: Float64Array,
    outputs: Float64Array,
    context: Sequence[int],
    loss: Loss,
    mean: bool = True,
) -> Gradients:
    """Let the mean, or the sum, of the context's input vectors predict the centre word."""
    scale = 1 / len(context) if mean else 1.0
    total, d_hidden, d_outputs = loss(scale * inputs[list(context)].sum(axis=0), outputs)
    d_inputs = np.zeros_like(inputs)
    for word in context:
        d_inputs[word] += scale * d_hidden
    return total, d_inputs, d_outputs


def concatenated(
    inputs: Float64Array, outputs: Float64Array, context: Sequence[int], loss: Loss
) -> Gradients:
    """Let the context's input vectors, laid end to end, predict the centre word."""
    total, d_hidden, d_outputs = loss(inputs[list(context)].ravel(), outputs)
    d_inputs = np.zeros_like(inputs)
    for word, d_piece in zip(context, d_hidden.reshape(len(context), -1), strict=True):
        d_inputs[word] += d_piece
    return total, d_inputs, d_outputs


def composed(parts: Float64Array, lists: Sequence[Sequence[int]]) -> Float64Array:
    """Return FastText's input vectors. Each word's is the mean of the parts in its list."""
    return np.array([parts[list(members)].mean(axis=0) for members in lists])


def spread(
    d_inputs: Float64Array, parts: Float64Array, lists: Sequence[Sequence[int]], divided: bool
) -> Float64Array:
    """Return the gradient by the parts if it is `divided` among them, and else FastText's step."""
    d_parts = np.zeros_like(parts)
    for d_word, members in zip(d_inputs, lists, strict=True):
        for part in members:
            d_parts[part] += d_word / len(members) if divided else d_word
    return d_parts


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
