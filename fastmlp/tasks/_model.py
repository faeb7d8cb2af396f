"""What the text models and the tagger share."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from fastmlp._checks import check_flag
from fastmlp.io._estimator_file import SavedEstimator
from fastmlp.network._design import Design
from fastmlp.tasks._vectors import NOT_SAVED

# Weights in a model's tables, unless the user asks for more.
MAX_WEIGHTS = 24_000_000


def as_rows(items: Any, name: str, example: str) -> list[Any]:
    """Return a list of the rows, refusing what would be read as something else."""
    if items is None or isinstance(items, str | bytes | Mapping) or hasattr(items, "columns"):
        raise TypeError(f"{name} must be a list such as {example}, not a {type(items).__name__}")
    return list(items)


class TaskModel(SavedEstimator, BaseEstimator):  # type: ignore[misc]
    """Its fitted state is plain data. What prediction builds from that is cached, and not saved."""

    embeddings: Any
    freeze_embeddings: bool
    _network: dict[str, Any]
    _also_saved = ("_network", "_features")

    def __sklearn_is_fitted__(self) -> bool:
        return "_network" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _build_reader(self) -> Any:
        """Return whatever turns input into entries, from `_features`."""
        raise NotImplementedError

    @cached_property
    def _ready(self) -> tuple[Any, Design]:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        return self._build_reader(), Design.from_plain(self._network["design"])

    def _keep(self, reader: Any, features: Any, design: Design, parameters: Any) -> None:
        self._features = features
        self._network = {"design": design.to_plain(), "parameters": parameters}
        self.__dict__["_ready"] = reader, design

    def _frozen(self) -> bool:
        frozen = check_flag("freeze_embeddings", self.freeze_embeddings)
        if frozen and self.embeddings is None:
            raise ValueError("freeze_embeddings=True needs pretrained vectors in embeddings=")
        return frozen

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_ready"}

    def _saved_value(self, name: str) -> Any:
        value = getattr(self, name)
        if name == "embeddings" and value is not None:
            return os.fspath(value) if isinstance(value, str | os.PathLike) else NOT_SAVED
        return value

    def _check_loaded(self) -> None:
        shapes = {name: array.shape for name, array in self._network["parameters"].items()}
        if shapes != self._ready[1].shapes():
            raise ValueError("the weights do not fit the network")
