"""The names of ``gensim.test.utils`` that need none of gensim's sample data."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.embeddings._script_helpers import datapath, get_tmpfile, temporary_file
from fastmlp.gensim import _advice

__all__ = ["datapath", "get_tmpfile", "temporary_file"]


explain_missing_names(__name__, _advice.TEST, _advice.USE_GENSIM)
