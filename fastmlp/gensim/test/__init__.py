"""The modules of ``gensim.test``."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.gensim import _advice
from fastmlp.gensim.test import utils

__all__ = ["utils"]


explain_missing_names(__name__, {}, _advice.USE_GENSIM)
