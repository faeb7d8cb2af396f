"""The labelled files that ``train`` and ``evaluate`` take, and what task they are for."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastmlp._util.cells import ColumnNames
from fastmlp.data._files import by_code, class_labels, origin_of, store
from fastmlp.data._labelled import Labelled, LabelledTexts, TaggedSentences
from fastmlp.data._labels import Labels
from fastmlp.data._soft_labels import rows_off_one
from fastmlp.features._token_features import read_features
from fastmlp.io._annotations.aligning import Aligner
from fastmlp.io._annotations.conll import (
    ColumnFile,
    feature_choices,
    features_for_origin,
    looks_tagged,
)
from fastmlp.io._annotations.tagged_rows import TaggedRows, has_later_spans, open_annotated
from fastmlp.io._annotations.tokenizer import Tokenizer
from fastmlp.io._files.paths import InputFile
from fastmlp.io._files.source import Layout, Source, suffix_of
from fastmlp.io._files.text import PathLike, is_regular
from fastmlp.io._labels.answers import Answers
from fastmlp.io._labels.inputs import RowFile, labeled_inputs
from fastmlp.io._labels.reading import LabeledReader
from fastmlp.io._tables.beside import NO_COLUMNS, Beside
from fastmlp.io._tables.columns import Choice, Remembered, is_given
from fastmlp.io._tables.numbers import is_number
from fastmlp.io._tables.opening import format_of, open_table
from fastmlp.network._labels import LabelEncoder

# Whole numbers are classes if there are no more than this many.
_FEW_CLASSES = 20
# Sums that differ by less than this fraction are the same but for rounding.
_SAME_SUM = 0.025
# What people and spreadsheets write for a value that they lack.
_MISSING = re.compile(r"(?i)#?n[/.]?a\.?|nan|null|none|tbd|unknown|missing|[-–—?.]+|#\S+[!?]")
# An amount that is not read as a number, such as "12 kg", "USD 12", "1.2M" or "(500)".
_AMOUNT = re.compile(r"([A-Z]{3} |[^\w\s]{0,2} ?)\d[\d.,' ]*[^\d]{0,7}")


@dataclass(frozen=True)
class DataOptions:
    """What the user says about labelled files. `fastmlp.train` describes each."""

    layout: Layout
    text: Choice
    label: Choice
    label_separator: str | None
    column: int | str | None
    offsets: str | None
    cache_dir: PathLike | None
    seed: int = 0
    weight: str | int | None = None
    soft_labels: str = "auto"
    known: LabelEncoder | None = None  # of the classifier that the files are to score
    feature_columns: Any = None
    beside: Beside = NO_COLUMNS


class LabelledData(NamedTuple):
    """Labelled rows, and their task.

    `origin` records the columns and options that were used, for the model to store. `readings` tell
    the user how each file was read.
    """

    task: str
    rows: Labelled
    origin: dict[str, Any]
    readings: list[str]


def _is_whole(number: str) -> bool:
    return number.removesuffix(".0").lstrip("-").isdigit()


def _refuse_doubtful_classes(places: dict[Any, str]) -> None:
    """Refuse labels that are not all numbers, but look like amounts with a few bad cells."""
    words = [value for value in places if not is_number(value)]
    numbers = [str(value) for value in places if is_number(value)]
    if len(places) > _FEW_CLASSES:
        amounts = sum(_AMOUNT.fullmatch(str(word)) is not None for word in words)
        is_doubtful = 2 * (len(numbers) + amounts) > len(places)
    else:
        has_fractions = not all(map(_is_whole, numbers))
        has_gaps = any(_MISSING.fullmatch(str(word)) for word in words)
        is_doubtful = len(numbers) > len(words) and (has_fractions or has_gaps)
    if is_doubtful:
        raise ValueError(
            f"{places[words[0]]}: the labels look like amounts, but {words[0]!r:.40} is not a "
            "number; fix it, or give task='classify' (--task classify)"
        )


def _refuse_possible_soft_labels(answers: Answers) -> None:
    """Refuse columns of amounts whose rows all have one sum, as probabilities and votes do."""
    table = np.transpose(answers.numbers())
    if table.shape[1] < 2 or len(table) < 2 or table.min() < 0:
        return
    sums = table.sum(axis=1)
    if not len(rows_off_one(sparse.csr_array(table))) or np.ptp(sums) < _SAME_SUM * sums.max():
        raise ValueError(
            f"the labels in {answers.header.labels!r:.100} sum to {np.median(sums):.3g} in every "
            "row, so they could be soft labels or amounts; give soft_labels='exclusive' or "
            "task='regress' (--soft-labels exclusive or --task regress)"
        )


def _infer_task(answers: Answers, n_texts: int) -> str:
    """Return "classify" or "regress", or raise if the labels could be either."""
    values: dict[Any, str] = {}  # each with the place where it first occurs
    for column in answers.columns:
        for cell, place in zip(column, answers.places, strict=True):
            for value in cell if isinstance(cell, list) else [cell]:
                values.setdefault(value, place)
    if not all(map(is_number, values)):
        _refuse_doubtful_classes(values)
        return "classify"

    spelled = {str(value).lower() for value in values}
    # Numbers are the codes of classes if they have leading zeros, or if both 1.1 and 1.10 occur.
    has_leading_zeros = any(text[:1] == "0" and text[1:2].isdigit() for text in spelled)
    has_trailing_zeros = len(values) <= _FEW_CLASSES and any(
        "." in text and text.endswith("0") and text[:-1] in spelled for text in spelled
    )
    if has_leading_zeros or has_trailing_zeros or len(values) <= 2:
        return "classify"

    joined = [text for text in spelled if "," in text]
    if joined and all(part in spelled for text in joined for part in text.split(",")):
        raise ValueError(
            f"the label {min(joined)!r} may be a number or several labels; give task='regress' "
            "(--task regress) or label_separator=',' (--label-separator ,)"
        )
    has_several_columns = len(answers.columns) > 1
    has_lists = isinstance(answers.columns[0][0], list)
    if has_several_columns or not all(map(_is_whole, spelled)):
        if has_several_columns or has_lists:
            _refuse_possible_soft_labels(answers)
        return "regress"
    if len(values) <= _FEW_CLASSES or has_lists:
        return "classify"
    # As classes, these would average fewer than three texts each.
    if 3 * len(values) > n_texts:
        return "regress"
    raise ValueError(
        f"the labels are {len(values):,} different whole numbers, which could be classes or "
        "amounts; give task='classify' or task='regress' (--task classify or --task regress)"
    )


class DataReader:
    """Reads labelled files for `train` or `evaluate`.

    An option that the user did not set is taken from `origin`, which records how a model's training
    data were read. For the training data themselves, it is empty.
    """

    def __init__(
        self,
        files: list[InputFile],
        options: DataOptions,
        origin: dict[str, Any],
        progress: bool | None,
    ) -> None:
        self.options = options
        self.origin = origin
        self.progress = progress
        self.layout = options.layout
        self.inputs = labeled_inputs(files, options.layout)
        self.column = None if options.column is None else str(options.column)
        self.text = Remembered(origin.get("text", ())) if options.text is None else options.text
        self.label = Remembered(origin.get("label", ())) if options.label is None else options.label
        remembered = ColumnNames.of(origin)
        self.beside = Beside.remembered(remembered) if remembered.every else options.beside
        self.features = feature_choices(options.feature_columns, origin)

    def read(self, task: str | None, tokenizer: Tokenizer | None = None) -> LabelledData:
        """Read the files for this task, or infer it if None. `tokenizer` is a trained tagger's."""
        if task == "tag" or (task is None and (self.features or self._looks_tagged())):
            if self.options.weight is not None:
                raise ValueError("weight= (--weight) does not apply to the task tag")
            return self._sentences(tokenizer)
        return self._texts(task)

    def _is_conll(self, source: Source, tagging: bool) -> bool:
        if (
            is_given(self.text)
            or is_given(self.label)
            or format_of(source) not in ("delimited", "fastText")
        ):
            return False
        is_cells = source.suffix == ".csv" or self.layout.has_cells
        return ((tagging or bool(self.column)) and not is_cells) or looks_tagged(source)

    def _looks_tagged(self) -> bool:
        """Return whether the data are for a tagger, judging by the first file that can tell."""
        for shard in self.inputs:
            if not isinstance(shard, RowFile) or self.options.label_separator:
                return False
            if self.beside.every:
                return suffix_of(shard.name) in (".conll", ".conllu")
            if shard.is_blank:
                continue
            if self._is_conll(shard.source, tagging=False):
                return True
            if format_of(shard.source) == "fastText":
                return False
            if (table := shard.table(self.text, self.label, self.options.weight)).sample:
                rows = TaggedRows(table, self.text, self.label or self.column)
                if not rows.is_undecided or not is_regular(shard.file.file):
                    return rows.looks_tagged
                # A table can be read only once, so the search opens the file again.
                if has_later_spans(open_table(shard.file.open(self.layout), self.text, self.label)):
                    return True
        return False

    def _sentences(self, tokenizer: Tokenizer | None) -> LabelledData:
        column = self.column or self.origin.get("column", "-1")
        aligner = Aligner(tokenizer, self.options.offsets)
        origin = {"column": column} | features_for_origin(self.features)
        readings = []
        name = self.inputs[0].name
        if self.beside.every:
            raise ValueError(
                "numeric= and categorical= (--numeric, --categorical) are for whole texts; a "
                "tagger takes feature_columns= (--feature-columns)"
            )
        while self.inputs:
            shard = self.inputs.popleft()
            if not isinstance(shard, RowFile) or self.options.label_separator:
                raise ValueError(
                    "tagging takes neither a folder of texts nor label_separator= "
                    "(--label-separator)"
                )
            if shard.is_blank:
                continue
            if self._is_conll(source := shard.source, tagging=True):
                readings.append(self._read_conll(source, column, aligner))
            elif self.features:
                raise ValueError(
                    f"{source.name} is not read as CoNLL, and so has no feature columns"
                )
            elif (table := shard.table(self.text, self.label)).sample:
                if table.delimiter and is_regular(shard.file.file):
                    table = open_annotated(shard.file.open(self.layout), self.text, self.label)
                label = self.options.label or self.column or Remembered(self.origin.get("tags", ()))
                rows = TaggedRows(table, self.text, label)
                readings.append(rows.read(aligner))
                if rows.has_tokens:
                    origin["tags"] = rows.labels
        aligner.finish()
        if not aligner.sentences:
            raise ValueError(f"{name} has no annotated text")
        return LabelledData(
            "tag", TaggedSentences(aligner.sentences, aligner.tags), origin, readings
        )

    def _read_conll(self, source: Source, column: str, aligner: Aligner) -> str:
        """Add a CoNLL file's sentences to the aligner, and return how the file was read."""
        file = ColumnFile(source)
        chosen = int(column) if column.lstrip("-").isdecimal() else column
        sentences, tags = file.tagged(chosen, self.features)
        aligner.sentences += read_features(sentences)
        aligner.tags += tags
        where = f"tokens from column {file.token}, tags from column {file.tag_column(chosen)}"
        if positions := file.feature_columns(self.features).values():
            where += f", features from {', '.join(map(str, positions))}"
        return f"{source.name}: {where} (counted from 0; --column sets it)"

    def _texts(self, task: str | None) -> LabelledData:
        options = self.options
        for name in [shard.name for shard in self.inputs]:
            if suffix_of(name) in (".conll", ".conllu"):
                raise ValueError(f"{name} holds tagged sentences, which only a tagger takes")
        if self.column:
            raise ValueError("column= (--column) is for tagged sentences; use label= (--label)")
        if options.offsets:
            raise ValueError("offsets= (--offsets) is for annotated spans")
        if self.features:
            raise ValueError(
                "feature_columns= (--feature-columns) is for tagged sentences; use numeric= or "
                "categorical= (--numeric, --categorical)"
            )
        separator = options.label_separator
        if separator is None:
            separator = self.origin.get("separator")
        if task is None and options.soft_labels != "auto":
            task = "classify"
        soft = options.soft_labels if task == "classify" else None
        reader = LabeledReader(
            self.inputs, self.text, self.label, separator, options.weight, soft, self.beside
        )
        data = store(reader, np.random.default_rng(options.seed), options.cache_dir, self.progress)
        answers = reader.answers
        task = task or _infer_task(answers, len(data))
        y: Any
        if task == "regress":
            y = answers.labels(numeric=True)
        else:
            y = class_labels(answers, options.soft_labels, options.known)
        y, weights = by_code(y, reader)
        if isinstance(y, Labels):
            rows = LabelledTexts(data, y.likeliest(), weights, y)
        else:
            rows = LabelledTexts(data, y, weights)
        return LabelledData(task, rows, origin_of(answers), reader.readings)
