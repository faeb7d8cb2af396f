"""The models of ``gensim.models`` that fastmlp has."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.gensim import _advice
from fastmlp.gensim.models import callbacks, doc2vec, fasttext, keyedvectors, phrases, word2vec
from fastmlp.gensim.models.doc2vec import Doc2Vec
from fastmlp.gensim.models.fasttext import FastText
from fastmlp.gensim.models.keyedvectors import KeyedVectors
from fastmlp.gensim.models.phrases import Phrases
from fastmlp.gensim.models.word2vec import FAST_VERSION, Word2Vec

__all__ = [
    "FAST_VERSION",
    "Doc2Vec",
    "FastText",
    "KeyedVectors",
    "Phrases",
    "Word2Vec",
    "callbacks",
    "doc2vec",
    "fasttext",
    "keyedvectors",
    "phrases",
    "word2vec",
]


explain_missing_names(__name__, _advice.MODELS, _advice.USE_GENSIM)
