"""The names of ``gensim.parsing``."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.gensim import _advice
from fastmlp.gensim.parsing import preprocessing
from fastmlp.text._filters import (
    preprocess_string,
    split_alphanum,
    strip_multiple_whitespaces,
    strip_non_alphanum,
    strip_numeric,
    strip_punctuation,
    strip_short,
    strip_tags,
)

__all__ = [
    "preprocess_string",
    "preprocessing",
    "split_alphanum",
    "strip_multiple_whitespaces",
    "strip_non_alphanum",
    "strip_numeric",
    "strip_punctuation",
    "strip_short",
    "strip_tags",
]


explain_missing_names(__name__, _advice.PARSING, _advice.USE_GENSIM)
