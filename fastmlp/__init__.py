"""Fast word vectors and text models on CPUs, with every gradient checked."""

from typing import TYPE_CHECKING, Any

from fastmlp import _old_names
from fastmlp._util import public as _public

if TYPE_CHECKING:
    import os

    from fastmlp._patching import patch as patch
    from fastmlp.embeddings._doc2vec import Doc2Vec as Doc2Vec
    from fastmlp.embeddings._facebook import load_facebook_model as load_facebook_model
    from fastmlp.embeddings._facebook import load_facebook_vectors as load_facebook_vectors
    from fastmlp.embeddings._facebook import save_facebook_model as save_facebook_model
    from fastmlp.embeddings._fasttext import FastText as FastText
    from fastmlp.embeddings._word2vec import Word2Vec as Word2Vec
    from fastmlp.embeddings.phrases._joining import FrozenPhrases as FrozenPhrases
    from fastmlp.embeddings.phrases._joining import Phraser as Phraser
    from fastmlp.embeddings.phrases._phrases import (
        ENGLISH_CONNECTOR_WORDS as ENGLISH_CONNECTOR_WORDS,
    )
    from fastmlp.embeddings.phrases._phrases import Phrases as Phrases
    from fastmlp.embeddings.training._callbacks import CallbackAny2Vec as CallbackAny2Vec
    from fastmlp.embeddings.training._tagged import TaggedDocument as TaggedDocument
    from fastmlp.embeddings.training._tagged import TaggedLineDocument as TaggedLineDocument
    from fastmlp.embeddings.training.weights._word_choice import RULE_DEFAULT as RULE_DEFAULT
    from fastmlp.embeddings.training.weights._word_choice import RULE_DISCARD as RULE_DISCARD
    from fastmlp.embeddings.training.weights._word_choice import RULE_KEEP as RULE_KEEP
    from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors as KeyedVectors
    from fastmlp.embeddings.vectors._subword_vectors import (
        FastTextKeyedVectors as FastTextKeyedVectors,
    )
    from fastmlp.estimators._logistic import LogisticRegression as LogisticRegression
    from fastmlp.estimators._mlp import MLPClassifier as MLPClassifier
    from fastmlp.estimators._mlp import MLPRegressor as MLPRegressor
    from fastmlp.estimators._naive_bayes import BernoulliNB as BernoulliNB
    from fastmlp.estimators._naive_bayes import MultinomialNB as MultinomialNB
    from fastmlp.estimators._perceptron import Perceptron as Perceptron
    from fastmlp.evaluation._report import Report as Report
    from fastmlp.inference._predictor import Span as Span
    from fastmlp.inference._predictor import Token as Token
    from fastmlp.inference._serving import Predictor as Predictor
    from fastmlp.models._classifier import TextClassifier as TextClassifier
    from fastmlp.models._regressor import TextRegressor as TextRegressor
    from fastmlp.models._tagger import WindowTagger as WindowTagger
    from fastmlp.models._text_encoder import TextEncoder as TextEncoder
    from fastmlp.text._corpus import Corpus as Corpus
    from fastmlp.text._preprocess import simple_preprocess as simple_preprocess
    from fastmlp.text._sentences import LineSentence as LineSentence
    from fastmlp.text._sentences import PathLineSentences as PathLineSentences
    from fastmlp.text._sentences import Text8Corpus as Text8Corpus
    from fastmlp.text._tfidf.count_vectorizer import CountVectorizer as CountVectorizer
    from fastmlp.text._tfidf.transformer import TfidfTransformer as TfidfTransformer
    from fastmlp.text._tfidf.vectorizer import TfidfVectorizer as TfidfVectorizer
    from fastmlp.workflows._evaluate import evaluate as evaluate
    from fastmlp.workflows._predict import predict_files as predict_files
    from fastmlp.workflows._train import train as train

__version__ = "0.1.0"

# Each name is imported on first use, so nobody waits for a part they don't need.
_HOMES = {
    "BernoulliNB": "estimators._naive_bayes",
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
    "LogisticRegression": "estimators._logistic",
    "MLPClassifier": "estimators._mlp",
    "MLPRegressor": "estimators._mlp",
    "MultinomialNB": "estimators._naive_bayes",
    "PathLineSentences": "text._sentences",
    "Perceptron": "estimators._perceptron",
    "Phraser": "embeddings.phrases._joining",
    "Phrases": "embeddings.phrases._phrases",
    "RULE_DEFAULT": "embeddings.training.weights._word_choice",
    "RULE_DISCARD": "embeddings.training.weights._word_choice",
    "RULE_KEEP": "embeddings.training.weights._word_choice",
    "Predictor": "inference._serving",
    "Report": "evaluation._report",
    "Span": "inference._predictor",
    "TaggedDocument": "embeddings.training._tagged",
    "TaggedLineDocument": "embeddings.training._tagged",
    "Text8Corpus": "text._sentences",
    "TextClassifier": "models._classifier",
    "TextEncoder": "models._text_encoder",
    "TextRegressor": "models._regressor",
    "TfidfTransformer": "text._tfidf.transformer",
    "TfidfVectorizer": "text._tfidf.vectorizer",
    "Token": "inference._predictor",
    "WindowTagger": "models._tagger",
    "Word2Vec": "embeddings._word2vec",
    "evaluate": "workflows._evaluate",
    "load_facebook_model": "embeddings._facebook",
    "load_facebook_vectors": "embeddings._facebook",
    "patch": "_patching",
    "predict_files": "workflows._predict",
    "save_facebook_model": "embeddings._facebook",
    "simple_preprocess": "text._preprocess",
    "train": "workflows._train",
}
_SUBMODULES = ("fasttext", "gensim", "io", "reference", "sparse", "workflows")

__all__ = sorted([*_HOMES, "load"])
__getattr__ = _public.lazy_names(__name__, _HOMES | {name: name for name in _SUBMODULES})

_old_names.forward_old_modules()


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES, "__version__"])


def load(path: "str | os.PathLike[str]", mmap: str | None = None) -> Any:
    """Open a model file, whichever class saved it.

    Parameters
    ----------
    path : str or path-like
        A file written by a model's ``save``, here or in gensim 4.
    mmap : {None, "r", "c"}, default=None
        Map the vectors or weights rather than copy them. "c" allows changes, which stay in memory.

    Returns
    -------
    object
        The model.

    Raises
    ------
    ValueError
        If the file is not a model file, is damaged, or is from a newer release.
    """
    from fastmlp.io._formats.model_file import saved_class_name

    name = saved_class_name(path)
    if name not in _HOMES or not hasattr(found := __getattr__(name), "load"):
        raise ValueError(f"{path} holds a {name!r}, which this release lacks; upgrade fastmlp")
    return found.load(path, mmap)
