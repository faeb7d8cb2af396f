"""Opens word vectors, whichever kind of file holds them."""

from fastmlp.embeddings._keyed_vectors import KeyedVectors
from fastmlp.embeddings._word2vec import Word2Vec
from fastmlp.io._model_file import is_model_file, saved_class_name
from fastmlp.io._text import PathLike


def open_vectors(path: PathLike, encoding: str = "utf-8") -> KeyedVectors:
    """Open a vector file or a model file, telling the format from the content."""
    if not is_model_file(path):
        return KeyedVectors.load_word2vec_format(path, encoding=encoding)
    if saved_class_name(path) == "Word2Vec":
        return Word2Vec.load(path).wv
    return KeyedVectors.load(path)
