"""Turn texts into vectors for search and clustering: a row for each text."""

import argparse
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from fastmlp.cli._data import add_table_arguments, layout_of
from fastmlp.cli._output import is_stdout, reading_lines, refuse_overwriting, show

if TYPE_CHECKING:
    from fastmlp.cli._unlabelled import Batch
    from fastmlp.tasks._encoder import TextEncoder

_TEXTS_TO_FIT = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    about = "a pretrained model's name or folder, word vectors, or a saved TextEncoder"
    add("embeddings", metavar="EMBEDDINGS", help=about)
    add("files", nargs="*", default=["-"], metavar="FILE", help="default: standard input")
    about = ".npy for a matrix, or .parquet for the input's columns and the vectors"
    add("-o", "--output", required=True, metavar="FILE", help=about)
    about = f"first learn rarity weights and a centre, from up to {_TEXTS_TO_FIT:,} texts"
    add("--fit", action="store_true", help=about)
    about = "also save the encoder, to give queries the same weights and centre"
    add("--save-encoder", metavar="FILE", help=about)
    add(
        "--format",
        choices=["lines", "table"],
        help="a text a line, or a table (default: by the file)",
    )
    add_table_arguments(parser)
    add("--encoding", default="utf-8", help="of the files (default: utf-8)")
    add("--workers", type=int, metavar="N", help="threads (default: every usable core)")


def _check(args: argparse.Namespace) -> None:
    from fastmlp.io._replace import check_writable
    from fastmlp.io._tables.writing import output_format

    if not args.output.lower().endswith((".npy", ".parquet")) or is_stdout(args.output):
        raise ValueError(f"end {args.output} in .npy or .parquet")
    if args.output.lower().endswith(".parquet"):
        output_format(args.output, "parquet")
    others = [args.embeddings, *args.files]
    for path in filter(None, [args.output, args.save_encoder]):
        check_writable(path)
        refuse_overwriting(path, others)
        others.append(path)


def _open(path: str, workers: int) -> "TextEncoder":
    from fastmlp.io._model_file import is_model_file, saved_class_name
    from fastmlp.tasks._encoder import TextEncoder

    is_saved = (
        os.path.isfile(path) and is_model_file(path) and saved_class_name(path) == "TextEncoder"
    )
    encoder = TextEncoder.load(path) if is_saved else TextEncoder(path)
    encoder.n_jobs = workers
    return encoder


def _after_fitting(encoder: "TextEncoder", batches: Iterator["Batch"]) -> Iterator["Batch"]:
    """Fit on the first batches, and give them all. A pipe cannot be read twice."""
    first, texts = [], list[str]()
    for batch in batches:
        first.append(batch)
        if len(texts := texts + batch[0]) >= _TEXTS_TO_FIT:
            break
    encoder.fit(texts)
    return chain(first, batches)


def _write_npy(path: str, blocks: Iterable[Any], width: int) -> None:
    from numpy.lib.format import write_array_header_1_0

    from fastmlp.io._replace import replacing

    header: Any = {"descr": "<f4", "fortran_order": False, "shape": (0, width)}
    with replacing(path) as temporary, open(temporary, "wb") as file:
        write_array_header_1_0(file, header)  # it leaves room for the number of rows
        n_rows = sum(file.write(block.astype("<f4").tobytes()) for block in blocks) // (4 * width)
        file.seek(0)
        write_array_header_1_0(file, header | {"shape": (n_rows, width)})


def _write_parquet(path: str, types: dict[str, Any], encoded: Iterable[Any], width: int) -> None:
    from fastmlp.io._tables.table import library
    from fastmlp.io._tables.writing import write_table

    arrow, name = library("pyarrow", path), "embedding"
    while name in map(str.casefold, types):
        name = f"new_{name}"
    batches = (
        [row | {name: vector} for row, vector in zip(rows, vectors, strict=True)]
        for rows, vectors in encoded
    )
    write_table(path, "parquet", types | {name: arrow.list_(arrow.float32(), width)}, batches)


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp._cores import count_workers
    from fastmlp.cli._unlabelled import Unlabelled
    from fastmlp.io._source import Source

    _check(args)
    encoder = _open(args.embeddings, count_workers(args.workers))
    width, readings, n_rows = encoder.vector_size, list[str](), 0
    sources = (Source(path, layout_of(args), eager=True) for path in args.files)
    files = (Unlabelled(source, args, [], False) for source in sources)
    first = next(files)

    def read() -> Iterator["Batch"]:
        nonlocal n_rows
        for file in chain([first], files):
            for batch in file.batches:
                n_rows += len(batch[0])
                yield batch
            readings.extend(filter(None, [file.reading]))

    batches = _after_fitting(encoder, read()) if args.fit else read()
    encoded = ((rows, encoder.encode(texts)) for texts, rows in batches)
    if args.output.lower().endswith(".npy"):
        _write_npy(args.output, (vectors for _, vectors in encoded), width)
    else:
        _write_parquet(args.output, first.types, encoded, width)
    if args.save_encoder:
        encoder.n_jobs = -1
        encoder.save(args.save_encoder)
    result = {"output": args.output, "rows": n_rows, "vector_size": width, "read": readings}
    wrote = f"Wrote {n_rows:,} vectors of size {width} to {args.output}"
    show(args.json, result, [*reading_lines(readings), wrote])
