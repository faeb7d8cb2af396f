"""The Word2Vec model."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np

from fastmlp._checks import refuse, warn
from fastmlp._progress import progress_bar
from fastmlp.embeddings._keyed_vectors import KeyedVectors
from fastmlp.embeddings._settings import Settings
from fastmlp.embeddings._training import Training
from fastmlp.io._model_file import Saveable, Tensors
from fastmlp.io._text import PathLike
from fastmlp.text._corpus import Corpus, Source
from fastmlp.text._sources import expand, is_single_use

_TOTALS = ("corpus_count", "corpus_total_words")


class Word2Vec(Saveable):
    """Word vectors trained by skip-gram or CBOW with negative sampling.

    Arguments, their order and their defaults are gensim's, except that `workers` defaults to
    every usable core. Given a corpus, the constructor builds the vocabulary and trains.

    Parameters
    ----------
    sentences : Corpus, or anything that Corpus reads, optional
        Read exactly once, so a generator works.
    corpus_file : path, list of paths or open file, optional
        Text with a sentence on each line, in place of `sentences`.
    vector_size : int, default=100
        The length of each vector.
    alpha, min_alpha : float, default=0.025 and 0.0001
        The learning rate falls linearly from one to the other. Skip-gram's step is the rate
        itself; docs/embeddings.md gives CBOW's.
    window : int, default=5
        The furthest that a context word may be from the centre word.
    min_count : int, default=5
        Words that occur less often are dropped.
    sample : float, default=0.001
        Words more frequent than about this share of the corpus are subsampled. 0 keeps all.
    seed : int or None, default=1
        With ``workers=1``, the same seed gives identical vectors. None picks one at random.
    workers : int, optional
        Threads. None and -1 mean every usable core.
    sg : {0, 1}, default=0
        1 for skip-gram, 0 for CBOW.
    negative : int, default=5
        Noise words that each prediction is set against.
    ns_exponent : float, default=0.75
        Noise words are drawn in proportion to their count to this power.
    cbow_mean : {0, 1}, default=1
        Whether CBOW averages its context vectors or sums them.
    epochs : int, default=5
        Passes over the corpus.
    comment : str, optional
        Saved with the model.
    max_final_vocab : int, optional
        Raises `min_count` until at most this many words are left.
    shrink_windows : bool, default=True
        Whether each centre word's radius is drawn from 1..`window`.
    hashfxn, batch_words, compute_loss
        Accepted, and without effect: they cannot change a result, and the loss is always kept.
    max_vocab_size, hs, null_word, trim_rule, sorted_vocab, callbacks
        Refused unless left at their defaults.
    shared_negatives : bool, default=True
        Whether one draw of noise words serves a whole window in skip-gram, and four windows
        in CBOW. If False, each pair or window has its own, as in gensim.
    tokenize, encoding, cache_dir
        How a corpus is read. See `Corpus`.
    progress : bool, optional
        Whether to show progress bars. By default, only on a terminal.

    Attributes
    ----------
    wv : KeyedVectors
        The vocabulary and its vectors.
    loss_history : list of float
        The mean loss of each epoch so far: per pair for skip-gram, per centre word for CBOW.
    corpus_count, corpus_total_words : int
        Sentences and tokens in the corpus that the vocabulary was built from.

    Examples
    --------
    >>> sentences = [["cats", "chase", "mice"], ["dogs", "chase", "cats"]] * 50
    >>> model = Word2Vec(sentences, vector_size=8, sample=0, sg=1)
    >>> model.wv["cats"].shape
    (8,)
    """

    _saved_as = "Word2Vec"

    def __init__(
        self,
        sentences: Source | None = None,
        corpus_file: Source | None = None,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: None = None,
        sample: float = 1e-3,
        seed: int | None = 1,
        workers: int | None = None,
        min_alpha: float = 0.0001,
        sg: int = 0,
        hs: int = 0,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: object = hash,
        epochs: int = 5,
        null_word: int = 0,
        trim_rule: None = None,
        sorted_vocab: int = 1,
        batch_words: int = 10000,
        compute_loss: bool = False,
        callbacks: Sequence[object] = (),
        comment: str | None = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        shared_negatives: bool = True,
        tokenize: bool = False,
        encoding: str = "utf-8",
        cache_dir: PathLike | None = None,
        progress: bool | None = None,
    ) -> None:
        refuse(
            max_vocab_size=max_vocab_size is not None,
            null_word=null_word,
            trim_rule=trim_rule is not None,
            sorted_vocab=not sorted_vocab,
            callbacks=callbacks,
        )
        self.vector_size, self.window, self.shrink_windows = vector_size, window, shrink_windows
        self.alpha, self.min_alpha, self.epochs = alpha, min_alpha, epochs
        self.min_count, self.max_final_vocab, self.sample = min_count, max_final_vocab, sample
        self.sg, self.hs, self.cbow_mean = sg, hs, cbow_mean
        self.negative, self.ns_exponent = negative, ns_exponent
        self.shared_negatives = shared_negatives
        self.seed = secrets.randbits(32) if seed is None else seed
        self.workers, self.progress, self.comment = workers, progress, comment
        self.tokenize, self.encoding, self.cache_dir = tokenize, encoding, cache_dir

        self.wv = KeyedVectors(Settings.of(self).vector_size)
        self._outputs = np.zeros_like(self.wv.vectors)
        self.loss_history: list[float] = []
        self.corpus_count = self.corpus_total_words = 0
        self._single_use: tuple[object, Corpus] | None = None
        if sentences is not None or corpus_file is not None:
            corpus = self._read(sentences, corpus_file)
            self.build_vocab(corpus)
            self.train(corpus)

    def _read(self, sentences: Source | None, corpus_file: Source | None) -> Corpus:
        """Encode a corpus. The last that could be read only once is kept for its next use."""
        if (sentences is None) == (corpus_file is None):
            raise TypeError("give either sentences or corpus_file")
        source: Any = corpus_file if sentences is None else sentences
        if isinstance(source, Corpus):
            if self.tokenize and not source.tokenize:
                raise ValueError("the model has tokenize=True, but this Corpus was read without it")
            corpus = source
        elif self._single_use and _same_source(self._single_use[0], source):
            corpus = self._single_use[1]
        else:
            paths = sentences is None and isinstance(source, list | tuple)
            corpus = Corpus(
                expand(source) if paths else source,
                tokenize=self.tokenize,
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

    def build_vocab(
        self,
        corpus_iterable: Source | None = None,
        corpus_file: Source | None = None,
        update: bool = False,
        progress_per: int = 10000,
        keep_raw_vocab: bool = False,
        trim_rule: None = None,
    ) -> None:
        """Choose the vocabulary and give each word a random vector.

        Parameters
        ----------
        corpus_iterable, corpus_file
            As `sentences` and `corpus_file` in the constructor. A generator or pipe may be
            passed on to `train`, which reuses what was read here.
        progress_per : int
            Accepted, and without effect.
        update, keep_raw_vocab, trim_rule
            Refused unless left at their defaults. `Corpus.most_common` has the raw counts.

        Raises
        ------
        ValueError
            If the corpus is empty, or no word reaches `min_count`.
        RuntimeError
            If the model is trained already, since its vectors would be lost.
        """
        refuse(update=update, keep_raw_vocab=keep_raw_vocab, trim_rule=trim_rule is not None)
        settings = Settings.of(self)
        if self.loss_history:
            raise RuntimeError("build_vocab would discard this model's training; make a new model")
        corpus = self._read(corpus_iterable, corpus_file)
        counts, least = corpus._vocabulary.counts, settings.min_count
        if settings.max_final_vocab is not None and settings.max_final_vocab < len(counts):
            least = max(least, int(counts[settings.max_final_vocab]) + 1)
        size = int(np.count_nonzero(counts >= least))
        if not size:
            cause = "min_count" if least == settings.min_count else "max_final_vocab"
            hint = ". Each sentence is one token: is the text split, and are the paths right?"
            raise ValueError(
                f"no word occurs {least} times, as {cause}={getattr(settings, cause)} requires: "
                f"the corpus has {corpus.n_tokens:,} tokens, {corpus.n_words:,} distinct, and the "
                f"most frequent has count {counts[0]:,}{hint * (corpus._longest_sentence < 2)}"
            )

        dim = settings.vector_size
        # Uniform in ±1/dim. Sixteen bits each are plenty, and several times faster to draw.
        bits = np.random.PCG64(settings.seed).random_raw(size * dim // 4 + 1).view(np.int16)
        vectors = bits[: size * dim].reshape(size, dim) * np.float32(1 / (dim << 15))
        self._outputs = np.zeros((size, dim), np.float32)
        self.wv.vector_size = dim
        self.wv._fill(corpus._words(slice(size)), vectors, counts[:size].copy())
        self.corpus_count, self.corpus_total_words = corpus.n_sentences, corpus.n_tokens
        self.tokenize = corpus.tokenize

    def train(
        self,
        corpus_iterable: Source | None = None,
        corpus_file: Source | None = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = 1.0,
        compute_loss: bool = False,
        callbacks: Sequence[object] = (),
    ) -> tuple[int, int]:
        """Train on a corpus, skipping the words that are not in the vocabulary.

        Ctrl-C keeps what was learnt until then. Any error leaves the model as it was.

        Parameters
        ----------
        corpus_iterable, corpus_file
            As `sentences` and `corpus_file` in the constructor.
        total_examples, total_words : int, optional
            Never needed, since the corpus is counted. A count that differs gets a warning.
        epochs, start_alpha, end_alpha : optional
            Replace the model's `epochs`, `alpha` and `min_alpha`, for later calls too.
        queue_factor, report_delay, compute_loss
            Accepted, and without effect.
        word_count, callbacks
            Refused unless left at their defaults.

        Returns
        -------
        trained, read : int
            Tokens left after `min_count` and subsampling, and all tokens, over all epochs.

        Raises
        ------
        FloatingPointError
            If training diverges, because the learning rate is too high.
        """
        refuse(word_count=word_count, callbacks=callbacks)
        settings = Settings.of(self, epochs=epochs, alpha=start_alpha, min_alpha=end_alpha)
        if not len(self.wv):
            raise RuntimeError("the model has no vocabulary; call build_vocab first")
        self._check_shapes()
        assert self.wv._counts is not None
        corpus = self._read(corpus_iterable, corpus_file)
        for name, given, counted in (
            ("total_examples", total_examples, corpus.n_sentences),
            ("total_words", total_words, corpus.n_tokens),
        ):
            if given is not None and given != counted:
                warn(f"{name}={given}, but the corpus has {counted}; training on all of it")

        # The user may have put in an array of another type, or a read-only one.
        weights = (
            np.require(self.wv.vectors, np.float32, ["C", "W"]),
            np.require(self._outputs, np.float32, ["C", "W"]),
        )
        training = Training(settings, corpus, self.wv.index_to_key, self.wv._counts, weights)
        tokens = corpus.n_tokens * settings.epochs
        interruption = None
        try:
            with progress_bar(self.progress, "training", tokens) as advance:
                training.run(len(self.loss_history), advance)
        except KeyboardInterrupt as error:
            interruption = error
        training.copy_back(*weights)
        self.wv.vectors, self._outputs = weights
        self.loss_history += training.losses
        self.epochs, self.alpha, self.min_alpha = (
            settings.epochs,
            settings.alpha,
            settings.min_alpha,
        )
        if interruption:
            raise interruption
        return training.words_trained, tokens

    def _check_shapes(self) -> None:
        self.wv._check_shape()
        shape = (len(self.wv), self.vector_size)
        if not self._outputs.shape == self.wv.vectors.shape == shape or (
            len(self.wv) and np.shape(self.wv._counts) != shape[:1]  # type: ignore[arg-type]
        ):
            raise ValueError(
                f"wv has {len(self.wv):,} vectors of size {self.wv.vector_size} and vector_size is "
                f"{self.vector_size}, which does not fit the vocabulary that the model built"
            )

    def _to_saved(self) -> tuple[dict[str, Any], Tensors]:
        self._check_shapes()
        state = {name: int(getattr(self, name)) for name in _TOTALS}
        tensors = self.wv._to_saved()[1]
        tensors |= {"outputs": self._outputs, "loss_history": np.array(self.loss_history, float)}
        return {"settings": asdict(Settings.of(self)), **state}, tensors

    @classmethod
    def _from_saved(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        model = cls.__new__(cls)  # a subclass's constructor may take other arguments
        Word2Vec.__init__(model, None, None, **state["settings"])
        model.wv = KeyedVectors._from_saved({}, tensors)
        model._outputs = tensors["outputs"]
        model.loss_history = tensors["loss_history"].ravel().tolist()
        for name in _TOTALS:
            setattr(model, name, int(state[name]))
        model._check_shapes()
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_single_use": None}

    def __repr__(self) -> str:
        kind = "skip-gram" if self.sg else "CBOW"
        return f"<Word2Vec: {kind}, {len(self.wv):,} words, vector_size={self.vector_size}>"


def _same_source(earlier: object, source: object) -> bool:
    return earlier is source or (isinstance(source, str) and source == earlier)
