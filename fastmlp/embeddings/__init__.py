"""Training and using word vectors."""

from fastmlp.embeddings._keyed_vectors import KeyedVectors
from fastmlp.embeddings._word2vec import Word2Vec

__all__ = ["KeyedVectors", "Word2Vec"]
