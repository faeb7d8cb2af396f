"""The names of ``gensim.models.word2vec``."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.embeddings._word2vec import Word2Vec
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.gensim import _advice
from fastmlp.text._sentences import LineSentence, PathLineSentences, Text8Corpus

__all__ = [
    "FAST_VERSION",
    "MAX_WORDS_IN_BATCH",
    "KeyedVectors",
    "LineSentence",
    "PathLineSentences",
    "Text8Corpus",
    "Word2Vec",
]

# Scripts check that this is positive, which means that training is compiled.
FAST_VERSION = 1
# Scripts pass this as batch_words or max_sentence_length.
MAX_WORDS_IN_BATCH = 10000

explain_missing_names(__name__, _advice.VECTORS, _advice.USE_GENSIM)
