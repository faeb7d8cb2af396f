"""The names of ``gensim.models.phrases``."""

from fastmlp._util.missing_names import explain_missing_names
from fastmlp.embeddings.phrases._joining import FrozenPhrases, Phraser
from fastmlp.embeddings.phrases._phrases import ENGLISH_CONNECTOR_WORDS, Phrases
from fastmlp.gensim import _advice

__all__ = ["ENGLISH_CONNECTOR_WORDS", "FrozenPhrases", "Phraser", "Phrases"]


explain_missing_names(__name__, _advice.PHRASES, _advice.USE_GENSIM)
