"""The names of ``gensim.utils`` that scripts for word vectors use."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.embeddings._script_helpers import save_as_line_sentence
from fastmlp.embeddings.training.weights._word_choice import RULE_DEFAULT, RULE_DISCARD, RULE_KEEP
from fastmlp.gensim import _advice
from fastmlp.text._preprocess import deaccent, simple_preprocess, to_unicode, to_utf8, tokenize

__all__ = [
    "RULE_DEFAULT",
    "RULE_DISCARD",
    "RULE_KEEP",
    "any2unicode",
    "any2utf8",
    "deaccent",
    "save_as_line_sentence",
    "simple_preprocess",
    "to_unicode",
    "to_utf8",
    "tokenize",
]

any2unicode, any2utf8 = to_unicode, to_utf8

explain_missing_names(__name__, _advice.UTILS, _advice.USE_GENSIM)
