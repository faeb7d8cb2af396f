"""The names of ``gensim.models.fasttext``."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.embeddings._facebook import (
    load_facebook_model,
    load_facebook_vectors,
    save_facebook_model,
)
from fastmlp.embeddings._fasttext import FastText
from fastmlp.embeddings.vectors._subword_vectors import FastTextKeyedVectors
from fastmlp.gensim import _advice
from fastmlp.gensim.models.word2vec import FAST_VERSION, KeyedVectors, Word2Vec

__all__ = [
    "FAST_VERSION",
    "FastText",
    "FastTextKeyedVectors",
    "KeyedVectors",
    "Word2Vec",
    "load_facebook_model",
    "load_facebook_vectors",
    "save_facebook_model",
]


explain_missing_names(__name__, _advice.VECTORS, _advice.USE_GENSIM)
