"""The names of ``gensim.scripts.glove2word2vec``."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.embeddings._script_helpers import glove2word2vec
from fastmlp.gensim import _advice

__all__ = ["glove2word2vec"]


explain_missing_names(__name__, {}, _advice.USE_GENSIM)
