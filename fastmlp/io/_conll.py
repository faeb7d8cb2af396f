"""Tagged sentences: column files with a token on each line, and CoNLL-U."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from fastmlp.io._lines import Lines
from fastmlp.io._text import PathLike

_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_SUFFIXES = (".conll", ".conllu", ".iob", ".iob2", ".bio")
_HEADER_NAMES = {"id", "word", "token", "pos", "chunk", "ner", "tag", "label"}
_SAMPLE_LINES = 1000


def _fields(line: str) -> list[str]:
    # Not split(): a no-break space may be a token, or part of one.
    line = line.strip(" \t")
    return [f.strip(" ") for f in line.split("\t")] if "\t" in line else re.split(" +", line)


def _is_blank(line: str) -> bool:
    return not line.strip() or line.startswith("-DOCSTART-")


def _layout(lines: Lines) -> tuple[int, bool, float]:
    """Return the usual number of fields, whether it is CoNLL-U, and the share of usual lines."""
    rows = [_fields(line) for line in lines.peek(_SAMPLE_LINES) if not _is_blank(line)]
    rows = [row for row in rows if not row[0].startswith("#")] or rows
    width, count = max(Counter(map(len, rows)).items(), key=lambda pair: pair[1], default=(0, 0))
    numbered = all(re.fullmatch(r"\d+([-.]\d+)?", row[0]) for row in rows if len(row) == width)
    return width, width == len(_FIELDS) and numbered, count / max(len(rows), 1)


def _is_numbered(lines: Lines) -> bool:
    """Return whether the first column counts each sentence's tokens."""
    head = [line for line in lines.peek(_SAMPLE_LINES) if not _is_blank(line)]
    firsts = [_fields(line)[0] for line in head if not line.startswith("#")]
    return all(map(str.isdecimal, firsts)) and ("1", "2") in pairwise(firsts)


def looks_tagged(lines: Lines) -> bool:
    """Return whether a file has a token on each line, and gaps between sentences."""
    if lines.suffix in (*_SUFFIXES, ".csv", ".json", ".jsonl"):
        return lines.suffix in _SUFFIXES
    (width, universal, share), head = _layout(lines), lines.peek(_SAMPLE_LINES)
    filled = [line for line in head if not _is_blank(line)]
    single = sum(len(line.split()) == width and "__label__" not in line for line in filled)
    breaks = sum(bool(line.strip()) and not after.strip() for line, after in pairwise(head))
    gaps = 0 < 3 * breaks <= len(filled) and any(
        after.strip() and not line.strip() for line, after in pairwise(head)
    )
    return universal or (gaps and width > 1 and share > 0.9 and single > 0.8 * len(filled))


def _tag_field(column: int | str, width: int, universal: bool, name: str) -> int:
    if universal and (column == -1 or str(column).lower() in _FIELDS):
        return _FIELDS.index("upos" if column == -1 else str(column).lower())
    if isinstance(column, int) and -width < column < width and column:
        return column
    if width < 2:
        raise ValueError(f"{name} has no tags: each line needs a token, a space or tab, and a tag")
    names = f", or one of {', '.join(_FIELDS[2:])}" if universal else ""
    raise ValueError(
        f"{name} has {width} columns, so column must be 1 to {width - 1}{names}, not {column!r}"
    )


def tagged_sentences(
    lines: Lines, column: int | str | None
) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each sentence's tokens and tags. With no `column`, there need be no tags."""
    width, universal, _ = _layout(lines)
    if not width:
        raise ValueError(f"{lines.name} is empty")
    field = 0 if column is None else _tag_field(column, width, universal, lines.name)
    token = int(universal or (width > 2 and _is_numbered(lines)))
    tokens: list[str] = []
    tags: list[str] = []
    for number, line in enumerate(lines, 1):
        if _is_blank(line):
            if tokens:
                yield tokens, tags
            tokens, tags = [], []
            continue
        fields = _fields(line)
        # In a column file, "#" is a token, unless the line cannot be one.
        if line.startswith("#") and (
            universal
            or (not tokens and (len(fields) != width or re.match(r"# (\S+ = |id )", line)))
        ):
            continue
        if number == 1 and width > 1 and {name.lower() for name in fields} <= _HEADER_NAMES:
            continue
        if len(fields) != width:
            raise ValueError(
                f"{lines.name}, line {number}: it has {len(fields)} columns, and the others {width}"
            )
        if universal and not fields[0].isdigit():  # a contraction, or a word that is not there
            continue
        if not fields[field]:
            raise ValueError(f"{lines.name}, line {number}: the tag is missing")
        tokens.append(fields[token])
        tags.append(fields[field])
    if tokens:
        yield tokens, tags


def all_sentences(lines: Lines, column: int | str) -> tuple[list[list[str]], list[list[str]]]:
    """Return the sentences and their tags."""
    pairs = list(tagged_sentences(lines, column))
    if not pairs:
        raise ValueError(f"{lines.name} has no sentences")
    return [tokens for tokens, _ in pairs], [tags for _, tags in pairs]


def read_conll(
    path: PathLike, column: int | str = -1, *, encoding: str = "utf-8"
) -> tuple[list[list[str]], list[list[str]]]:
    """Read tagged sentences: a token on each line, and a blank line after each sentence.

    Parameters
    ----------
    path : str or path-like
        A column file whose first column is the token, or CoNLL-U. It may be compressed.
    column : int or str, default=-1
        The tags' column, counted from 0. In CoNLL-U it may be a field's name, such as "xpos", and
        the default is "upos".
    encoding : str, default="utf-8"
        The file's encoding, unless it has a byte order mark.

    Returns
    -------
    sentences, tags : list of list of str

    Raises
    ------
    ValueError
        If a line has too few or too many columns. The message gives its number.
    """
    return all_sentences(Lines(path, encoding), column)
