"""Errors that say what to write in place of gensim 3's names, and of those that fastmlp lacks."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar

Class = TypeVar("Class", bound=type)

VECTORS = {
    "vocab": "key_to_index, or get_vecattr(key, 'count')",
    "index2word": "index_to_key",
    "index2entity": "index_to_key",
    "syn0": "vectors",
    "syn0norm": "get_normed_vectors()",
    "vectors_norm": "get_normed_vectors()",
    "accuracy": "evaluate_word_analogies",
    "add": "add_vectors",
}
MODEL = {
    "iter": "epochs",
    "size": "vector_size",
    "score": "evaluate_loss",
    "random": "seed= to make training repeatable; inferred vectors always are",
    "vocab": "wv.key_to_index",
    "syn0": "wv.vectors",
    "load_word2vec_format": "KeyedVectors.load_word2vec_format",
    **{
        name: f"wv.{name}"
        for name in (
            "most_similar",
            "most_similar_cosmul",
            "similar_by_word",
            "similar_by_vector",
            "similarity",
            "n_similarity",
            "doesnt_match",
            "evaluate_word_pairs",
            "save_word2vec_format",
            "intersect_word2vec_format",
            "most_similar_batch",
            "top_k",
            "to_frame",
            "align_to",
            "plot_neighbours",
        )
    },
}
_ARGUMENTS = {"size": "vector_size", "iter": "epochs", "common_terms": "connector_words"}
# These take a Corpus, which has the arguments that say how to read a table or raw text.
_CORPUS_READERS = ("Word2Vec", "FastText", "Phrases")
_CORPUS_ARGUMENTS = ("text", "group", "order", "tokenize")


def refuse_arguments(function: str, given: Mapping[str, object], **renamed: str) -> None:
    """Raise for the first of these unknown keyword arguments."""
    for name in given:
        new = (_ARGUMENTS | renamed).get(name)
        hint = f": that is gensim 3's name for {new}=" if new else ""
        if function in _CORPUS_READERS and name in _CORPUS_ARGUMENTS:
            hint = f"; write {function}(Corpus(source, {name}=...))"
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{hint}")


def refuse_gensims_pickle(state: Mapping[str, object], mark: str) -> None:
    """Raise if a pickled state has the attribute `mark`, which only gensim's class gives it.

    After `fastmlp.patch`, pickle finds our classes under gensim's names.
    """
    if mark in state:
        raise ValueError(
            "this pickle holds a model of gensim's own class, which fastmlp.patch has replaced; "
            "open the file with fastmlp.load(path), or unpickle it before the patch"
        )


def explain_missing(advice: Mapping[str, str]) -> Callable[[Class], Class]:
    """Return a decorator that makes a class's missing attributes name their replacements."""

    def missing(self: Any, name: str) -> NoReturn:
        hint = f"; use {advice[name]}" if name in advice else ""
        message = f"{type(self).__name__!r} object has no attribute {name!r}{hint}"
        raise AttributeError(message, name=name, obj=self)

    def decorate(cls: Class) -> Class:
        # A type checker that saw __getattr__ in the class would accept every misspelt attribute.
        cls.__getattr__ = missing  # type: ignore[attr-defined]
        return cls

    return decorate
