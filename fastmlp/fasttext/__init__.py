"""Trains and uses fastText's models, through the interface of its Python binding."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.fasttext import FastText as FastText
from fastmlp.fasttext import util as util
from fastmlp.fasttext.FastText import BOW as BOW
from fastmlp.fasttext.FastText import EOS as EOS
from fastmlp.fasttext.FastText import EOW as EOW
from fastmlp.fasttext.FastText import load_model, tokenize, train_supervised, train_unsupervised

__all__ = ["load_model", "tokenize", "train_supervised", "train_unsupervised"]

# The binding has these names only to refuse them.
_ADVICE = {
    "cbow": "use train_unsupervised(model='cbow')",
    "skipgram": "use train_unsupervised",
    "supervised": "use train_supervised",
}
explain_missing_names(__name__, _ADVICE)
