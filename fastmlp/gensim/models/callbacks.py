"""The names of ``gensim.models.callbacks``."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.embeddings.training._callbacks import CallbackAny2Vec
from fastmlp.gensim import _advice

__all__ = ["CallbackAny2Vec"]


explain_missing_names(__name__, {}, _advice.USE_GENSIM)
