"""Opens the pickles of earlier releases, which name private modules and attributes.

Each module that is gone is listed here, and importing it gives a stand-in that forwards to the new
one. A class whose attributes have changed passes its pickled state through a function here.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MOVED = {
    "fastmlp._errors": "fastmlp._util.errors",
    "fastmlp.embeddings._callbacks": "fastmlp.embeddings.training._callbacks",
    "fastmlp.embeddings._joining": "fastmlp.embeddings.phrases._joining",
    "fastmlp.embeddings._keyed_vectors": "fastmlp.embeddings.vectors._keyed_vectors",
    "fastmlp.embeddings._pair_counts": "fastmlp.embeddings.phrases._pair_counts",
    "fastmlp.embeddings._phrases": "fastmlp.embeddings.phrases._phrases",
    "fastmlp.io._conll": "fastmlp.io._annotations.conll",
    "fastmlp.io._fasttext_model": "fastmlp.io._formats.fasttext_model",
    "fastmlp.io._labeled": "fastmlp.io._labels.reading",
    "fastmlp.io._tagged_rows": "fastmlp.io._annotations.tagged_rows",
    "fastmlp.network._logistic": "fastmlp.estimators._logistic",
    "fastmlp.network._mlp": "fastmlp.estimators._mlp",
    "fastmlp.network._naive_bayes": "fastmlp.estimators._naive_bayes",
    "fastmlp.network._perceptron": "fastmlp.estimators._perceptron",
    "fastmlp.tasks": "fastmlp.models",
    "fastmlp.tasks._classifier": "fastmlp.models._classifier",
    "fastmlp.tasks._encoder": "fastmlp.models._text_encoder",
    "fastmlp.tasks._fasttext": "fastmlp.inference._fasttext_predictor",
    "fastmlp.tasks._regressor": "fastmlp.models._regressor",
    "fastmlp.tasks._serving": "fastmlp.inference._serving",
    "fastmlp.tasks._tag_predictor": "fastmlp.inference._predictor",
    "fastmlp.tasks._tagger": "fastmlp.models._tagger",
}


class _Forwarder:
    """The finder and loader of those modules."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _MOVED:
            return None
        return ModuleSpec(name, self, is_package=name == "fastmlp.tasks")  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to the import system."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(getattr, import_module(_MOVED[module.__name__]))


def forward_old_modules() -> None:
    """Make the old modules importable."""
    sys.meta_path.append(_Forwarder())


def _renamed(state: dict[str, Any], names: dict[str, str | None]) -> dict[str, Any]:
    """Give attributes their present names, dropping those whose name is None."""
    return {new: value for old, value in state.items() if (new := names.get(old, old))}


def vectors_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a KeyedVectors as it is pickled now."""
    if "_counts" in state:
        import numpy as np

        expandos = {} if state["_counts"] is None else {"count": state["_counts"]}
        state = state | {"expandos": expandos, "vectors_lockf": np.ones(1, np.float32)}
    gone = ("_counts", "_norms", "norms", "_room", "_has_integer_keys")
    return _renamed(state, {"_keys": "index_to_key", "_vectors": "vectors", **dict.fromkeys(gone)})


def word2vec_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a Word2Vec as it is pickled now."""
    if "_matrices" in state:
        return dict(state)
    stored = {"_outputs": "outputs", "_nodes": "nodes", "_tree": "tree"}
    matrices = {new: state[old] for old, new in stored.items() if old in state}
    gone = (*stored, "_bytes_sent", "_tokens_resumed")
    return _renamed(state, dict.fromkeys(gone)) | {"_matrices": matrices}


def binding_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a fasttext model as it is pickled now."""
    return _renamed(state, dict.fromkeys(("_file", "_places", "words")))
