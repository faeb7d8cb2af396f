"""The tagger."""

from collections import Counter
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastmlp._native.tokens import number_tokens
from fastmlp._util.gradient_case import GradientCase
from fastmlp._util.signals import exclusively
from fastmlp.data._inputs import as_rows, read_sentences, read_texts
from fastmlp.data._labelled import TaggedSentences
from fastmlp.evaluation._confidence import Goal
from fastmlp.evaluation._meter import tagging_scores
from fastmlp.evaluation._tag_judge import TagJudge
from fastmlp.features._token_features import read_features, refuse_tags
from fastmlp.inference._predictor import Span, Token, tokens_in
from fastmlp.inference._tag_decoding import Sentences
from fastmlp.inference._tag_predictor import TagPredictor
from fastmlp.io._annotations.aligning import Aligner
from fastmlp.io._annotations.cut_texts import CutText, cut_alike, cut_for_scoring
from fastmlp.io._annotations.offsets import CHARACTERS
from fastmlp.io._annotations.tag_names import check_tags
from fastmlp.io._annotations.tokenizer import Tokenizer
from fastmlp.models._model import TaskModel, decoder_attribute
from fastmlp.network._labels import Array
from fastmlp.training.tagger._calibration import Tagged
from fastmlp.training.tagger._gradient_case import tagger_case
from fastmlp.training.tagger._training import TaggerSettings, fit_tagger


def _aligned(texts: list[Any], spans: Any, tokenizer: Tokenizer | None) -> Tagged:
    texts, spans = read_texts(texts), as_rows(spans, "tags", '[[(0, 3, "PER")], []]')
    if len(texts) != len(spans):
        raise ValueError(f"there are {len(texts):,} texts and {len(spans):,} lists of spans")
    aligner = Aligner(tokenizer)
    places = (f"text {number}" for number in range(len(texts)))
    # In a program, offsets are a string's indices unless the spans show otherwise.
    aligner.add_texts(zip(texts, spans, places, strict=True), default=CHARACTERS)
    aligner.finish()
    return aligner.sentences, aligner.tags


def _read_tagged(sentences: Any, tags: Any, tokenizer: Tokenizer | None = None) -> Tagged:
    """Check a user's data. `tokenizer` is that of a fitted tagger which is to be scored on them."""
    sentences = as_rows(sentences, "sentences", '[["One", "sentence"], ["Another"]]')
    if tags is None and sentences:
        if not all(isinstance(row, tuple | list) and len(row) == 2 for row in sentences):
            raise TypeError("give tags, or else pairs of a text and its spans")
        sentences, tags = map(list, zip(*sentences, strict=True))
    if sentences and isinstance(sentences[0], str):
        sentences, tags = _aligned(sentences, tags, tokenizer)
    given = sentences
    sentences = read_features(read_sentences(given, "sentences"))
    tags = read_sentences(tags, "tags")
    if len(sentences) != len(tags):
        raise ValueError(f"there are {len(sentences):,} sentences and {len(tags):,} lists of tags")
    for number, (tokens, sentence) in enumerate(zip(sentences, tags, strict=True)):
        if len(tokens) != len(sentence):
            raise ValueError(f"sentence {number} has {len(tokens)} tokens and {len(sentence)} tags")
    if not number_tokens(sentences, 0)[0]:
        raise ValueError("there are no tokens")
    check_tags(
        Counter(tag for sentence in tags for tag in sentence if isinstance(tag, str)),
        lambda tag: f"sentence {next(n for n, sentence in enumerate(tags) if tag in sentence)}",
    )
    # Tokens that were cut from an annotated text must go on remembering it.
    pairs = zip(given, sentences, strict=True)
    sentences = [
        row if isinstance(row, CutText) and row == sentence else sentence for row, sentence in pairs
    ]
    return sentences, tags


def _scores(
    model: TagPredictor, sentences: Sentences, tags: Sentences, n_jobs: Any
) -> dict[str, float]:
    sentences, tags = cut_for_scoring(sentences, tags, model.tokenizer())
    found = model.predict(sentences, n_jobs)
    return tagging_scores(tags, found, model.decoder.span_types is not None)


def _main_score(model: TagPredictor, sentences: Sentences, tags: Sentences, n_jobs: Any) -> float:
    scores = _scores(model, sentences, tags, n_jobs)
    return scores.get("f1", scores["accuracy"])


@dataclass(repr=False, eq=False)
class WindowTagger(TaskModel[TagPredictor], TaggerSettings):
    """Tags each token from the embeddings of the words, affixes and shapes around it.

    Tags such as ``B-PER`` and ``O`` mark spans, and are decoded to valid sequences in the data's
    own scheme. It also takes any other tags, such as parts of speech.

    Parameters
    ----------
    window : int or "auto", default="auto"
        Tokens seen on each side. "auto" is 2, or 4 if words are cut into letters, as Thai's are.
    hidden_layer_sizes : sequence of int, default=(192,)
        ReLU units in each hidden layer.
    vector_size : int, default=48
        The size of the learned word embeddings.
    embeddings : KeyedVectors, path or str, optional
        Word vectors, or the name or folder of a pretrained model, used beside the learned ones.
    freeze_embeddings : bool, default=False
        Whether those stay as they are.
    dropout : float or sequence of float, default=0.2
        The chance that a hidden unit is left out in training: one rate, or one for each layer.
    input_dropout : float, default=0.3
        The chance that an element of an embedding is left out in training.
    initialization : {"uniform", "normal"}, default="uniform"
        Whether the first weights and embeddings are uniform or Gaussian, as in `MLPClassifier`.
    initialization_std : float, optional
        The standard deviation for "normal". By default, it matches each layer's uniform weights.
    learning_rate_init : float, default=0.003
        Adam's first rate, which falls to zero.
    batch_size, max_iter : int or "auto", default="auto"
        Tokens in a step, and epochs. "auto" follows the amount of data.
    alpha : float, default=0
        The L2 penalty, as in `MLPClassifier`.
    crf : bool or "auto", default="auto"
        Whether to learn which tag follows which, as a linear-chain CRF. "auto" does so for up to
        400 tags, or fewer than 100 types of span.
    early_stopping : bool, default=True
        Whether validation data, if `fit` is given any, stop training and choose the epoch to keep.
    n_iter_no_change : int or "auto", default="auto"
        Training stops after more than this many epochs without a higher validation score. "auto"
        is a quarter of the epochs, from 3 to 10.
    random_state : int or RandomState, optional
        With one thread, a seed repeats the result exactly.
    verbose : bool, default=False
        Whether to print each epoch's losses, and show a progress bar on a terminal or in a
        notebook.
    n_jobs : int, optional
        Threads. None means one, and -1 every usable core.

    Attributes
    ----------
    classes_ : ndarray
        The tags of the training data.
    span_types_ : list of str or None
        The types of span, if the tags mark spans.
    loss_curve_, validation_loss_curve_ : list of float
        Each epoch's losses. The second is None without validation data.
    validation_scores_ : list of float or None
        Each epoch's `score` on the validation data.
    n_iter_ : int
        The epochs that the final weights were trained for.

    Examples
    --------
    >>> sentences = [["Ada", "Lovelace", "wrote"], ["we", "met", "Alan", "Turing"]]
    >>> tags = [["B-PER", "I-PER", "O"], ["O", "O", "B-PER", "I-PER"]]
    >>> WindowTagger(random_state=0).fit(sentences, tags).extract("we met Ada Lovelace")
    [Span(text='Ada Lovelace', label='PER', start=7, end=19)]
    """

    _saved_as = "WindowTagger"
    classes_ = decoder_attribute("classes", lambda _, classes: np.asarray(classes))
    span_types_ = decoder_attribute("span_types")

    def fit(
        self, sentences: Any, tags: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train. If this fails or is interrupted, an earlier model is kept.

        Parameters
        ----------
        sentences : iterable of list, or of str
            Each sentence's tokens, or raw texts. Without `tags`, pairs of these and their tags.
            A token is a string, or a dict of features as CRFsuite takes them, with the token
            itself under "word": ``{"word": "Ada", "pos": "NNP", "in_gazetteer": True}``.
        tags : iterable of list
            A tag for each token. For a raw text, its spans as ``(start, end, label)``, or in any
            form that `fastmlp.io.read_spans` takes; those that do not fit are reported as there.
            Offsets are the string's indices, unless another unit clearly fits the words better.
        X_val, y_val : optional
            More sentences and tags, on which each epoch is scored and confidence is calibrated.
            They are never learned.

        Returns
        -------
        self
        """
        return self._fit(sentences, tags, X_val, y_val, curve_only=False)

    def _fit(self, sentences: Any, tags: Any, X_val: Any, y_val: Any, curve_only: bool) -> Self:
        data = cut_alike(*_read_tagged(sentences, tags))
        refuse_tags(*data)
        held = None if X_val is None and y_val is None else _read_tagged(X_val, y_val)
        with exclusively(self, "fit"):
            predictor, history, scores = fit_tagger(
                self._settings(TaggerSettings), data, held, _main_score, curve_only
            )
            self._keep(predictor, history, n_iter_=history.epochs_kept, validation_scores_=scores)
        return self

    def __fastmlp_gradient_case__(
        self, seed: int, sentences: Any, tags: Any = None
    ) -> GradientCase:
        """Return a batch and the compiled step on it, for `check_gradients`."""
        fitted = self._predictor
        data = _read_tagged(sentences, tags, fitted.tokenizer() if fitted else None)
        return tagger_case(self._settings(TaggerSettings), fitted, data, seed)

    def fit_split(
        self,
        whole: TaggedSentences,
        training: TaggedSentences,
        held: TaggedSentences | None,
        refit: bool,
    ) -> Self:
        """Fit for `fastmlp.train`, and return a copy that has learned only the `training` rows.

        With `refit`, this model is then fitted on the `whole` data.

        :meta private:
        """
        X_val, y_val = (held.sentences, held.tags) if held else (None, None)
        # If the held rows chose the epoch or the calibration, their scores would be too high.
        self._fit(training.sentences, training.tags, X_val, y_val, curve_only=True)
        scored = copy(self)
        if refit:
            self.fit(whole.sentences, whole.tags)
        return scored

    def predict(self, sentences: Any, *, min_confidence: float | None = None) -> Sentences:
        """Tag sentences.

        Parameters
        ----------
        sentences : iterable of list
            Each sentence's tokens, with features if `fit` was given any.
        min_confidence : float, optional
            Give all spans with at least this probability, in place of the likeliest sequence's.
            A low minimum finds more of them, and a high one fewer and surer ones.
            If tags do not mark spans, one that is less likely becomes None.

        Returns
        -------
        list of list
            A tag for each token.
        """
        return list(self.predictor_.predict(sentences, min_confidence=min_confidence))

    def predict_proba(self, sentences: Any) -> list[Array]:
        """Estimate each tag's probability, for each token.

        Parameters
        ----------
        sentences : iterable of list
            Each sentence's tokens, with features if `fit` was given any.

        Returns
        -------
        list of ndarray of shape (n_tokens, n_classes)
            Columns are in the order of ``classes_``.
        """
        return list(self.predictor_.predict_proba(sentences))

    def hidden_activations(self, sentences: Any, layer: int = -1) -> list[Array]:
        """Return a hidden layer's outputs in prediction, as a vector for each token in its window.

        Parameters
        ----------
        sentences : iterable of list
            Each sentence's tokens, with features if `fit` was given any.
        layer : int, default=-1
            An index into `hidden_layer_sizes`: 0 is the first hidden layer, and -1 the last.

        Returns
        -------
        list of float32 ndarray of shape (n_tokens, n_units)

        Raises
        ------
        ValueError
            If the model has no such layer.
        """
        return list(self.predictor_.hidden_activations(sentences, layer))

    def choose_min_confidence(
        self,
        sentences: Any,
        tags: Any = None,
        *,
        precision: float | None = None,
        recall: float | None = None,
        coverage: float | None = None,
    ) -> float:
        """Find the `min_confidence` that meets one goal, on data that the model has not learned.

        Parameters
        ----------
        sentences, tags
            As in `fit`.
        precision, recall : float, optional
            That of the spans or, if tags do not mark spans, of the tokens.
        coverage : float, optional
            How many are to be given, as a share of those that it gives without a minimum.

        Returns
        -------
        float

        Raises
        ------
        ValueError
            If no minimum meets the goal. The message says what can be had.
        """
        goal, model = Goal.among(precision, recall, coverage), self._fitted()
        judge = TagJudge(model, self.n_jobs)
        judge.add(*_read_tagged(sentences, tags, model.tokenizer()))
        return judge.confidences().min_confidence(goal)

    def evaluate(self, sentences: Any, tags: Any) -> dict[str, float]:
        """Score the tagger, as seqeval does. Spans given by offsets must be found exactly.

        Parameters
        ----------
        sentences, tags
            As in `fit`.

        Returns
        -------
        dict
            The tokens' "accuracy" and, if tags mark spans, their "precision", "recall" and "f1".
        """
        model = self._fitted()
        return _scores(model, *_read_tagged(sentences, tags, model.tokenizer()), self.n_jobs)

    def score(self, sentences: Any, tags: Any) -> float:
        """Return the span F1 if tags mark spans, or else the token accuracy.

        Parameters
        ----------
        sentences, tags
            As in `fit`.

        Returns
        -------
        float
        """
        model = self._fitted()
        return _main_score(model, *_read_tagged(sentences, tags, model.tokenizer()), self.n_jobs)

    def tokenize(self, text: str) -> list[list[Token]]:
        """Cut a raw text as `extract` does. Before a fit, this is the standard way.

        A tagger that is trained on such tokens goes on cutting text in that way, but keeps only
        those kinds of whitespace that they have.

        Parameters
        ----------
        text : str
            Any number of sentences.

        Returns
        -------
        list of list of Token
            Each sentence's named tuples of `text`, and the character offsets `start` and `end`.
        """
        fitted = self._predictor
        return tokens_in(text, fitted.tokenizer() if fitted else Tokenizer())

    def extract(self, text: str, *, min_confidence: float | None = None) -> list[Span]:
        """Find the labelled spans of a raw text. If tags do not mark spans, each token is one.

        Parameters
        ----------
        text : str
            Any number of sentences. It is cut into tokens in the way of the training data.
        min_confidence : float, optional
            As in `predict`.

        Returns
        -------
        list of Span
            Named tuples of `text`, `label`, and the character offsets `start` and `end`. Each also
            has the attribute `confidence`.
        """
        return self.predictor_.extract(text, min_confidence=min_confidence)
