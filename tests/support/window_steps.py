"""The reference's way through several steps of Word2Vec's kernel."""

from fastmlp.embeddings.training._gradient_case import Window, WindowSteps
from fastmlp.reference import Node, _word2vec


def windows_of(words, spans, negatives, paths, tags=()):
    """Return the windows that the kernel's arguments describe."""
    words = words.tolist()
    return [
        Window(words[at], words[begin:at], words[at + 1 : end], list(tags), noise.tolist(), path)
        for (at, begin, end), noise, path in zip(spans, negatives, paths, strict=True)
    ]


def stepped(objective, windows, matrices, rate, power, **options):
    """Step on each window in turn. Return the summed loss, and the matrices in the end."""
    matrices, total = {name: matrix.astype(float) for name, matrix in matrices.items()}, 0.0
    for window in windows:
        nodes = {name: Node(matrix) for name, matrix in matrices.items()}
        step = WindowSteps(objective, [window], matrices, power, **options)
        (loss := _word2vec.objective(step)(nodes)).backward()
        matrices = {name: node.value - rate * node.gradient for name, node in nodes.items()}
        total += float(loss.value)
    return total, matrices
