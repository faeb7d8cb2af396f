"""The Doc2Vec model: Word2Vec with each document's tags among the input rows."""

from collections.abc import Iterable, Sequence
from typing import Any, Self, cast

import numpy as np

from fastmlp._util.checks import check_flag, refuse
from fastmlp._util.cores import count_workers
from fastmlp.embeddings._word2vec import Word2Vec
from fastmlp.embeddings.training._document_inference import DocumentInference
from fastmlp.embeddings.training._settings import DocumentSettings
from fastmlp.embeddings.training._tagged import TaggedCorpus
from fastmlp.embeddings.training.weights._document_weights import DocumentWeights
from fastmlp.embeddings.training.weights._outputs import prepare_to_predict
from fastmlp.embeddings.training.weights._word_choice import TrimRule
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._keyed_table import Key
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._opening import mark_untrained_words
from fastmlp.embeddings.vectors._subwords import VectorMatrix
from fastmlp.embeddings.vectors.search._nearest import Vector, unit_rows
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.model_file import Tensors
from fastmlp.text._corpus import CorpusSource


class Doc2Vec(Word2Vec):
    """Vectors for documents, trained to predict their words (Le and Mikolov, 2014).

    Arguments, their order and their defaults are gensim's, except that `workers` defaults to
    every usable core. Given documents, the constructor builds the vocabulary and trains.

    Parameters
    ----------
    documents : iterable of TaggedDocument, optional
        Read exactly once, so a generator works. None is cut short, and an empty one keeps its tags.
    corpus_file : path, list of paths or open file, optional
        Text with a document on each line, tagged by its number from 0, in place of `documents`.
    dm : {1, 0}, default=1
        1 for PV-DM, in which the tags and a window predict its centre word together. 0 for
        PV-DBOW, in which each tag predicts each word alone.
    dm_mean : {None, 0, 1}, default=None
        Whether PV-DM averages its vectors or sums them. None leaves it to `cbow_mean`.
    dbow_words : {0, 1}, default=0
        Whether PV-DBOW also trains word vectors, by skip-gram. Otherwise `wv` stays random,
        and cannot be searched.
    dm_concat : {0, 1}, default=0
        Whether PV-DM lays its vectors end to end, which makes a far larger model.
    dm_tag_count : int, default=1
        The tags that every document has, with `dm_concat`.
    window : int, default=5
        The furthest that a context word may be from the centre word. It may be 0.
    epochs : int, default=10
        Passes over the documents, also in `infer_vector`.
    dv, dv_mapfile
        Refused unless left at None. Assign to the attribute `dv` after `build_vocab`.
    vector_size, comment, trim_rule, callbacks, shrink_windows, **others
        As in `Word2Vec`. Its `preset`, `add_outputs`, `loss`, `tokenize` and `comm` are refused.

    Attributes
    ----------
    dv : KeyedVectors
        A vector for each tag: the integers up to the largest, and then the strings. Searches
        leave out the tags that no document with a known word has.
    wv : KeyedVectors
        The words and their vectors.

    Examples
    --------
    >>> from fastmlp import TaggedDocument
    >>> texts = ["cats chase mice", "dogs chase cats"] * 20
    >>> model = Doc2Vec([TaggedDocument(t.split(), [n]) for n, t in enumerate(texts)], sample=0)
    >>> model.dv[3].shape, model.infer_vector(["dogs", "chase", "mice"]).shape
    ((100,), (100,))
    """

    _saved_as, _also_opens = "Doc2Vec", ()
    _settings_class, _weights_class, _corpus_class = DocumentSettings, DocumentWeights, TaggedCorpus
    _weights: DocumentWeights

    def __init__(
        self,
        documents: Iterable[Any] | None = None,
        corpus_file: CorpusSource | None = None,
        vector_size: int = 100,
        dm_mean: int | None = None,
        dm: int = 1,
        dbow_words: int = 0,
        dm_concat: int = 0,
        dm_tag_count: int = 1,
        dv: None = None,
        dv_mapfile: None = None,
        comment: str | None = None,
        trim_rule: TrimRule | None = None,
        callbacks: Sequence[Any] = (),
        window: int = 5,
        epochs: int = 10,
        shrink_windows: bool = True,
        **others: Any,
    ) -> None:
        refuse(dv=dv is not None, dv_mapfile=dv_mapfile, preset=others.get("preset"))
        if "sg" in others or "sentences" in others:
            raise TypeError("Doc2Vec takes dm= and documents=, in place of sg= and sentences=")
        if dm_mean is not None:
            others["cbow_mean"] = check_flag("dm_mean", dm_mean)
        self.dbow_words, self.dm_concat, self.dm_tag_count = dbow_words, dm_concat, dm_tag_count
        super().__init__(
            documents,
            corpus_file,
            vector_size,
            sg=int(not check_flag("dm", dm)),
            comment=comment,
            trim_rule=trim_rule,
            callbacks=callbacks,
            window=window,
            epochs=epochs,
            shrink_windows=shrink_windows,
            **others,
        )

    @property
    def dv(self) -> KeyedVectors:
        """The tags and their vectors."""
        return self._weights.dv

    @dv.setter
    def dv(self, dv: KeyedVectors) -> None:
        self._weights.dv = dv

    docvecs = dv  # gensim 3's name, which gensim 4 still has

    @property
    def dm(self) -> bool:
        """Whether the model is PV-DM."""
        return not self.sg

    @property
    def dbow(self) -> bool:
        """Whether the model is PV-DBOW."""
        return bool(self.sg)

    def infer_vector(
        self,
        doc_words: Iterable[Key],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> Vector:
        """Train a vector for a new document. The same words give the same vector every time.

        Parameters
        ----------
        doc_words : list of str
            Unknown words are skipped. If all are, the vector is zero, with a warning.
        alpha, min_alpha, epochs : optional
            In place of the model's.

        Returns
        -------
        ndarray of shape (vector_size,)
        """
        return cast(Vector, self.infer_vectors([doc_words], alpha, min_alpha, epochs, workers=1)[0])

    def infer_vectors(
        self,
        documents: Iterable[Any],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
        *,
        workers: int | None = None,
    ) -> VectorMatrix:
        """Return `infer_vector` for each of many documents, on several threads.

        Parameters
        ----------
        documents : iterable
            Each is a list of words, or a `TaggedDocument`, whose tags are not used.
        alpha, min_alpha, epochs, workers : optional
            In place of the model's.

        Returns
        -------
        ndarray of shape (n_documents, vector_size)
        """
        settings = self._settings(alpha=alpha, min_alpha=min_alpha, epochs=epochs, workers=workers)
        prepare_to_predict(self._weights, settings, self.loss_history)
        inference = DocumentInference(self._weights, cast(DocumentSettings, settings))
        return inference.run(documents, count_workers(settings.workers))

    def similarity_unseen_docs(
        self,
        doc_words1: Iterable[Key],
        doc_words2: Iterable[Key],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> np.float64:
        """Return the cosine of two new documents' vectors. The rest is as in `infer_vector`."""
        vectors = self.infer_vectors([doc_words1, doc_words2], alpha, min_alpha, epochs)
        return np.float64(np.dot(*unit_rows(vectors)))

    def init_sims(self, replace: bool = False) -> None:
        """Call ``dv.init_sims``, as older scripts do."""
        self.dv.init_sims(replace)

    def save_word2vec_format(
        self,
        fname: PathLike,
        doctag_vec: bool = False,
        word_vec: bool = True,
        prefix: str = "*dt_",
        fvocab: PathLike | None = None,
        binary: bool = False,
    ) -> None:
        """Write the words' vectors, the tags' or both, as `KeyedVectors.save_word2vec_format` does.

        Parameters
        ----------
        fname, fvocab, binary
            As there. A tag's count is that of its documents.
        doctag_vec, word_vec : bool, default=False and True
            Which to write.
        prefix : str
            Written before each tag: ``"*dt_"`` by default.
        """
        tables = [(self.wv, "", "count")] * bool(word_vec)
        tables += [(self.dv, prefix, "doc_count")] * bool(doctag_vec)
        if not tables:
            raise ValueError("with word_vec=False and doctag_vec=False there is nothing to write")
        self._weights.check(self._settings())
        for table, *_ in tables:
            _keyed_table.follow_keys(table)
        keys = [
            f"{before}{key}"
            for table, before, _ in tables
            for key in _keyed_table.checked_keys(table)
        ]
        if len(set(keys)) < len(keys):
            raise ValueError("two of the words and tags have the same name; choose another prefix")
        both = _keyed_table.fill(
            KeyedVectors(self.vector_size),
            keys,
            np.concatenate([table.vectors for table, *_ in tables]),
            np.concatenate([t.expandos.get(name, np.ones(len(t), int)) for t, _, name in tables]),
        )
        both.save_word2vec_format(fname, fvocab, binary)

    @classmethod
    def _from_plain(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        model = super()._from_plain(state, tensors)
        if _keyed_table.UNTRAINED not in model.wv.expandos:  # as in gensim's files
            mark_untrained_words(model.wv, state["settings"])
        return model

    def __getitem__(self, keys: Key | Iterable[Key]) -> VectorMatrix:  # type: ignore[override]
        """Return the vector of a word, or else of a tag, or a matrix for a list of them."""
        if _keyed_table.is_one_key(keys):
            return self.wv[keys] if keys in self.wv.key_to_index else self.dv[keys]
        return np.vstack([self[key] for key in cast(Iterable[Key], keys)])

    def __repr__(self) -> str:
        kind, sizes = "PV-DBOW" if self.sg else "PV-DM", f"{len(self.wv):,} words"
        return f"<Doc2Vec: {kind}, {len(self.dv):,} tags, {sizes}, vector_size={self.vector_size}>"
