"""The text encoder."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from fastmlp._util.checks import check_flag, warn
from fastmlp._util.cores import count_jobs
from fastmlp._util.gradient_case import GradientCase
from fastmlp._util.signals import exclusively
from fastmlp.data._inputs import read_texts
from fastmlp.io._formats.model_file import Tensors
from fastmlp.models._model import TextEstimator
from fastmlp.network._settings import draw_seed, is_auto
from fastmlp.pretrained._mean_vectors import Encoding
from fastmlp.pretrained._opening import open_embeddings
from fastmlp.pretrained._teacher import open_teacher
from fastmlp.training._text_settings import TextSettings
from fastmlp.training.unlabelled._imitation import Imitation, imitate, imitation_case

# The attributes that may hold what encodes, and their classes. An encoder has at most one.
_ENCODINGS: dict[str, Any] = {"_encoding": Encoding, "_imitation": Imitation}


@dataclass(repr=False, eq=False)
class TextEncoder(TransformerMixin, TextEstimator):  # type: ignore[misc]
    """Turns each text into one vector, for search and clustering.

    A text's vector is the mean of its tokens' vectors. It needs no `fit`, but that makes the
    vectors tell your texts apart better. With a `teacher`, `fit` instead trains a small network to
    give the teacher's vectors, which holds only for texts like those that it was fitted on.

    Parameters
    ----------
    embeddings : str, path, KeyedVectors or Word2Vec
        The name of a model on the Hugging Face Hub, or its folder; or word vectors, or their file.
        With a teacher it may be None, and the encoder then reads only n-grams.
    teacher : str, path or callable, optional
        A sentence encoder with ONNX weights, on the Hugging Face Hub or in a folder, or a function
        from a list of texts to their vectors. Only `fit` uses it.
    normalize : bool or "auto", default="auto"
        Whether vectors have a length of 1. With "auto" they do, unless the encoder is not fitted
        and a Model2Vec model's settings say otherwise, or the teacher's vectors do not.
    random_state : int or RandomState, optional
        With one thread, a seed repeats a fit with a teacher exactly.
    n_jobs : int or None, default=-1
        Threads. None means one, and -1 every usable core.

    Attributes
    ----------
    vector_size : int
        The length of a row.
    agreement_ : float
        After a fit with a teacher, the mean cosine of the two's vectors for held-out texts. The
        mean vector is subtracted from both first, so an encoder that has learned nothing gets 0.

    Examples
    --------
    >>> from fastmlp import KeyedVectors
    >>> vectors = KeyedVectors(2)
    >>> vectors.add_vectors(["cat", "dog"], [[1, 0], [0, 1]])
    >>> TextEncoder(vectors, normalize=False).encode(["Cat, dog!", "cat"]).tolist()
    [[0.5, 0.5], [1.0, 0.0]]
    """

    embeddings: Any
    _: KW_ONLY
    teacher: Any = None
    normalize: bool | str = "auto"
    random_state: Any = None
    n_jobs: int | None = -1

    _saved_as, _format_version, _also_saved = "TextEncoder", 2, tuple(_ENCODINGS)

    def __sklearn_is_fitted__(self) -> bool:
        return self.teacher is None or self._has_learned()

    def _has_learned(self) -> bool:
        found: Encoding | None = vars(self).get("_encoding")
        return "_imitation" in vars(self) or (found is not None and found.centre is not None)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.requires_fit = self.teacher is not None
        return tags

    def _current(self) -> Encoding | Imitation:
        """Return the fitted encoding, or else that of the setting, which is read only once."""
        imitation: Imitation | None = vars(self).get("_imitation")
        if imitation:
            return imitation
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TextEncoder has not learned from its teacher yet; call fit")
        found: Encoding | None = vars(self).get("_encoding")
        if found is None or not (found.centre is not None or found.is_from(self.embeddings)):
            found = self._encoding = Encoding.open(self.embeddings)
        return found

    @property
    def vector_size(self) -> int:
        """The length of a row."""
        return self._current().width

    def fit(self, texts: Any, y: Any = None) -> Self:
        """Learn to weigh tokens by their rarity in these texts, and to subtract their mean vector.

        With a teacher, learn its vectors for these texts instead.

        Parameters
        ----------
        texts : iterable of str, or data frame
            Texts like those that are to be encoded. A frame's columns are joined.
        y : ignored

        Returns
        -------
        self
        """
        if len(texts := read_texts(texts)) < 2:
            raise ValueError("fit needs at least two texts, since it subtracts their mean")
        with exclusively(self, "fit"):
            learn = self._weighed if self.teacher is None else self._taught
            draft = self._draft(resume=False)
            draft.__dict__.update(learn(texts, count_jobs(self.n_jobs)))
            self._publish(draft)
        return self

    def _weighed(self, texts: list[str], workers: int) -> dict[str, Any]:
        found: Encoding | None = vars(self).get("_encoding")
        if found is None or not found.is_from(self.embeddings):
            found = Encoding.open(self.embeddings)
        return {"_encoding": found.fitted(texts, workers)}

    def _taught(self, texts: list[str], workers: int) -> dict[str, Any]:
        # The table is opened first, so that a mistake in its name shows before the teacher's work.
        table = None if self.embeddings is None else open_embeddings(self.embeddings)
        settings, teacher = (
            TextSettings(embeddings=table, n_jobs=workers),
            open_teacher(self.teacher, workers),
        )
        rng = np.random.default_rng(draw_seed(self.random_state))
        imitation, agreement = imitate(texts, teacher, settings, rng)
        return {"_imitation": imitation, "agreement_": agreement}

    def encode(self, texts: Any) -> NDArray[np.float32]:
        """Give each text's vector. One with no known token gets zeros.

        Parameters
        ----------
        texts : str, iterable of str, or data frame
            The texts. A frame's columns are joined.

        Returns
        -------
        ndarray of shape (n_texts, vector_size)
            For a single string, one vector.
        """
        if isinstance(texts, str):
            return np.asarray(self.encode([texts])[0])
        texts, workers, encoding = read_texts(texts), count_jobs(self.n_jobs), self._current()
        normalize = encoding.normalize
        if not is_auto(self.normalize):
            normalize = check_flag("normalize", self.normalize)
        vectors, n_blank = encoding.vectors(texts, normalize, workers)
        if 2 * n_blank > len(texts) and (n_blank := n_blank - texts.count("")):
            warn(
                f"{n_blank:,} of {len(texts):,} texts have no known token, and their vectors are 0"
            )
        return vectors

    def transform(self, texts: Any) -> NDArray[np.float32]:
        """Do as `encode` does for a list, in a scikit-learn pipeline.

        Parameters
        ----------
        texts : iterable of str, or data frame
            The texts.

        Returns
        -------
        ndarray of shape (n_texts, vector_size)
        """
        return self.encode(read_texts(texts))

    def fit_transform(self, texts: Any, y: Any = None) -> NDArray[np.float32]:
        """Call `fit`, and then `transform`.

        Parameters
        ----------
        texts, y
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_texts, vector_size)
        """
        texts = read_texts(texts)  # an iterator can be read only once
        return self.fit(texts).encode(texts)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Name the columns.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str
        """
        return np.array([f"textencoder{n}" for n in range(self.vector_size)], object)

    def __fastmlp_gradient_case__(self, seed: int, texts: Any) -> GradientCase:
        """Return a batch and the compiled step on it, for `check_gradients`."""
        fitted: Imitation | None = vars(self).get("_imitation")
        if fitted is None and self.teacher is None:
            raise ValueError(
                "a TextEncoder without a teacher only averages vectors, so it has no gradient to "
                "check"
            )
        return imitation_case(fitted, read_texts(texts), self.embeddings, seed)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {name: state[name].to_plain() for name in _ENCODINGS if name in state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(self._attributes_from_plain(state))

    def _to_plain(self) -> tuple[dict[str, Any], Tensors]:
        if self.__sklearn_is_fitted__():
            self._current()  # the file holds the table, so that it works offline
        return super()._to_plain()

    def _attribute_to_plain(self, name: str) -> Any:
        value = super()._attribute_to_plain(name)
        return value.to_plain() if name in _ENCODINGS else value

    @classmethod
    def _attributes_from_plain(cls, fitted: dict[str, Any]) -> dict[str, Any]:
        found = (name for name in _ENCODINGS if name in fitted)
        return fitted | {name: _ENCODINGS[name].from_plain(fitted[name]) for name in found}
