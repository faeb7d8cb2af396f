"""The Word2Vec model."""

import secrets
from collections.abc import Sequence
from typing import Any, NoReturn, Self

from fastmlp._checks import refuse, warn
from fastmlp._team import Team
from fastmlp.embeddings._gensim3 import MODEL, explain_missing, refuse_arguments
from fastmlp.embeddings.training._building import Building, TrimRule, check_size
from fastmlp.embeddings.training._callbacks import check_callbacks
from fastmlp.embeddings.training._checkpoint import Checkpoints
from fastmlp.embeddings.training._predicting import Predicting
from fastmlp.embeddings.training._presets import with_presets
from fastmlp.embeddings.training._run import Run
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.io._model_file import Tensors
from fastmlp.io._text import PathLike
from fastmlp.text._corpus import Source
from fastmlp.text._sources import is_spent_for_good


@explain_missing(MODEL)
class Word2Vec(Building, Predicting):
    """Word vectors trained by skip-gram or CBOW.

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
    window : int or None, default=5
        The furthest that a context word may be from the centre word. With None, the context is
        the whole sequence, as suits baskets.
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
    hs : {0, 1}, default=0
        1 adds hierarchical softmax. With ``negative=0``, it is the only loss.
    negative : int, default=5
        Noise words that each prediction is set against.
    ns_exponent : float, default=0.75
        Noise words are drawn in proportion to their count to this power.
    cbow_mean : {0, 1}, default=1
        Whether CBOW averages its context vectors or sums them.
    epochs : int, default=5
        Passes over the corpus.
    trim_rule : callable, optional
        Overrules `min_count` word by word. See `build_vocab`. It is not saved.
    sorted_vocab : {0, 1}, default=1
        Whether words are in order of count, rather than of first appearance.
    callbacks : list of CallbackAny2Vec
        Called around each epoch. Without a corpus here, they serve each `train` that is given
        none. They are not saved.
    comment : str, optional
        Saved with the model.
    max_vocab_size, max_final_vocab : int, optional
        Each raises `min_count` until at most this many words are left. Counts stay exact.
    shrink_windows : bool, default=True
        Whether each centre word's radius is drawn from 1..`window`.
    hashfxn, batch_words, compute_loss
        Accepted, and without effect: they cannot change a result, and the loss is always kept.
    null_word
        Refused unless left at its default.
    preset : {None, "fast"}, default=None
        "fast" gives other defaults, which reach skip-gram's scores sooner: ``alpha=0.05,
        window=8, sample=3e-4, ns_exponent=0.6, add_outputs=True``. Arguments that are given win.
    add_outputs : bool, default=False
        Whether training ends with each word's input plus output vector in `wv`. Callbacks and
        checkpoints see the input vectors alone.
    loss : {None, "softmax"}, default=None
        "softmax" trains the exact softmax over every word, in place of `negative` and `hs`. It
        suits vocabularies of some thousands.
    shared_negatives : bool, default=True
        Whether one draw of noise words serves a whole window in skip-gram, and four windows
        in CBOW. If False, each pair or window has its own, as in gensim.
    tokenize, encoding, cache_dir
        How a corpus is read. See `Corpus`.
    progress : bool, optional
        Whether to show progress bars. By default, only on a terminal.
    deterministic : bool, default=False
        Whether the same seed and `workers` give identical vectors on several threads too. Each
        thread then trains a replica of the weights.
    comm : mpi4py communicator, optional
        Its ranks train one model together, and must make the same calls. See `Corpus` for how
        the input is divided. It is not saved.
    checkpoint, checkpoint_seconds, resume
        As in `train`, for the first training alone.

    Attributes
    ----------
    wv : KeyedVectors
        The vocabulary and its vectors.
    loss_history : list of float
        The mean loss of each epoch so far: per pair for skip-gram, per centre word for CBOW.
    corpus_count, corpus_total_words : int
        Sentences and tokens in the corpus that the vocabulary was built from.
    effective_min_count : int
        The count that words had to reach, after `max_final_vocab`.
    train_count, total_train_time : int, float
        Calls to `train`, and their seconds.

    Examples
    --------
    >>> sentences = [["cats", "chase", "mice"], ["dogs", "chase", "cats"]] * 50
    >>> model = Word2Vec(sentences, vector_size=8, sample=0, sg=1)
    >>> model.wv["cats"].shape
    (8,)
    """

    _saved_as = "Word2Vec"

    @with_presets
    def __init__(
        self,
        sentences: Source | None = None,
        corpus_file: Source | None = None,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int | None = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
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
        trim_rule: TrimRule | None = None,
        sorted_vocab: int = 1,
        batch_words: int = 10000,
        compute_loss: bool = False,
        callbacks: Sequence[Any] = (),
        comment: str | None = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        preset: str | None = None,
        add_outputs: bool = False,
        loss: str | None = None,
        shared_negatives: bool = True,
        tokenize: bool = False,
        encoding: str = "utf-8",
        cache_dir: PathLike | None = None,
        progress: bool | None = None,
        deterministic: bool = False,
        comm: Any = None,
        checkpoint: PathLike | None = None,
        checkpoint_seconds: float | None = None,
        resume: bool = False,
        **unknown: object,
    ) -> None:
        self.vector_size, self.window, self.shrink_windows = vector_size, window, shrink_windows
        self.alpha, self.min_alpha, self.epochs = alpha, min_alpha, epochs
        self.min_count, self.max_final_vocab, self.sample = min_count, max_final_vocab, sample
        self.sg, self.hs, self.cbow_mean = sg, hs, cbow_mean
        self.negative, self.ns_exponent = negative, ns_exponent
        self.loss, self.shared_negatives, self.sorted_vocab = loss, shared_negatives, sorted_vocab
        self.batch_words, self.compute_loss = batch_words, compute_loss
        self.add_outputs = add_outputs
        self.max_vocab_size, self.deterministic, self.comm = max_vocab_size, deterministic, comm
        self.workers, self.progress, self.comment = workers, progress, comment
        self.tokenize, self.encoding, self.cache_dir = tokenize, encoding, cache_dir

        with (team := Team(comm)).together():
            refuse_arguments("Word2Vec", unknown)
            refuse(null_word=null_word)
            any_seed = team.first(secrets.randbits(32))
            self.seed = any_seed if seed is None else seed
            settings = Settings.of(self)
            self.wv = KeyedVectors(settings.vector_size)
            self.loss_history = []
            self._trim_rule, self._callbacks = trim_rule, check_callbacks(callbacks)
            self._checkpoints = _checkpoints(checkpoint, checkpoint_seconds, resume, team)
            if sentences is not None or corpus_file is not None:
                corpus = self._read_to_build(sentences, corpus_file, settings, False)
                self.build_vocab(corpus)
                self.train(corpus)
                self._trim_rule, self._callbacks = None, ()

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
        callbacks: Sequence[Any] = (),
        *,
        checkpoint: PathLike | None = None,
        checkpoint_seconds: float | None = None,
        resume: bool = False,
        **unknown: object,
    ) -> tuple[int, int]:
        """Train on a corpus, skipping the words that are not in the vocabulary.

        Ctrl-C, or an exception from a callback, keeps what was learnt until then. Any other error
        leaves the model as it was.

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
        word_count : 0
            Any other value is refused.
        callbacks : list of CallbackAny2Vec
            Called around each epoch.
        checkpoint : path, optional
            A model file to write at intervals, on Ctrl-C or SIGTERM, and at the end.
        checkpoint_seconds : float, default=600
            The interval.
        resume : bool, default=False
            Whether to go on from `checkpoint`, if it exists. The corpus, vocabulary and settings
            must be those that it was written with.

        Returns
        -------
        trained, read : int
            Tokens left after `min_count` and subsampling, and all tokens, over all epochs.

        Raises
        ------
        FloatingPointError
            If training diverges, because the learning rate is too high.
        """
        with self._exclusively("train") as team:
            refuse_arguments("train", unknown, sentences="corpus_iterable")
            refuse(word_count=word_count)
            settings = Settings.of(self, epochs=epochs, alpha=start_alpha, min_alpha=end_alpha)
            callbacks = check_callbacks(callbacks) or self._callbacks
            checkpoints = _checkpoints(checkpoint, checkpoint_seconds, resume, team)
            check_size(len(self.wv), settings, team)
            self._check_ready(settings)
            corpus = self._read(corpus_iterable, corpus_file)
            if self._single_use and not is_spent_for_good(self._single_use[0]):
                self._single_use = None
            for name, given, counted in (
                ("total_examples", total_examples, corpus.n_sentences),
                ("total_words", total_words, corpus.n_tokens),
            ):
                if given and given != counted:
                    warn(f"{name}={given}, but the corpus has {counted}; training on all of it")
            checkpoints, self._checkpoints = checkpoints or self._checkpoints, None
            return Run(self, team, callbacks, checkpoints).train(settings, corpus)

    def get_latest_training_loss(self) -> float:
        """Return the sum of the losses so far in the latest call to `train`.

        It grows from epoch to epoch, as in gensim, but in float64 and with no thread's share
        lost. `loss_history` has each epoch's mean.
        """
        return self.running_training_loss

    def init_sims(self, replace: bool = False) -> None:
        """Call ``wv.init_sims``, as older scripts do."""
        self.wv.init_sims(replace)

    def _to_saved(self) -> tuple[dict[str, Any], Tensors]:
        plain = Word2Vec()
        if own := [name for name in vars(self) if name[0] != "_" and not hasattr(plain, name)]:
            warn(f"a model file does not hold the attributes {own}; pickle keeps them")
        return super()._to_saved()

    @classmethod
    def _from_saved(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        model = cls.__new__(cls)  # a subclass's constructor may take other arguments
        Word2Vec.__init__(model, None, None, **state["settings"])
        model._restore(state, tensors)
        return model

    def __getitem__(self, key: object) -> NoReturn:
        raise TypeError("the vectors are in model.wv: write model.wv[key], or key in model.wv")

    def __repr__(self) -> str:
        kind = "skip-gram" if self.sg else "CBOW"
        return f"<Word2Vec: {kind}, {len(self.wv):,} words, vector_size={self.vector_size}>"


def _checkpoints(
    path: PathLike | None, seconds: float | None, resume: bool, team: Team
) -> Checkpoints | None:
    if path is None and (resume or seconds is not None):
        raise ValueError("resuming, or an interval for checkpoints, needs a checkpoint's path")
    return None if path is None else Checkpoints(path, seconds, resume, team)
