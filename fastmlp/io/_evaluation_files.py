"""Lists of analogies and of rated word pairs."""

import csv
import math
import re
from collections.abc import Iterator

from fastmlp._checks import warn
from fastmlp.io._text import PathLike, name_of, read_lines

Analogies = list[tuple[str, list[tuple[str, ...]]]]


def _rows(path: PathLike, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield the lines that are neither comments nor a spreadsheet's empty rows."""
    for number, line in read_lines(path, encoding):
        if line.strip(' \t,;"') and not line.lstrip(' "').startswith("#"):
            yield number, line.strip(" ")


def holds_analogies(path: PathLike, encoding: str = "utf-8") -> bool:
    """Return whether a file begins as an analogy list, not as a list of word pairs."""
    line = next(_rows(path, encoding), (0, ""))[1]
    return line.startswith(":") or re.fullmatch(r"([^\s,;]+ +){3}[^\s\d]+", line) is not None


def read_analogies(path: PathLike, encoding: str = "utf-8") -> Analogies:
    """Return (section name, questions) pairs from ``: name`` lines and four-word lines."""
    sections: Analogies = []
    for number, line in _rows(path, encoding):
        words = tuple(line.split())
        if line.startswith(":") and (line.startswith(": ") or len(words) != 4):
            sections.append((line[1:].strip(), []))
        elif len(words) == 4:
            sections = sections or [("", [])]
            sections[-1][1].append(words)
        else:
            raise ValueError(
                f"{name_of(path)}, line {number}: expected four words or ': section', "
                f"found {line!r:.80}"
            )
    if not any(questions for _, questions in sections):
        raise ValueError(f"{name_of(path)} holds no analogies")
    return sections


def _pair(line: str, delimiter: str) -> tuple[str, str, float] | None:
    """Return the line's two words and rating, if that is what it holds."""
    try:
        fields = line.split() if delimiter == " " else next(csv.reader([line], delimiter=delimiter))
        while fields and not fields[-1].strip():
            fields.pop()
        first, second, rating = (field.strip() for field in fields)
        value = float(rating.replace(",", "."))
    except (ValueError, csv.Error):
        return None
    return (first, second, value) if first and second and math.isfinite(value) else None


def read_word_pairs(
    path: PathLike, delimiter: str | None = None, encoding: str = "utf-8"
) -> list[tuple[str, str, float]]:
    """Return (word, word, rating) rows. A title and a header may come before them."""
    pairs: list[tuple[str, str, float]] = []
    candidates = [delimiter] if delimiter else ["\t", ";", ",", " "]
    skipped = []
    for number, line in _rows(path, encoding):
        found = next(((pair, sep) for sep in candidates if (pair := _pair(line, sep))), None)
        if found:
            pairs.append(found[0])
            candidates = [found[1]]
            continue
        skipped.append((number, line))
        if pairs or len(skipped) > 3:
            number, line = skipped[-1 if pairs else 0]
            raise ValueError(
                f"{name_of(path)}, line {number}: expected two words and a rating, "
                f"found {line!r:.80}"
            )
    if not pairs:
        raise ValueError(f"{name_of(path)} holds no lines of two words and a rating")
    for number, line in skipped:  # a broken first row looks no different
        warn(f"{name_of(path)}, line {number}: skipped as a header: {line!r:.80}")
    return pairs
