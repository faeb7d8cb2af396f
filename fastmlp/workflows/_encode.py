"""Encodes the texts in files as a matrix or a table of vectors."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from numpy.lib.format import write_array_header_1_0

from fastmlp import TextEncoder
from fastmlp._util.cores import count_workers
from fastmlp.io._files.paths import check_outputs, find_files, open_files
from fastmlp.io._files.replace import replacing
from fastmlp.io._files.source import Layout
from fastmlp.io._formats.model_file import is_model_file, saved_class_name
from fastmlp.io._tables.output.spool import Answered
from fastmlp.io._tables.output.writing import output_format, write_table
from fastmlp.io._tables.unlabelled import Unlabelled

# An encoder is fitted on about this many of the first texts.
_TEXTS_TO_FIT = 100_000


def encode_files(
    embeddings: str,
    files: Any,
    output: str,
    *,
    fit: bool = False,
    teacher: Any = None,
    save_encoder: str | None = None,
    format: str | None = None,
    text: Sequence[str] | None = None,
    workers: int | None = None,
    **layout: Any,
) -> dict[str, Any]:
    """Write a vector for each text, as ``fastmlp encode`` does. Return what was read and written.

    A `teacher` implies `fit`. `layout` says how the files are written: encoding, errors,
    delimiter, header, quotechar, table.
    """
    is_matrix = output.lower().endswith(".npy")
    if not is_matrix:
        if not output.lower().endswith(".parquet"):
            raise ValueError(f"end {output} in .npy or .parquet")
        output_format(output, "parquet")  # This raises if pyarrow is missing.
    found = find_files(files)
    check_outputs([output, save_encoder], found, [embeddings])
    encoder = _open_encoder(embeddings, count_workers(workers))
    if teacher is not None:
        encoder.teacher = teacher
        fit = True
    readings = list[str]()

    def opened() -> Iterator[Unlabelled]:
        for source in open_files(found, Layout(**layout), eager=True):
            file = Unlabelled(source, format, text)
            if file.reading:
                readings.append(file.reading)
            yield file

    inputs = _fit_on_first_texts(encoder, opened()) if fit else opened()
    width = encoder.vector_size
    if is_matrix:
        blocks = (encoder.encode(texts) for file in inputs for texts, _ in file.batches)
        n_rows = _write_npy(output, blocks, width)
    else:
        parts = (
            file.answered(lambda texts: Answered(None, [encoder.encode(texts)])) for file in inputs
        )
        n_rows = write_table(output, "parquet", parts, ["embedding"], "new_").n_rows
    if save_encoder:
        encoder.n_jobs = -1
        encoder.save(save_encoder)
    result = {"output": output, "rows": n_rows, "vector_size": width, "read": readings}
    return result if teacher is None else result | {"agreement": encoder.agreement_}


def _open_encoder(path: str, workers: int) -> TextEncoder:
    is_saved = (
        os.path.isfile(path) and is_model_file(path) and saved_class_name(path) == "TextEncoder"
    )
    encoder = TextEncoder.load(path) if is_saved else TextEncoder(path)
    encoder.n_jobs = workers
    return encoder


def _fit_on_first_texts(encoder: TextEncoder, files: Iterator[Unlabelled]) -> Iterator[Unlabelled]:
    """Fit the encoder, and return the files with no text consumed, since a pipe is read once."""
    first = []
    texts: list[str] = []
    for file in files:
        first.append(file)
        texts += file.look_ahead(_TEXTS_TO_FIT - len(texts))
        if len(texts) >= _TEXTS_TO_FIT:
            break
    encoder.fit(texts)
    return chain(first, files)


def _write_npy(path: str, blocks: Iterable[Any], width: int) -> int:
    """Write the matrix, and return its number of rows."""
    header: Any = {"descr": "<f4", "fortran_order": False, "shape": (0, width)}
    with replacing(path) as temporary, open(temporary, "wb") as file:
        write_array_header_1_0(file, header)  # Its padding has room for the number of rows.
        n_rows = sum(file.write(block.astype("<f4").tobytes()) for block in blocks) // (4 * width)
        file.seek(0)
        write_array_header_1_0(file, header | {"shape": (n_rows, width)})
    return n_rows
