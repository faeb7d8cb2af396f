"""Tables whose rows are a text with spans, or a list of tokens with a list of tags."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from fastmlp._util.checks import warn
from fastmlp.io._annotations.aligning import (
    Aligner,
    chosen_annotation,
    is_cancelled,
    is_studio_work,
)
from fastmlp.io._annotations.offsets import CHARACTERS
from fastmlp.io._annotations.span_shapes import EXPECTED, REFUSALS, SPAN_KEYS, TASK_KEYS, has_spans
from fastmlp.io._annotations.tag_names import check_tags
from fastmlp.io._files.paths import find_files, open_files, refuse_mixed_splits
from fastmlp.io._files.source import Layout, Source
from fastmlp.io._labels.cells import printed_list
from fastmlp.io._tables.columns import (
    TEXT_NAMES,
    USUAL_NAMES,
    Choice,
    column_error,
    is_given,
    named_columns,
)
from fastmlp.io._tables.opening import format_of, open_table
from fastmlp.io._tables.table import Table

_TOKEN_NAMES = ("tokens", "words")
_TAG_NAMES = ("tags", "ner_tags", "labels", "label", "ner")
# A model's guesses, and work that was not submitted.
_NOT_ANNOTATIONS = ("predictions", "drafts")


def unpacked(value: Any) -> Any:
    """Return a list that was saved in a cell of a CSV file, or else the value."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        return value if (items := printed_list(value)) is None else items
    return value


def _is_plain_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str | int) for item in value)


def _is_unannotated(row: dict[str, Any]) -> bool:
    """Return whether a row is empty, was rejected in Prodigy, or is undone in Label Studio."""
    no_work = row.get("annotation_id", 0) in ("", None)
    return not row or no_work or is_cancelled(row) or row.get("answer") in REFUSALS


def _studio_data(row: dict[str, Any]) -> dict[str, Any] | None:
    """Return what was to be annotated, if the row is a Label Studio task."""
    data = row.get("data")
    return data if isinstance(data, dict) and not isinstance(row.get("text"), str) else None


def _is_empty_annotation(row: dict[str, Any]) -> bool:
    """Return whether a row has a field for spans, and that field holds no span or other label."""
    for key in SPAN_KEYS:
        value = unpacked(row.get(key))
        if is_studio_work(value):
            return not (chosen_annotation(value) or {}).get("result")
        if value is not None:
            return isinstance(value, list) and not value
    return _studio_data(row) is not None


def open_annotated(source: Source, text: Choice, label: Choice) -> Table:
    """Open a table so that a CSV file's cells keep their carriage returns, which offsets count."""
    return open_table(source, text, label, every_row=format_of(source) == "delimited")


def has_later_spans(table: Table) -> bool:
    """Read a table up to its first row with a label, and return whether that has spans."""
    for _, row in table.objects():
        if not (_is_unannotated(row) or _is_empty_annotation(row)):
            return any(has_spans(unpacked(row[key])) for key in row if key not in _NOT_ANNOTATIONS)
    return False


def token_column(table: Table, text: Choice) -> int | None:
    """Return the position of the column that holds lists of tokens, if there is one."""
    names = [name.casefold() for name in table.columns]
    usual = [names.index(name) for name in _TOKEN_NAMES if name in names]
    for n in named_columns(table, text, "text") or usual:
        if table.sample and all(_is_plain_list(unpacked(row[n])) for row in table.sample):
            return n
    return None


class TaggedRows:
    """Detects, from a table's first rows, the fields that a tagger can learn from.

    If `has_tokens`, `texts` names the field with lists of tokens and `labels` the one with lists of
    tags. Otherwise they name the fields with the raw text and its spans. Either list is empty if
    its field is not known yet. `looks_tagged` says whether the table is meant for a tagger.
    """

    def __init__(self, table: Table, text: Choice, label: Choice) -> None:
        self.table = table
        self.is_label_given = is_given(label)
        self._sample = [row for row in table.sample if not self._is_filler(table.columns, row)]
        cells = {
            name: [unpacked(row[n]) for row in self._sample if row[n] not in (None, "")]
            for n, name in enumerate(table.columns)
        }
        texts, labels = self._named(text, "text"), self._named(label, "label")
        lists = [
            name for name, column in cells.items() if column and all(map(_is_plain_list, column))
        ]
        tokens = [name for name in texts or _TOKEN_NAMES if name in lists][:1]
        tags = [
            name
            for name in labels or lists
            if tokens and name in lists and name not in tokens and self._aligns(name, tokens[0])
        ]
        spans = [
            name
            for name in labels or cells
            if name not in (*lists, *_NOT_ANNOTATIONS) and any(map(has_spans, cells[name]))
        ]
        self.has_tokens = bool(tags) and not (spans and "text" in cells)
        self.texts = tokens if self.has_tokens else texts
        usual = [name for name in _TAG_NAMES if name in tags][:1]
        self.labels = (usual or tags) if self.has_tokens else (spans or labels)
        # If the rows also have a class, as tweets with their entities may, the task is
        # classification.
        has_class = not labels and any(
            name.casefold() in USUAL_NAMES - TEXT_NAMES and name not in (*tags, *spans) and column
            for name, column in cells.items()
            if name != "score" and not all(value == [] for value in column)
        )
        self.looks_tagged = bool(tags or spans) and not has_class

    @property
    def is_undecided(self) -> bool:
        """Whether the first rows are all without labels, so that `has_later_spans` must tell."""
        rows = (dict(zip(self.table.columns, row, strict=True)) for row in self.table.sample)
        return all(_is_unannotated(row) or _is_empty_annotation(row) for row in rows)

    def _is_filler(self, names: Iterable[str], cells: Iterable[Any]) -> bool:
        """Return whether a CSV row is empty, or repeats the header as concatenated files do."""
        pairs = zip(names, cells, strict=True)
        return bool(self.table.delimiter) and all(cell in ("", name) for name, cell in pairs)

    def _named(self, choice: Choice, role: str) -> list[str]:
        return [self.table.columns[n] for n in named_columns(self.table, choice, role)]

    def _aligns(self, tags: str, tokens: str) -> bool:
        """Return whether the lists in these two columns have matching lengths."""
        positions = [self.table.columns.index(name) for name in (tags, tokens)]
        pairs = [[unpacked(row[n]) or () for n in positions] for row in self._sample]
        matches = [len(first) == len(second) for first, second in pairs]
        # Four rows in five are enough, since a faulty row gets an error of its own later. If the
        # column's name says that it holds tags, the first row is enough.
        return 5 * sum(matches) > 4 * len(matches) or (tags in ("tags", "ner_tags") and matches[0])

    def read(self, aligner: Aligner) -> str:
        """Add every row, and return how the table was read."""
        for role, names in (("text", self.texts), ("label", self.labels)):
            if len(names) > 1:
                raise column_error(self.table, f"a tagger takes one of {names}", role)
        if self.has_tokens:
            self._read_tokens(aligner)
            what = f"tokens from {self.texts[0]!r}, tags from {self.labels[0]!r}"
        else:
            # doccano calls its field of spans "label", and counts offsets as a browser does.
            is_doccano = self.labels == ["label"]
            unit = aligner.add_texts(self._annotated_texts(aligner), from_browser=is_doccano)
            what = f"spans from {self.labels[0]!r}" if self.labels else "no spans"
            what += "" if unit == CHARACTERS else f", with offsets that count {unit!r}"
        return f"{self.table.name}: {self.table.how}; {what}"

    def _annotated_rows(self, aligner: Aligner) -> Iterator[tuple[dict[str, Any], str]]:
        for number, row in self.table.objects():
            if self._is_filler(row, row.values()):
                continue
            if _is_unannotated(row):
                aligner.note("skipped", self.table.place(number))
            else:
                yield row, self.table.place(number)

    def _read_tokens(self, aligner: Aligner) -> None:
        counts = Counter[Any]()
        places: dict[Any, str] = {}
        for row, place in self._annotated_rows(aligner):
            tokens, tags = (unpacked(row.get(names[0])) for names in (self.texts, self.labels))
            if not (_is_plain_list(tokens) and _is_plain_list(tags)):
                raise ValueError(f"{place}: {self.texts[0]!r} and {self.labels[0]!r} must be lists")
            if len(tokens) != len(tags):
                raise ValueError(f"{place}: it has {len(tokens)} tokens and {len(tags)} tags")
            if tokens:
                aligner.sentences.append(list(map(str, tokens)))
                aligner.tags.append(tags)
            counts.update(tags)
            if len(counts) > len(places):
                places |= {tag: place for tag in tags if tag not in places}
        check_tags(counts, places.__getitem__)
        if counts and all(isinstance(tag, int) for tag in counts):
            warn(
                f"{self.table.name}: the tags are numbers, so they mark no spans; if they stand "
                "for names such as 'B-PER', save those"
            )

    def _annotated_texts(self, aligner: Aligner) -> Iterator[tuple[str, Any, str]]:
        """Yield each text with its spans and its place."""
        # An error about the text is deferred until spans are found. If the file has none, that is
        # the more useful error.
        text_error, is_empty = None, True
        for row, place in self._annotated_rows(aligner):
            key = self._span_key(row)
            spans = None if key is None else unpacked(row.get(key)) or None
            if not self.labels and key is not None and has_spans(spans):
                self.labels = [key]
            is_empty = is_empty and _is_empty_annotation(row)
            # A Label Studio task that nobody has annotated is skipped. It is not a text without
            # entities.
            is_task_key = key in (*TASK_KEYS, *_NOT_ANNOTATIONS) or key not in row
            if spans is None and is_task_key and _studio_data(row):
                aligner.note("skipped", place)
                continue
            try:
                text = self._text(row, place)
            except ValueError as error:
                text_error = text_error or error
            else:
                yield text, spans, place
            if text_error and self.labels:
                break
        if not self.labels:
            problem = f"it has neither lists of 'tokens' with as many tags, nor spans ({EXPECTED})"
            if not is_empty:
                raise column_error(self.table, problem, "label")
            aligner.refuse_unless_tagged(column_error(self.table, problem, "label"))
        if text_error:
            raise text_error

    def _span_key(self, row: dict[str, Any]) -> str | None:
        """Return the field with a row's spans. The first rows may have had none, or another."""
        if self.labels and (self.is_label_given or self.labels[0] in row):
            return self.labels[0]
        for key in SPAN_KEYS if self.labels else row:
            value = unpacked(row.get(key))
            if key not in _NOT_ANNOTATIONS and (is_studio_work(value) or has_spans(value)):
                return key
        return next((key for key in SPAN_KEYS if row.get(key) == []), None)

    def _text(self, row: dict[str, Any], place: str) -> str:
        names = self.texts or [name for name in ("text", "data.text") if name in row][:1]
        if not names:
            row = _studio_data(row) or row
            strings = [name for name, value in row.items() if isinstance(value, str)]
            strings = [name for name in strings if name not in self.labels]
            names = [
                name for name in strings if name.casefold() in {*TEXT_NAMES, "data"}
            ] or strings
        if len(names) != 1:
            raise ValueError(
                f"{place}: it is not clear which field is the text; give text= or --text"
            )
        if not isinstance(text := row.get(names[0]), str):
            raise ValueError(f"{place}: {names[0]!r} is {text!r:.40}, not text")
        return text


def read_spans(
    path: Any,
    text: str | None = None,
    label: str | None = None,
    *,
    encoding: str = "utf-8",
    errors: str = "strict",
    table: str | None = None,
    offsets: str | None = None,
) -> tuple[list[list[str]], list[list[Any]]]:
    """Read annotated text as tokens and tags, for `WindowTagger`.

    Parameters
    ----------
    path : path or list of them
        Texts with character offsets, as spaCy, Prodigy, doccano and Label Studio export them to
        JSON or JSON Lines, or rows with a list of "tokens" and a list of tags. A path may be a
        folder or a glob.
    text, label : str, optional
        The field with the text or tokens, and that with the spans or tags, if they are not obvious.
    encoding, errors, table : str, optional
        As in `read_labeled`.
    offsets : {"characters", "utf-16", "utf-8"}, optional
        What the offsets count. Add "-lf", as in "utf-16-lf", if a carriage return with a line feed
        counts as one. By default it is the unit in which a file's spans best fit its words.

    Returns
    -------
    sentences, tags : list of list
        Each text's tokens, as `WindowTagger.tokenize` cuts them, and their tags in IOB2. Line
        breaks are tokens, and words are cut further if spans usually begin or end inside them. The
        lists remember the given offsets, on which a tagger is scored. Lists of tokens and tags are
        as written.

    Raises
    ------
    ValueError
        If two units fit a file's offsets about equally and mark other words, if a span is outside
        its text, or if a few tags do not follow the span scheme of the rest.

    Warns
    -----
    UserWarning
        With a count of the spans that cut a token, whose tags are widened; of those that overlap a
        longer one, which are left out; of those that are not at the text that they quote, which
        are moved or left out; and of the texts that were rejected.
    """
    aligner = Aligner(offsets=offsets)
    files = find_files(path)
    refuse_mixed_splits(files)
    for source in open_files(files, Layout(encoding, errors, table=table)):
        TaggedRows(open_annotated(source, text, label), text, label).read(aligner)
    aligner.finish()
    return aligner.sentences, aligner.tags
