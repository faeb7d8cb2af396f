"""What the text classifier and the text regressor share."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from fastmlp._exclusive import exclusively
from fastmlp.network._inputs import read_weights
from fastmlp.tasks._model import Fitted, TaskModel, as_rows
from fastmlp.tasks._targets import Targets
from fastmlp.tasks._text_inputs import TextSettings
from fastmlp.tasks._text_training import TextFit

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
class TextModel(TaskModel[Fitted], TextSettings):
    """Raw strings in, scores out."""

    def _read_targets(self, y: Any, weights: NDArray[Any] | None) -> tuple[Targets, Any]:
        """Return what the network is to learn, and the decoder of its scores."""
        raise NotImplementedError

    def _predictor_for(self, fit: TextFit, decoder: Any) -> Fitted:
        raise NotImplementedError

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
        with exclusively(self, "fit"):
            targets, decoder = self._read_targets(y, read_weights(sample_weight, len(texts)))
            fit = TextFit(self._settings(TextSettings), texts, targets)
            fit.run()
            predictor = self._predictor_for(fit, decoder)
            n_terms = sum(len(block.terms) for block in fit.featurizer.blocks)
            self._keep(predictor, fit.history, n_iter_=fit.epochs, n_terms_=n_terms)
        return self
