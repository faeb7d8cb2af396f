"""Writes fastText's .bin and .ftz files. docs/reference/file-formats.md gives the layout."""

import math
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.display import log
from fastmlp.io._files.replace import check_room, check_writable, writing
from fastmlp.io._files.text import File, name_of
from fastmlp.io._formats.array_file import as_bytes, row_blocks
from fastmlp.io._formats.fasttext_model import (
    ARGUMENTS,
    CENTROIDS,
    LOSSES,
    MAGIC,
    MODELS,
    SIZES,
    VERSION,
    FastTextFile,
    QuantisedMatrix,
    StoredMatrix,
)

Piece = bytes | memoryview

_HEADER = struct.Struct(f"<4si{ARGUMENTS[1:]}{SIZES[1:]}q")
_AFTER_ENTRY = struct.Struct("<xq?")
_DENSE = struct.Struct("<?2q")
_QUANTISED = struct.Struct("<2?2qi")
_QUANTISER = struct.Struct("<4i")
# The bytes that list a bucket which pruning kept.
KEPT_BUCKET_BYTES = 8


def entry_size(entry: bytes) -> int:
    """Return the bytes that a word or a label takes in the dictionary."""
    return len(entry) + _AFTER_ENTRY.size


def matrix_size(shape: tuple[int, ...], width: int | None = None, has_norms: bool = False) -> int:
    """Return the bytes of a dense matrix, or of one that is quantised in parts of this width."""
    if width is None:
        return _DENSE.size + 4 * math.prod(shape)
    rows, columns = shape
    size = _QUANTISED.size + rows * -(-columns // width) + _QUANTISER.size + 4 * CENTROIDS * columns
    return size + has_norms * (rows + _QUANTISER.size + 4 * CENTROIDS)


def dictionary_size(entries: Iterable[bytes]) -> int:
    """Return the bytes of the header, and of these words and labels."""
    return _HEADER.size + sum(map(entry_size, entries))


def file_size(model: FastTextFile) -> int:
    """Return the bytes that `write_fasttext_model` writes, before any compression."""
    size = dictionary_size(model.words + model.labels)
    size += 0 if model.pruned is None else KEPT_BUCKET_BYTES * len(model.pruned)
    for matrix, shape in zip((model.inputs, model.outputs), _shapes(model), strict=True):
        if isinstance(matrix, QuantisedMatrix):
            size += matrix_size(shape, matrix.width, _has_norms(matrix))
        else:
            size += matrix_size(shape)
    return size


def write_fasttext_model(
    file: File, model: FastTextFile, more_inputs: Iterable[NDArray[Any]] = ()
) -> None:
    """Write a model, compressed if the path's suffix says so. No matrix is copied whole.

    `more_inputs` are blocks of rows that follow a dense ``model.inputs``, if that is not complete.
    """
    input_shape, output_shape = _shapes(model)
    pieces = chain(
        [_header(model), _dictionary(model)],
        _matrix(model.inputs, input_shape, more_inputs),
        _matrix(model.outputs, output_shape),
    )
    # The zeros of unused buckets compress to nearly nothing, so only a plain file's size is known.
    if isinstance(file, str | os.PathLike) and os.fspath(file).endswith((".bin", ".ftz")):
        check_writable(file)
        check_room([(file, file_size(model))])
    with writing(file) if isinstance(file, str | os.PathLike) else nullcontext(file) as out:
        for piece in pieces:
            out.write(piece)
    log("saved a fastText model to {}", name_of(file))


def _shapes(model: FastTextFile) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return the shapes that the header promises for the two matrices."""
    arguments = model.arguments
    n_inputs = len(model.words) + (arguments.bucket if model.pruned is None else len(model.pruned))
    n_outputs = len(model.labels if arguments.model == "supervised" else model.words)
    return (n_inputs, arguments.dim), (n_outputs, arguments.dim)


def _header(model: FastTextFile) -> bytes:
    arguments = model.arguments
    n_words = len(model.words)
    n_labels = len(model.labels)
    codes = {"loss": LOSSES.index(arguments.loss) + 1, "model": MODELS.index(arguments.model) + 1}
    sizes = n_words + n_labels, n_words, n_labels, model.n_tokens
    n_kept = -1 if model.pruned is None else len(model.pruned)
    try:
        return _HEADER.pack(MAGIC, VERSION, *(arguments._asdict() | codes).values(), *sizes, n_kept)
    except struct.error:
        raise ValueError(f"fastText's format holds only 32-bit settings, not {arguments}") from None


def _dictionary(model: FastTextFile) -> bytes:
    """Return the words, the labels, and the buckets that pruning kept."""
    data = bytearray()
    n_words = len(model.words)
    counts = model.word_counts.tolist() + model.label_counts.tolist()
    for place, (entry, count) in enumerate(zip(model.words + model.labels, counts, strict=True)):
        if b"\0" in entry:
            raise ValueError(f"the word {entry!r:.60} holds a NUL, which fastText's format cannot")
        data += entry + _AFTER_ENTRY.pack(count, place >= n_words)
    if model.pruned is not None:
        pairs = np.column_stack([model.pruned, np.arange(len(model.pruned))])
        data += pairs.astype("<i4").tobytes()
    return bytes(data)


def _matrix(
    matrix: StoredMatrix, shape: tuple[int, int], more: Iterable[NDArray[Any]] = ()
) -> Iterator[Piece]:
    rows = 0
    if not isinstance(matrix, QuantisedMatrix):
        yield _DENSE.pack(False, *shape)
    for block in chain([matrix], more):
        if block.shape[1:] != shape[1:]:
            raise ValueError(f"rows of shape {block.shape} are not part of a matrix of {shape}")
        rows += len(block)
        if isinstance(block, QuantisedMatrix):
            yield from _quantised(block)
        else:
            yield from (_floats(block[part]) for part in row_blocks(block))
    if rows != shape[0]:
        raise ValueError(f"{rows:,} rows were given for a matrix of {shape}")


def _floats(values: NDArray[Any]) -> Piece:
    return as_bytes(values.astype("<f4", copy=False))


def _has_norms(matrix: QuantisedMatrix) -> bool:
    return bool((matrix.norms != 1).any())


def _quantised(matrix: QuantisedMatrix) -> Iterator[Piece]:
    if matrix.codes.size >= 2**31:
        raise ValueError(
            f"fastText's format holds under 2**31 codes, not {matrix.codes.size:,}; quantise with "
            "a cutoff, or a larger dsub"
        )
    yield _QUANTISED.pack(True, has_norms := _has_norms(matrix), *matrix.shape, matrix.codes.size)
    yield as_bytes(matrix.codes)
    yield from _quantiser(matrix.centroids, matrix.width)
    if has_norms:
        norms = np.unique(matrix.norms)
        yield as_bytes(norms.searchsorted(matrix.norms).astype(np.uint8))
        yield from _quantiser(np.pad(norms, (0, CENTROIDS - len(norms)))[:, None], 1)


def _quantiser(centroids: NDArray[np.float32], width: int) -> Iterator[Piece]:
    starts = range(0, dim := centroids.shape[1], width)
    yield _QUANTISER.pack(dim, len(starts), width, dim - starts[-1])
    yield from (_floats(centroids[:, start : start + width]) for start in starts)
