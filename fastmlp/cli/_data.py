"""The labelled files that ``train`` and ``evaluate`` take, and what task they are for."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from fastmlp.io._answers import Answers
    from fastmlp.io._labeled import Source
    from fastmlp.tasks._labelled import Block, Labelled

TASK_OF_MODEL = {"TextClassifier": "classify", "TextRegressor": "regress", "WindowTagger": "tag"}
# Whole numbers are classes if there are no more than this many.
_FEW_CLASSES = 20


class Data(NamedTuple):
    """Labelled rows. `origin` is how they were read, for a model to remember."""

    task: str
    rows: "Labelled"
    origin: dict[str, Any]


def shown_blocks(rows: "Labelled", title: str, shown: bool | None) -> Iterator["Block"]:
    """Yield the rows' blocks under a progress bar."""
    from fastmlp._progress import progress_bar

    with progress_bar(shown, title, len(rows), "rows") as advance:
        for block in rows.blocks():
            yield block
            advance(len(block[0]), "")


def add_text_argument(parser: argparse.ArgumentParser) -> None:
    """Add the argument that names a table's text."""
    parser.add_argument(
        "--text", action="append", metavar="COLUMN", help="the text column; repeat to join several"
    )


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that say how to read labelled data, and where to report."""
    add_text_argument(parser)
    add = parser.add_argument
    about = "the label column; repeat it, or use commas, for several"
    add("--label", action="append", metavar="COLUMN", help=about)
    add("--label-separator", metavar="S", help="what separates several labels in one cell")
    add(
        "--column", metavar="N", help="the tags' column in a CoNLL file, from 0, or a CoNLL-U field"
    )
    add("--report", metavar="FILE", help="also write the report as an HTML page")
    about = "where large data are kept while in use (default: the temporary folder)"
    add("--cache-dir", metavar="DIR", help=about)


def _infer(file: "Answers", n_texts: int) -> str:
    from fastmlp.io._numbers import is_number

    cells = (own if isinstance(own, list) else [own] for column in file.columns for own in column)
    values = {value for cell in cells for value in cell}
    spelled = {str(value).lower() for value in values}
    is_code = any(len(text) > 1 and text[0] == "0" and text[1].isdigit() for text in spelled)
    is_code |= len(values) <= _FEW_CLASSES and any(
        t.endswith("0") and t[:-1] in spelled and "." in t for t in spelled
    )
    if not all(map(is_number, values)):
        words = sorted(str(value) for value in values if not is_number(value))
        if len(values) > _FEW_CLASSES and 10 * len(words) < len(values):
            raise ValueError(
                f"the labels are numbers but for {words[0]!r:.40}; fix it, or give --task classify"
            )
        return "classify"
    if is_code or len(values) <= 2:
        return "classify"
    whole = all(text.removesuffix(".0").lstrip("-").isdigit() for text in spelled)
    if len(file.columns) > 1 or not whole:
        return "regress"
    if len(values) <= _FEW_CLASSES or isinstance(file.columns[0][0], list):
        return "classify"
    if 3 * len(values) > n_texts:
        return "regress"
    raise ValueError(
        f"the labels are {len(values):,} different whole numbers, which could be classes or "
        "amounts; give --task classify or --task regress"
    )


def _read_tagged(sources: list["Source"], args: argparse.Namespace, origin: dict[str, Any]) -> Data:
    from fastmlp.io._conll import all_sentences
    from fastmlp.io._lines import Lines
    from fastmlp.tasks._labelled import TaggedSentences

    column, rows = args.column or origin.get("column", "-1"), TaggedSentences([], [])
    tabular = args.text or args.label or args.label_separator
    for source in sources:
        if tabular or not isinstance(source, Lines) or source.suffix in (".csv", ".json", ".jsonl"):
            raise ValueError(
                "tagging takes CoNLL files, and --column rather than --text or --label"
            )
        found = all_sentences(source, int(column) if column.lstrip("-").isdecimal() else column)
        rows.sentences.extend(found[0])
        rows.tags.extend(found[1])
    return Data("tag", rows, {"column": column})


def read_data(
    paths: list[str],
    args: argparse.Namespace,
    task: str | None,
    origin: dict[str, Any],
    shown: bool | None,
) -> Data:
    """Read files or folders. What `args` leave open is taken from `origin`, where it fits."""
    import numpy as np

    from fastmlp.io._columns import IfPresent
    from fastmlp.io._conll import looks_tagged
    from fastmlp.io._labeled import LabeledReader, open_sources
    from fastmlp.io._lines import Lines
    from fastmlp.tasks._files import class_labels, origin_of, store
    from fastmlp.tasks._labelled import LabelledTexts

    sources = open_sources(paths, args.encoding)
    tabular = args.text or args.label or args.label_separator
    if task is None and isinstance(sources[0], Lines) and not tabular:
        task = "tag" if args.column or looks_tagged(sources[0]) else None
    if task == "tag":
        return _read_tagged(sources, args, origin)
    for source in sources:
        if isinstance(source, Lines) and source.suffix in (".conll", ".conllu"):
            raise ValueError(f"{source.name} holds tagged sentences, which only a tagger takes")
    if args.column:
        raise ValueError("--column is for CoNLL files; use --label")
    separator = args.label_separator or origin.get("separator")
    text = args.text or IfPresent(origin.get("text", ()))
    label = args.label or IfPresent(origin.get("label", ()))
    reader = LabeledReader(sources, text, label, separator, args.encoding)
    data = store(reader, np.random.default_rng(getattr(args, "seed", 0)), args.cache_dir, shown)
    found = reader.answers
    task = task or _infer(found, len(data))
    answers = found.labels(numeric=True) if task == "regress" else class_labels(found)
    return Data(task, LabelledTexts(data, answers), origin_of(found))
