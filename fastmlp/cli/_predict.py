"""Label new text with a trained model: a line of output, or a row of a table, for each text."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import chain
from typing import TYPE_CHECKING, Any

from fastmlp.cli._data import TASK_OF_MODEL, abstention_of, add_table_arguments, layout_of
from fastmlp.cli._output import is_stdout, printable, reading_lines, show

if TYPE_CHECKING:
    from fastmlp.cli._answers import Answerer
    from fastmlp.io._tables.spool import Part
    from fastmlp.io._unlabelled import Unlabelled


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model from fastmlp train, or a fastText classifier")
    about = "files, folders or globs (default: standard input)"
    add("files", nargs="*", default=["-"], metavar="FILE", help=about)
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
        if not inputs:
            continue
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


def _write(
    path: str, kind: str, files: Iterator["Unlabelled"], answerer: "Answerer", as_json: bool
) -> None:
    from fastmlp.io._tables.writing import write_table

    first, readings = next(files), list[str]()
    names = ["tags"] if first.has_tokens else answerer.columns()

    def answer(inputs: list[Any]) -> list[list[Any]]:
        if not inputs:
            return [[] for _ in names]
        if first.has_tokens:
            return [answerer.tags(inputs)]
        return list(map(list, zip(*(own.cells for own in answerer.answers(inputs)), strict=True)))

    def parts() -> Iterator["Part"]:
        for file in chain([first], files):
            if file.has_tokens != first.has_tokens:
                raise ValueError("some files hold tokens and some raw text; give them separately")
            readings.extend(filter(None, [file.reading]))
            yield file.answered(answer)

    n_rows, added, n_guarded = write_table(path, kind, parts(), names, "predicted_")
    result = {"output": path, "format": kind, "rows": n_rows, "columns": added, "read": readings}
    lines = [*reading_lines(readings), f"Wrote {n_rows:,} rows to {path}, with {', '.join(added)}"]
    if n_guarded:
        result["guarded_cells"] = n_guarded
        lines.append(
            f"Put ' before {n_guarded:,} cells that a spreadsheet would run as formulas; "
            ".jsonl and .parquet keep such values as they are"
        )
    with redirect_stdout(sys.stderr if is_stdout(path) else sys.stdout):
        show(as_json, result, lines)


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
    from fastmlp.io._paths import check_outputs, find_files, open_files
    from fastmlp.io._replace import STDOUT
    from fastmlp.io._tables.columns import Remembered
    from fastmlp.io._tables.writing import output_format
    from fastmlp.io._unlabelled import Unlabelled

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
    found, text = find_files(args.files), args.text or Remembered(origin.get("text", []))
    sources = open_files(found, layout_of(args), eager=True)
    files = (Unlabelled(source, args.format, text, tags) for source in sources)
    if args.output:
        path = STDOUT if args.output == "-" else args.output
        kind = output_format(path, args.output_format)
        check_outputs([path], found, [args.model])
        return _write(path, kind, files, answerer, args.json)
    for file in files:
        _print(file, answerer, args.json)
