"""The text encoder."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from fastmlp._util.checks import check_flag, warn
from fastmlp._util.cores import count_jobs
from fastmlp._util.signals import exclusively
from fastmlp.data._inputs import read_texts
from fastmlp.io._formats.model_file import Tensors
from fastmlp.models._model import TextEstimator
from fastmlp.network._settings import is_auto
from fastmlp.pretrained._mean_vectors import Encoding


@dataclass(repr=False, eq=False)
class TextEncoder(TransformerMixin, TextEstimator):  # type: ignore[misc]
    """Turns each text into one vector, for search and clustering.

    A text's vector is the mean of its tokens' vectors. It needs no `fit`, but that makes the
    vectors tell your texts apart better.

    Parameters
    ----------
    embeddings : str, path, KeyedVectors or Word2Vec
        The name of a model on the Hugging Face Hub, or its folder; or word vectors, or their file.
    normalize : bool or "auto", default="auto"
        Whether vectors have a length of 1. With "auto" they do, unless the encoder is not fitted
        and a Model2Vec model's settings say otherwise.
    n_jobs : int or None, default=-1
        Threads. None means one, and -1 every usable core.

    Attributes
    ----------
    vector_size : int
        The length of a row.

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
    normalize: bool | str = "auto"
    n_jobs: int | None = -1

    _saved_as, _format_version, _also_saved = "TextEncoder", 2, ("_encoding",)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def _has_learned(self) -> bool:
        found: Encoding | None = vars(self).get("_encoding")
        return found is not None and found.centre is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.requires_fit = False
        return tags

    def _current(self) -> Encoding:
        """Return the fitted encoding, or else that of the setting, which is read only once."""
        found: Encoding | None = vars(self).get("_encoding")
        if found is None or not (found.centre is not None or found.is_from(self.embeddings)):
            found = self._encoding = Encoding.open(self.embeddings)
        return found

    @property
    def vector_size(self) -> int:
        """The length of a row."""
        return self._current().pool.width

    def fit(self, texts: Any, y: Any = None) -> Self:
        """Learn to weigh tokens by their rarity in these texts, and to subtract their mean vector.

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
            found: Encoding | None = vars(self).get("_encoding")
            if found is None or not found.is_from(self.embeddings):
                found = Encoding.open(self.embeddings)
            self._encoding = found.fitted(texts, count_jobs(self.n_jobs))
        return self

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

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_encoding" in state:
            state["_encoding"] = state["_encoding"].to_plain()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(self._attributes_from_plain(state))

    def _to_plain(self) -> tuple[dict[str, Any], Tensors]:
        self._current()  # the file holds the table, so that it works offline
        return super()._to_plain()

    def _attribute_to_plain(self, name: str) -> Any:
        value = super()._attribute_to_plain(name)
        return value.to_plain() if name == "_encoding" else value

    @classmethod
    def _attributes_from_plain(cls, fitted: dict[str, Any]) -> dict[str, Any]:
        if "_encoding" not in fitted:
            return fitted
        return fitted | {"_encoding": Encoding.from_plain(fitted["_encoding"])}
