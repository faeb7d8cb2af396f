"""What a fastText model computes, in plain Python: a text's input rows, and its labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastmlp.reference._gates import Softmax

END = b"</s>"
# fastText adds this to each probability before it takes the logarithm, and never takes it off.
SMOOTHING = 1e-5


def _signed(value: int, bits: int) -> int:
    return value - (value >> (bits - 1) << bits)


def fasttext_hash(data: bytes) -> int:
    """Return the 32-bit FNV-1a hash, but of signed bytes."""
    value = 2166136261
    for byte in data:
        value = (value ^ _signed(byte, 8)) * 16777619 % 2**32
    return value


@dataclass
class FeatureSettings:
    """A model's dictionary and settings. `kept` lists the buckets that pruning left, if any."""

    words: list[bytes]
    labels: list[bytes]
    n_buckets: int
    subword_lengths: range
    word_ngrams: int
    kept: list[int] | None

    def _hashed_rows(self, hashes: list[int]) -> list[int]:
        buckets = [value % self.n_buckets for value in hashes if self.n_buckets]
        if self.kept is not None:
            buckets = [self.kept.index(bucket) for bucket in buckets if bucket in self.kept]
        return [len(self.words) + bucket for bucket in buckets]

    def word_rows(self, word: bytes) -> list[int]:
        """Return a word's own row, if it has one, and those of its subwords."""
        points = re.findall(rb"[^\x80-\xbf][\x80-\xbf]*", b"<" + word + b">")
        subwords = [
            b"".join(points[at : at + n])
            for n in self.subword_lengths
            for at in range(len(points) - n + 1)
            if word != END and (n > 1 or (n == 1 and 0 < at < len(points) - 1))
        ]
        whole_word = [self.words.index(word)] if word in self.words else []
        return whole_word + self._hashed_rows(list(map(fasttext_hash, subwords)))

    def text_rows(self, text: bytes) -> list[int]:
        """Return the rows whose mean is a text's vector."""
        tokens = [*text.replace(b"\0", b" ").split(), END]
        words = [
            token
            for token in tokens[: tokens.index(END) + 1]
            if token in self.words or not (token in self.labels or token.startswith(b"__label__"))
        ]
        hashes, ngrams = [_signed(fasttext_hash(word), 32) for word in words], []
        for at, value in enumerate(hashes):
            for later in hashes[at + 1 : at + max(self.word_ngrams, 1)]:
                value = (value * 116049371 + later) % 2**64
                ngrams.append(value)
        return [row for word in words for row in self.word_rows(word)] + self._hashed_rows(ngrams)


def tree_paths(counts: Sequence[int]) -> list[dict[int, int]]:
    """Join the two rarest, again and again. Return each label's joins, with 1 where it is right."""
    leaves = [(count, [label]) for label, count in enumerate(counts)][::-1]
    joined: list[tuple[int, list[int]]] = []
    paths: list[dict[int, int]] = [{} for _ in counts]
    for join in range(len(counts) - 1):
        weight, below = 0, list[int]()
        for side in (0, 1):
            is_leaf = leaves and (not joined or leaves[0][0] < joined[0][0])
            count, labels = (leaves if is_leaf else joined).pop(0)
            for label in labels:
                paths[label][join] = side
            weight, below = weight + count, below + labels
        joined.append((weight, below))
    return paths


def _tree_probabilities(scores: NDArray[np.float64], counts: Sequence[int]) -> NDArray[np.float64]:
    """Join i sends a text right with the probability sigmoid(scores[i])."""
    right = 1 / (1 + np.exp(-scores))
    branches = np.array([1 - right, right]) + SMOOTHING
    return np.array([branches[[*path.values()], [*path]].prod() for path in tree_paths(counts)])


def probabilities(
    loss: str, scores: NDArray[np.float64], counts: Sequence[int]
) -> NDArray[np.float64]:
    """Return what fastText reports for each label. `scores` is outputs @ the text's vector."""
    if loss == "hs":
        return _tree_probabilities(scores, counts)
    if loss == "softmax":
        return Softmax().forward(scores) + SMOOTHING
    stepped = 1 / (1 + np.exp(-np.floor(32 * scores) / 32))
    return np.asarray(np.where(np.abs(scores) > 8, scores > 0, stepped) + SMOOTHING)
