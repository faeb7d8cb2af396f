"""The interface that every fitted model implements: text models, taggers and fastText's models.

Nothing here, or in any implementation, needs scikit-learn or SciPy.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from fastmlp._native.grams import Texts
from fastmlp._util.public import public
from fastmlp.data._inputs import Origin, read_batch
from fastmlp.features._featurizer import Featurizer
from fastmlp.io._annotations.tokenizer import Tokenizer
from fastmlp.io._files.source import LABEL_PREFIX
from fastmlp.network._labels import Array
from fastmlp.network._network import Network

if TYPE_CHECKING:
    from fastmlp.inference._linear_weights import LinearWeights

Features = TypeVar("Features", bound=Featurizer)
Decoder = TypeVar("Decoder")
Ranking = list[tuple[Any, float]]  # labels or words with a number each, the largest first
AnyTexts = list[str] | Texts


def run_of(texts: AnyTexts, cut: slice) -> Texts:
    """Return some consecutive texts as UTF-8."""
    if isinstance(texts, Texts):
        return texts.between(cut.start, cut.stop)
    return Texts.of(texts[cut])


class Likeliest(NamedTuple):
    """Each text's top labels (`numbers`), their `confidences`, and other `wanted` probabilities.

    `wanted` has a column for each label that the caller asked about. A fastText model can return
    fewer top labels than were asked for, and the missing numbers are then -1.
    """

    numbers: Array
    confidences: Array
    wanted: Array

    def rankings(self, classes: Array) -> list[Ranking]:
        """Return each text's labels with their probabilities."""
        counts = (self.numbers >= 0).sum(axis=1).tolist()
        rows = zip(classes[self.numbers].tolist(), self.confidences.tolist(), counts, strict=True)
        return [list(zip(labels[:n], values[:n], strict=True)) for labels, values, n in rows]


class _SpanFields(NamedTuple):
    text: str
    label: Any
    start: int
    end: int


@public
class Span(_SpanFields):
    """A labelled part of a text: ``text == whole[start:end]``.

    Its `confidence` is the probability of just those ends and that label. That is an attribute
    beside the tuple, which unpacks into four values.
    """

    confidence: float | None = None


@public
class Token(NamedTuple):
    """A token of a text: ``text == whole[start:end]``."""

    text: str
    start: int
    end: int


def tokens_in(text: Any, tokenizer: Tokenizer) -> list[list[Token]]:
    """Return each sentence's tokens."""
    if not isinstance(text, str):
        raise TypeError(f"tokenize takes one string, not a {type(text).__name__}")
    return [[Token(text[a:b], a, b) for a, b in places] for places in tokenizer.sentences(text)]


class BasePredictor:
    """A fitted model. It is immutable, so any number of threads may use it.

    Each subclass implements the methods that make sense for it. The others raise an
    `AttributeError` that names the `kind`. The public `Predictor` wraps one of these.
    """

    task: ClassVar[str]  # "classify", "regress" or "tag"
    kind: ClassVar[str]  # what the user calls the model
    label_prefix = LABEL_PREFIX  # what marks a label in the lines of a labelled file

    def _lacks(self, name: str) -> AttributeError:
        return AttributeError(f"this Predictor serves a {self.kind}, which has no {name}")

    def offers(self, method: str) -> bool:
        """Return whether this kind of model implements a method."""
        return getattr(type(self), method) is not getattr(BasePredictor, method)

    @property
    def classes(self) -> Array:
        """The labels or tags, in order."""
        raise self._lacks("classes_")

    def read(self, inputs: Any, origin: Origin) -> Any:
        """Check a user's inputs, and return them as the other methods take them."""
        return read_batch(inputs, origin)

    def predict(
        self, inputs: Any, n_jobs: int | None = None, min_confidence: float | None = None
    ) -> Any:
        """Return predictions in the form that was fitted, except those under `min_confidence`."""
        raise NotImplementedError

    def probabilities(self, inputs: Any, n_jobs: int | None) -> Any:
        """Return the probability of each class, for each text or token."""
        raise self._lacks("predict_proba")

    def decisions(self, texts: AnyTexts, n_jobs: int | None) -> Array:
        """Return a classifier's scores, with the meaning of scikit-learn's decision function."""
        raise self._lacks("decision_function")

    def hidden_activations(self, inputs: Any, layer: int, n_jobs: int | None) -> Any:
        """Return a hidden layer's outputs, for each text or token."""
        raise self._lacks("hidden_activations")

    def word_vectors(self, words: list[str], n_jobs: int | None) -> Array:
        """Return the learned vector of each word, or zeros for one that the model does not know."""
        raise self._lacks("word_vectors")

    def likeliest(
        self, texts: AnyTexts, k: int | None, wanted: Sequence[int], n_jobs: int | None
    ) -> Likeliest:
        """Return each text's `k` likeliest labels, or one, and the probabilities of `wanted`."""
        raise self._lacks("predict_top_k")

    def ranked(
        self, texts: AnyTexts, k: int | None, n_jobs: int | None, min_confidence: Any = None
    ) -> list[Ranking]:
        """Return each text's `k` likeliest labels with their probabilities.

        If `k` is None, the predicted labels are returned. For a multilabel model with a
        `min_confidence`, those are the labels that reach it.
        """
        raise self._lacks("predict_top_k")

    def choices(
        self,
        collect: Callable[[list[list[int]], Array], None],
        texts: list[str],
        n_jobs: int | None,
    ) -> None:
        """Hand `collect` each slice's chosen labels, by their numbers, and all probabilities."""
        raise self._lacks("labels")

    def explain(self, text: str, which: Any, top: int, n_jobs: int | None) -> Ranking:
        """Return the words that moved the score of a label or a target most, and by how much."""
        raise self._lacks("explain")

    def tokenizer(self) -> Tokenizer:
        """Return what cuts raw text into the tokens that are tagged."""
        raise self._lacks("tokenize")

    def extract(
        self, texts: list[str], n_jobs: int | None = None, min_confidence: float | None = None
    ) -> list[list[Span]]:
        """Return each raw text's spans."""
        raise self._lacks("extract")


@dataclass(frozen=True, eq=False)
class NetworkPredictor(BasePredictor, Generic[Features, Decoder]):
    """A featurizer, one of our networks, and the decoding of its scores."""

    featurizer: Features
    network: Network
    decoder: Decoder
    prior: Array | None = None  # a text model's best constant scores, which format 1 lacks
    linear: "LinearWeights | None" = None  # whose scores a text model adds to its network's
