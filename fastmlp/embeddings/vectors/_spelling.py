"""The error for an unknown key, which suggests near spellings only when it is shown."""

import difflib
import numbers
import string
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from fastmlp.embeddings.vectors._keyed_table import KEY_ADVICE

_LONGEST_WORD = 60
_SUGGESTIONS = 3
# The letters tried in one-letter edits come from this many of the first keys.
_ALPHABET_KEYS = 100
# If no edit is a key, this many of the first keys are searched for close matches.
_SEARCHED_KEYS = 30_000


class UnknownKeyError(KeyError):
    """A KeyError that costs nothing extra to raise and catch."""

    def __init__(self, key: object, rows: Mapping[Any, int]) -> None:
        super().__init__(f"{key!r} is not in the vocabulary")
        self._key, self._rows = key, rows

    def __str__(self) -> str:
        near = " or ".join(map(repr, _near_keys(self._key, self._rows)))
        if not near and not isinstance(self._key, str | numbers.Integral):
            return f"{self.args[0]}, whose keys are strings or integers; {KEY_ADVICE}"
        return f"{self.args[0]}; did you mean {near}?" if near else str(self.args[0])

    def __reduce__(self) -> tuple[type[KeyError], tuple[str]]:
        return KeyError, (str(self),)  # without the whole vocabulary


def _near_keys(key: object, rows: Mapping[Any, int]) -> list[Any]:
    if not isinstance(key, str):
        return [str(key)] if str(key) in rows else []
    if len(key) > _LONGEST_WORD:
        return []
    if key.removeprefix("-").isdecimal() and int(key) in rows:
        return [int(key)]
    forms = [key.lower(), key.title(), key.upper(), key.strip(), key.replace(" ", "_")]
    word = key.lower()
    letters = set(word + string.ascii_lowercase).union(*map(str, islice(rows, _ALPHABET_KEYS)))
    for candidates in (forms, _edits(word, letters)):
        if found := {candidate for candidate in candidates if candidate in rows}:
            return sorted(found, key=rows.__getitem__)[:_SUGGESTIONS]
    alike = [
        other
        for other in islice(rows, _SEARCHED_KEYS)
        if isinstance(other, str) and other[:1] == word[:1] and abs(len(other) - len(word)) < 3
    ]
    return difflib.get_close_matches(word, alike, _SUGGESTIONS, cutoff=0.8)


def _edits(word: str, letters: set[str]) -> Iterator[str]:
    """Yield what one typing error could have turned into this word."""
    for cut in range(len(word) + 1):
        head, tail = word[:cut], word[cut:]
        yield head + tail[1:]
        yield head + tail[:2][::-1] + tail[2:]
        for letter in letters:
            yield head + letter + tail
            yield head + letter + tail[1:]
