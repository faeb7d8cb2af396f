"""What the text classifier and the text regressor share."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import check_integer
from fastmlp._cores import count_jobs
from fastmlp._native.network import Examples
from fastmlp.network._fitting import all_or_nothing
from fastmlp.network._inputs import read_weights
from fastmlp.network._scoring import forward
from fastmlp.tasks._model import TaskModel, as_rows
from fastmlp.tasks._terms import Block
from fastmlp.tasks._text_training import Targets, TextTraining, table_entries
from fastmlp.tasks._vectors import fold
from fastmlp.tasks._words import Place, word_places

# Texts whose n-grams are held at once in prediction.
_TEXTS_AT_ONCE = 20_000
# Characters that `explain` may score. Past that, it tries only the likeliest words.
_EXPLAIN_CHARACTERS = 2_000_000

SHARED_DOCS = {
    "parameters": """\
features : {"tfidf", "embeddings"}, default="tfidf"
    Word and character n-grams, or pooled word embeddings.
hidden_layer_sizes : sequence of int or "auto", default="auto"
    ReLU units in each hidden layer. With none, the model is linear.
dropout, input_dropout : float or "auto", default="auto"
    The chance that a hidden unit, or a term, is left out of a training text.
learning_rate_init : float or "auto", default="auto"
    The rate: Adagrad's for "tfidf", and Adam's for "embeddings".
batch_size, max_iter : int or "auto", default="auto"
    Texts in a step, and the most epochs.
alpha : float, default=0
    The L2 penalty, as in `MLPClassifier`.
word_ngrams, char_ngrams : (int, int), None or "auto", default="auto"
    The shortest and longest n-grams, or None for none.
max_features : int or "auto", default="auto"
    The most terms. "auto" keeps the weights within about 100 MB.
embeddings : KeyedVectors or path, optional
    Pretrained vectors to start from.
freeze_embeddings : bool, default=False
    Whether those stay as they are.
vector_size : int, default=100
    The size of embeddings that are learned from scratch.
pooling : {"mean", "sum"}, default="mean"
    How a text's embeddings are combined.
early_stopping : bool, default=True
    Whether to hold texts out, to choose the epochs and calibrate the outputs. It needs 200 texts.
validation_fraction : float, default=0.1
    The share held out: at least 50 texts, and at most 10,000.
n_iter_no_change : int, default=3
    Training stops after more than this many epochs without a lower validation loss.
refit : bool, default=True
    Whether to train again on all texts, if more than 3% were held out.
random_state : int or RandomState, optional
    With one thread, a seed repeats the result exactly.
verbose : bool, default=False
    Whether to print each epoch's losses, and show a progress bar on a terminal.
n_jobs : int, optional
    Threads. None means one, and -1 every usable core.""",
    "attributes": """\
loss_curve_, validation_loss_curve_ : list of float
    Each epoch's losses, before any refit. The second is None if nothing was held out.
n_iter_ : int
    The epochs that the final weights were trained for.
n_terms_ : int
    The words and n-grams that the model knows.""",
}


def read_texts(texts: Any) -> list[str]:
    """Return a list of strings."""
    if type(texts) is not list:
        texts = as_rows(texts, "texts", '["one text", "another"] or a table\'s column')
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"the text in row {row} is {text!r:.60}, not a string")
    return list(texts)


@dataclass(repr=False, eq=False)
class TextModel(TaskModel):
    """Raw strings in, scores out."""

    features: str = "tfidf"
    _: KW_ONLY
    hidden_layer_sizes: Any = "auto"
    dropout: float | str = "auto"
    input_dropout: float | str = "auto"
    learning_rate_init: float | str = "auto"
    batch_size: int | str = "auto"
    max_iter: int | str = "auto"
    alpha: float = 0.0
    word_ngrams: Any = "auto"
    char_ngrams: Any = "auto"
    max_features: int | str = "auto"
    embeddings: Any = None
    freeze_embeddings: bool = False
    vector_size: int = 100
    pooling: str = "mean"
    early_stopping: bool = True
    validation_fraction: float = 0.1
    n_iter_no_change: int = 3
    refit: bool = True
    random_state: Any = None
    verbose: bool = False
    n_jobs: int | None = None

    def _read_targets(self, y: Any, weights: NDArray[Any] | None) -> Targets:
        raise NotImplementedError

    def _finish(self, training: TextTraining) -> None:
        """Take anything more from the validation rows."""

    def _build_reader(self) -> list[Block]:
        return list(map(Block.from_plain, self._features))

    def fit(self, texts: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train. If this fails or is interrupted, an earlier model is kept.

        Parameters
        ----------
        texts : iterable of str
            The texts.
        y : array-like
            Their targets; see the class.
        sample_weight : array-like of shape (n_texts,), optional
            Each text's weight.

        Returns
        -------
        self
        """
        texts = read_texts(texts)
        y = y if hasattr(y, "shape") else as_rows(y, "y", '["good", "bad"]')
        if not texts or (y.shape[:1] if hasattr(y, "shape") else (len(y),)) != (len(texts),):
            found = y.shape if hasattr(y, "shape") else len(y)
            raise ValueError(f"there are {len(texts):,} texts and {found} targets")
        self._frozen()
        with all_or_nothing(self, fresh=True):
            training = TextTraining(
                self, texts, self._read_targets(y, read_weights(sample_weight, len(texts)))
            )
            training.run()
            network, watch = training.network, training.watch
            self.loss_curve_, self.validation_loss_curve_ = (
                watch.losses,
                watch.validation_losses or None,
            )
            self.n_iter_, self.n_terms_ = training.epochs, sum(len(b.terms) for b in network.blocks)
            self._finish(training)
            plain = [block.to_plain() for block in network.blocks]
            self._keep(network.blocks, plain, network.design, network.parameters)
        return self

    def _scores(self, texts: Any) -> NDArray[np.float64]:
        (blocks, design), texts = self._ready, read_texts(texts)
        workers = count_jobs(self.n_jobs) if len(texts) > 100 else 1
        scores = np.empty((len(texts), design.layers[-1].width))
        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            part = texts[at : at + _TEXTS_AT_ONCE]
            entries = table_entries(
                design, blocks, [block.entries(part, workers) for block in blocks]
            )
            examples, parameters = Examples(len(part), None, entries), self._network["parameters"]
            scores[at : at + len(part)] = forward(design, parameters, examples, None, workers)[0]
        return scores

    def _explain(
        self, text: str, measure: Callable[[list[str]], NDArray[Any]], top: int
    ) -> list[tuple[str, float]]:
        """Return the words whose removal changes `measure` most, each with its change."""
        top = check_integer("top", top, 1)
        places: dict[str, list[Place]] = {}
        for start, end in word_places(text):
            places.setdefault(fold(text[start:end]), []).append((start, end))
        words, most = list(places), max(top, _EXPLAIN_CHARACTERS // (len(text) + 1))
        if len(words) > most:
            alone = measure([*words, ""])
            promise = np.abs(alone[:-1] - alone[-1]) * np.log([1 + len(places[w]) for w in words])
            words = [words[n] for n in np.argsort(-promise)[:most]]
        values = measure([text, *(_without(text, places[word]) for word in words)])
        changes = zip(words, (values[0] - values[1:]).tolist(), strict=True)
        return sorted((pair for pair in changes if pair[1]), key=lambda pair: -abs(pair[1]))[:top]


def _without(text: str, places: list[Place]) -> str:
    starts, ends = zip(*places, strict=True)
    return "".join(text[a:b] for a, b in zip((0, *ends), (*starts, len(text)), strict=True))
