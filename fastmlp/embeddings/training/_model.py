"""What a Word2Vec model holds, and how it is saved."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._exclusive import exclusively
from fastmlp._native.word2vec import build_tree, tree_depth
from fastmlp._team import Team
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training._working_copy import Matrix
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.io._model_file import Mappable, Tensors
from fastmlp.io._text import PathLike
from fastmlp.text._corpus import Corpus, Source, is_saved
from fastmlp.text._sources import expand, is_single_use

_TOTALS = {
    "corpus_count": int,
    "corpus_total_words": int,
    "effective_min_count": int,
    "train_count": int,
    "total_train_time": float,
    "running_training_loss": float,
    "_summed": bool,
}


class Word2VecState(Mappable):
    """The weights and totals that Word2Vec's parts share."""

    wv: KeyedVectors
    loss_history: list[float]
    vector_size: int
    workers: int | None
    tokenize: bool
    encoding: str
    cache_dir: PathLike | None
    progress: bool | None

    # Also what a pickle that lacks them gets.
    corpus_count = corpus_total_words = effective_min_count = train_count = 0
    total_train_time = running_training_loss = 0.0
    loss: str | None = None
    sorted_vocab = 1
    max_vocab_size: int | None = None
    deterministic = add_outputs = False
    _summed = False  # whether wv now holds input plus output vectors
    comm: Any = None
    _checkpoints: Any = None
    # In the latest training: bytes sent to other MPI ranks, and tokens that a checkpoint spared.
    _bytes_sent = _tokens_resumed = 0
    raw_vocab: Mapping[str | int, int] | None = None
    _trim_rule: Any = None
    _callbacks: Any = ()
    _single_use: tuple[object, Corpus] | None = None
    # A matrix that no loss has needed has no rows.
    _outputs: Matrix = np.zeros((0, 0), np.float32)
    _nodes: Matrix = _outputs
    _tree: NDArray[np.uint32] = np.zeros(0, np.uint32)

    @property
    def layer1_size(self) -> int:
        """The vector size, under gensim's other name for it."""
        return self.vector_size

    @property
    def syn1neg(self) -> Matrix:
        """The output vectors, under gensim's name for them."""
        return self._outputs

    @syn1neg.setter
    def syn1neg(self, outputs: Matrix) -> None:
        self._outputs = outputs

    @property
    def syn1(self) -> Matrix:
        """The vectors of the tree's nodes, under gensim's name for them. The root is first."""
        return self._nodes

    @syn1.setter
    def syn1(self, nodes: Matrix) -> None:
        self._nodes = nodes

    def _matrix(self, name: str) -> Matrix:
        return self.wv.vectors if name == "inputs" else getattr(self, f"_{name}")

    def _input_vectors(self, rows: slice | list[int] = slice(None)) -> Matrix:
        vectors: Matrix = self.wv.vectors[rows]
        return vectors - self._outputs[rows] if self._summed else vectors

    def _set_matrix(self, name: str, matrix: Matrix) -> None:
        if name == "inputs":
            self.wv.vectors = matrix
        else:
            setattr(self, f"_{name}", matrix)

    def _counts(self) -> NDArray[np.int64]:
        """Return each word's count, taking one that was never seen as seen once."""
        return np.asarray(np.maximum(self.wv.expandos["count"], 1), np.int64)

    def _add_missing_weights(self, settings: Settings) -> None:
        """Give these losses their matrices and tree. The user may have changed `hs`, say."""
        for name in settings.matrices:
            if not len(self._matrix(name)):
                self._set_matrix(name, np.zeros(self.wv.vectors.shape, np.float32))
        if settings.hs and not len(self._tree):
            self._tree = build_tree(self._counts())

    def _check_shapes(self) -> None:
        self.wv._check_shape()
        shape = (len(self.wv), self.vector_size)
        shapes = {np.shape(matrix) for matrix in (self._outputs, self._nodes) if len(matrix)}
        counts = np.shape(self.wv.expandos.get("count", ()))
        if shapes | {self.wv.vectors.shape} != {shape} or counts != shape[:1]:
            raise ValueError(
                f"wv has {len(self.wv):,} vectors of size {self.wv.vector_size} and vector_size is "
                f"{self.vector_size}, which does not fit the vocabulary that the model built; "
                "add words with build_vocab(update=True), and vectors with use_pretrained"
            )
        if len(self._tree):
            tree_depth(self._tree, len(self.wv))

    def _check_ready(self, settings: Settings) -> None:
        if not len(self.wv):
            raise RuntimeError("the model has no vocabulary; call build_vocab first")
        self._check_shapes()
        self._add_missing_weights(settings)

    @contextmanager
    def _exclusively(self, action: str) -> Iterator[Team]:
        """Refuse to overlap another change. Ranks fail together."""
        with exclusively(self, action), (team := Team(self.comm)).together():
            yield team

    def _read(
        self,
        sentences: Source | None,
        corpus_file: Source | None,
        min_count: int | None = None,
        most: int | None = None,
    ) -> Corpus:
        """Encode a corpus, keeping the known words, and with a `min_count` possible new ones.

        The last corpus that could be read only once is kept for its next use.
        """
        if (sentences is None) == (corpus_file is None):
            raise TypeError("give either sentences or corpus_file")
        source: Any = corpus_file if sentences is None else sentences
        source = Corpus.load(source) if is_saved(source) else source
        if isinstance(source, Corpus):
            if source._team.size not in (1, Team(self.comm).size):
                raise ValueError("this Corpus is divided among MPI ranks; give the model its comm=")
            if self.tokenize and not source.tokenize:
                raise ValueError("the model has tokenize=True, but this Corpus was read without it")
            corpus = source
        elif self._single_use and _same_source(self._single_use[0], source):
            corpus = self._single_use[1]
        else:
            paths = sentences is None and isinstance(source, list | tuple)
            if min_count is None:
                min_count = Settings.of(self).min_count if is_single_use(source) else 2**62
            corpus = Corpus(
                expand(source) if paths else source,
                tokenize=self.tokenize,
                min_count=min_count,
                max_vocab_size=most,
                keep=self.wv.index_to_key,
                comm=self.comm,
                encoding=self.encoding,
                workers=self.workers,
                cache_dir=self.cache_dir,
                progress=self.progress,
            )
            if is_single_use(source):
                self._single_use = source, corpus
        if not corpus.n_tokens:
            hint = "; a generator or an open file can be read only once" * is_single_use(source)
            raise ValueError(
                f"the corpus is empty: 0 tokens in {corpus.n_sentences:,} sentences{hint}"
            )
        return corpus

    def _to_saved(self) -> tuple[dict[str, Any], Tensors]:
        self._check_shapes()
        state = {name: kind(getattr(self, name)) for name, kind in _TOTALS.items()}
        own = {"outputs": self._outputs, "nodes": self._nodes, "tree": self._tree}
        tensors = self.wv._to_saved()[1] | {name: a for name, a in own.items() if len(a)}
        tensors["loss_history"] = np.array(self.loss_history, float)
        return {"settings": asdict(Settings.of(self)), **state}, tensors

    def _restore(self, state: dict[str, Any], tensors: Tensors) -> None:
        self.wv = KeyedVectors._from_saved({}, tensors)
        for name in {"outputs", "nodes", "tree"} & set(tensors):
            setattr(self, f"_{name}", tensors[name])
        self._tree = np.array(self._tree)
        self.loss_history = tensors["loss_history"].ravel().tolist()
        for name, kind in _TOTALS.items():
            setattr(self, name, kind(state.get(name, 0)))
        self._check_shapes()

    def __getstate__(self) -> dict[str, Any]:
        passing = ("_single_use", "_trim_rule", "_callbacks", "_checkpoints", "comm")
        return {name: value for name, value in vars(self).items() if name not in passing}


def _same_source(earlier: object, source: object) -> bool:
    return earlier is source or (isinstance(source, str) and source == earlier)
