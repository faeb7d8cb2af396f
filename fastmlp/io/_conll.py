"""Tagged sentences: column files with a token on each line, and CoNLL-U."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise

from fastmlp._checks import warn
from fastmlp.io._source import Layout, Source
from fastmlp.io._text import PathLike

SUFFIXES = (".conll", ".conllu", ".iob", ".iob2", ".bio")

_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_TOKEN_NAMES = {"word", "words", "token", "tokens", "form", "text"}
_TAG_NAMES = {
    "pos",
    "chunk",
    "ner",
    "tag",
    "tags",
    "label",
    "labels",
    "ner_tag",
    "ner_tags",
    "ne",
    "upos",
}
_SAMPLE_LINES = 1000
# Nested entities are about a tenth as many as the outer ones.
_FAR_MORE_SPANS = 3


def _fields(line: str) -> list[str]:
    # Not split(): a no-break space may be a token, or part of one.
    line = line.strip(" \t")
    return (
        [f.strip(" ") for f in line.split("\t")]
        if "\t" in line
        else list(filter(None, line.split(" ")))
    )


def _is_blank(line: str) -> bool:
    return not line.strip() or line.startswith("-DOCSTART-")


def _counts(column: list[str]) -> bool:
    """Return whether a column numbers the tokens, the rows or the sentences."""
    if not all(cell.isdecimal() and len(cell) < 19 for cell in column):
        return False
    steps = [int(after) - int(before) for before, after in pairwise(column)]
    return ("1", "2") in pairwise(column) or 2 * sum(n in (0, 1) for n in steps) > len(steps)


def _marks_entities(column: list[str]) -> bool:
    # Chunks always outnumber entities, and stand beside them in many files.
    n_tags = sum(tag == "O" or tag[:2] in ("B-", "I-", "E-", "S-", "L-", "U-") for tag in column)
    return n_tags > 0.9 * len(column) and not {"B-NP", "I-NP"} & set(column)


class ColumnFile:
    """The `width` of a file's lines, and the column of its `token`s, judging by the first lines."""

    def __init__(self, source: Source) -> None:
        self.source, self.name, self.head = source, source.name, source.peek(_SAMPLE_LINES)
        numbered = [(n, _fields(own)) for n, own in enumerate(self.head, 1) if not _is_blank(own)]
        numbered = [row for row in numbered if not row[1][0].startswith("#")] or numbered
        widths = Counter(len(fields) for _, fields in numbered)
        self.width, count = max(widths.items(), key=lambda pair: pair[1], default=(0, 0))
        self.usual_share = count / max(len(numbered), 1)
        self.names = self._header(numbered[0][1]) if numbered else []
        self.header_line = numbered[0][0] if self.names else 0
        rows = [fields for _, fields in numbered[bool(self.names) :] if len(fields) == self.width]
        self.is_universal = self.width == len(_FIELDS) and all(
            re.fullmatch(r"\d+([-.]\d+)?", fields[0]) for fields in rows
        )
        named = [n for n, name in enumerate(self.names) if name in _TOKEN_NAMES]
        self.token = named[0] if named else int(self.is_universal)
        while not named and not self.is_universal and self.token < self.width - 2:
            column = [fields[self.token] for fields in rows]
            has_name = bool(column) and not column[0].isdecimal()
            if not _counts(column[has_name:]):
                break
            if has_name:
                self.header_line = numbered[0][0]
            self.token += 1
        # Where no blank line ends a sentence, a column before the token may number them.
        ids = [[fields[n] for fields in rows] for n in range(self.token)]
        self.sentence_ids = [
            n for n, own in enumerate(ids) if 2 * len(list(groupby(own))) < len(own) and all(own)
        ]
        self.span_columns = [
            n for n in range(self.width) if _marks_entities([row[n] for row in rows])
        ]

    def _header(self, fields: list[str]) -> list[str]:
        names = [field.lower() for field in fields]
        known = set(names) <= {"id", *_TOKEN_NAMES, *_TAG_NAMES}
        has_tags = _TAG_NAMES & set(names[1:]) or any(name.startswith("ne-") for name in names)
        is_header = known or (_TOKEN_NAMES & set(names) and has_tags)
        return names if is_header and len(names) == self.width > 1 else []

    def tag_column(self, column: int | str) -> int:
        """Return the position from 0 of the column that the user means."""
        names = _FIELDS if self.is_universal else self.names
        if (name := "upos" if self.is_universal and column == -1 else str(column).lower()) in names:
            return names.index(name)
        if self.width < 2:
            why = "has no tags: each line needs a token, a space or tab, and a tag"
            raise ValueError(f"{self.name} {why if self.width else 'is empty'}")
        if isinstance(column, int) and -self.width < column < self.width:
            return column % self.width
        listed = f", or one of {', '.join(names[self.token + 1 :])}" if names else ""
        raise ValueError(
            f"{self.name} has {self.width} columns, so column must be 1 to {self.width - 1}"
            f"{listed} (0 if the tag comes first), not {column!r}"
        )

    def sentences(self, required: int | None = None) -> Iterator[list[list[str]]]:
        """Yield each sentence's columns. One that is `required` must have no empty field."""
        if not self.width:
            raise ValueError(f"{self.name} is empty")
        sentence: list[list[str]] = []
        tokenless, ids = [], self.sentence_ids
        for number, line in enumerate(self.source.lines(), 1):
            if _is_blank(line):
                if sentence:
                    yield list(map(list, zip(*sentence, strict=True)))
                sentence = []
                continue
            fields = _fields(line)
            # In a column file, "#" is a token, unless the line cannot be one.
            is_comment = line.startswith("#") and (
                self.is_universal
                or (
                    not sentence
                    and (len(fields) != self.width or re.match(r"# (\S+ = |id )", line))
                )
            )
            if is_comment or number == self.header_line:
                continue
            if len(fields) == self.width - 1 and line[0] in " \t":
                fields.insert(0, "")
            if len(fields) != self.width:
                raise ValueError(
                    f"{self.name}, line {number}: it has {len(fields)} columns, and the others "
                    f"{self.width}"
                )
            if ids and sentence and any(fields[n] != sentence[-1][n] for n in ids):
                yield list(map(list, zip(*sentence, strict=True)))
                sentence = []
            if not fields[self.token]:
                tokenless.append(number)
            elif not self.is_universal or fields[0].isdigit():  # not a contraction or an empty node
                if required is not None and not fields[required]:
                    raise ValueError(f"{self.name}, line {number}: the tag is missing")
                sentence.append(fields)
        if sentence:
            yield list(map(list, zip(*sentence, strict=True)))
        if tokenless:
            warn(
                f"{self.name}, line {tokenless[0]}: skipped, since it has no token "
                f"({len(tokenless):,} in all)"
            )

    def tagged(self, column: int | str) -> tuple[list[list[str]], list[list[str]]]:
        """Return the sentences and their tags."""
        at, sentences, tags = self.tag_column(column), [], []
        self.token += at == self.token == 0  # The tag comes first.
        # The last column is only a default, and another may have been meant.
        rivals = set(self.span_columns) - {at} if column == -1 and not self.is_universal else set()
        spans = {n: Counter[str]() for n in ({at, *rivals} if rivals else ())}
        for columns in self.sentences(at):
            sentences.append(columns[self.token])
            tags.append(columns[at])
            for n, counts in spans.items():
                counts.update(columns[n])
        if not sentences:
            raise ValueError(f"{self.name} has no sentences")
        if at in spans:
            self._compare(spans, at)
        return sentences, tags

    def _compare(self, tags: dict[int, Counter[str]], chosen: int) -> None:
        def count_spans(own: Counter[str]) -> int:
            begun = sum(count for tag, count in own.items() if tag[:2] in ("B-", "S-", "U-"))
            return begun or sum(count for tag, count in own.items() if tag[:2] == "I-")

        if len(tags[chosen]) == 1 and "O" not in tags[chosen]:
            return  # A tagger refuses such a column.
        found = count_spans(tags[chosen])
        for n, own in tags.items():
            if count_spans(own) > _FAR_MORE_SPANS * found:
                warn(
                    f"{self.name}: took the tags from column {chosen}, with {found:,} spans, but "
                    f"column {n} has {count_spans(own):,}; choose with column= or --column"
                )


def looks_tagged(source: Source) -> bool:
    """Return whether a text file has a token on each line, and gaps between sentences."""
    if source.suffix in (*SUFFIXES, ".csv", ".json", ".jsonl") or source.layout.has_cells:
        return source.suffix in SUFFIXES
    file = ColumnFile(source)
    filled = [line for line in file.head if not _is_blank(line)]
    single = sum(len(line.split()) == file.width and "__label__" not in line for line in filled)
    breaks = sum(bool(line.strip()) and not after.strip() for line, after in pairwise(file.head))
    gaps = 0 < 3 * breaks <= len(filled) and any(
        after.strip() and not line.strip() for line, after in pairwise(file.head)
    )
    is_regular = file.width > 1 and file.usual_share > 0.9 and single > 0.8 * len(filled)
    return file.is_universal or (gaps and is_regular)


def read_conll(
    path: PathLike, column: int | str = -1, *, encoding: str = "utf-8"
) -> tuple[list[list[str]], list[list[str]]]:
    """Read tagged sentences: a token on each line, and a blank line after each sentence.

    Parameters
    ----------
    path : str or path-like
        A column file whose first column is the token, or CoNLL-U. It may be compressed.
    column : int or str, default=-1
        The tags' column, counted from 0, or its name in a header. In CoNLL-U it may be a field's
        name, such as "xpos", and the default is "upos".
    encoding : str, default="utf-8"
        The file's encoding, unless it has a byte order mark.

    Returns
    -------
    sentences, tags : list of list of str

    Raises
    ------
    ValueError
        If a line has too few or too many columns. The message gives its number.

    Warns
    -----
    UserWarning
        If lines with no token were skipped, or another column has far more spans than the last.
    """
    return ColumnFile(Source(path, Layout(encoding))).tagged(column)
