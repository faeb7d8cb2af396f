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

Answer = tuple[dict[str, Any], list[Any]]  # as JSON, and as fields of a line

_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_BATCH = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model from fastmlp train")
    add("files", nargs="*", default=["-"], metavar="FILE", help="default: standard input")
    add(
        "--format",
        choices=["lines", "table", "conll"],
        help="a text a line; CSV, TSV or JSON Lines; or a token a line (default: by the file)",
    )
    add_text_argument(parser)
    add(
        "-k",
        "--top-k",
        type=int,
        metavar="K",
        help="give the K likeliest labels and their probabilities",
    )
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
    return (
        "table"
        if args.text or lines.suffix in _TABLES or format_of(lines, 1) == "json"
        else "lines"
    )


def _texts(lines: "Lines", kind: str, args: argparse.Namespace, model: Any) -> Iterator[list[str]]:
    from fastmlp._checks import warn
    from fastmlp.io._columns import IfPresent
    from fastmlp.io._labeled import records, without_labels

    trained_on = getattr(model, "origin_", {}).get("text", ())
    if kind == "table":
        found = records(lines, args.text or IfPresent(trained_on), None, labelled=False)[1]
        return _batches(text for _, text, _ in found)
    first = "".join(lines.peek(1)).replace(";", ",").replace("\t", ",").replace('"', "")
    if not args.format and {"text", *trained_on} & set(first.split(",")):
        warn(f"{lines.name} is read as a text on each line; if it is a table, give --format table")
    return (list(map(without_labels, block)) for block in lines.blocks() if block)


def _classified(model: Any, texts: list[str], k: int | None) -> Iterator[Answer]:
    if k is not None:
        for best in model.predict_top_k(texts, k):
            labels, shares = zip(*best, strict=True)
            yield (
                {"labels": labels, "probabilities": shares},
                [f for label, p in best for f in (label, f"{p:.4f}")],
            )
        return
    scores, classes = model._class_scores(texts), model.classes_.tolist()
    for row, shares in zip(scores, model._shares(scores), strict=True):
        if model._form == "single":
            label = classes[best := row.argmax()]
            yield {"label": label, "probability": shares[best]}, [label]
        else:
            chosen = sorted(
                model._chosen(row[None], model.threshold_)[0].nonzero()[0], key=lambda n: -row[n]
            )
            own = [classes[n] for n in chosen]
            yield {"labels": own, "probabilities": shares[chosen].tolist()}, own


def _answers(model: Any, texts: list[str], args: argparse.Namespace) -> Iterable[Answer]:
    if model._saved_as == "TextClassifier":
        return _classified(model, texts, args.top_k)
    if model._saved_as == "TextRegressor":
        return (
            ({"values": own}, [f"{v:.7g}" for v in own])
            if isinstance(own, list)
            else ({"value": own}, [f"{own:.7g}"])
            for own in model.predict(texts).tolist()
        )
    return (
        (
            {"spans": [span._asdict() for span in spans]},
            [f"{span.label}: {span.text}" for span in spans],
        )
        for spans in model._extract(texts)
    )


def _print_tagged(model: Any, lines: "Lines", as_json: bool) -> None:
    from fastmlp.io._conll import tagged_sentences

    for sentences in _batches(tokens for tokens, _ in tagged_sentences(lines, None)):
        for tokens, tags in zip(sentences, model.predict(sentences), strict=True):
            if as_json:
                print(json.dumps({"tokens": tokens, "tags": tags}))
            else:
                print(
                    *(
                        f"{printable(t)}\t{printable(str(tag))}\n"
                        for t, tag in zip(tokens, tags, strict=True)
                    ),
                    sep="",
                )


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp import load
    from fastmlp._cores import count_workers
    from fastmlp.io._lines import Lines
    from fastmlp.io._model_file import saved_class_name

    if (name := saved_class_name(args.model)) not in TASK_OF_MODEL:
        raise ValueError(
            f"{args.model} holds a {name}, and predict needs a model from fastmlp train"
        )
    model, tags = (
        load(args.model).set_params(n_jobs=count_workers(args.workers)),
        name == "WindowTagger",
    )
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
            _print_tagged(model, lines, args.json)
            continue
        for texts in _texts(lines, kind, args, model):
            for text, (result, fields) in zip(texts, _answers(model, texts, args), strict=True):
                if args.explain:
                    result["words"] = model.explain(text, top=5)
                    fields = [
                        *fields,
                        " ".join(f"{word}({change:+.3g})" for word, change in result["words"]),
                    ]
                print(
                    json.dumps(result)
                    if args.json
                    else "\t".join(printable(str(f)) for f in fields)
                )
            sys.stdout.flush()
