"""Cuts raw text into sentences and tokens, as nearly as it can in the way of a tagger's data."""

import re
from collections.abc import Container, Iterator
from functools import cache

from fastmlp._native.tokens import Characters
from fastmlp.tasks._featurizer import Offsets

_CLITIC = re.compile(r"(?i)(n['’]t|['’](s|re|ve|ll|d|m))$")
# Marks that part two words even with no space beside them. So does a comma, outside a number.
_BREAKS = r"""--+|[—–…;()\[\]{}"“”\u3000-\u9fff\uff01-\uff0f\uff1a-\uff1f]"""
_SENTENCE_ENDS = frozenset(".!?。！？")
_LONGEST_PEELED = 60


@cache
def _patterns(characters: Characters) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return the patterns for a run without spaces, and for a break inside one."""
    digit, spaces = f"[{characters.decimals()}]", characters.spaces()
    return re.compile(f"[^{spaces}]+"), re.compile(f"({_BREAKS}|,(?<!{digit},)|,(?!{digit}))")


def _pieces(chunk: str, words: Container[str], characters: Characters) -> list[str]:
    """Split a run without spaces. Whatever the tagger knows as a word stays whole."""
    if chunk in words:
        return [chunk]
    if len(parts := [part for part in _patterns(characters)[1].split(chunk) if part]) > 1:
        return [piece for part in parts for piece in _pieces(part, words, characters)]
    before: list[str] = []
    after: list[str] = []
    while len(chunk) > 1 and len(before) + len(after) < _LONGEST_PEELED and chunk not in words:
        clitic = found[0] if (found := _CLITIC.search(chunk[-3:])) else ""
        if _comes_off(chunk[-1], chunk[-2:], words, characters):
            chunk, after = chunk[:-1], [chunk[-1], *after]
        elif _comes_off(chunk[0], chunk[:2], words, characters):
            chunk, before = chunk[1:], [*before, chunk[0]]
        elif 0 < len(clitic) < len(chunk) and clitic.lower().replace("’", "'") in words:
            chunk, after = chunk[: -len(clitic)], [clitic, *after]
        else:
            break
    return [*before, chunk, *after]


def _comes_off(mark: str, pair: str, words: Container[str], characters: Characters) -> bool:
    """Punctuation does, but a sign on a number, such as $ or %, only if the data have it alone."""
    on_number = mark in "$€£¥%#+-§°" and any(map(characters.is_digit, pair))
    return characters.stands_alone(mark) and (not on_number or mark in words)


def sentences_in(
    text: str, words: Container[str], characters: Characters
) -> Iterator[list[Offsets]]:
    """Yield the offsets of each sentence's tokens."""
    sentence: list[Offsets] = []
    for chunk in _patterns(characters)[0].finditer(text):
        at = chunk.start()
        for piece in _pieces(chunk[0], words, characters):
            if sentence:
                last, gap = text[slice(*sentence[-1])], text[sentence[-1][1] : at]
                stop = last in _SENTENCE_ENDS and (gap or not last.isascii())
                if (stop and not characters.is_lower(piece[0])) or gap.count("\n") > 1:
                    yield sentence
                    sentence = []
            sentence.append((at, at := at + len(piece)))
    if sentence:
        yield sentence
