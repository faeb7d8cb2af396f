"""The module paths of gensim 4, for scripts that use its word vectors.

Replace ``import gensim`` with ``from fastmlp import gensim``. A name that fastmlp lacks raises an
error that says what to use.
"""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.gensim import _advice, matutils, models, parsing, scripts, test, utils

__all__ = ["matutils", "models", "parsing", "scripts", "test", "utils"]

# Scripts read this to choose between the names of gensim 3 and gensim 4.
__version__ = "4.4.0"

explain_missing_names(__name__, _advice.PACKAGE, _advice.USE_GENSIM)
