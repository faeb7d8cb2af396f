"""Small functions that gensim's scripts call around their models. `fastmlp.gensim` exports them."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmlp._util.checks import check_choice
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.io._files.replace import writing
from fastmlp.io._files.text import PathLike

_ORDER_OF_NORM = {"l2": 2, "l1": 1, "unique": 0}


def unitvec(vec: NDArray[Any], norm: str = "l2", return_norm: bool = False) -> Any:
    """Scale a vector to length 1. A zero vector stays zero, and its length is given as 1.

    Parameters
    ----------
    vec : ndarray
        It is not changed.
    norm : {"l2", "l1", "unique"}, default="l2"
        How length is measured. "unique" counts the entries that are not zero.
    return_norm : bool, default=False
        Whether to return the length too.

    Returns
    -------
    ndarray, or (ndarray, float)
    """
    order = _ORDER_OF_NORM[check_choice("norm", norm, tuple(_ORDER_OF_NORM))]
    if not isinstance(vec, np.ndarray):
        raise TypeError(
            f"unitvec takes a NumPy array, not a {type(vec).__name__}; for sparse vectors, use "
            "sklearn.preprocessing.normalize"
        )
    length = float(np.linalg.norm(vec.astype(np.float64).ravel(), order)) or 1.0
    return (vec / length, length) if return_norm else vec / length


def argsort(x: ArrayLike, topn: int | None = None, reverse: bool = False) -> NDArray[np.intp]:
    """Return the positions of the smallest values, in order.

    Parameters
    ----------
    x : array-like of shape (n,)
        The values.
    topn : int, optional
        How many positions to return. By default, all.
    reverse : bool, default=False
        Whether to return those of the largest values instead.

    Returns
    -------
    ndarray of int
    """
    values = -np.asarray(x, np.float64) if reverse else np.asarray(x)
    if topn is None or topn >= values.size:
        return np.argsort(values)
    chosen = np.argpartition(values, topn)[:topn] if topn > 0 else np.zeros(0, np.intp)
    return chosen[np.argsort(values[chosen])]


def glove2word2vec(glove_input_file: PathLike, word2vec_output_file: PathLike) -> tuple[int, int]:
    """Convert GloVe's text format to word2vec's. `KeyedVectors` opens either without conversion.

    Parameters
    ----------
    glove_input_file, word2vec_output_file : str or path-like
        The file to read, and the file to write.

    Returns
    -------
    n_vectors, vector_size : int
    """
    vectors = KeyedVectors.load_word2vec_format(glove_input_file)
    vectors.save_word2vec_format(word2vec_output_file)
    return len(vectors), vectors.vector_size


def save_as_line_sentence(corpus: Iterable[Iterable[str]], filename: PathLike) -> None:
    """Write a sentence on each line, with spaces between tokens, as `corpus_file` expects.

    Parameters
    ----------
    corpus : iterable of lists of str
        The sentences. A sentence that is one string is split at spaces.
    filename : str or path-like
        A name that ends in .gz, .bz2, .xz or .zst is compressed.
    """
    with writing(filename) as file:
        for sentence in corpus:
            tokens = sentence.split() if isinstance(sentence, str) else sentence
            file.write(" ".join(tokens).encode() + b"\n")


def datapath(fname: PathLike) -> str:
    """Return an absolute path as it is, since many scripts pass their own files through this.

    Raises
    ------
    FileNotFoundError
        For a relative path, which in gensim names one of its sample files.
    """
    if not os.path.isabs(fname):
        raise FileNotFoundError(
            f"datapath({os.fspath(fname)!r}) names one of gensim's sample files, which fastmlp "
            "lacks; give the absolute path of a copy"
        )
    return os.fspath(fname)


def get_tmpfile(suffix: PathLike) -> str:
    """Return a path with this name in a new temporary folder, or an absolute path as it is."""
    return os.fspath(suffix) if os.path.isabs(suffix) else os.path.join(tempfile.mkdtemp(), suffix)


@contextmanager
def temporary_file(name: PathLike = "") -> Iterator[str]:
    """Yield a path with this name in a new temporary folder, and then delete the folder."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield os.path.join(folder, name)
