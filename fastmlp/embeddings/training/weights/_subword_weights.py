"""A FastText model's matrices, and how training finds each word's subwords."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import build_tree
from fastmlp._util.ragged import Ragged
from fastmlp.embeddings.training._settings import Settings, SubwordSettings
from fastmlp.embeddings.training.weights._huffman import Tree
from fastmlp.embeddings.training.weights._weights import ExtraInputs, Weights
from fastmlp.embeddings.vectors import _subword_vectors
from fastmlp.embeddings.vectors._keyed_table import Key
from fastmlp.embeddings.vectors._subword_vectors import FastTextKeyedVectors
from fastmlp.embeddings.vectors._subwords import Subwords, VectorMatrix
from fastmlp.io._formats.model_file import Tensors
from fastmlp.text._encoded_text import EncodedText


class SubwordInputs(ExtraInputs):
    """Each word's subwords, given how often a token is each word."""

    name = "subwords"

    def __init__(self, lists: Ragged, n_rows: int, word_frequencies: NDArray[np.float64]) -> None:
        self.lists, lengths = lists, lists.lengths
        uses = np.bincount(lists.members, np.repeat(word_frequencies, lengths), n_rows)
        self.frequencies = uses.astype(np.float64)
        # A word's vector moves with every token that has one of its subwords.
        running = np.concatenate([[0], np.cumsum(self.frequencies[lists.members])])
        moves = (word_frequencies + np.diff(running[lists.offsets])) / (1 + lengths)
        self.overlap = float(moves.max())
        self.per_token = float(word_frequencies @ lengths)

    def model_arguments(self, matrix: VectorMatrix) -> dict[str, Any]:
        """Return what the kernels' model takes."""
        return {"subwords": (matrix, self.lists.offsets, self.lists.members)}


class SubwordWeights(Weights):
    """The "inputs" are the words' own rows. `wv.vectors` follows from them and the "subwords"."""

    tensor_names: ClassVar = Weights.tensor_names | {"inputs": "word_rows", "subwords": "subwords"}
    wv: FastTextKeyedVectors

    @classmethod
    def empty(cls, settings: Settings) -> Self:
        """Return weights with no words."""
        assert isinstance(settings, SubwordSettings)
        return cls(FastTextKeyedVectors(settings.vector_size, *settings.rule))

    def __getitem__(self, name: str) -> VectorMatrix:
        if name == "inputs":
            return self.wv.vectors_vocab
        return self.wv.subwords.rows if name == "subwords" else super().__getitem__(name)

    def __setitem__(self, name: str, matrix: VectorMatrix) -> None:
        if name == "inputs":
            self.wv.vectors_vocab = matrix
        elif name == "subwords":
            self.wv.subwords.rows = matrix
        else:
            super().__setitem__(name, matrix)

    def check(self, settings: Settings) -> None:
        """Raise unless the arrays, which users may have replaced, fit each other."""
        assert isinstance(settings, SubwordSettings)
        if not isinstance(self.wv, FastTextKeyedVectors) or self.wv.subwords.rule != settings.rule:
            raise ValueError("min_n, max_n and bucket must stay as wv was built with them")
        super().check(settings)
        _subword_vectors.check_parts(self.wv)

    def start(
        self, keys: list[Key], vectors: VectorMatrix, counts: NDArray[np.int64], settings: Settings
    ) -> None:
        """Begin anew. Subwords start at zero, since the words' own rows break the symmetry."""
        assert isinstance(settings, SubwordSettings)
        super().start(keys, vectors, counts, settings)
        self.wv.vectors_vocab = vectors[:0]
        self.wv.subwords = Subwords.empty(settings.rule, settings.vector_size)

    def add_missing(self, settings: Settings) -> None:
        """Make the matrices that have no rows. New words start from what their subwords say."""
        super().add_missing(settings)
        wv, first = self.wv, len(self.wv.vectors_vocab)
        for block, sums, counts in wv.subwords.sums(wv.index_to_key[first:]):
            wv.vectors[first:][block] += sums / (1 + counts)
        wv.fit_own_rows()

    def _new_tree(self, counts: NDArray[np.int64]) -> Tree:
        """Break ties as fastText does, since its files hold the nodes' rows but not the tree.

        It takes later words first, and a node before a word. Taking a little off every word's
        count makes a node, which has several, the lighter.
        """
        links = build_tree(2 * counts[::-1] - 1 / len(counts))
        return Tree(np.concatenate([links[: len(counts)][::-1], links[len(counts) :]]))

    def take_as_inputs(self, rows: list[int]) -> None:
        """Take in these rows of `wv.vectors`."""
        self.wv.fit_own_rows(rows)

    def refresh(self) -> None:
        """Compose the words' vectors."""
        self.wv.adjust_vectors()

    def update_scales(self) -> None:
        """Refuse frozen words."""
        for name in ("vectors_lockf", "vectors_vocab_lockf", "vectors_ngrams_lockf"):
            if np.any(np.asarray(getattr(self.wv, name)) != 1):
                raise NotImplementedError(
                    f"FastText cannot freeze words, which share subwords; leave {name} at 1"
                )

    def extra_inputs(self, text: EncodedText, settings: Settings) -> SubwordInputs:
        """Return every word's subwords, having given each a row."""
        with self.lock:
            lists = self.wv.subwords.cover(self.wv.index_to_key[: self.n_words])
        frequencies = self.sampling(settings).update_frequencies(0)
        return SubwordInputs(lists, len(self["subwords"]), frequencies)

    def tables_to_plain(self) -> Tensors:
        """Return the keyed vectors as a model file holds them."""
        return _subword_vectors.to_plain(self.wv)

    def tables_from_plain(self, tensors: Tensors) -> None:
        """Undo `tables_to_plain`."""
        _subword_vectors.fill_from_plain(self.wv, tensors)
