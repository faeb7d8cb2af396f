"""Trains and uses fastText's models, through the interface of its Python binding."""

from typing import NoReturn

from fastmlp.fasttext import FastText as FastText
from fastmlp.fasttext import util as util
from fastmlp.fasttext.FastText import BOW as BOW
from fastmlp.fasttext.FastText import EOS as EOS
from fastmlp.fasttext.FastText import EOW as EOW
from fastmlp.fasttext.FastText import load_model, tokenize, train_supervised, train_unsupervised

__all__ = ["load_model", "tokenize", "train_supervised", "train_unsupervised"]

# The binding has these names only to refuse them.
_INSTEAD = {
    "cbow": "train_unsupervised(model='cbow')",
    "skipgram": "train_unsupervised",
    "supervised": "train_supervised",
}


def __getattr__(name: str) -> NoReturn:
    instead = f"; use {_INSTEAD[name]}" if name in _INSTEAD else ""
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}{instead}")
