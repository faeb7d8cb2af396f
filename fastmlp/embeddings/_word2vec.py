"""The Word2Vec model: gensim's names, over weights, a vocabulary and a trainer."""

import copy
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import wraps
from typing import Any, NoReturn, Self

import numpy as np

from fastmlp._old_names import word2vec_state
from fastmlp._util.checks import check_flag, check_integer, check_real, refuse, warn
from fastmlp._util.gradient_case import GradientCase
from fastmlp._util.signals import HeldSignals, exclusively
from fastmlp.embeddings._gensim3 import (
    MODEL,
    explain_missing,
    refuse_arguments,
    refuse_gensims_pickle,
)
from fastmlp.embeddings.training import _gradient_case
from fastmlp.embeddings.training._callbacks import bind_callbacks, check_callbacks
from fastmlp.embeddings.training._checkpoint import Checkpoints, ModelState
from fastmlp.embeddings.training._corpus_reader import CorpusReader, Readings
from fastmlp.embeddings.training._settings import Settings, whole_to_int, with_presets
from fastmlp.embeddings.training._trainer import TokenCounts, Trainer, TrainerHooks, held_out_loss
from fastmlp.embeddings.training.parallel._ranks import Ranks
from fastmlp.embeddings.training.weights import _outputs, _pretrained, _word_choice
from fastmlp.embeddings.training.weights._weights import Weights
from fastmlp.embeddings.training.weights._word_choice import TrimRule
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._keyed_table import Key
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._subwords import VectorMatrix
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.model_file import Mappable, Tensors, check_known, pack_json, unpack_keys
from fastmlp.text._corpus import Corpus, CorpusSource
from fastmlp.text._encoded_text import EncodedText
from fastmlp.text._segmenter import Tokenize, plain_tokenize
from fastmlp.text._vocabulary import Vocabulary

_SAVED_ATTRIBUTES = {
    "keep_joiners": bool,
    "corpus_count": int,
    "corpus_total_words": int,
    "effective_min_count": int,
    "train_count": int,
    "total_train_time": float,
    "running_training_loss": float,
}
_NOT_PICKLED = ("comm", "_trim_rule", "_callbacks", "_checkpoints", "_readings", "_weights")


@explain_missing(MODEL)
class Word2Vec(Mappable):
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
        The learning rate falls linearly from one to the other. A short training takes larger
        steps than the rate; docs/reference/word2vec-algorithm.md gives the rule.
    window : int or None, default=5
        The furthest that a context word may be from the centre word. With None, the context is
        the whole sequence, as suits baskets.
    min_count : int, default=5
        Words that occur less often are dropped.
    sample : float, default=0.001
        Words more frequent than about this fraction of the corpus are subsampled. 0 keeps all.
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
        How a corpus is read. See `Corpus`. A `tokenize` function is neither saved nor pickled:
        set the attribute again before a loaded model reads raw text.
    progress : bool, optional
        Whether to show progress bars. By default, only on a terminal or in a notebook.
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
    raw_vocab : dict
        The count of every word, kept or not, after ``keep_raw_vocab=True``.
    effective_min_count : int
        The count that words had to reach, after `max_final_vocab`.
    train_count, total_train_time : int, float
        Calls to `train`, and their seconds.
    keep_joiners : bool
        As in `Corpus`. A loaded model keeps the rule that it was trained with.

    Examples
    --------
    >>> sentences = [["cats", "chase", "mice"], ["dogs", "chase", "cats"]] * 50
    >>> model = Word2Vec(sentences, vector_size=8, sample=0, sg=1)
    >>> model.wv["cats"].shape
    (8,)
    """

    _saved_as = "Word2Vec"
    _also_opens: tuple[str, ...] = ("FastText", "Doc2Vec")
    # FastText and Doc2Vec differ in these.
    _settings_class: type[Settings] = Settings
    _weights_class: type[Weights] = Weights
    _corpus_class: type[Corpus] = Corpus

    # These defaults also serve older pickles, which lack some of the attributes.
    corpus_count = corpus_total_words = effective_min_count = train_count = 0
    total_train_time = running_training_loss = 0.0
    loss: str | None = None
    sorted_vocab = 1
    max_vocab_size: int | None = None
    deterministic = add_outputs = False
    raw_vocab: dict[Key, int] | None = None
    comm: Any = None
    _trim_rule: TrimRule | None = None
    _callbacks: Sequence[Any] = ()
    _checkpoints: Checkpoints | None = None

    @with_presets
    def __init__(
        self,
        sentences: CorpusSource | None = None,
        corpus_file: CorpusSource | None = None,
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
        tokenize: Tokenize = False,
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

        with (ranks := Ranks(comm)).together():
            refuse_arguments(self._saved_as, unknown)
            refuse(null_word=null_word)
            any_seed = ranks.first(secrets.randbits(32))
            self.seed = any_seed if seed is None else seed
            settings = self._settings()
            vars(self).update(settings.integers(vars(self)))
            self._weights, self._readings = self._weights_class.empty(settings), Readings()
            self.loss_history: list[float] = []
            self._trim_rule, self._callbacks = trim_rule, check_callbacks(callbacks)
            self._checkpoints = self._checkpoints_at(checkpoint, checkpoint_seconds, resume, ranks)
            self.keep_joiners = not self._checkpoints or self._checkpoints.keeps_joiners()
            if sentences is not None or corpus_file is not None:
                reader = self._reader(settings)
                corpus = reader.to_build(sentences, corpus_file, every_word=bool(trim_rule))
                self.build_vocab(corpus)
                self.train(corpus)
                self._trim_rule, self._callbacks = None, ()

    @property
    def wv(self) -> KeyedVectors:
        """The vocabulary and its vectors."""
        return self._weights.wv

    @wv.setter
    def wv(self, wv: KeyedVectors) -> None:
        self._weights.wv = wv

    @property
    def syn1neg(self) -> VectorMatrix:
        """The output vectors, under gensim's name for them."""
        return self._weights.outputs

    @syn1neg.setter
    def syn1neg(self, outputs: VectorMatrix) -> None:
        self._weights.outputs = outputs

    @property
    def syn1(self) -> VectorMatrix:
        """The vectors of the tree's nodes, under gensim's name for them. The root is first."""
        return self._weights.nodes

    @syn1.setter
    def syn1(self, nodes: VectorMatrix) -> None:
        self._weights.nodes = nodes

    @property
    def layer1_size(self) -> int:
        """The length of an output vector, under gensim's name for it."""
        return self._settings().output_size

    def _settings(self, **overrides: object) -> Settings:
        """Check the attributes, which users may change, with any overrides that are not None."""
        given = {name: value for name, value in overrides.items() if value is not None}
        kind = self._settings_class
        values = {name: getattr(self, name) for name in kind.names()} | given
        return kind.checked(values | kind.integers(values))

    @contextmanager
    def _changing(self, action: str) -> Iterator[Ranks]:
        """Guard a call that changes the model: none may overlap it, and ranks fail together."""
        with exclusively(self, action), (ranks := Ranks(self.comm)).together():
            yield ranks
            self._weights.follow_keys()

    def _reader(self, settings: Settings) -> CorpusReader:
        return CorpusReader(
            settings,
            self.wv.key_to_index,
            self._readings,
            self.comm,
            self.cache_dir,
            self.progress,
            self.tokenize,
            self.keep_joiners,
            self._corpus_class,
        )

    def _checkpoints_at(
        self, path: PathLike | None, seconds: float | None, resume: bool, ranks: Ranks
    ) -> Checkpoints | None:
        if path is None and (resume or seconds is not None):
            raise ValueError("resuming, or an interval for checkpoints, needs a checkpoint's path")
        return None if path is None else Checkpoints(path, self._saved_as, seconds, resume, ranks)

    # The vocabulary

    def build_vocab(
        self,
        corpus_iterable: CorpusSource | None = None,
        corpus_file: CorpusSource | None = None,
        update: bool = False,
        progress_per: int = 10000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        *,
        min_count: int | None = None,
        **unknown: object,
    ) -> None:
        """Choose the vocabulary and give each word a random vector.

        Parameters
        ----------
        corpus_iterable, corpus_file
            As `sentences` and `corpus_file` in the constructor. A generator or pipe may be
            passed on to `train`, which reuses what was read here.
        update : bool, default=False
            Whether to add to the vocabulary. Known words keep their vectors and rows, and their
            counts grow. New words that reach `min_count` come after them.
        progress_per : int
            Accepted, and without effect.
        keep_raw_vocab : bool, default=False
            Whether to keep the count of every word, as `raw_vocab`. An update adds to the counts
            kept so far, so a word may reach `min_count` over several texts.
        trim_rule : callable, optional
            ``trim_rule(word, count, min_count)`` returns `fastmlp.RULE_KEEP`, `RULE_DISCARD` or
            `RULE_DEFAULT`.
        min_count : int, optional
            Replaces the model's, for this call.

        Raises
        ------
        ValueError
            If the corpus is empty, or no word reaches `min_count`.
        RuntimeError
            Without `update`, if the model is trained already, since its vectors would be lost.
        """
        refuse_arguments("build_vocab", unknown, sentences="corpus_iterable")
        with self._changing("build_vocab") as ranks:
            settings = self._settings(min_count=min_count)
            self._check_can_build(update)
            trim_rule = trim_rule or self._trim_rule
            every_word = bool(keep_raw_vocab or trim_rule)
            corpus = self._reader(settings).to_build(
                corpus_iterable, corpus_file, every_word, update
            )
            text = corpus.encoded
            self._weights.check_text(text, settings)
            self._build(text.vocabulary, settings, ranks, update, keep_raw_vocab, trim_rule, text)
            self.corpus_count, self.corpus_total_words = corpus.n_sentences, corpus.n_tokens
            if not callable(self.tokenize):
                self.tokenize = corpus.tokenize
            if corpus.tokenize and not update:
                self.keep_joiners = corpus.keep_joiners

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[Any, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule | None = None,
        update: bool = False,
    ) -> None:
        """Do as `build_vocab` does, from counts.

        Parameters
        ----------
        word_freq : dict
            The count of each word.
        corpus_count : int, optional
            The number of sentences, which is only kept.
        keep_raw_vocab, trim_rule, update
            As in `build_vocab`.
        """
        words = _word_choice.vocabulary_of(word_freq)
        sentences = check_integer("corpus_count", whole_to_int(corpus_count or 0), 0)
        with self._changing("build_vocab_from_freq") as ranks:
            self._check_can_build(update)
            trim_rule = trim_rule or self._trim_rule
            self._build(words, self._settings(), ranks, update, keep_raw_vocab, trim_rule)
            self.corpus_count, self.corpus_total_words = sentences, words.seen.tokens

    def _check_can_build(self, update: bool) -> None:
        """Refuse to replace a trained vocabulary, or to update one whose arrays do not fit."""
        if check_flag("update", update) and len(self.wv):
            self._weights.check(self._settings())
        elif self.loss_history:
            raise RuntimeError(
                "build_vocab would discard this model's training; pass update=True to add words"
            )

    def _build(
        self,
        words: Vocabulary,
        settings: Settings,
        ranks: Ranks,
        update: bool,
        keep_raw_vocab: bool,
        trim_rule: TrimRule | None,
        text: EncodedText | None = None,
    ) -> None:
        known = self.wv.key_to_index if update else {}
        raw = self.raw_vocab if update and keep_raw_vocab and self.raw_vocab else {}
        choice = _word_choice.choose_words(words, known, raw, settings, trim_rule)
        if not known:
            _word_choice.refuse_empty(choice, words, settings, text)
        n_replicas = ranks.count_threads(settings)[1]
        _word_choice.check_size(len(known) + len(choice.keys), settings, n_replicas)
        with self._weights.lock, HeldSignals(True):
            _word_choice.put_words(self._weights, choice, settings, text, update=bool(known))
            if keep_raw_vocab:
                raw.update((word, raw.get(word, 0) + n) for word, n in words.most_common())
            self.effective_min_count, self.raw_vocab = choice.least, raw
        ranks.log(
            "vocabulary: {:,} words, {:,} of them new, with min_count={}",
            len(self.wv),
            len(choice.keys),
            choice.least,
        )
        self._weights.sampling(settings)  # Cached now, to spare the first call to train.

    def use_pretrained(self, vectors: Any, freeze: bool | Iterable[Key] = False) -> int:
        """Start from other vectors, for the words of the vocabulary that have one.

        Call it between `build_vocab` and `train`.

        Parameters
        ----------
        vectors : KeyedVectors, Word2Vec or path
            A path is a vector file or a model file.
        freeze : bool or list of keys, default=False
            The words that training must leave as they are. True means all that had a vector.
            ``wv.vectors_lockf`` records them.

        Returns
        -------
        int
            How many words had a vector.
        """
        return _pretrained.start_from(self._weights, vectors, freeze)

    # Training

    def _reworded(self, message: str) -> str:
        """Return a warning of training. A subclass whose settings have other names puts them in."""
        return message

    def _training_state(self) -> ModelState:
        losses = self.loss_history, self.running_training_loss
        return ModelState(self.alpha, self.min_alpha, self.epochs, *losses)

    def _set_training_state(self, state: ModelState) -> None:
        self.alpha, self.min_alpha, self.epochs = state.alpha, state.min_alpha, state.epochs
        self.loss_history, self.running_training_loss = state.losses, state.running_loss

    def train(
        self,
        corpus_iterable: CorpusSource | None = None,
        corpus_file: CorpusSource | None = None,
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
    ) -> TokenCounts:
        """Train on a corpus, skipping the words that are not in the vocabulary.

        Ctrl-C, or an exception from a callback, keeps what was learnt until then. Any other error
        leaves the model as it was. Other threads may read or save the model meanwhile.

        Parameters
        ----------
        corpus_iterable, corpus_file
            As `sentences` and `corpus_file` in the constructor.
        total_examples, total_words : int, optional
            Never needed, since the corpus is counted. A count that differs gets a warning.
        epochs, start_alpha, end_alpha : optional
            Replace the model's `epochs`, `alpha` and `min_alpha`, for later calls too.
        report_delay : float, default=1.0
            Seconds between messages of progress within an epoch, if logging is set to INFO.
        queue_factor, compute_loss
            Accepted, and without effect.
        word_count : 0
            Any other value is refused.
        callbacks : list of CallbackAny2Vec
            Called around each epoch.
        checkpoint : path, optional
            A model file to write at intervals, on Ctrl-C, SIGTERM or SIGHUP, and at the end.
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
        with self._changing("train") as ranks:
            refuse_arguments("train", unknown, sentences="corpus_iterable")
            refuse(word_count=word_count)
            report_delay = check_real("report_delay", report_delay, 0)
            settings = self._settings(epochs=epochs, alpha=start_alpha, min_alpha=end_alpha)
            callbacks = check_callbacks(callbacks) or self._callbacks
            checkpoints = self._checkpoints_at(checkpoint, checkpoint_seconds, resume, ranks)
            _word_choice.check_size(len(self.wv), settings, ranks.count_threads(settings)[1])
            self._weights.make_ready(settings).follow_keys()
            corpus = self._reader(settings).known_words(corpus_iterable, corpus_file, "train")
            for name, given, counted in (
                ("total_examples", total_examples, corpus.n_sentences),
                ("total_words", total_words, corpus.n_tokens),
            ):
                if given and given != counted:
                    warn(f"{name}={given}, but the corpus has {counted}; training on all of it")
            checkpoints, self._checkpoints = checkpoints or self._checkpoints, None
            bound, before = bind_callbacks(callbacks, self), self._training_state()
            hooks = TrainerHooks(
                bound,
                self._set_training_state,
                self._training_state,
                self._to_plain,
                self._reworded,
            )
            trainer = Trainer(self._weights, settings, before.losses, ranks, hooks, checkpoints)
            try:
                result = trainer.run(corpus.encoded, self.cache_dir, self.progress, report_delay)
            except Exception:
                self._set_training_state(before)
                raise
            self.train_count += 1
            self.total_train_time += result.seconds
            if result.interruption:
                raise result.interruption
            for callback in bound["on_train_end"]:
                callback()
            return result.counts

    def get_latest_training_loss(self) -> float:
        """Return the sum of the losses so far in the latest call to `train`.

        It grows from epoch to epoch, as in gensim, but in float64 and with no thread's part
        lost. `loss_history` has each epoch's mean.
        """
        return self.running_training_loss

    def init_sims(self, replace: bool = False) -> None:
        """Call ``wv.init_sims``, as older scripts do."""
        self.wv.init_sims(replace)

    # Using the output weights

    def keyed_vectors(self, which: str = "input") -> KeyedVectors:
        """Return a copy of the input vectors, of the output vectors, or of their sums.

        Parameters
        ----------
        which : {"input", "output", "sum"}, default="input"
            `wv` has the input vectors, or with `add_outputs` the sums. A word's input vector scores
            high against the output vectors of the words that it occurs with.

        Returns
        -------
        KeyedVectors
        """
        return _outputs.copy_vectors(self._weights, self._settings(), which)

    def predict_output_word(
        self, context_words_list: Iterable[Key], topn: int = 10
    ) -> list[tuple[Key, np.float64]] | None:
        """Predict the centre word from its context, as CBOW does.

        Probabilities are the softmax of the output scores, or the tree's own with
        ``hs=1, negative=0``.

        Parameters
        ----------
        context_words_list : list of keys
            Unknown ones are skipped.
        topn : int, default=10
            How many to return.

        Returns
        -------
        list of (key, float), or None
            Likeliest first. None, with a warning, if no context word is known.
        """
        _outputs.prepare_to_predict(self._weights, settings := self._settings(), self.loss_history)
        return _outputs.likeliest_centres(self._weights, settings, context_words_list, topn)

    def evaluate_loss(
        self, corpus_iterable: CorpusSource | None = None, corpus_file: CorpusSource | None = None
    ) -> float:
        """Return the mean loss on held-out text, without training on it.

        It compares with `loss_history`. The subsampling, windows and noise words are the same in
        every call, so a change in the result is a change in the model.

        Parameters
        ----------
        corpus_iterable, corpus_file
            As `sentences` and `corpus_file` in the constructor.

        Returns
        -------
        float
        """
        settings = replace(self._settings(), deterministic=False)
        weights = self._weights.make_ready(settings)
        with (ranks := Ranks(self.comm)).together():
            corpus = self._reader(settings).known_words(corpus_iterable, corpus_file, "evaluate")
            total = held_out_loss(weights, settings, corpus.encoded, ranks)
        if not total.examples:
            raise ValueError("after subsampling, no sentence holds two words of the vocabulary")
        return total.mean_loss

    def __fastmlp_gradient_case__(self, seed: int, sentences: CorpusSource) -> GradientCase:
        """Return a batch and the compiled step on it, for `check_gradients`."""
        draft: Word2Vec = object.__new__(type(self))
        vars(draft).update(vars(self), comm=None, progress=False, _readings=Readings())
        return draft._case_on(_gradient_case.first_sentences(sentences), seed)

    def _case_on(self, source: CorpusSource, seed: int) -> GradientCase:
        """Do that in a copy of a model, which builds a vocabulary for itself if it has none."""
        if len(self.wv):
            corpus = self._reader(self._settings()).known_words(source, None, "evaluate")
        else:
            # Only the start of the corpus is read, where few words might reach min_count.
            self.min_count, self.max_final_vocab = 1, _gradient_case.MOST_WORDS
            self._weights = self._weights_class.empty(settings := self._settings())
            self.build_vocab(corpus := self._reader(settings).to_build(source, None, True))
        return _gradient_case.gradient_case(self._weights, self._settings(), corpus.encoded, seed)

    # Files and pickles

    @wraps(Mappable.save)
    def save(self, path: PathLike, *arguments: Any, **options: Any) -> None:
        with self._weights.lock:
            super().save(path, *arguments, **options)

    def _to_plain(self) -> tuple[dict[str, Any], Tensors]:
        plain, weights, settings = Word2Vec(), self._weights, self._settings()
        public = (name for name in vars(self) if name[0] != "_" and name not in settings.names())
        if added := [name for name in public if not hasattr(plain, name)]:
            warn(f"a model file does not hold the attributes {added}; pickle keeps them")
        weights.check(settings)
        weights.follow_keys()
        tensors = weights.tables_to_plain() | weights.arrays()
        tensors["loss_history"] = np.array(self.loss_history, float)
        if self.raw_vocab:
            tensors["raw_keys"] = pack_json(_keyed_table.plain_keys(self.raw_vocab))
            tensors["raw_counts"] = np.array(list(self.raw_vocab.values()), np.int64)
        totals = {name: kind(getattr(self, name)) for name, kind in _SAVED_ATTRIBUTES.items()}
        summed = weights.sums is not None
        return {"settings": asdict(settings), **totals, "_summed": summed}, tensors

    @classmethod
    def _from_plain(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        check_known(state, ("settings", *_SAVED_ATTRIBUTES, "_summed", "run"), "part")
        check_known(state["settings"], cls._settings_class.names(), "setting")
        model: Self = cls.__new__(cls)  # A subclass's constructor may take other arguments.
        vars(model).update(state["settings"])
        shared = {name: v for name, v in state["settings"].items() if name in Settings.names()}
        Word2Vec.__init__(model, None, None, **shared)
        model._weights.tables_from_plain(tensors)
        model._weights.arrays_from_plain(tensors, state.get("_summed", False))
        model._weights.check(model._settings())
        model.loss_history = tensors["loss_history"].ravel().tolist()
        if "raw_keys" in tensors:
            keys, counts = unpack_keys(tensors["raw_keys"]), tensors["raw_counts"].ravel().tolist()
            model.raw_vocab = dict(zip(keys, counts, strict=True))
        for name, kind in _SAVED_ATTRIBUTES.items():
            setattr(model, name, kind(state.get(name, 0)))
        return model

    def __getstate__(self) -> dict[str, Any]:
        with self._weights.lock:
            self._weights.follow_keys()
            state = {name: value for name, value in vars(self).items() if name not in _NOT_PICKLED}
            state["tokenize"] = plain_tokenize(self.tokenize)
            weights = {**self._weights.tables(), "_matrices": self._weights.arrays()}
            if self.add_outputs or self._weights.sums is not None:
                # Pickle reads the arrays after the lock is released. By then a training may have
                # turned input vectors into sums, or back, and the fingerprints would not match.
                weights = copy.deepcopy(weights)
            return state | weights

    def __setstate__(self, state: dict[str, Any]) -> None:
        refuse_gensims_pickle(state, "hashfxn")
        state = word2vec_state(state)
        self._weights, self._readings = self._weights_class(state["wv"]), Readings()
        self._weights.arrays_from_plain(state.pop("_matrices"), state.pop("_summed", False))
        for name in self._weights.tables():
            setattr(self, name, state.pop(name))
        self._weights.follow_keys()
        vars(self).update({"keep_joiners": False} | state)

    def __getitem__(self, key: object) -> NoReturn:
        raise TypeError("the vectors are in model.wv: write model.wv[key], or key in model.wv")

    def __repr__(self) -> str:
        kind = "skip-gram" if self.sg else "CBOW"
        return f"<{self._saved_as}: {kind}, {len(self.wv):,} words, vector_size={self.vector_size}>"
