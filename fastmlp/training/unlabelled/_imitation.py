"""Learns a teacher's vectors for one corpus: a text regressor of their principal components."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastmlp._util.display import progress_bar
from fastmlp._util.gradient_case import GradientCase
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._targets import Targets
from fastmlp.inference import _predictor_file
from fastmlp.inference._text_predictor import ValuePredictor
from fastmlp.io._formats.estimator_file import fields_from_plain, fields_to_plain
from fastmlp.network._labels import Array, Floats, TargetScaler
from fastmlp.pretrained._opening import principal_axes
from fastmlp.pretrained._pool import unit_rows
from fastmlp.pretrained._teacher import Teacher
from fastmlp.training._gradient_case import text_case
from fastmlp.training._text_fit import TextFit
from fastmlp.training._text_settings import TextSettings
from fastmlp.training.unlabelled._student import scorer_of

# This many principal components are learned. Tuned on banking77's and CLINC150's training texts.
_COMPONENTS = 128
# The teacher's vectors are held for this many texts at a time. The first ones give the components.
_TEXTS_AT_ONCE = 10_000
# This fraction of the texts is held out to measure the agreement, and is learned afterwards.
_HELD_FRACTION = 0.1
# At most about this many texts are held out.
_MOST_HELD = 1000
# Fewer different texts than this leave too few to hold out.
_LEAST_TEXTS = 20
# The width of the hidden layer, which must exceed the number of components. Dropout only blurs the
# components, so it is not used. Tuned on the same texts as the number of components.
_HIDDEN_UNITS = 256


@dataclass(frozen=True, eq=False)
class Imitation:
    """A text's vector is ``centre + scores @ axes``. `normalize` is whether the teacher's were."""

    predictor: ValuePredictor
    axes: Floats
    centre: Floats
    normalize: bool

    @property
    def width(self) -> int:
        """The length of a vector."""
        return len(self.centre)

    def vectors(self, texts: list[str], normalize: bool, workers: int) -> tuple[Floats, int]:
        """Return a row for each text, and how many are zeros since nothing in them is known."""
        n_blank = 0

        def decode(scores: Array) -> Floats:
            nonlocal n_blank
            rows = scores.astype(np.float32) @ self.axes + self.centre
            rows[is_blank := (scores == self.predictor.prior).all(axis=1)] = 0
            n_blank += int(is_blank.sum())
            return unit_rows(rows) if normalize else rows

        return self.predictor.filled(decode, texts, workers), n_blank

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file or a pickle holds."""
        return fields_to_plain(self) | {"predictor": _predictor_file.to_plain(self.predictor)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        predictor = _predictor_file.restore({"_predictor": plain["predictor"]})["_predictor"]
        imitation: Self = fields_from_plain(cls, plain | {"predictor": predictor})
        imitation.vectors(["a"], True, 1)  # checks that the parts fit
        return imitation


def _student_settings(settings: TextSettings) -> TextSettings:
    settings = replace(settings, early_stopping=False, linear=False)
    return replace(settings, hidden_layer_sizes=(_HIDDEN_UNITS,), dropout=0)


def imitation_case(
    fitted: Imitation | None, texts: list[str], embeddings: Any, seed: int
) -> GradientCase:
    """Return a batch for `check_gradients`.

    Its targets are random. Any serve as well as the teacher's, and a loaded encoder may have none.
    """
    if not texts:
        raise ValueError("there are no texts")
    rng = np.random.default_rng(seed)
    width = len(fitted.axes) if fitted else _COMPONENTS
    targets = Targets("squared", width, rng.standard_normal((_LEAST_TEXTS, width), np.float32))
    data = Dataset.in_memory(TextRows.of(texts, np.arange(len(texts)) % _LEAST_TEXTS), rng)
    settings = _student_settings(TextSettings(embeddings=embeddings))
    return text_case(settings, fitted.predictor if fitted else None, data, targets, seed)


def imitate(
    texts: list[str], teacher: Teacher, settings: TextSettings, rng: np.random.Generator
) -> tuple[Imitation, float]:
    """Return an imitation, and its mean cosine with the teacher on texts that it had not learned.

    The mean vector is taken from both first. With some teachers, every cosine is otherwise near 1.
    """
    texts = [text for text in dict.fromkeys(texts) if text.strip()]
    if len(texts) < _LEAST_TEXTS:
        raise ValueError(
            f"fit needs at least {_LEAST_TEXTS} different texts to learn a teacher's vectors, and "
            f"has {len(texts)}"
        )
    texts = [texts[n] for n in rng.permutation(len(texts))]
    components, lengths = [], []
    with progress_bar(None, "teacher", len(texts), "texts") as advance:
        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            vectors: Array = teacher.vectors(texts[at : at + _TEXTS_AT_ONCE], advance)
            vectors = vectors.astype(np.float64)  # The squares of large numbers may overflow.
            if not at:
                centre = vectors.mean(axis=0)
                axes = principal_axes(vectors, _COMPONENTS)
                normalize = np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-2)
                if not (vectors != vectors[0]).any():
                    raise ValueError("the teacher gives every text the same vector")
                # All components share one scale, so that the minor ones count for less in the loss.
                scale = ((vectors - centre) @ axes).std()
            centred = (vectors - centre) / scale
            components.append((centred @ axes).astype(np.float32))
            lengths.append(np.linalg.norm(centred, axis=1))
    targets = Targets("squared", axes.shape[1], np.concatenate(components))

    data = Dataset([TextRows.of(texts, np.arange(len(texts)))])
    training, held = data.split(_HELD_FRACTION, _MOST_HELD, lambda _: None, rng)
    fit = TextFit(_student_settings(settings), data, training, targets, None, rng)
    fit.run()
    agreement = np.nan  # if all the texts are near copies of each other
    if len(held):
        products = unit_rows(scorer_of(fit)(held.texts)) * targets.values[held.codes]
        agreement = np.mean(products.sum(axis=1) / (np.concatenate(lengths)[held.codes] + 1e-30))
        fit.take_in(held)

    ones = np.ones(targets.width)
    unscaled = TargetScaler(0 * ones, ones, np.outer([-np.inf, np.inf], ones), False)
    predictor = ValuePredictor(fit.featurizer, fit.finished()[0], unscaled, fit.blank_scores)
    rows = np.ascontiguousarray(scale * axes.T, np.float32)
    return Imitation(predictor, rows, centre.astype(np.float32), bool(normalize)), float(agreement)
