"""The tagger."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import KW_ONLY, astuple, dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._cores import count_jobs
from fastmlp._native.network import Examples, decode_spans
from fastmlp._native.tokens import number_tokens
from fastmlp.network._design import Design
from fastmlp.network._fitting import all_or_nothing
from fastmlp.network._labels import class_numbers, label_vector
from fastmlp.network._settings import draw_seed
from fastmlp.tasks import _tagger_network as network
from fastmlp.tasks._model import MAX_WEIGHTS, TaskModel, as_rows
from fastmlp.tasks._raw_text import sentences_in
from fastmlp.tasks._spans import SpanScheme, marks_spans, spans_in, tagging_scores
from fastmlp.tasks._token_features import Lexicon, keys_of, windows
from fastmlp.tasks._vectors import fold, pretrained

Sentences = list[list[Any]]

_TOKENS_AT_ONCE = 100_000


class Span(NamedTuple):
    """A labelled part of a text: ``text == whole[start:end]``."""

    text: str
    label: Any
    start: int
    end: int


def _read(rows: Any, name: str) -> Sentences:
    rows = as_rows(rows, name, '[["One", "sentence"], ["Another"]]')
    for number, row in enumerate(rows):
        if isinstance(row, str | bytes) or not np.iterable(row):
            advice = "; extract takes raw text" * (name == "sentences")
            raise ValueError(f"row {number} of {name} is {row!r:.40}, not a list{advice}")
    return [row if type(row) is list else list(row) for row in rows]


def _read_tagged(sentences: Any, tags: Any) -> tuple[Sentences, Sentences]:
    sentences, tags = _read(sentences, "sentences"), _read(tags, "tags")
    if len(sentences) != len(tags):
        raise ValueError(f"there are {len(sentences):,} sentences and {len(tags):,} lists of tags")
    for number, (tokens, own) in enumerate(zip(sentences, tags, strict=True)):
        if len(tokens) != len(own):
            raise ValueError(f"sentence {number} has {len(tokens)} tokens and {len(own)} tags")
    if not number_tokens(sentences, 0)[0]:
        raise ValueError("there are no tokens")
    return sentences, tags


def _lengths(sentences: Sentences) -> NDArray[np.int64]:
    return np.fromiter(map(len, sentences), np.int64)


@dataclass(repr=False, eq=False)
class WindowTagger(TaskModel):
    """Tags each token from the embeddings of the words, affixes and shapes around it.

    Tags such as ``B-PER`` and ``O`` mark spans, and are decoded to valid sequences in the data's
    own scheme. Any other tags, such as parts of speech, are chosen one by one.

    Parameters
    ----------
    window : int, default=2
        Tokens seen on each side.
    hidden_layer_sizes : sequence of int, default=(192,)
        ReLU units in each hidden layer.
    vector_size : int, default=48
        The size of the learned word embeddings.
    embeddings : KeyedVectors or path, optional
        Pretrained vectors, used beside the learned ones.
    freeze_embeddings : bool, default=False
        Whether those stay as they are.
    dropout, input_dropout : float, default=0.2 and 0.3
        The chance that a hidden unit, or an element of an embedding, is left out in training.
    learning_rate_init : float, default=0.003
        Adam's first rate, which falls to zero.
    batch_size, max_iter : int or "auto", default="auto"
        Tokens in a step, and epochs. "auto" follows the amount of data.
    alpha : float, default=0
        The L2 penalty, as in `MLPClassifier`.
    random_state : int or RandomState, optional
        With one thread, a seed repeats the result exactly.
    verbose : bool, default=False
        Whether to print each epoch's losses, and show a progress bar on a terminal.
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
    n_iter_ : int
        The epochs run.

    Examples
    --------
    >>> sentences = [["Ada", "Lovelace", "wrote"], ["we", "met", "Alan", "Turing"]]
    >>> tags = [["B-PER", "I-PER", "O"], ["O", "O", "B-PER", "I-PER"]]
    >>> WindowTagger(random_state=0).fit(sentences, tags).extract("we met Ada Lovelace")
    [Span(text='Ada Lovelace', label='PER', start=7, end=19)]
    """

    window: int = 2
    _: KW_ONLY
    hidden_layer_sizes: Any = (192,)
    vector_size: int = 48
    embeddings: Any = None
    freeze_embeddings: bool = False
    dropout: float = 0.2
    input_dropout: float = 0.3
    learning_rate_init: float = 0.003
    batch_size: int | str = "auto"
    max_iter: int | str = "auto"
    alpha: float = 0.0
    random_state: Any = None
    verbose: bool = False
    n_jobs: int | None = None

    _saved_as = "WindowTagger"

    def _build_reader(self) -> tuple[Lexicon, SpanScheme | None]:
        types, spelling = self.span_types_, self._features["spelling"]
        scheme = None if types is None else SpanScheme(types, spelling)
        return Lexicon(*self._features["lexicon"]), scheme

    def _examples(
        self, lexicon: Lexicon, design: Design, sentences: Sentences, labels: Any
    ) -> Examples:
        places = windows(_lengths(sentences), design.lookups[0].slots // 2)
        entries = network.window_entries(design, lexicon.rows(sentences), places)
        return Examples(len(places), None, entries, labels)

    def fit(self, sentences: Any, tags: Any, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train. If this fails or is interrupted, an earlier model is kept.

        Parameters
        ----------
        sentences : iterable of list of str
            Each sentence's tokens.
        tags : iterable of list
            A tag for each token.
        X_val, y_val : optional
            More sentences and tags, for `validation_loss_curve_`. They do not affect the model.

        Returns
        -------
        self
        """
        sentences, tags = _read_tagged(sentences, tags)
        held = None if X_val is None and y_val is None else _read_tagged(X_val, y_val)
        lengths = _lengths(sentences)
        plan = network.plan_for(self, int(lengths.sum()))
        rng = np.random.default_rng(draw_seed(self.random_state))
        with all_or_nothing(self, fresh=True):
            scheme, labels = self._learn_tags(tags, lengths)
            lexicon, vectors = self._learn_lexicon(sentences)
            n_outputs = 1 + 4 * len(scheme.types) if scheme else len(self.classes_)
            design, parameters = network.build(self, lexicon, vectors, n_outputs, rng)
            examples = self._examples(lexicon, design, sentences, labels)
            validation = self._held(lexicon, scheme, design, *held) if held else None
            watch = network.train(design, parameters, examples, lengths, validation, plan, rng)
            self.n_iter_, self.loss_curve_ = len(watch.losses), watch.losses
            self.validation_loss_curve_ = watch.validation_losses or None
            spelling = scheme.spelling.tolist() if scheme else None
            features = {"lexicon": astuple(lexicon), "spelling": spelling}
            self._keep((lexicon, scheme), features, design, parameters)
        return self

    def _learn_lexicon(self, sentences: Sentences) -> tuple[Lexicon, NDArray[np.float32] | None]:
        """Return the lexicon, and any pretrained vectors in its order."""
        tokens = Counter(chain.from_iterable(sentences))
        if self.embeddings is None:
            return Lexicon.learn(tokens, np.zeros(0, np.uint64)), None
        words, vectors = pretrained(self.embeddings, map(fold, tokens), MAX_WEIGHTS)
        keys, order = np.unique(keys_of(words)[:, 1], return_index=True)
        return Lexicon.learn(tokens, keys), vectors[order]

    def _learn_tags(
        self, tags: Sentences, lengths: NDArray[np.int64]
    ) -> tuple[SpanScheme | None, Any]:
        flat = label_vector(
            list(chain.from_iterable(tags)), np.repeat(np.arange(len(tags)), lengths), "tags"
        )
        self.classes_ = np.unique(flat)
        if len(self.classes_) < 2:
            raise ValueError(
                f"every token has the tag {self.classes_.tolist()[0]!r}; a tagger needs two"
            )
        scheme = SpanScheme.learn(tags) if marks_spans(self.classes_.tolist()) else None
        self.span_types_ = scheme.types if scheme else None
        return scheme, scheme.states(tags) if scheme else class_numbers(flat, self.classes_)

    def _held(
        self,
        lexicon: Lexicon,
        scheme: SpanScheme | None,
        design: Design,
        sentences: Sentences,
        tags: Sentences,
    ) -> tuple[NDArray[np.int64], Examples]:
        """Return the validation tokens whose tags the model has, and all as examples."""
        numbers = {tag: number for number, tag in enumerate(self.classes_.tolist())}
        labels = (
            scheme.states(tags)
            if scheme
            else np.array([numbers.get(tag, -1) for tag in chain.from_iterable(tags)], np.int32)
        )
        if labels.max() < 0:
            raise ValueError("y_val has none of the training data's tags")
        rows = np.flatnonzero(labels >= 0).astype(np.int64)
        return rows, self._examples(lexicon, design, sentences, np.maximum(labels, 0))

    def _tag(
        self, sentences: Sentences, keep_scores: bool = False
    ) -> Iterator[tuple[list[Any], NDArray[Any], NDArray[Any]]]:
        """Yield, for some sentences at a time, the tokens' tags, scores, and columns chosen."""
        (lexicon, scheme), design = self._ready
        lengths, workers = _lengths(sentences), count_jobs(self.n_jobs)
        cuts = np.flatnonzero(np.diff(lengths.cumsum() // _TOKENS_AT_ONCE)) + 1
        for start, end in pairwise([0, *cuts, len(sentences)]):
            if not lengths[start:end].any():
                continue
            rows, kinds = lexicon.look_up(sentences[start:end], start)
            kinds = kinds.take(windows(lengths[start:end], design.lookups[0].slots // 2))
            scores = network.window_scores(
                design, self._network["parameters"], rows, kinds, workers
            )
            if scheme:
                states = decode_spans(scores.copy() if keep_scores else scores, lengths[start:end])
                yield scheme.tags(states, lengths[start:end]).tolist(), scores, states
            else:
                states = scores.argmax(axis=1)
                yield self.classes_[states].tolist(), scores, states

    def predict(self, sentences: Any) -> Sentences:
        """Tag sentences.

        Parameters
        ----------
        sentences : iterable of list of str
            Each sentence's tokens.

        Returns
        -------
        list of list
            A tag for each token.
        """
        sentences = _read(sentences, "sentences")
        flat = list(chain.from_iterable(part[0] for part in self._tag(sentences)))
        return [flat[a:b] for a, b in pairwise([0, *_lengths(sentences).cumsum().tolist()])]

    def evaluate(self, sentences: Any, tags: Any) -> dict[str, float]:
        """Score the tagger, as seqeval does.

        Parameters
        ----------
        sentences, tags
            As in `fit`.

        Returns
        -------
        dict
            The tokens' "accuracy" and, if tags mark spans, their "precision", "recall" and "f1".
        """
        sentences, tags = _read_tagged(sentences, tags)
        return tagging_scores(tags, self.predict(sentences), self.span_types_ is not None)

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
        scores = self.evaluate(sentences, tags)
        return scores.get("f1", scores["accuracy"])

    def extract(self, text: str) -> list[Span]:
        """Find the labelled spans of a raw text. If tags do not mark spans, each token is one.

        Parameters
        ----------
        text : str
            Any number of sentences. It is cut into tokens in the way of the training data.

        Returns
        -------
        list of Span
            Named tuples of `text`, `label`, and the character offsets `start` and `end`.
        """
        if not isinstance(text, str):
            raise TypeError(f"extract takes one string, not a {type(text).__name__}")
        return self._extract([text])[0]

    def _extract(self, texts: list[str]) -> list[list[Span]]:
        lexicon, scheme = self._ready[0]
        sentences = [
            (n, places) for n, text in enumerate(texts) for places in sentences_in(text, lexicon)
        ]
        tags = self.predict([[texts[n][a:b] for a, b in places] for n, places in sentences])
        spans: list[list[Span]] = [[] for _ in texts]
        for (n, places), own in zip(sentences, tags, strict=True):
            found = (
                spans_in(own)
                if scheme
                else ((tag, at, at + 1) for at, tag in enumerate(own) if tag != "O")
            )
            for label, first, last in found:
                start, end = places[first][0], places[last - 1][1]
                spans[n].append(Span(texts[n][start:end], label, start, end))
        return spans
