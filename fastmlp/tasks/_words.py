"""Where the words of a raw text are."""

import unicodedata
from functools import cache
from itertools import groupby

Place = tuple[int, int]


@cache
def kind_of(character: str) -> str:
    """Return "space", "word", or "alone" for punctuation, symbols and ideographs."""
    category = unicodedata.category(character)
    if character.isspace() or character in "\ufeff\u200b":
        return "space"
    if "\u3040" <= character <= "\u9fff":
        return "alone"
    return "word" if category[0] in "LNM" or character in "_\u200c\u200d" else "alone"


def word_places(text: str) -> list[Place]:
    """Return where each word, and each character that stands alone, begins and ends."""
    places: list[Place] = []
    at = 0
    for kind, run in groupby(text, kind_of):
        start, at = at, at + sum(1 for _ in run)
        if kind == "word":
            places.append((start, at))
        elif kind == "alone":
            places += [(place, place + 1) for place in range(start, at)]
    return places
