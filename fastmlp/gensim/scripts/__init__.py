"""The modules of ``gensim.scripts``."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.gensim import _advice
from fastmlp.gensim.scripts import glove2word2vec

__all__ = ["glove2word2vec"]


explain_missing_names(__name__, {}, _advice.USE_GENSIM)
