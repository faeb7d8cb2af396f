"""Lists of analogies and of rated word pairs."""

import csv
import math
import re

from fastmlp.io._files.text import PathLike, name_of, read_lines

Analogies = list[tuple[str, list[tuple[str, ...]]]]
Pairs = list[tuple[str, str, float]]


# What lists call the column of ratings.
_RATING_NAME = re.compile(r"sim|rel|score|rat|human|mean|av|gold|value|label", re.IGNORECASE)
# A row that has lost its rating has two fields, and one whose rating is split has four.
_FIELDS_OF_BROKEN_ROW = range(2, 5)


def _fields(line: str, delimiter: str) -> list[str]:
    try:
        fields = line.split() if delimiter == " " else next(csv.reader([line], delimiter=delimiter))
    except csv.Error:
        return []
    while fields and not fields[-1].strip():
        fields.pop()
    return [field.strip() for field in fields]


def _pair(line: str, delimiter: str) -> tuple[str, str, float] | None:
    """Return the line's two words and rating, if that is what it holds."""
    try:
        first, second, rating = _fields(line, delimiter)
        value = float(rating.replace(",", "."))
    except ValueError:
        return None
    return (first, second, value) if first and second and math.isfinite(value) else None


def _is_heading(line: str, delimiter: str) -> bool:
    """Return whether a line before the first pair is a title or a header, and no broken pair."""
    fields = _fields(line, delimiter)
    if line.count('"') % 2:  # The first row has a line break inside quotes.
        return False
    if len(fields) not in _FIELDS_OF_BROKEN_ROW:
        return True
    first, second, *rest = fields
    # The columns of words are numbered alike, as in "Word 1" and "Word 2".
    are_numbered = first[:-1] == second[:-1] and (first[-1:] + second[-1:]).lower() in ("12", "ab")
    return are_numbered or any(map(_RATING_NAME.search, rest)) or (" " in first and not rest)


class EvaluationList:
    """A file's lines, read once, without comments or a spreadsheet's empty rows."""

    def __init__(self, path: PathLike, encoding: str = "utf-8") -> None:
        self.name = name_of(path)
        self.lines = [
            (number, line.strip(" "))
            for number, line in read_lines(path, encoding)
            if line.strip(' \t,;"') and not line.lstrip(' "').startswith("#")
        ]
        if not self.lines:
            raise ValueError(f"{self.name} is empty")

    def _unexpected(self, number: int, line: str, expected: str) -> ValueError:
        return ValueError(f"{self.name}, line {number}: expected {expected}, found {line!r:.80}")

    def holds_analogies(self) -> bool:
        """Return whether it begins as an analogy list, not as a list of word pairs."""
        line = self.lines[0][1]
        return line.startswith(":") or re.fullmatch(r"([^\s,;]+ +){3}[^\s\d]+", line) is not None

    def analogies(self) -> Analogies:
        """Return (section name, questions) pairs from ``: name`` lines and four-word lines."""
        sections: Analogies = []
        for number, line in self.lines:
            words = tuple(line.split())
            if line.startswith(":") and (line.startswith(": ") or len(words) != 4):
                sections.append((line[1:].strip(), []))
            elif len(words) == 4:
                sections = sections or [("", [])]
                sections[-1][1].append(words)
            else:
                raise self._unexpected(number, line, "four words or ': section'")
        if not any(questions for _, questions in sections):
            raise ValueError(f"{self.name} holds no analogies")
        return sections

    def word_pairs(self, delimiter: str | None = None) -> Pairs:
        """Return (word, word, rating) rows. A title and a header may come before them."""
        delimiters = [delimiter] if delimiter else ["\t", ";", ",", " "]
        for skipped, (_, line) in enumerate(self.lines[:4]):
            for candidate in delimiters:
                if _pair(line, candidate):
                    return self._pairs_after(skipped, candidate)
        raise self._unexpected(*self.lines[0], "two words and a rating")

    def _pairs_after(self, skipped: int, delimiter: str) -> Pairs:
        for number, line in self.lines[:skipped]:
            if not _is_heading(line, delimiter):
                expected = "two words and a rating, or # before a title or a header"
                raise self._unexpected(number, line, expected)
        pairs = []
        for number, line in self.lines[skipped:]:
            if not (pair := _pair(line, delimiter)):
                raise self._unexpected(number, line, "two words and a rating")
            pairs.append(pair)
        return pairs
