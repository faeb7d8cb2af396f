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

    def path(self, word: int) -> list[tuple[int, int]]:
        """Return each node above a word, with the turn that leads from there to the word."""
        path, link = [], int(self.links[word])
        while link != _NO_PARENT:
            path.append(divmod(link, 2))
            link = int(self.links[self.n_words + link // 2])
        return path

    def log_probabilities(self, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the log probability of each word, from each node's score for turn 1."""
        by_link = -np.logaddexp(0, np.column_stack([scores, -scores]).ravel())
        total, links = np.zeros(self.n_words, np.float32), self.links[: self.n_words].copy()
        while len(climbing := np.flatnonzero(links < len(by_link))):
            total[climbing] += by_link[links[climbing]]
            links[climbing] = self.links[self.n_words + links[climbing] // 2]
        return total
