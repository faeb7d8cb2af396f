"""Opens word vectors, whichever kind of file holds them."""

from fastmlp._checks import check_integer
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._table import from_tensors
from fastmlp.io._model_file import is_model_file, read_model, saved_class_name
from fastmlp.io._text import PathLike


def open_vectors(path: PathLike, encoding: str = "utf-8", limit: int | None = None) -> KeyedVectors:
    """Open a vector file or a model file, telling the format from the content."""
    if not is_model_file(path):
        return KeyedVectors.load_word2vec_format(path, encoding=encoding, limit=limit)
    # A Word2Vec file holds its vectors under the same names, beside matrices that are not needed.
    name = "Word2Vec" if saved_class_name(path) == "Word2Vec" else "KeyedVectors"
    with read_model(path, name, left_in_file=("outputs", "nodes")) as (_, tensors):
        vectors = from_tensors(KeyedVectors(1), tensors)
    if limit is None:
        return vectors
    first = vectors.index_to_key[: check_integer("limit", limit, 1)]
    return vectors.vectors_for_all(first, copy_vecattrs=True)
