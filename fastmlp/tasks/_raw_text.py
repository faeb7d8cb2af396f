"""Cuts raw text into sentences and tokens, as nearly as it can in the way of a tagger's data."""

import re
from collections.abc import Container, Iterator

from fastmlp.tasks._words import Place, kind_of

_CHUNK = re.compile(r"[^\s\ufeff\u200b]+")
_CLITIC = re.compile(r"(?i)(n['’]t|['’](s|re|ve|ll|d|m))$")
# Marks that part two words even with no space beside them.
_BREAK = re.compile(
    r"""(--+|[—–…;()\[\]{}"“”\u3000-\u9fff\uff01-\uff0f\uff1a-\uff1f]|(?<!\d),|,(?!\d))"""
)
_SENTENCE_ENDS = frozenset(".!?。！？")
_LONGEST_PEELED = 60


def _pieces(chunk: str, words: Container[str]) -> list[str]:
    """Split a run without spaces. Whatever the tagger knows as a word stays whole."""
    if chunk in words:
        return [chunk]
    if len(parts := [part for part in _BREAK.split(chunk) if part]) > 1:
        return [piece for part in parts for piece in _pieces(part, words)]
    before: list[str] = []
    after: list[str] = []
    while len(chunk) > 1 and len(before) + len(after) < _LONGEST_PEELED and chunk not in words:
        clitic = _CLITIC.search(chunk[-3:])
        if _comes_off(chunk[-1], chunk[-2:], words):
            chunk, after = chunk[:-1], [chunk[-1], *after]
        elif _comes_off(chunk[0], chunk[:2], words):
            chunk, before = chunk[1:], [*before, chunk[0]]
        elif (
            clitic and len(clitic[0]) < len(chunk) and clitic[0].lower().replace("’", "'") in words
        ):
            chunk, after = chunk[: -len(clitic[0])], [clitic[0], *after]
        else:
            break
    return [*before, chunk, *after]


def _comes_off(mark: str, with_neighbour: str, words: Container[str]) -> bool:
    """Punctuation does, but a sign on a number, such as $ or %, only if the data have it alone."""
    on_number = mark in "$€£¥%#+-§°" and any(map(str.isdigit, with_neighbour))
    return kind_of(mark) == "alone" and (not on_number or mark in words)


def sentences_in(text: str, words: Container[str]) -> Iterator[list[Place]]:
    """Yield the places of each sentence's tokens."""
    sentence: list[Place] = []
    for chunk in _CHUNK.finditer(text):
        at = chunk.start()
        for piece in _pieces(chunk[0], words):
            if sentence:
                last, gap = text[slice(*sentence[-1])], text[sentence[-1][1] : at]
                stop = (
                    last in _SENTENCE_ENDS
                    and (bool(gap) or not last.isascii())
                    and not piece[0].islower()
                )
                if stop or gap.count("\n") > 1:
                    yield sentence
                    sentence = []
            sentence.append((at, at := at + len(piece)))
    if sentence:
        yield sentence
