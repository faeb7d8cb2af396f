"""Fast word vectors and text models on CPUs, with every gradient checked."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from fastmlp import _old_names

if TYPE_CHECKING:
    import os

    from fastmlp.embeddings._doc2vec import Doc2Vec
    from fastmlp.embeddings._facebook import (
        load_facebook_model,
        load_facebook_vectors,
        save_facebook_model,
    )
    from fastmlp.embeddings._fasttext import FastText
    from fastmlp.embeddings._word2vec import Word2Vec
    from fastmlp.embeddings.phrases._joining import FrozenPhrases, Phraser
    from fastmlp.embeddings.phrases._phrases import ENGLISH_CONNECTOR_WORDS, Phrases
    from fastmlp.embeddings.training._callbacks import CallbackAny2Vec
    from fastmlp.embeddings.training._tagged import TaggedDocument, TaggedLineDocument
    from fastmlp.embeddings.training._vocabulary import RULE_DEFAULT, RULE_DISCARD, RULE_KEEP
    from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
    from fastmlp.embeddings.vectors._subword_vectors import FastTextKeyedVectors
    from fastmlp.network._logistic import LogisticRegression
    from fastmlp.network._mlp import MLPClassifier, MLPRegressor
    from fastmlp.network._naive_bayes import BernoulliNB, MultinomialNB
    from fastmlp.network._perceptron import Perceptron
    from fastmlp.tasks._classifier import TextClassifier
    from fastmlp.tasks._encoder import TextEncoder
    from fastmlp.tasks._regressor import TextRegressor
    from fastmlp.tasks._serving import Predictor
    from fastmlp.tasks._tagger import WindowTagger
    from fastmlp.text._corpus import Corpus
    from fastmlp.text._preprocess import simple_preprocess
    from fastmlp.text._sentences import LineSentence, PathLineSentences, Text8Corpus
    from fastmlp.text._tfidf.count_vectorizer import CountVectorizer
    from fastmlp.text._tfidf.transformer import TfidfTransformer
    from fastmlp.text._tfidf.vectorizer import TfidfVectorizer

__version__ = "0.1.0"
__all__ = [
    "ENGLISH_CONNECTOR_WORDS",
    "RULE_DEFAULT",
    "RULE_DISCARD",
    "RULE_KEEP",
    "BernoulliNB",
    "CallbackAny2Vec",
    "Corpus",
    "CountVectorizer",
    "Doc2Vec",
    "FastText",
    "FastTextKeyedVectors",
    "FrozenPhrases",
    "KeyedVectors",
    "LineSentence",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "MultinomialNB",
    "PathLineSentences",
    "Perceptron",
    "Phraser",
    "Phrases",
    "Predictor",
    "TaggedDocument",
    "TaggedLineDocument",
    "Text8Corpus",
    "TextClassifier",
    "TextEncoder",
    "TextRegressor",
    "TfidfTransformer",
    "TfidfVectorizer",
    "WindowTagger",
    "Word2Vec",
    "load",
    "load_facebook_model",
    "load_facebook_vectors",
    "save_facebook_model",
    "simple_preprocess",
]

# Each name is imported on first use, so nobody waits for a part they don't need.
_HOMES = {
    "BernoulliNB": "network._naive_bayes",
    "CallbackAny2Vec": "embeddings.training._callbacks",
    "Corpus": "text._corpus",
    "CountVectorizer": "text._tfidf.count_vectorizer",
    "Doc2Vec": "embeddings._doc2vec",
    "ENGLISH_CONNECTOR_WORDS": "embeddings.phrases._phrases",
    "FastText": "embeddings._fasttext",
    "FastTextKeyedVectors": "embeddings.vectors._subword_vectors",
    "FrozenPhrases": "embeddings.phrases._joining",
    "KeyedVectors": "embeddings.vectors._keyed_vectors",
    "LineSentence": "text._sentences",
    "LogisticRegression": "network._logistic",
    "MLPClassifier": "network._mlp",
    "MLPRegressor": "network._mlp",
    "MultinomialNB": "network._naive_bayes",
    "PathLineSentences": "text._sentences",
    "Perceptron": "network._perceptron",
    "Phraser": "embeddings.phrases._joining",
    "Phrases": "embeddings.phrases._phrases",
    "RULE_DEFAULT": "embeddings.training._vocabulary",
    "RULE_DISCARD": "embeddings.training._vocabulary",
    "RULE_KEEP": "embeddings.training._vocabulary",
    "Predictor": "tasks._serving",
    "TaggedDocument": "embeddings.training._tagged",
    "TaggedLineDocument": "embeddings.training._tagged",
    "Text8Corpus": "text._sentences",
    "TextClassifier": "tasks._classifier",
    "TextEncoder": "tasks._encoder",
    "TextRegressor": "tasks._regressor",
    "TfidfTransformer": "text._tfidf.transformer",
    "TfidfVectorizer": "text._tfidf.vectorizer",
    "WindowTagger": "tasks._tagger",
    "Word2Vec": "embeddings._word2vec",
    "load_facebook_model": "embeddings._facebook",
    "load_facebook_vectors": "embeddings._facebook",
    "save_facebook_model": "embeddings._facebook",
    "simple_preprocess": "text._preprocess",
}
_SUBMODULES = ("fasttext", "io", "reference", "sparse")

_old_names.forward_old_modules()


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(_import_module(f"fastmlp.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return _import_module(f"fastmlp.{name}")
    raise AttributeError(f"module 'fastmlp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES, "__version__"])


def load(path: "str | os.PathLike[str]", mmap: str | None = None) -> Any:
    """Open a model file, whichever class saved it.

    Parameters
    ----------
    path : str or path-like
        A file written by a model's ``save``, here or in gensim 4.
    mmap : {None, "r", "c"}, default=None
        For vectors and their models: map the vectors rather than copy them.

    Returns
    -------
    object
        The model.

    Raises
    ------
    ValueError
        If the file is not a model file, is damaged, or is from a newer release.
    """
    from fastmlp.io._model_file import Mappable, saved_class_name

    name = saved_class_name(path)
    if name not in _HOMES or not hasattr(found := __getattr__(name), "load"):
        raise ValueError(f"{path} holds a {name!r}, which this release lacks; upgrade fastmlp")
    if mmap is None:
        return found.load(path)
    if not issubclass(found, Mappable):
        raise ValueError(f"{path} holds a {name}, which cannot be mapped; leave mmap=None")
    return found.load(path, mmap)
