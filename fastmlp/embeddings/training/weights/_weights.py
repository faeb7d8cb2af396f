"""A Word2Vec model's matrices. FastText's and Doc2Vec's each add one more of input rows."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import build_tree
from fastmlp._util.errors import NoWordsError
from fastmlp._util.memory import aligned_zeros, extended
from fastmlp._util.ragged import Ragged
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training.weights._huffman import Tree
from fastmlp.embeddings.training.weights._sampling import Sampling
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._key_order import KeyOrder, spot_rows
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._subwords import VectorMatrix
from fastmlp.io._formats.array_file import row_blocks
from fastmlp.io._formats.model_file import Tensors
from fastmlp.text._encoded_text import EncodedText

Fingerprints = NDArray[np.uint64]

_NO_ROWS: VectorMatrix = np.zeros((0, 0), np.float32)
# The multiplier of Fibonacci hashing: 2**64 divided by the golden ratio.
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def fingerprints_of(vectors: NDArray[Any]) -> Fingerprints:
    """Return a hash of each row's bits. Model files hold these, so the hash must never change.

    `add_outputs` leaves input plus output vectors in ``wv``, and the inputs are recovered by
    subtraction, since keeping them would take half as much memory again. A row whose hash has
    changed holds a vector that the user put there, from which nothing must be subtracted.
    """
    factors = np.cumprod(np.full(vectors.shape[1], _GOLDEN_RATIO, np.uint64))
    hashes = np.empty(len(vectors), np.uint64)
    for block in row_blocks(vectors):
        bits = np.asarray(vectors[block], np.float32).view(np.uint32)
        hashes[block] = np.einsum("ij,j->i", bits, factors)
    return hashes


def split_sums(
    vectors: NDArray[np.float32],
    outputs: NDArray[np.float32],
    sums: Fingerprints,
    moving: NDArray[np.bool_] | bool = True,
) -> None:
    """Turn `vectors` into input vectors, in place. Rows that are not `moving` stay as they are.

    A vector that the user has set gets a zero output vector, so it is both the input and the sum.
    """
    outputs[fingerprints_of(vectors) != sums] = 0
    np.subtract(vectors, outputs, out=vectors, where=np.reshape(moving, (-1, 1)))


class ExtraInputs:
    """The input rows, besides the words' own, that stand for the tokens of one text."""

    name: str  # of their matrix
    frequencies: NDArray[np.float64]  # how often a token uses each row
    per_token = 0.0  # the rows that a token's vector is composed of
    per_window = 0  # the rows that join each window
    overlap = 0.0  # the largest fraction of all tokens' updates that reaches one word's vector

    def model_arguments(self, matrix: VectorMatrix) -> dict[str, Any]:
        """Return what the kernels' model takes."""
        raise NotImplementedError

    def tags_in(self, start: int, stop: int) -> Ragged | None:
        """Return the rows that join the windows of each sentence between these positions."""
        return None


class Weights:
    """The "inputs", "outputs" and "nodes" matrices, each with its own row count.

    The inputs are kept in `wv`, where users read, edit and add to them. The other two have a row
    for each of the first `n_words` keys, or none if no loss has needed them.
    """

    # Where a model file has each matrix.
    tensor_names: ClassVar = {"inputs": "vectors", "outputs": "outputs", "nodes": "nodes"}
    # The number that a matrix's first row has among the random vectors, where that is not 0.
    first_random_rows: ClassVar[Mapping[str, int]] = {}

    def __init__(self, wv: KeyedVectors) -> None:
        self.wv, self.outputs, self.nodes = wv, _NO_ROWS, _NO_ROWS
        self.tree: Tree | None = None
        # The fingerprint of each row of wv as add_outputs left it, or None if wv holds inputs.
        self.sums: Fingerprints | None = None
        self._sampling: Sampling | None = None
        self._key_order = KeyOrder()  # of the rows of the outputs, and of the tree's words
        self._locks: dict[int, threading.RLock] = {}

    @classmethod
    def empty(cls, settings: Settings) -> Self:
        """Return weights with no words."""
        return cls(KeyedVectors(settings.vector_size))

    @property
    def lock(self) -> threading.RLock:
        """The lock to hold while saving the matrices or changing several. A fork gets a new one."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    @property
    def n_words(self) -> int:
        """The keys that can be predicted. Any after them were added to `wv` by hand."""
        return len(self.outputs) or len(self.nodes) or len(self.wv)

    def __getitem__(self, name: str) -> VectorMatrix:
        return self.wv.vectors if name == "inputs" else getattr(self, name)

    def __setitem__(self, name: str, matrix: VectorMatrix) -> None:
        if name == "inputs":
            _keyed_table.replace_first_rows(self.wv, matrix)
        else:
            setattr(self, name, matrix)

    def follow_keys(self, rows: Sequence[int] | None = None) -> None:
        """Move the counts and the output vectors along with any keys that the user has moved.

        If `rows` are given, only their keys are looked at, unless a list or an array was replaced.
        """
        if "count" not in self.wv.expandos:
            return  # These are not the model's words, and `check` will refuse them.
        with self.lock:
            keys = self.wv.index_to_key
            _keyed_table.follow_keys(self.wv, rows)
            if rows is not None and self._key_order.holds(keys, self.arrays(), rows):
                return
            move = self._key_order.find_move(keys, self.arrays())
            if move and not move.only_added:
                if "outputs" in move.stale:
                    self.outputs = move.of(self.outputs)
                if self.sums is not None:
                    self.sums = move.of(self.sums)
                words, tree = move.old_rows, self.tree
                if tree and len(words) and words.min() >= 0 and words.max() < tree.n_words:
                    self.tree, kept = tree.of_words(words)
                    self.nodes = extended(self.nodes[kept], len(words))
                else:  # New words need another tree, in which the old nodes mean nothing.
                    self.nodes, self.tree = _NO_ROWS, None
            self._key_order.note(keys, self.arrays())

    def check(self, settings: Settings) -> None:
        """Raise unless the arrays, which users may have replaced, fit each other."""
        _keyed_table.check_shape(self.wv)
        if self.wv.vector_size == settings.vector_size:
            self.follow_keys(spot_rows(len(self.wv)))
        wv, n_words, vector_size = self.wv, self.n_words, settings.vector_size
        shapes = {np.shape(matrix) for matrix in (self.outputs, self.nodes) if len(matrix)}
        if (
            shapes - {(n_words, settings.output_size)}
            or wv.vector_size != vector_size
            or n_words > len(wv)
            or (shapes and np.shape(wv.expandos.get("count", ())) != (len(wv),))
            or (self.sums is not None and self.sums.shape != (len(self.outputs),))
        ):
            raise ValueError(
                f"wv has {len(wv):,} vectors of size {wv.vector_size} and vector_size is "
                f"{vector_size}, which does not fit the vocabulary that the model built; "
                "add words with build_vocab(update=True), and vectors with use_pretrained"
            )
        if self.tree and self.tree.n_words != n_words:
            raise ValueError("the tree of hierarchical softmax does not fit the vocabulary")

    def _counts(self) -> NDArray[Any]:
        """Return the count of each of the `n_words` words."""
        if "count" not in self.wv.expandos:
            raise NoWordsError("the vectors in wv have no counts; call build_vocab")
        return self.wv.expandos["count"][: self.n_words]

    def sampling(self, settings: Settings) -> Sampling:
        """Return the tables for the counts as they are now."""
        sampling, counts = self._sampling, self._counts()
        if sampling is None or not sampling.fits(counts, settings):
            sampling = self._sampling = Sampling(counts, settings)
        return sampling

    def make_ready(self, settings: Settings) -> Self:
        """Check that there is a vocabulary, and that it has the matrices for these settings."""
        if not len(self.wv):
            raise RuntimeError("the model has no vocabulary; call build_vocab first")
        self.check(settings)
        self._counts()
        self.add_missing(settings)
        return self

    def start(
        self,
        keys: list[_keyed_table.Key],
        vectors: VectorMatrix,
        counts: NDArray[np.int64],
        settings: Settings,
    ) -> None:
        """Begin anew with these words."""
        _keyed_table.fill(self.wv, keys, vectors, counts)
        self.outputs, self.nodes, self.tree, self.sums = _NO_ROWS, _NO_ROWS, None, None

    def check_text(self, text: EncodedText, settings: Settings) -> None:
        """Refuse a text that `add_text` could not take."""

    def add_text(self, text: EncodedText, settings: Settings) -> None:
        """Give rows to whatever a text has besides its words."""

    def note_trained(self, text: EncodedText, settings: Settings) -> None:
        """Record which rows training on a text has reached."""

    def extra_inputs(self, text: EncodedText, settings: Settings) -> ExtraInputs | None:
        """Return what training on a text takes besides the words' own rows."""
        return None

    def refresh(self) -> None:
        """Bring up to date what follows from the matrices."""

    def update_scales(self) -> NDArray[np.float32] | None:
        """Return the fraction of each step that each word takes, or None if all take it whole."""
        return _keyed_table.update_scales(self.wv)

    def add_missing(self, settings: Settings) -> None:
        """Make the matrices that have no rows. The user may have changed `hs`, say."""
        for name in settings.word_matrices[1:]:
            if name == "nodes" and not self.tree:
                self.tree = self._new_tree(np.asarray(np.maximum(self._counts(), 1), np.int64))
            if not len(self[name]):
                self[name] = aligned_zeros((self.n_words, settings.output_size))

    def _new_tree(self, counts: NDArray[np.int64]) -> Tree:
        """Return the Huffman tree, with the words of each count scattered over their leaves.

        Such words are listed in order of first appearance. In that order, the rare words of one
        sentence would be neighbours in the tree, which makes their vectors worse.
        """
        order = np.argsort(np.arange(len(counts), dtype=np.uint64) * np.uint64(_GOLDEN_RATIO))
        links = build_tree(counts[order])
        links[order] = links[: len(counts)].copy()
        return Tree(links)

    def cover(self, n_words: int) -> None:
        """Give the first `n_words` keys output vectors. New ones are zero."""
        if len(self.outputs):
            self.outputs = extended(self.outputs, n_words)
        if self.sums is not None:
            self.sums = extended(self.sums, n_words)
        if len(self.nodes) != n_words:  # More words need another tree.
            self.nodes, self.tree = _NO_ROWS, None

    @contextmanager
    def covering(self, rows: NDArray[np.int64], settings: Settings) -> Iterator[None]:
        """Let keys that were added by hand be trained, if `rows` has one and no error follows."""
        if rows.max(initial=-1) < self.n_words:
            yield
            return
        before = self.outputs, self.nodes, self.tree, self.sums
        with self.lock:
            self.cover(len(self.wv))
            self.add_missing(settings)
        try:
            yield
        except Exception:
            with self.lock:
                self.outputs, self.nodes, self.tree, self.sums = before
            raise

    def take_as_inputs(self, rows: list[int]) -> None:
        """Mark these rows of `wv` as input vectors, from which no output is to be subtracted."""
        if self.sums is not None:
            summed = [row for row in rows if row < len(self.sums)]
            self.sums[summed] = ~fingerprints_of(self.wv.vectors[summed])

    def _word_vectors(self, rows: NDArray[np.intp]) -> tuple[VectorMatrix, VectorMatrix]:
        """Return copies of these keys' input and output vectors. One that is lacking is zero."""
        inputs = np.asarray(self.wv.vectors[rows], np.float32)
        outputs, has = np.zeros_like(inputs), rows < len(self.outputs)
        if len(self.outputs):
            outputs[has] = self.outputs[rows[has]]
        if self.sums is not None:
            split_sums(inputs, outputs, self.sums.take(rows, mode="clip"))
        return inputs, outputs

    def all_vectors(self, which: str) -> VectorMatrix:
        """Return every key's "input" or "output" vector, or their "sum"."""
        vectors = np.empty(self.wv.vectors.shape, np.float32)
        for block in row_blocks(vectors):
            inputs, outputs = self._word_vectors(np.arange(block.start, block.stop))
            vectors[block] = outputs if which == "output" else inputs
            if which == "sum":
                vectors[block] += outputs
        return vectors

    def centre_probabilities(
        self, context: NDArray[np.intp], settings: Settings
    ) -> NDArray[np.float32]:
        """Return each word's probability of being the centre of this context, as CBOW has it."""
        with self.lock:
            hidden = self._word_vectors(context)[0].sum(axis=0)
            if settings.cbow_mean:
                hidden /= len(context)
            if self.tree and "outputs" not in settings.word_matrices:
                scores = self.tree.log_probabilities(self.nodes @ hidden)
            else:
                scores = self.outputs @ hidden
        powers = np.exp(scores - scores.max())
        return np.asarray(powers / powers.sum())

    def tables(self) -> Mapping[str, KeyedVectors]:
        """Return the keyed vectors, under their attributes' names."""
        return {"wv": self.wv}

    def tables_to_plain(self) -> Tensors:
        """Return the keyed vectors as a model file holds them."""
        return _keyed_table.to_plain(self.wv)

    def tables_from_plain(self, tensors: Tensors) -> None:
        """Undo `tables_to_plain`."""
        _keyed_table.from_plain(self.wv, tensors)

    def arrays(self) -> Tensors:
        """Return all but the keyed vectors, as a model file or a pickle holds it."""
        tree = self.tree.links if self.tree else None
        named = {"outputs": self.outputs, "nodes": self.nodes, "tree": tree, "sums": self.sums}
        return {name: array for name, array in named.items() if array is not None and len(array)}

    def arrays_from_plain(self, arrays: Mapping[str, Any], summed: bool) -> None:
        """Undo `arrays`. The first release noted only that every row of `wv` was `summed`."""
        self.outputs, self.nodes = (arrays.get(name, _NO_ROWS) for name in ("outputs", "nodes"))
        if len(arrays.get("tree", ())):
            self.tree = Tree(arrays["tree"])
        if "sums" in arrays:
            self.sums = np.array(arrays["sums"], np.uint64)
        elif summed:
            self.sums = fingerprints_of(self.wv.vectors)
