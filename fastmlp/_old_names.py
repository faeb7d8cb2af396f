"""Lets pickles find the classes that have moved since a release wrote them.

A pickle names the private module that defined its class. Each such module that is gone is listed
here, and importing it gives a stand-in that forwards to the new one.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "fastmlp.embeddings._callbacks": "fastmlp.embeddings.training._callbacks",
    "fastmlp.embeddings._joining": "fastmlp.embeddings.phrases._joining",
    "fastmlp.embeddings._keyed_vectors": "fastmlp.embeddings.vectors._keyed_vectors",
    "fastmlp.embeddings._pair_counts": "fastmlp.embeddings.phrases._pair_counts",
    "fastmlp.embeddings._phrases": "fastmlp.embeddings.phrases._phrases",
}


class _Forwarder:
    """The finder and loader of those modules."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to the import system."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(getattr, import_module(_MOVED[module.__name__]))


def forward_old_modules() -> None:
    """Make the old modules importable."""
    sys.meta_path.append(_Forwarder())
