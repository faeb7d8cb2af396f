"""Label new text with a trained model: a line of output, or a row of a table, for each text."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import chain
from typing import TYPE_CHECKING, Any

from fastmlp.cli._data import TASK_OF_MODEL, abstention_of, add_table_arguments, layout_of
from fastmlp.cli._output import is_stdout, printable, reading_lines, refuse_overwriting, show

if TYPE_CHECKING:
    from fastmlp.cli._answers import Answerer
    from fastmlp.cli._unlabelled import Unlabelled


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model from fastmlp train, or a fastText classifier")
    add("files", nargs="*", default=["-"], metavar="FILE", help="default: standard input")
    about = "write the input's columns and the answers to a .csv, .tsv, .jsonl or .parquet file"
    add("-o", "--output", metavar="FILE", help=about)
    about = "for an output with another name, or -"
    add("--output-format", choices=["csv", "tsv", "jsonl", "parquet"], help=about)
    about = "a text a line; a table; or a token a line (default: by the file)"
    add("--format", choices=["lines", "table", "conll"], help=about)
    add_table_arguments(parser)
    about = "give the K likeliest labels and their probabilities"
    add("-k", "--top-k", type=int, metavar="K", help=about)
    about = "leave out labels and spans that have a lower probability"
    add("--min-confidence", type=float, metavar="P", help=about)
    add("--explain", action="store_true", help="also give the words that mattered most")
    add("--encoding", default="utf-8", help="of the files (default: utf-8)")
    add("--workers", type=int, metavar="N", help="threads (default: every usable core)")


def _print(file: "Unlabelled", answerer: "Answerer", as_json: bool) -> None:
    for inputs, _ in file.batches:
        if file.has_tokens:
            for tokens, tags in zip(inputs, answerer.tags(inputs), strict=True):
                pairs = zip(tokens, ("" if tag is None else str(tag) for tag in tags), strict=True)
                lines = "".join(f"{printable(token)}\t{printable(tag)}\n" for token, tag in pairs)
                print(json.dumps({"tokens": tokens, "tags": tags}) if as_json else lines)
        else:
            for result, fields, _ in answerer.answers(inputs):
                print(
                    json.dumps(result) if as_json else "\t".join(printable(str(f)) for f in fields)
                )
        sys.stdout.flush()
    if file.reading and not as_json:
        print(printable(f"Read {file.reading}"), file=sys.stderr)


def _write(files: Iterator["Unlabelled"], answerer: "Answerer", args: argparse.Namespace) -> None:
    from fastmlp.io._replace import STDOUT, check_writable
    from fastmlp.io._tables.writing import output_format, write_table

    path = STDOUT if args.output == "-" else args.output
    kind = output_format(path, args.output_format)
    check_writable(path)
    refuse_overwriting(path, [args.model, *args.files])
    first, readings, n_rows = next(files), list[str](), 0
    names = ["tags"] if first.has_tokens else answerer.columns()
    while {name.casefold() for name in names} & {name.casefold() for name in first.types}:
        names = [f"predicted_{name}" for name in names]

    def batches() -> Iterator[list[dict[str, Any]]]:
        nonlocal n_rows
        for file in chain([first], files):
            if file.has_tokens != first.has_tokens:
                raise ValueError("some files hold tokens and some raw text; give them separately")
            for inputs, rows in file.batches:
                if taken := [name for name in names if any(name in row for row in rows)]:
                    raise ValueError(f"later rows have a {taken[0]!r} that an answer would replace")
                if file.has_tokens:
                    cells = [[tags] for tags in answerer.tags(inputs)]
                else:
                    cells = [answer.cells for answer in answerer.answers(inputs)]
                n_rows += len(rows)
                yield [
                    row | dict(zip(names, own, strict=True))
                    for row, own in zip(rows, cells, strict=True)
                ]
            readings.extend(filter(None, [file.reading]))

    write_table(path, kind, first.types | dict.fromkeys(names), batches())
    result = {"output": path, "format": kind, "rows": n_rows, "columns": names, "read": readings}
    wrote = f"Wrote {n_rows:,} rows to {path}, with {', '.join(names)}"
    with redirect_stdout(sys.stderr if is_stdout(path) else sys.stdout):
        show(args.json, result, [*reading_lines(readings), wrote])


def _open(path: str) -> tuple[str, Any, dict[str, Any]]:
    """Return the kind of model, its predictor, and how its training data were read."""
    from fastmlp.io._fasttext_model import fasttext_kind
    from fastmlp.io._model_file import saved_class_name
    from fastmlp.tasks._fasttext import FastTextPredictor
    from fastmlp.tasks._serving import Predictor

    if fasttext_kind(path):
        (model := FastTextPredictor.load(path)).require_labels()
        return "fastText model", model, {}
    if (name := saved_class_name(path)) not in TASK_OF_MODEL:
        raise ValueError(f"{path} holds a {name}, and predict needs a model from fastmlp train")
    served = Predictor.load(path)
    return name, served.__fastmlp_predictor__(), served.origin_


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp._cores import count_workers
    from fastmlp.cli._answers import Answerer
    from fastmlp.cli._unlabelled import Unlabelled
    from fastmlp.io._source import Source

    (name, model, origin), workers = _open(args.model), count_workers(args.workers)
    tags = model.task == "tag"
    for flag, misplaced in {
        "--top-k": args.top_k is not None and model.task != "classify",
        "--explain": args.explain and not hasattr(model, "explain"),
        "--format conll": args.format == "conll" and not tags,
    }.items():
        if misplaced:
            raise ValueError(f"{flag} does not apply to a {name}")
    if args.output_format and not args.output:
        raise ValueError("--output-format needs -o")
    targets, least = origin.get("label", []), abstention_of(args, model.task).least
    answerer = Answerer(model, targets, args.top_k, args.explain, workers, least)
    sources = (Source(path, layout_of(args), eager=True) for path in args.files)
    files = (Unlabelled(source, args, origin.get("text", []), tags) for source in sources)
    if args.output:
        return _write(files, answerer, args)
    for file in files:
        _print(file, answerer, args.json)
