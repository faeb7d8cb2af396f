"""Skips the tests that use a peer library which is not installed, and only those.

Many test files compare with gensim in a few tests and need nothing of it in the rest. So importing
an absent peer succeeds, and a test is skipped at the moment that it calls it or reads a constant.
"""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec

import pytest

# At the top of a script, this hides the installed peers from imports and from importlib.metadata.
WITHOUT_PEERS = """
import sys
from importlib.machinery import PathFinder

class Hiding(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        spec = super().find_spec(name, path, target)
        is_peer = name in ("gensim", "fasttext") and spec is not None and spec.origin
        return None if is_peer and "fastmlp-patch-" not in spec.origin else spec

    @staticmethod
    def find_distributions(*arguments):
        for each in PathFinder.find_distributions(*arguments):
            is_peer = each.name.startswith(("gensim", "fasttext"))
            if not is_peer or "fastmlp-patch-" in str(each.locate_file("")):
                yield each

sys.meta_path[sys.meta_path.index(PathFinder)] = Hiding
"""


class _Member(type):
    """Stands for any module, class or function of a peer. It is a class so as to be a base too."""

    def __getattr__(cls, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if name.isupper():  # A constant is used without being called.
            pytest.skip(cls._reason)
        return cls

    def __call__(cls, *arguments, **options):
        pytest.skip(cls._reason)


class _Importer:
    """The finder and loader of an absent peer's modules."""

    def __init__(self, peer, reason):
        self.peer = peer
        self.member = _Member(peer, (), {"_reason": reason})

    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] != self.peer:
            return None
        return ModuleSpec(name, self, is_package=True)

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        module.__getattr__ = lambda name: getattr(self.member, name)


def skip_users_if_absent(peer, reason):
    if find_spec(peer) is None:
        sys.meta_path.append(_Importer(peer, reason))
