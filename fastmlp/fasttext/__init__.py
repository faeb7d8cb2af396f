"""Uses the models that fastText trained, through the interface of its Python binding."""

from typing import Any, NoReturn

from fastmlp.fasttext import FastText as FastText
from fastmlp.fasttext.FastText import load_model

__all__ = ["load_model", "train_supervised", "train_unsupervised"]


def train_supervised(*arguments: Any, **options: Any) -> NoReturn:
    """Refuse to train, and name the class that does.

    Raises
    ------
    NotImplementedError
        Always. `fastmlp.TextClassifier` trains on the same files.
    """
    raise NotImplementedError(
        "fastmlp.fasttext only uses trained models; to train a classifier on the same file, call "
        "fastmlp.TextClassifier().fit_file(path)"
    )


def train_unsupervised(*arguments: Any, **options: Any) -> NoReturn:
    """Refuse to train, and name the class that does.

    Raises
    ------
    NotImplementedError
        Always. `fastmlp.FastText` trains such vectors.
    """
    raise NotImplementedError(
        "fastmlp.fasttext only uses trained models; to train word vectors, call "
        "fastmlp.FastText(corpus_file=path)"
    )
