"""Turn texts into vectors for search and clustering: a row for each text."""

import argparse
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from fastmlp.cli._data import add_table_arguments, layout_of
from fastmlp.cli._output import is_stdout, reading_lines, show

if TYPE_CHECKING:
    from fastmlp.io._unlabelled import Unlabelled
    from fastmlp.tasks._encoder import TextEncoder

_TEXTS_TO_FIT = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    about = "a pretrained model's name or folder, word vectors, or a saved TextEncoder"
    add("embeddings", metavar="EMBEDDINGS", help=about)
    about = "files, folders or globs (default: standard input)"
    add("files", nargs="*", default=["-"], metavar="FILE", help=about)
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
    from fastmlp.io._tables.writing import output_format

    if not args.output.lower().endswith((".npy", ".parquet")) or is_stdout(args.output):
        raise ValueError(f"end {args.output} in .npy or .parquet")
    if args.output.lower().endswith(".parquet"):
        output_format(args.output, "parquet")


def _open(path: str, workers: int) -> "TextEncoder":
    from fastmlp.io._model_file import is_model_file, saved_class_name
    from fastmlp.tasks._encoder import TextEncoder

    is_saved = (
        os.path.isfile(path) and is_model_file(path) and saved_class_name(path) == "TextEncoder"
    )
    encoder = TextEncoder.load(path) if is_saved else TextEncoder(path)
    encoder.n_jobs = workers
    return encoder


def _after_fitting(encoder: "TextEncoder", files: Iterator["Unlabelled"]) -> Iterator["Unlabelled"]:
    """Fit on the first texts, and give all the files. A pipe cannot be read twice."""
    first, texts = [], list[str]()
    for file in files:
        first.append(file)
        texts += file.look_ahead(_TEXTS_TO_FIT - len(texts))
        if len(texts) >= _TEXTS_TO_FIT:
            break
    encoder.fit(texts)
    return chain(first, files)


def _write_npy(path: str, blocks: Iterable[Any], width: int) -> int:
    """Write the matrix, and return its number of rows."""
    from numpy.lib.format import write_array_header_1_0

    from fastmlp.io._replace import replacing

    header: Any = {"descr": "<f4", "fortran_order": False, "shape": (0, width)}
    with replacing(path) as temporary, open(temporary, "wb") as file:
        write_array_header_1_0(file, header)  # it leaves room for the number of rows
        n_rows = sum(file.write(block.astype("<f4").tobytes()) for block in blocks) // (4 * width)
        file.seek(0)
        write_array_header_1_0(file, header | {"shape": (n_rows, width)})
    return n_rows


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp._cores import count_workers
    from fastmlp.io._paths import check_outputs, find_files, open_files
    from fastmlp.io._tables.writing import write_table
    from fastmlp.io._unlabelled import Unlabelled

    _check(args)
    found = find_files(args.files)
    check_outputs([args.output, args.save_encoder], found, [args.embeddings])
    encoder = _open(args.embeddings, count_workers(args.workers))
    width, readings = encoder.vector_size, list[str]()

    def opened() -> Iterator[Unlabelled]:
        for source in open_files(found, layout_of(args), eager=True):
            file = Unlabelled(source, args.format, args.text)
            readings.extend(filter(None, [file.reading]))
            yield file

    files = _after_fitting(encoder, opened()) if args.fit else opened()
    if args.output.lower().endswith(".npy"):
        blocks = (encoder.encode(texts) for file in files for texts, _ in file.batches)
        n_rows = _write_npy(args.output, blocks, width)
    else:
        parts = (file.answered(lambda texts: [encoder.encode(texts)]) for file in files)
        n_rows = write_table(args.output, "parquet", parts, ["embedding"], "new_").n_rows
    if args.save_encoder:
        encoder.n_jobs = -1
        encoder.save(args.save_encoder)
    result = {"output": args.output, "rows": n_rows, "vector_size": width, "read": readings}
    wrote = f"Wrote {n_rows:,} vectors of size {width} to {args.output}"
    show(args.json, result, [*reading_lines(readings), wrote])
