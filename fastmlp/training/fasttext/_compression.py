"""Makes a fastText classifier small: keeps its longest input rows, and quantises them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._formats import fasttext_writing as writing
from fastmlp.io._formats.fasttext_model import (
    FastTextFile,
    QuantisedMatrix,
    SparseMatrix,
    StoredMatrix,
)
from fastmlp.io._formats.fasttext_text import END_OF_LINE
from fastmlp.network._product_quantising import product_quantised, row_lengths

# fastText cuts the output rows into parts of this width, whatever dsub is.
_OUTPUT_WIDTH = 2


def _held_rows(matrix: StoredMatrix) -> NDArray[np.float32]:
    if isinstance(matrix, QuantisedMatrix):
        raise ValueError("the model is quantised already; quantise the .bin that it was made from")
    return matrix.rows if isinstance(matrix, SparseMatrix) else matrix


def _importance(file: FastTextFile) -> NDArray[np.float32]:
    """Return the length of each row that is held. The end of a line, in every text, comes first."""
    lengths = row_lengths(_held_rows(file.inputs))
    if (end := END_OF_LINE.encode()) in file.words:
        lengths[file.words.index(end)] = np.inf
    return lengths


def _held_buckets(file: FastTextFile, rows: NDArray[Any]) -> NDArray[np.int32]:
    """Return the buckets of some rows that are held, counted from the first after the words'."""
    if isinstance(file.inputs, SparseMatrix):
        rows = file.inputs.buckets[rows]
    return rows.astype(np.int32) if file.pruned is None else file.pruned[rows]


def pruned(file: FastTextFile, cutoff: int) -> FastTextFile:
    """Return the model with its `cutoff` longest input rows, none of them zero.

    With a cutoff of 0, or one that would drop nothing, it returns `file` itself.
    """
    if not 0 < cutoff < file.inputs.shape[0]:
        return file
    importance = _importance(file)
    n_words = len(file.words)
    cutoff = min(cutoff, max(1, int(np.count_nonzero(importance))))
    kept = np.sort(np.argpartition(-importance, cutoff - 1)[:cutoff])
    words, others = np.split(kept, [kept.searchsorted(n_words)])
    buckets = _held_buckets(file, others - n_words)
    order = np.argsort(buckets)
    return replace(
        file,
        words=[file.words[n] for n in words.tolist()],
        word_counts=file.word_counts[words],
        pruned=buckets[order],
        inputs=_held_rows(file.inputs)[np.concatenate([words, others[order]])],
    )


def quantised(
    file: FastTextFile, *, dsub: int = 2, qnorm: bool = False, qout: bool = False, workers: int = 1
) -> FastTextFile:
    """Return the model with a quantised input matrix. The arguments are fastText's."""
    inputs = product_quantised(_held_rows(file.inputs), dsub, qnorm, workers)
    if isinstance(file.inputs, SparseMatrix):
        # The format has codes for every bucket, and code 0 stands for zeros.
        codes = np.zeros((len(file.inputs), inputs.codes.shape[1]), np.uint8)
        norms = np.full(len(codes), not qnorm, np.float32)
        places = file.inputs.places
        codes[places], norms[places] = inputs.codes, inputs.norms
        inputs = replace(inputs, codes=codes, norms=norms)
    if not qout:
        return replace(file, inputs=inputs)
    outputs = product_quantised(_held_rows(file.outputs), _OUTPUT_WIDTH, qnorm, workers)
    return replace(file, inputs=inputs, outputs=outputs)


def cutoff_for_size(
    file: FastTextFile, most_bytes: int, *, dsub: int = 2, qnorm: bool = False, qout: bool = False
) -> int:
    """Return the largest cutoff with which the quantised model's file fits, or 0 if none does."""
    dim = file.arguments.dim
    importance = _importance(file)
    without_rows, with_one = (writing.matrix_size((n, dim), dsub, qnorm) for n in (0, 1))
    outputs = writing.matrix_size(file.outputs.shape, _OUTPUT_WIDTH if qout else None, qnorm)
    room = most_bytes - writing.dictionary_size(file.labels) - without_rows - outputs
    keys = np.full(len(importance), writing.KEPT_BUCKET_BYTES)
    keys[: len(file.words)] = list(map(writing.entry_size, file.words))
    # Of rows that are equally long, pruning may keep any, so the costliest are counted first.
    order = np.lexsort((-keys, -importance))[: np.count_nonzero(importance)]
    return int(np.cumsum(keys[order] + with_one - without_rows).searchsorted(room, "right"))
