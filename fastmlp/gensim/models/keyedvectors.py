"""The names of ``gensim.models.keyedvectors``."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._subword_vectors import FastTextKeyedVectors
from fastmlp.gensim import _advice

__all__ = ["Doc2VecKeyedVectors", "FastTextKeyedVectors", "KeyedVectors", "Word2VecKeyedVectors"]

Word2VecKeyedVectors = Doc2VecKeyedVectors = KeyedVectors

explain_missing_names(__name__, _advice.VECTORS, _advice.USE_GENSIM)
