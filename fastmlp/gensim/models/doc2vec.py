"""The names of ``gensim.models.doc2vec``."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.embeddings._doc2vec import Doc2Vec
from fastmlp.embeddings.training._tagged import TaggedDocument, TaggedLineDocument
from fastmlp.gensim import _advice
from fastmlp.gensim.models.word2vec import FAST_VERSION, KeyedVectors, Word2Vec

__all__ = [
    "FAST_VERSION",
    "Doc2Vec",
    "KeyedVectors",
    "TaggedDocument",
    "TaggedLineDocument",
    "Word2Vec",
]


explain_missing_names(__name__, _advice.VECTORS, _advice.USE_GENSIM)
