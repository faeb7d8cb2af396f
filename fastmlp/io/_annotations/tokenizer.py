"""Cuts raw text into sentences and tokens for a tagger."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

from fastmlp._native.tokens import FIXED, Characters

Offsets = tuple[int, int]  # where a token begins and ends in a text

_CLITIC = re.compile(r"(?i)(n['’]t|['’](s|re|ve|ll|d|m))$")
_SIGNS = "$€£¥%#+-§°"
# What the standard tokenizer takes off a word or a number, however it is spelt.
_APART = frozenset(_SIGNS) | {
    "".join(spelling)
    for clitic in ("n't", "'s", "'re", "'ve", "'ll", "'d", "'m")
    for spelling in product(*({c, c.upper(), c.replace("'", "’")} for c in clitic))
}
# Marks that part two words even with no space beside them. So does a comma, outside a number.
_BREAKS = r"""--+|[—–…;()\[\]{}"“”\u3000-\u9fff\uff01-\uff0f\uff1a-\uff1f]"""
_SENTENCE_ENDS = frozenset(".!?。！？")
_LAST_LATIN_LETTER = "\u02af"
_LONGEST_PEELED = 60
# A run without spaces is split about this many characters at a time, to bound the memory.
_LONGEST_RUN = 100_000


@cache
def _patterns(characters: Characters, inner: str) -> tuple[re.Pattern[str], ...]:
    """Return the patterns for a run without spaces, a break inside one, and an inner mark."""
    digit, spaces = f"[{characters.decimals()}]", characters.spaces()
    marks = {",": f",(?<!{digit},)|,(?!{digit})", "/": f"/(?<!{digit}/)|/(?!{digit})", "-": "-"}
    inside = "|".join(marks[mark] for mark in inner)
    run = f"[^{spaces}]{{1,{_LONGEST_RUN}}}[A-Za-z0-9]{{0,{_LONGEST_PEELED}}}"
    return tuple(map(re.compile, (run, f"({_BREAKS}|{marks[',']})", f"({inside})")))


@dataclass(frozen=True)
class Tokenizer:
    """Keeps known `words` whole. The defaults are the standard way, which needs no data.

    `inner` are the marks that part an unknown word, as in London/Paris. Without `by_sentence`, a
    whole text is one sentence.
    """

    words: Container[str] = _APART
    characters: Characters = FIXED
    inner: str = "/-"
    by_sentence: bool = True

    def pieces(self, chunk: str) -> list[str]:
        """Split a run without spaces."""
        if len(chunk) == 1 or (chunk.isascii() and chunk.isalnum()) or chunk in self.words:
            return [chunk]
        if chunk.isalpha() and max(chunk) <= _LAST_LATIN_LETTER:
            return [chunk]
        _, breaks, inner = _patterns(self.characters, self.inner)
        if len(parts := list(filter(None, breaks.split(chunk)))) > 1:
            return [piece for part in parts for piece in self.pieces(part)]
        before, core, after = self._peeled(chunk)
        if self.inner and len(before) + len(after) == _LONGEST_PEELED:  # a long row of marks
            return list(chunk)
        is_address = "://" in core or core.startswith("www.")
        if not self.inner or is_address or core in self.words:
            return [*before, core, *after]
        if len(parts := list(filter(None, inner.split(core)))) > 1:
            parts = [piece for part in parts for piece in self.pieces(part)]
        return [*before, *parts, *after]

    def _peeled(self, chunk: str) -> tuple[list[str], str, list[str]]:
        """Take punctuation and clitics off both ends."""
        before: list[str] = []
        after: list[str] = []
        words = self.words
        while len(chunk) > 1 and len(before) + len(after) < _LONGEST_PEELED and chunk not in words:
            clitic = found[0] if (found := _CLITIC.search(chunk[-3:])) else ""
            if self._comes_off(chunk[-1], chunk[-2:]):
                chunk, after = chunk[:-1], [chunk[-1], *after]
            elif self._comes_off(chunk[0], chunk[:2]):
                chunk, before = chunk[1:], [*before, chunk[0]]
            elif 0 < len(clitic) < len(chunk) and clitic.lower().replace("’", "'") in words:
                chunk, after = chunk[: -len(clitic)], [clitic, *after]
            else:
                break
        return before, chunk, after

    def _comes_off(self, mark: str, pair: str) -> bool:
        """Punctuation does, but a sign on a number, such as $ or %, only if it is a known word."""
        on_number = mark in _SIGNS and any(map(self.characters.is_digit, pair))
        return self.characters.stands_alone(mark) and (not on_number or mark in self.words)

    def ends_sentence(self, token: str, following: str) -> bool:
        """Return whether a sentence ends between two tokens that have a space between them."""
        return token in _SENTENCE_ENDS and not self.characters.is_lower(following[:1] or "a")

    def sentences(self, text: str) -> Iterator[list[Offsets]]:
        """Yield the offsets of each sentence's tokens."""
        return (sentence for sentence, _ in self.parts(text, len(text)))

    def parts(self, text: str, longest: int) -> Iterator[tuple[list[Offsets], bool]]:
        """Yield the sentences in parts of at most `longest` tokens, and whether each goes on."""
        sentence: list[Offsets] = []
        last = ""
        for chunk in _patterns(self.characters, self.inner)[0].finditer(text):
            at, word = chunk.start(), chunk[0]
            # Most chunks are plain words, and this saves a call for each.
            for piece in (word,) if word.isascii() and word.isalnum() else self.pieces(word):
                if sentence and self.by_sentence:
                    gap = text[sentence[-1][1] : at]
                    stop = self.ends_sentence(last, piece) and (gap or not last.isascii())
                    if stop or gap.count("\n") > 1:
                        yield sentence, False
                        sentence = []
                if len(sentence) == longest:
                    yield sentence, True
                    sentence = []
                sentence.append((at, at := at + len(piece)))
                last = piece
        if sentence:
            yield sentence, False
