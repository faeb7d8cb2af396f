"""The labelled files that ``train`` and ``evaluate`` take, and what task they are for."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastmlp.cli._data import layout_of
from fastmlp.io._annotations import WHOLE_TEXTS, Aligner
from fastmlp.io._answers import Answers
from fastmlp.io._conll import ColumnFile, looks_tagged
from fastmlp.io._labeled import LabeledReader, open_sources
from fastmlp.io._numbers import is_number
from fastmlp.io._raw_text import Tokenizer
from fastmlp.io._source import Source
from fastmlp.io._tables.columns import Remembered
from fastmlp.io._tables.opening import format_of, open_table
from fastmlp.io._tables.table import Table
from fastmlp.io._tagged_rows import TaggedRows
from fastmlp.tasks._files import class_labels, origin_of, store
from fastmlp.tasks._labelled import Labelled, LabelledTexts, TaggedSentences

# Whole numbers are classes if there are no more than this many.
_FEW_CLASSES = 20


class Data(NamedTuple):
    """Labelled rows. `origin` is how they were read, for a model to remember.

    `readings` say that of each file, for the user.
    """

    task: str
    rows: Labelled
    origin: dict[str, Any]
    readings: list[str]


def _infer(file: Answers, n_texts: int) -> str:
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


class DataReader:
    """Reads files or folders. What `args` leave open is taken from `origin`, where it fits."""

    def __init__(self, paths: list[str], args: argparse.Namespace, origin: dict[str, Any]) -> None:
        self.args, self.origin, self.layout = args, origin, layout_of(args)
        self.sources = open_sources(paths, self.layout)
        self.text = args.text or Remembered(origin.get("text", ()))
        self.label = args.label or Remembered(origin.get("label", ()))
        self.first: Table | None = None  # the first file, if it was opened to tell the task

    def read(
        self, task: str | None, shown: bool | None, tokenizer: Tokenizer | None = None
    ) -> Data:
        """Read for this task, or for the one that fits. `tokenizer` is a trained tagger's."""
        if task == "tag" or (task is None and self._looks_tagged(self.sources[0])):
            return self._sentences(tokenizer)
        return self._texts(task, shown)

    def _is_conll(self, source: Source, tagging: bool) -> bool:
        if self.args.text or self.args.label or format_of(source) not in ("delimited", "fastText"):
            return False
        is_cells = source.suffix == ".csv" or self.layout.has_cells
        return ((tagging or bool(self.args.column)) and not is_cells) or looks_tagged(source)

    def _looks_tagged(self, source: Source | Path) -> bool:
        if not isinstance(source, Source) or self.args.label_separator:
            return False
        if self._is_conll(source, tagging=False):
            return True
        if format_of(source) == "fastText":
            return False
        self.first = open_table(source, self.text, self.label)
        return TaggedRows(self.first, self.text, self.label or self.args.column).looks_tagged

    def _sentences(self, tokenizer: Tokenizer | None) -> Data:
        column, aligner = (
            self.args.column or self.origin.get("column", "-1"),
            Aligner(tokenizer or WHOLE_TEXTS),
        )
        origin, readings = {"column": column}, []
        for source in self.sources:
            if not isinstance(source, Source) or self.args.label_separator:
                raise ValueError("tagging takes neither a folder nor --label-separator")
            if self._is_conll(source, tagging=True):
                file, chosen = (
                    ColumnFile(source),
                    int(column) if column.lstrip("-").isdecimal() else column,
                )
                sentences, tags = file.tagged(chosen)
                aligner.sentences += sentences
                aligner.tags += tags
                where = (
                    f"tokens from column {file.token}, tags from column {file.tag_column(chosen)}"
                )
                readings.append(f"{source.name}: {where} (counted from 0; --column sets it)")
            else:
                table, self.first = self.first or open_table(source, self.text, self.label), None
                label = (
                    self.args.label or self.args.column or Remembered(self.origin.get("tags", ()))
                )
                readings.append((rows := TaggedRows(table, self.text, label)).read(aligner))
                origin |= {"tags": rows.labels} if rows.has_tokens else {}
        aligner.report()
        if not aligner.sentences:
            raise ValueError(f"{self.sources[0].name} has no annotated text")
        return Data("tag", TaggedSentences(aligner.sentences, aligner.tags), origin, readings)

    def _texts(self, task: str | None, shown: bool | None) -> Data:
        args = self.args
        for source in self.sources:
            if source.suffix in (".conll", ".conllu"):
                raise ValueError(f"{source.name} holds tagged sentences, which only a tagger takes")
        if args.column:
            raise ValueError("--column is for tagged sentences; use --label")
        separator = args.label_separator or self.origin.get("separator")
        reader = LabeledReader(
            self.sources, self.text, self.label, separator, self.layout, self.first
        )
        data = store(reader, np.random.default_rng(getattr(args, "seed", 0)), args.cache_dir, shown)
        found = reader.answers
        task = task or _infer(found, len(data))
        answers = found.labels(numeric=True) if task == "regress" else class_labels(found)
        return Data(task, LabelledTexts(data, answers), origin_of(found), reader.readings)
