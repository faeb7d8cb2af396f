"""Label new text with a trained model: one line of output for each text."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from fastmlp.cli._data import TASK_OF_MODEL, add_text_argument
from fastmlp.cli._output import printable

if TYPE_CHECKING:
    from fastmlp.io._lines import Lines
    from fastmlp.tasks._predictor import LabelPredictor, ValuePredictor
    from fastmlp.tasks._tag_predictor import TagPredictor

Answers = Iterator[tuple[dict[str, Any], list[Any]]]  # each as JSON, and as fields of a line

_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_BATCH = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model from fastmlp train")
    add("files", nargs="*", default=["-"], metavar="FILE", help="default: standard input")
    about = "a text a line; CSV, TSV or JSON Lines; or a token a line (default: by the file)"
    add("--format", choices=["lines", "table", "conll"], help=about)
    add_text_argument(parser)
    about = "give the K likeliest labels and their probabilities"
    add("-k", "--top-k", type=int, metavar="K", help=about)
    add("--explain", action="store_true", help="also give the words that mattered most")
    add("--encoding", default="utf-8", help="of the files (default: utf-8)")
    add("--workers", type=int, metavar="N", help="threads (default: every usable core)")


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, _BATCH)), [])


def _format(lines: "Lines", args: argparse.Namespace, tags: bool) -> str:
    from fastmlp.io._conll import looks_tagged
    from fastmlp.io._labeled import format_of

    if args.text and args.format in ("lines", "conll"):
        raise ValueError(f"--text names a table's column, and --format is {args.format}")
    if args.format:
        return str(args.format)
    # Looking far ahead would hold up a pipe.
    if tags and not args.text and lines.name != "standard input" and looks_tagged(lines):
        return "conll"
    is_table = args.text or lines.suffix in _TABLES or format_of(lines, 1) == "json"
    return "table" if is_table else "lines"


def _texts(
    lines: "Lines", kind: str, args: argparse.Namespace, trained_on: Any
) -> Iterator[list[str]]:
    from fastmlp._checks import warn
    from fastmlp.io._columns import IfPresent
    from fastmlp.io._labeled import records, without_labels

    if kind == "table":
        found = records(lines, args.text or IfPresent(trained_on), None, labelled=False)[1]
        return _batches(text for _, text, _ in found)
    first = "".join(lines.peek(1)).replace(";", ",").replace("\t", ",").replace('"', "")
    if not args.format and {"text", *trained_on} & set(first.split(",")):
        warn(f"{lines.name} is read as a text on each line; if it is a table, give --format table")
    return (list(map(without_labels, block)) for block in lines.blocks() if block)


def _labels(model: "LabelPredictor", texts: list[str], k: int | None, jobs: int) -> Answers:
    for pairs in model.ranked(texts, k, jobs):
        labels, shares = [label for label, _ in pairs], [p for _, p in pairs]
        if k is None and model.decoder.form == "single":
            yield {"label": labels[0], "probability": shares[0]}, labels
        else:
            fields = labels if k is None else [f for label, p in pairs for f in (label, f"{p:.4f}")]
            yield {"labels": labels, "probabilities": shares}, fields


def _values(model: "ValuePredictor", texts: list[str], jobs: int) -> Answers:
    for own in model.predict(texts, jobs).tolist():
        if isinstance(own, list):
            yield {"values": own}, [f"{value:.7g}" for value in own]
        else:
            yield {"value": own}, [f"{own:.7g}"]


def _spans(model: "TagPredictor", texts: list[str], jobs: int) -> Answers:
    for spans in model.extract(texts, jobs):
        yield {"spans": [s._asdict() for s in spans]}, [f"{s.label}: {s.text}" for s in spans]


def _print_tagged(model: "TagPredictor", lines: "Lines", as_json: bool, jobs: int) -> None:
    from fastmlp.io._conll import tagged_sentences

    for sentences in _batches(tokens for tokens, _ in tagged_sentences(lines, None)):
        for tokens, tags in zip(sentences, model.predict(sentences, jobs), strict=True):
            if as_json:
                print(json.dumps({"tokens": tokens, "tags": tags}))
            else:
                pairs = zip(tokens, map(str, tags), strict=True)
                print("".join(f"{printable(token)}\t{printable(tag)}\n" for token, tag in pairs))


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp._cores import count_workers
    from fastmlp.io._lines import Lines
    from fastmlp.io._model_file import saved_class_name
    from fastmlp.tasks._serving import Predictor

    if (name := saved_class_name(args.model)) not in TASK_OF_MODEL:
        raise ValueError(
            f"{args.model} holds a {name}, and predict needs a model from fastmlp train"
        )
    served, workers = Predictor.load(args.model), count_workers(args.workers)
    model, trained_on = served.__fastmlp_predictor__(), served.origin_.get("text", ())
    tags = model.task == "tag"
    for flag, misplaced in {
        "--top-k": args.top_k is not None and name != "TextClassifier",
        "--explain": args.explain and tags,
        "--format conll": args.format == "conll" and not tags,
    }.items():
        if misplaced:
            raise ValueError(f"{flag} does not apply to a {name}")
    for path in args.files:
        lines = Lines(path, args.encoding, eager=True)
        if (kind := _format(lines, args, tags)) == "conll":
            _print_tagged(model, lines, args.json, workers)
            continue
        for texts in _texts(lines, kind, args, trained_on):
            if model.task == "classify":
                answers = _labels(model, texts, args.top_k, workers)
            else:
                answers = (_spans if tags else _values)(model, texts, workers)
            for text, (result, fields) in zip(texts, answers, strict=True):
                if args.explain:
                    result["words"] = words = model.explain(text, top=5, n_jobs=workers)
                    fields = [*fields, " ".join(f"{word}({change:+.3g})" for word, change in words)]
                line = "\t".join(printable(str(field)) for field in fields)
                print(json.dumps(result) if args.json else line)
            sys.stdout.flush()
