"""The names of ``gensim.matutils`` that scripts for word vectors use."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.embeddings._script_helpers import argsort, unitvec
from fastmlp.gensim import _advice

__all__ = ["argsort", "unitvec"]


explain_missing_names(__name__, {}, _advice.USE_GENSIM)
