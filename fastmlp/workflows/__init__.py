"""Whole jobs, from files to results: what each command does, as a Python function."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastmlp.workflows._score_vectors import score_vectors as score_vectors

# Each job is imported on first use, so that the command line starts quickly.
_MODULE_OF = {
    "evaluate": "_evaluate",
    "predict_files": "_predict",
    "predictions": "_predict",
    "score_vectors": "_score_vectors",
    "train": "_train",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
