"""The Huffman tree of hierarchical softmax. csrc/train/tree.h defines its links."""

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import tree_depth

_NO_PARENT = 2**32 - 1


class Tree:
    """A tree over `n_words` words, as a link from each word and node to its parent."""

    def __init__(self, links: NDArray[np.uint32]) -> None:
        self.links, self.n_words = np.array(links), (len(links) + 1) // 2
        self.depth = tree_depth(self.links, self.n_words)

    def nodes_above(self, words: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the nodes on these words' paths, in order. The root is always one."""
        found, links = [np.zeros(1, np.intp)], self.links[words]
        while len(nodes := np.unique(links[links != _NO_PARENT] // 2)):
            found.append(nodes)
            links = self.links[self.n_words + nodes]
        return np.unique(np.concatenate(found))

    def of_words(self, words: NDArray[np.intp]) -> tuple["Tree", NDArray[np.intp]]:
        """Return the tree of only these words, in this order, and which nodes it keeps.

        A node stays if it still has a word on each side, so it answers the same question.
        """
        used, links = np.zeros(2 * self.n_words, bool), self.links[words]
        while len(links := np.unique(links[links != _NO_PARENT])):
            used[links] = True
            links = self.links[self.n_words + links // 2]
        stays = used[::2] & used[1::2]
        nodes = np.flatnonzero(stays)
        links = np.concatenate([self.links[words], self.links[self.n_words + nodes]])
        climbing = np.arange(len(links))
        while len(climbing := climbing[links[climbing] != _NO_PARENT]):
            climbing = climbing[~stays[links[climbing] // 2]]
            links[climbing] = self.links[self.n_words + links[climbing] // 2]
        hung = links != _NO_PARENT
        links[hung] = 2 * np.searchsorted(nodes, links[hung] // 2) + links[hung] % 2
        return Tree(links), nodes

    def renumbered(
        self, words: slice | NDArray[np.intp], nodes: slice | NDArray[np.intp], n_rows: int
    ) -> NDArray[np.uint32]:
        """Return a tree over `n_rows` words that begins with these, and with the nodes above them.

        Its other words and nodes hang from the root, and are never visited.
        """
        links = np.zeros(2 * n_rows - 1, np.uint32)
        if self.n_words > 1:
            of_words, of_nodes = self.links[: self.n_words], self.links[self.n_words :]
            for start, chosen in ((0, of_words[words]), (n_rows, of_nodes[nodes])):
                if not isinstance(nodes, slice):
                    chosen = 2 * np.searchsorted(nodes, chosen // 2).astype(np.uint32) + chosen % 2
                links[start : start + len(chosen)] = chosen
        links[n_rows if n_rows > 1 else 0] = _NO_PARENT
        return links

    def log_probabilities(self, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the log probability of each word, from each node's score for turn 1."""
        by_link = -np.logaddexp(0, np.column_stack([scores, -scores]).ravel())
        total, links = np.zeros(self.n_words, np.float32), self.links[: self.n_words].copy()
        while len(climbing := np.flatnonzero(links < len(by_link))):
            total[climbing] += by_link[links[climbing]]
            links[climbing] = self.links[self.n_words + links[climbing] // 2]
        return total
