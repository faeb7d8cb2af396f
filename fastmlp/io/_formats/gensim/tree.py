"""Turns gensim's tree of hierarchical softmax into the links that csrc/train/tree.h defines.

gensim keeps each word's path: its nodes from the root down ("point") and the turn at each ("code").
Its nodes are numbered with the root last, and a node scores its turn 0. Ours have the root first,
and score turn 1. Building the tree again from the counts would break ties differently.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NO_PARENT = 2**32 - 1
_WORDS_AT_ONCE = 1 << 16


def links_of(points: Sequence[NDArray[Any]], codes: Sequence[NDArray[Any]]) -> NDArray[np.uint32]:
    """Return the tree that has these paths, one for each of at least two words."""
    n = len(points)
    links = np.full(2 * n - 1, _NO_PARENT, np.uint32)
    for first in range(0, n, _WORDS_AT_ONCE):
        words = slice(first, first + _WORDS_AT_ONCE)
        lengths = [path.size for path in points[words]]
        if not all(lengths) or lengths != [path.size for path in codes[words]]:
            raise _no_tree()
        nodes = n - 2 - np.concatenate(points[words], axis=None, dtype=np.int64)
        turns = 1 - np.concatenate(codes[words], axis=None, dtype=np.int64)
        ends = np.cumsum(lengths)
        # Every path must start at the root, and have only valid nodes and turns.
        if nodes[ends - lengths].any() or np.any((nodes < 0) | (nodes > n - 2) | (turns >> 1 != 0)):
            raise _no_tree()
        children = n + np.roll(nodes, -1)
        children[ends - 1] = first + np.arange(len(ends))
        links[children] = 2 * nodes + turns
        # Paths that disagree about a node's parent have overwritten each other's links.
        if np.any(links[children] != 2 * nodes + turns):
            raise _no_tree()
    # Each turn of each node leads to exactly one word or node.
    if not np.array_equal(np.sort(links)[:-1], np.arange(2 * n - 2)):
        raise _no_tree()
    return links


def lone_word() -> NDArray[np.uint32]:
    """Return the tree of a single word."""
    return np.array([_NO_PARENT], np.uint32)


def root_first(syn1: NDArray[Any]) -> NDArray[Any]:
    """Return the nodes' vectors in our order. In both, the last row belongs to no node."""
    return np.concatenate([syn1[-2::-1], syn1[-1:]])


def _no_tree() -> ValueError:
    return ValueError("its words' paths for hierarchical softmax do not form a tree")
