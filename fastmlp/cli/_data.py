"""The labelled files that ``train`` and ``evaluate`` take, and what task they are for."""

import argparse
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastmlp.io._labeled import LabeledFile

TASK_OF_MODEL = {"TextClassifier": "classify", "TextRegressor": "regress", "WindowTagger": "tag"}
# Whole numbers are classes if there are no more than this many.
_FEW_CLASSES = 20


@dataclass
class Data:
    """Inputs and answers. `origin` is how they were read, for a model to remember."""

    task: str
    inputs: list[Any]
    answers: list[Any]
    origin: dict[str, Any]

    def part(self, rows: Any) -> tuple[list[Any], list[Any]]:
        """Return some rows' inputs and answers."""
        return [self.inputs[row] for row in rows], [self.answers[row] for row in rows]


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


def _infer(file: "LabeledFile") -> str:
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
    if 3 * len(values) > len(file.texts):
        return "regress"
    raise ValueError(
        f"the labels are {len(values):,} different whole numbers, which could be classes or "
        "amounts; give --task classify or --task regress"
    )


def _class_labels(file: "LabeledFile") -> list[Any]:
    """Return the one label column, or read several as a yes or no for each of their names."""
    from fastmlp._checks import warn
    from fastmlp.network._label_reading import is_label_matrix

    if len(file.columns) == 1:
        (column,) = file.columns
        if isinstance(column[0], list):
            marked = [[{"0": 0, "1": 1}.get(item, item) for item in own] for own in column]
            if is_label_matrix(marked):
                return [[n for n, mark in enumerate(own) if mark] for own in marked]
            return column
        seen = set(map(str, column))
        for label, mark in product(sorted(seen), "|;,"):
            if mark in label and {part.strip() for part in label.split(mark)} <= seen:
                warn(f"{label!r:.60} is one label; to split it, give --label-separator '{mark}'")
                break
        return column
    marks = dict.fromkeys(("1", "1.0", "true", "yes"), True)
    marks |= dict.fromkeys(("0", "0.0", "false", "no"), False)
    labels: list[list[str]] = [[] for _ in file.texts]
    for name, column in zip(file.header.labels, file.columns, strict=True):
        for own, place, value in zip(labels, file.places, column, strict=True):
            if (given := marks.get(str(value).lower())) is None:
                raise ValueError(
                    f"{place}: {name!r} is {value!r:.40}, and several label columns must hold "
                    "0 or 1; train a model for each column"
                )
            if given:
                own.append(name)
    return labels


def read_data(
    path: str, args: argparse.Namespace, task: str | None, origin: dict[str, Any]
) -> Data:
    """Read a file or folder. What `args` leave open is taken from `origin`, where it fits."""
    from fastmlp.io._columns import IfPresent
    from fastmlp.io._conll import all_sentences, looks_tagged
    from fastmlp.io._labeled import LabeledFile, open_source
    from fastmlp.io._lines import Lines

    source = open_source(path, args.encoding)
    tabular = args.text or args.label or args.label_separator
    if task is None and isinstance(source, Lines) and not tabular:
        task = "tag" if args.column or looks_tagged(source) else None
    if task == "tag":
        if tabular or not isinstance(source, Lines) or source.suffix in (".csv", ".json", ".jsonl"):
            raise ValueError(
                "tagging takes one CoNLL file, and --column rather than --text or --label"
            )
        column = args.column or origin.get("column", "-1")
        found = all_sentences(source, int(column) if column.lstrip("-").isdecimal() else column)
        return Data(task, *found, {"column": column})
    if isinstance(source, Lines) and source.suffix in (".conll", ".conllu"):
        raise ValueError(f"{path} holds tagged sentences, which only a tagger takes")
    if args.column:
        raise ValueError("--column is for CoNLL files; use --label")
    separator = args.label_separator or origin.get("separator")
    text = args.text or IfPresent(origin.get("text", ()))
    label = args.label or IfPresent(origin.get("label", ()))
    file = LabeledFile.read(source, text, label, separator, args.encoding)
    task = task or _infer(file)
    answers = file.labels(numeric=True) if task == "regress" else _class_labels(file)
    origin = {"text": file.header.texts, "label": file.header.labels, "separator": separator}
    return Data(task, file.texts, answers, origin)
