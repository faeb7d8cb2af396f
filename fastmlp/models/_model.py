"""What the text models and the tagger share."""

import os
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from fastmlp.data._inputs import as_rows, read_texts
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.estimators._publishing import Estimator
from fastmlp.inference import _predictor_file
from fastmlp.inference._predictor import NetworkPredictor
from fastmlp.inference._serving import Predictor
from fastmlp.network._monitor import History
from fastmlp.pretrained._opening import saved_setting
from fastmlp.pretrained._teacher import saved_teacher

Fitted = TypeVar("Fitted", bound=NetworkPredictor[Any, Any])

# The settings that only a fit needs, and what is saved in place of each.
_SAVED_AS = {"embeddings": saved_setting, "teacher": saved_teacher}


def decoder_attribute(field: str, convert: Any = None, absent: Any = ...) -> Any:
    """Return a fitted attribute that the decoder holds. It does not exist while it is `absent`.

    ``convert(decoder, value)`` checks a value that the user sets.
    """

    def read(self: "TaskModel[Any]") -> Any:
        if (value := getattr(self._fitted().decoder, field)) is absent:
            raise AttributeError(f"this {type(self).__name__} has no {field}_")
        return value

    def write(self: "TaskModel[Any]", value: Any) -> None:
        predictor = self._fitted()
        changes = {field: convert(predictor.decoder, value) if convert else value}
        self._predictor = replace(predictor, decoder=replace(predictor.decoder, **changes))

    return property(read, write)


class TextEstimator(Estimator):
    """An estimator with the setting `embeddings`, from which a fit copies what it needs.

    Vectors that are given as an object list their words, which are often those of the training
    texts. So a fitted estimator leaves them out of a pickle, as it does out of a file. So too
    a `teacher`, if the estimator has that setting.
    """

    embeddings: Any

    def _has_learned(self) -> bool:
        """Return whether it was fitted, and so needs `embeddings` only to be fitted again."""
        raise NotImplementedError

    def _attribute_to_plain(self, name: str) -> Any:
        value = getattr(self, name)
        return _SAVED_AS[name](value) if name in _SAVED_AS else value

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        for name in _SAVED_AS.keys() & state.keys() if self._has_learned() else ():
            if not isinstance(state[name], os.PathLike):
                state[name] = _SAVED_AS[name](state[name])
        return state

    # Copies would otherwise be made as pickles are, and lose the setting too.

    def __copy__(self) -> Self:
        return self._draft(resume=True)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        copied = memo[id(self)] = self._twin({})
        given = {name: value for name, value in vars(self).items() if name in _SAVED_AS}
        copied.__setstate__(deepcopy(self.__getstate__() | given, memo))
        return copied


class TaskModel(TextEstimator, Generic[Fitted]):
    """A front for a `NetworkPredictor`, which a fit replaces and each call reads once."""

    _format_version = 2
    _also_saved = _predictor_file.PRIVATE_PARTS
    _predictor: Fitted | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return self._predictor is not None

    def _has_learned(self) -> bool:
        return self._predictor is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _fitted(self) -> Fitted:
        if self._predictor is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        return self._predictor

    @property
    def predictor_(self) -> Predictor:
        """The fitted model as a `Predictor`, which needs no scikit-learn and never changes."""
        return Predictor(self._fitted(), getattr(self, "origin_", {}), self.n_jobs)

    def word_vectors(self, words: Any) -> KeyedVectors:
        """Look up the embeddings that the model learned for some words.

        The model stores words only as hashes, so it cannot list them. In a text model, a word's
        vector is what the word adds to the first layer when it is the whole text. With the default
        features, that combines its character n-grams, so an unseen spelling has a vector too. In a
        tagger, it is the word's embedding, then that of its shape and affixes, then any pretrained.

        Parameters
        ----------
        words : iterable of str
            The words, or a dict that has them as keys. A text model also takes phrases and whole
            texts, and gives each of those one vector.

        Returns
        -------
        KeyedVectors
            A copy of the vectors, with the words as keys, in the order given. Words that the model
            knows nothing about are left out.

        Raises
        ------
        ValueError
            If a text model has neither a hidden layer nor ``features="embeddings"``.
        """
        model, words = self._fitted(), list(words) if isinstance(words, Mapping) else words
        given = as_rows(words, "words", '["card", "transfer"]')
        distinct = list(dict.fromkeys(map(str, read_texts(given, "words"))))
        vectors = model.word_vectors(distinct, self.n_jobs)
        known = np.flatnonzero(vectors.any(axis=1))
        found = KeyedVectors(vectors.shape[1])
        found.add_vectors([distinct[n] for n in known], vectors[known])
        return found

    def _settings(self, kind: Any) -> Any:
        """Return a copy of the settings that this dataclass lists."""
        return kind(**{name: getattr(self, name) for name in kind.__dataclass_fields__})

    def _keep(self, predictor: Fitted, history: History, **attributes: Any) -> None:
        """Publish a fit."""
        draft = self._draft(resume=False)
        draft.__dict__.update(attributes, _predictor=predictor, loss_curve_=history.losses)
        draft.validation_loss_curve_ = history.validation_losses or None
        self._publish(draft)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_predictor" in state:
            state["_predictor"] = _predictor_file.to_plain(state["_predictor"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(self._attributes_from_plain(state))

    def _attribute_to_plain(self, name: str) -> Any:
        value = super()._attribute_to_plain(name)
        return _predictor_file.to_plain(value) if name == "_predictor" else value

    @classmethod
    def _attributes_from_plain(cls, fitted: dict[str, Any]) -> dict[str, Any]:
        return _predictor_file.restore(fitted)
