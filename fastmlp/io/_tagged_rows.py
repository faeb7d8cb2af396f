"""Tables whose rows are a text with spans, or a list of tokens with a list of tags."""

import json
from contextlib import suppress
from typing import Any

from fastmlp._checks import warn
from fastmlp.io._annotations import SPAN_KEYS, VERDICTS, Aligner, marked_in
from fastmlp.io._answers import printed_list
from fastmlp.io._source import Layout, Source
from fastmlp.io._tables.columns import (
    TEXT_NAMES,
    USUAL_NAMES,
    Choice,
    column_error,
    named_columns,
)
from fastmlp.io._tables.opening import open_table
from fastmlp.io._tables.table import Table
from fastmlp.io._text import PathLike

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


def _has_spans(value: Any) -> bool:
    with suppress(ValueError, RecursionError):
        return any(isinstance(span.label, str | int) for span in marked_in(value))
    return False


def _is_plain_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str | int) for item in value)


def _is_unannotated(row: dict[str, Any]) -> bool:
    """Prodigy keeps what was turned down, and Label Studio's two exports what is still to do."""
    to_do = row.get("annotations") == [] and isinstance(row.get("data"), dict)
    no_work = row.get("annotation_id", 0) in ("", None)
    return not row or to_do or no_work or row.get("answer") in VERDICTS[1:]


def token_column(table: Table, text: Choice) -> int | None:
    """Return the position of the column that holds lists of tokens, if there is one."""
    names = [name.casefold() for name in table.columns]
    usual = [names.index(name) for name in _TOKEN_NAMES if name in names]
    for n in named_columns(table, text, "text") or usual:
        if table.sample and all(_is_plain_list(unpacked(row[n])) for row in table.sample):
            return n
    return None


class TaggedRows:
    """Finds, from the first rows, the fields of a table that a tagger can learn from."""

    def __init__(self, table: Table, text: Choice, label: Choice) -> None:
        self.table = table
        cells = {
            name: [unpacked(row[n]) for row in table.sample if row[n] not in (None, "")]
            for n, name in enumerate(table.columns)
        }
        texts, labels = self._named(text, "text"), self._named(label, "label")
        lists = [name for name, own in cells.items() if own and all(map(_is_plain_list, own))]
        tokens = [name for name in texts or _TOKEN_NAMES if name in lists][:1]
        tags = [
            name
            for name in labels or lists
            if tokens and name in lists and name not in tokens and self._aligns(name, tokens[0])
        ]
        spans = [
            name
            for name in labels or cells
            if name not in (*lists, *_NOT_ANNOTATIONS) and any(map(_has_spans, cells[name]))
        ]
        self.has_tokens = bool(tags) and not (spans and "text" in cells)
        self.texts = tokens if self.has_tokens else texts
        usual = [name for name in _TAG_NAMES if name in tags][:1]
        self.labels = (usual or tags) if self.has_tokens else (spans or labels)
        # Rows that also have a plain label, as tweets with their entities do, are to classify.
        has_class = not labels and any(
            name.casefold() in USUAL_NAMES - TEXT_NAMES and name not in (*tags, *spans) and own
            for name, own in cells.items()
            if name != "score" and not all(value == [] for value in own)
        )
        self.looks_tagged = bool(tags or spans) and not has_class

    def _named(self, choice: Choice, role: str) -> list[str]:
        return [self.table.columns[n] for n in named_columns(self.table, choice, role)]

    def _aligns(self, *names: str) -> bool:
        positions = list(map(self.table.columns.index, names))
        pairs = [[unpacked(row[n]) or () for n in positions] for row in self.table.sample]
        # Some rows may be faulty, and those get an error of their own.
        return 5 * sum(len(first) == len(second) for first, second in pairs) > 4 * len(pairs) or (
            names[0] in _TAG_NAMES[:2] and len(pairs[0][0]) == len(pairs[0][1])
        )

    def read(self, aligner: Aligner) -> str:
        """Add every row, and return how the table was read."""
        for role, names in (("text", self.texts), ("label", self.labels)):
            if len(names) > 1:
                raise column_error(self.table, f"a tagger takes one of {names}", role)
        found = bool(self.labels)
        for number, row in self.table.objects():
            place = self.table.place(number)
            if _is_unannotated(row):
                aligner.note("skipped", place)
            elif self.has_tokens:
                self._add_tokens(row, place, aligner)
            else:
                # The first rows may have had no spans.
                keys = self.labels or [key for key in SPAN_KEYS if _has_spans(row.get(key))][:1]
                found |= bool(keys)
                spans = [unpacked(row.get(key)) or None for key in keys]
                aligner.add(self._text(row, place), spans[0] if spans else None, place)
        if not found:
            problem = "it has neither spans, nor lists of 'tokens' with as many tags"
            raise column_error(self.table, problem, "label")
        if self.has_tokens and any(isinstance(own[0], int) for own in aligner.tags[-1:] if own):
            warn(
                f"{self.table.name}: the tags are numbers, so they mark no spans; if they stand "
                "for names such as 'B-PER', save those"
            )
        what = f"tokens from {self.texts[0]!r}, tags" if self.has_tokens else "spans"
        where = repr(self.labels[0]) if self.labels else "later rows"
        return f"{self.table.name}: {self.table.how}; {what} from {where}"

    def _add_tokens(self, row: dict[str, Any], place: str, aligner: Aligner) -> None:
        tokens, tags = (unpacked(row.get(names[0])) for names in (self.texts, self.labels))
        if not (_is_plain_list(tokens) and _is_plain_list(tags)):
            raise ValueError(f"{place}: {self.texts[0]!r} and {self.labels[0]!r} must be lists")
        if len(tokens) != len(tags):
            raise ValueError(f"{place}: it has {len(tokens)} tokens and {len(tags)} tags")
        if tokens:
            aligner.sentences.append(list(map(str, tokens)))
            aligner.tags.append(tags)

    def _text(self, row: dict[str, Any], place: str) -> str:
        names = self.texts or [name for name in ("text", "data.text") if name in row][:1]
        if not names:
            row = row["data"] if isinstance(row.get("data"), dict) else row  # as in Label Studio
            strings = [name for name, value in row.items() if isinstance(value, str)]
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
    path: PathLike,
    text: str | None = None,
    label: str | None = None,
    *,
    encoding: str = "utf-8",
    table: str | None = None,
) -> tuple[list[list[str]], list[list[Any]]]:
    """Read annotated text as tokens and tags, for `WindowTagger`.

    Parameters
    ----------
    path : str or path-like
        Texts with character offsets, as spaCy, Prodigy, doccano and Label Studio export them to
        JSON or JSON Lines, or rows with a list of "tokens" and a list of tags.
    text, label : str, optional
        The field with the text or tokens, and that with the spans or tags, if they are not obvious.
    encoding, table : str, optional
        As in `read_labeled`.

    Returns
    -------
    sentences, tags : list of list
        Each text's tokens, as `WindowTagger.tokenize` cuts them, and their tags in IOB2. Lists of
        tokens and tags are as written.

    Warns
    -----
    UserWarning
        With a count of the spans that cut a token, which are widened; of those that overlap a
        longer one, which are left out; and of the texts that were rejected.
    """
    aligner, source = Aligner(), Source(path, Layout(encoding, table=table))
    TaggedRows(open_table(source, text, label), text, label).read(aligner)
    aligner.report()
    return aligner.sentences, aligner.tags
