"""FastText models in the .bin format of fastText itself."""

from dataclasses import replace
from typing import IO

import numpy as np

from fastmlp._util.checks import check_choice, check_integer, refuse
from fastmlp.embeddings._fasttext import FastText
from fastmlp.embeddings.training._settings import SubwordSettings
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._opening import read_fasttext_vectors
from fastmlp.embeddings.vectors._subword_vectors import FastTextKeyedVectors
from fastmlp.io._files.text import PathLike, check_encoding, name_of
from fastmlp.io._formats.fasttext_model import Arguments, FastTextFile, SparseMatrix
from fastmlp.io._formats.fasttext_writing import write_fasttext_model


def load_facebook_vectors(
    path: PathLike, encoding: str = "utf-8", *, mmap: str | None = None
) -> FastTextKeyedVectors:
    """Open the vectors in a fastText ``.bin`` file, subwords included.

    Parameters
    ----------
    path : str or path-like
        Plain or compressed.
    encoding : str, default="utf-8"
        Of the words. An invalid byte becomes a backslash escape.
    mmap : {None, "r"}, default=None
        "r" leaves the subwords' rows in the file, where processes share them.

    Returns
    -------
    FastTextKeyedVectors

    Raises
    ------
    ValueError
        If the file is cut short, inconsistent or quantised.
    """
    mapped = bool(check_choice("mmap", mmap, (None, "r")))
    return read_fasttext_vectors(path, encoding, mapped, left_in_file=["outputs"])[0]


def load_facebook_model(
    path: PathLike, encoding: str = "utf-8", *, mmap: str | None = None
) -> FastText:
    """Open a fastText ``.bin`` file as a model that can train on.

    The arguments are those of `load_facebook_vectors`. A classifier is refused.

    Returns
    -------
    FastText
    """
    mapped = bool(check_choice("mmap", mmap, (None, "r")))
    wv, file = read_fasttext_vectors(path, encoding, mapped)
    given, outputs = file.arguments, file.outputs
    if given.model == "supervised" or not isinstance(outputs, np.ndarray):
        raise NotImplementedError(
            f"{name_of(path)} is a classifier: fastmlp.fasttext.load_model predicts with it, and "
            "load_facebook_vectors gives its vectors"
        )
    hs = given.loss == "hs"
    try:
        model = FastText(
            sg=given.model == "skipgram",
            hs=hs,
            negative=0 if hs else given.neg or 5,
            vector_size=given.dim,
            window=given.ws,
            epochs=given.epoch,
            min_count=given.min_count,
            sample=given.t,
            min_n=wv.min_n,
            max_n=wv.max_n,
            bucket=wv.bucket,
        )
    except ValueError as error:
        raise ValueError(f"cannot load {name_of(path)}: {error}") from None
    model.loss_history = [np.nan]  # It is trained, but the file has no losses.
    if hs:
        model.syn1 = _other_way_up(outputs)
    else:
        model.syn1neg = outputs
    model.wv, model.corpus_total_words = wv, file.n_tokens
    return model


def _other_way_up(nodes: np.ndarray) -> np.ndarray:
    """Turn fastText's nodes, whose root is last, into ours or back. Both end in a spare row."""
    return np.concatenate([nodes[:-1][::-1], nodes[-1:]])


def save_facebook_model(
    model: FastText,
    path: PathLike | IO[bytes],
    encoding: str = "utf-8",
    lr_update_rate: int = 100,
    word_ngrams: int = 1,
) -> None:
    """Write a model as a ``.bin`` file that fastText and gensim open.

    The format has a row for every bucket, so the file may be far larger than ``model.save``'s.

    Parameters
    ----------
    model : FastText
        A model with a vocabulary.
    path : path or binary file
        A name that ends in .gz, .bz2, .xz or .zst is compressed.
    encoding : str, default="utf-8"
        Any other is refused, since subwords were hashed as UTF-8.
    lr_update_rate, word_ngrams : int, default=100 and 1
        Written in the header.
    """
    if not isinstance(model, FastText) or not len(model.wv):
        raise ValueError(f"needs a FastText model with a vocabulary, not {model!r:.80}")
    refuse(encoding=check_encoding(encoding) != "utf-8")
    file = _without_buckets(model, lr_update_rate, word_ngrams)
    write_fasttext_model(path, file, model.wv.subwords.every_bucket())


def as_fasttext_file(model: FastText, lr_update_rate: int, word_ngrams: int) -> FastTextFile:
    """Return what `save_facebook_model` would write. Unused buckets still take no memory."""
    file, subwords = _without_buckets(model, lr_update_rate, word_ngrams), model.wv.subwords
    rows = np.concatenate([model.wv.vectors_vocab, subwords.rows])
    if subwords.buckets is None or not model.wv.bucket:
        return replace(file, inputs=rows)
    buckets = subwords.buckets.astype(np.int32)
    return replace(file, inputs=SparseMatrix(rows, buckets, model.wv.bucket))


def _without_buckets(model: FastText, lr_update_rate: int, word_ngrams: int) -> FastTextFile:
    """Return a file whose input matrix ends after the words' rows."""
    wv = model.wv
    settings = SubwordSettings.checked({n: getattr(model, n) for n in SubwordSettings.names()})
    if settings.window is None or not all(
        isinstance(key, str) for key in _keyed_table.checked_keys(wv)
    ):
        raise ValueError("fastText's format holds neither window=None nor integer keys")
    model.check_weights()
    wv.fit_own_rows()
    sampled = "outputs" in settings.word_matrices
    trained = model.syn1neg if sampled else _other_way_up(model.syn1)
    outputs = np.zeros(wv.vectors.shape, np.float32)  # Keys that were added by hand have none.
    outputs[: len(trained)] = trained.reshape(-1, wv.vector_size)
    arguments = Arguments(
        dim=wv.vector_size,
        ws=settings.window,
        epoch=settings.epochs,
        min_count=settings.min_count,
        neg=settings.negative,
        word_ngrams=check_integer("word_ngrams", word_ngrams, 1),
        loss=settings.loss or ("ns" if sampled else "hs"),
        model="skipgram" if settings.sg else "cbow",
        bucket=wv.bucket,
        minn=wv.min_n,
        maxn=wv.max_n if wv.bucket else 0,
        lr_update_rate=check_integer("lr_update_rate", lr_update_rate, 1),
        t=settings.sample,
    )
    words = [str(key).encode() for key in wv.index_to_key]
    counts, n_tokens = _keyed_table.whole_counts(wv), model.corpus_total_words
    # The sum is finite only if every number is, and it needs no second matrix.
    parts = wv.vectors_vocab, wv.subwords.rows, outputs
    if not all(np.isfinite(part.sum(dtype=np.float64)) for part in parts):
        raise ValueError("the model holds nan or infinity, and such a .bin file would not load")
    dictionary = words, list[bytes](), counts, counts[:0]
    return FastTextFile(arguments, *dictionary, n_tokens, None, wv.vectors_vocab, outputs)
