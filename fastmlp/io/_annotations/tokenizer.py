"""Cuts raw text into sentences and tokens for a tagger.

Saved taggers depend on these rules, so a new rule needs a new field in `Splits`.
"""

import re
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, product

from fastmlp._native.tokens import FIXED, Characters

Offsets = tuple[int, int]  # where a token begins and ends in a text

_CLITIC = re.compile(r"(?i)(n['’]t|['’](s|re|ve|ll|d|m))$")
_SIGNS = "$€£¥%#+-§°"
# The signs and clitics that the standard tokenizer separates, in every case and with either quote.
_STANDARD_WORDS = frozenset(_SIGNS) | {
    "".join(spelling)
    for clitic in ("n't", "'s", "'re", "'ve", "'ll", "'d", "'m")
    for spelling in product(*({c, c.upper(), c.replace("'", "’")} for c in clitic))
}
# These marks separate two words even with no space beside them. So does a comma outside a number.
_BREAKS = r"""--+|[—–…;()\[\]{}"“”\u3000-\u9fff\uff01-\uff0f\uff1a-\uff1f]"""
_SENTENCE_ENDS = frozenset(".!?。！？")
_LAST_LATIN_LETTER = "\u02af"
# At most this many marks are taken off the ends of one word.
_MAX_STRIPPED_MARKS = 60
# A run without spaces is split about this many characters at a time, to bound the memory.
_LONGEST_RUN = 100_000

# The letters of Thai, Lao, Burmese and Khmer, which put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
# Their combining marks, as Unicode 15.1 has them.
_COMBINING = (
    "\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb4-\u0ebc\u0ec8-\u0ece\u102b-\u103e\u1056-\u1059"
    "\u105e-\u1060\u1062-\u1064\u1067-\u106d\u1071-\u1074\u1082-\u108d\u108f\u109a-\u109d"
    "\u17b4-\u17d3\u17dd"
)
# Tibetan's marks between syllables, half-width katakana, and the rarer Chinese characters.
_SINGLE = "\u0f0b-\u0f14\uf900-\ufaff\uff61-\uff9f\U00020000-\U0003ffff"
UNSPACED_LETTER = re.compile(f"([{_UNSPACED}][{_COMBINING}]*|[{_SINGLE}])")
_IN_UNSPACED_SCRIPT = re.compile(f"[{_UNSPACED}]")
# A precomposed Korean syllable, or one that is spelt as an initial consonant and what follows it.
KOREAN_SYLLABLE = re.compile("([\uac00-\ud7a3\u1100-\u115f][\u1160-\u11ff]*)")
_IN_KOREAN = re.compile("[\uac00-\ud7a3\u1100-\u11ff]")

# A tagger reads each of these as a line feed.
LINE_BREAKS = frozenset("\n\r\v\f\x85\u2028\u2029")
# A carriage return with a line feed is one line break, whose token is the line feed.
_LINE_BREAK = re.compile("[\n\v\f\x85\u2028\u2029]|\r(?!\n)")
# Two line breaks make a blank line. More would only push words out of the tagger's window.
_MOST_LINE_BREAKS = 2
# A prefix or suffix has at most this many characters.
LONGEST_AFFIX = 8


def _kind(character: str) -> str:
    if character == "_" or FIXED.stands_alone(character):
        return "mark"
    if FIXED.is_digit(character):
        return "digit"
    if character < "\u0370" or "\u1e00" <= character <= "\u1eff":
        return "Latin"
    return "other letter"


def is_change(before: str, after: str) -> bool:
    """Return whether adjacent characters differ in kind, as at | in 5|mg, ID|:|7 or big|Data."""
    kind = _kind(before)
    is_hump = FIXED.is_lower(before) and "A" <= after <= "Z"
    return kind == "mark" or kind != _kind(after) or is_hump


@dataclass(frozen=True)
class Splits:
    """Where words are cut further, and which whitespace is kept. The defaults do neither."""

    whitespace: str = ""  # which of a line feed, a tab and a space are tokens
    unspaced_scripts: bool = False  # whether each `UNSPACED_LETTER` is a token
    syllables: bool = False  # whether each `KOREAN_SYLLABLE` is a token
    changes: bool = False  # whether words are cut wherever `is_change` holds
    prefixes: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()
    characters: bool = False  # whether every character is a token

    @cached_property
    def cuts_words(self) -> bool:
        """Whether `pieces` can cut a word."""
        has_affixes = bool(self.prefixes or self.suffixes)
        return self.syllables or self.changes or has_affixes or self.characters

    @cached_property
    def _affixes(self) -> tuple[frozenset[str], frozenset[str]]:
        return frozenset(self.prefixes), frozenset(self.suffixes)

    def pieces(self, word: str) -> list[str]:
        """Cut a word."""
        if self.characters:
            return list(word)
        cuts: set[int] = set()
        if self.syllables:
            cuts.update(edge for found in KOREAN_SYLLABLE.finditer(word) for edge in found.span())
        if self.changes:
            cuts.update(at for at in range(1, len(word)) if is_change(word[at - 1], word[at]))
        parts = _cut(word, cuts - {0, len(word)})
        if not (self.prefixes or self.suffixes):
            return parts
        return [piece for part in parts for piece in self._without_affixes(part)]

    def _without_affixes(self, word: str) -> list[str]:
        # Every affix that fits makes a cut, since a name may end as a longer suffix begins.
        prefixes, suffixes = self._affixes
        sizes = range(1, min(len(word), LONGEST_AFFIX + 1))
        cuts = {size for size in sizes if word[:size] in prefixes}
        cuts |= {len(word) - size for size in sizes if word[-size:] in suffixes}
        return _cut(word, cuts)

    def whitespace_tokens(self, text: str, start: int, end: int) -> list[int]:
        """Return where the tokens are in the whitespace between two words."""
        if "\n" in self.whitespace:
            breaks = [found.start() for found in _LINE_BREAK.finditer(text, start, end)]
            if breaks:
                return breaks[:_MOST_LINE_BREAKS]
        if "\t" in self.whitespace and (tab := text.find("\t", start, end)) >= 0:
            return [tab]
        if self.keeps_spaces_beside(text[start - 1] + text[end]):
            space = text.find(" ", start, end)
            return [space] if space >= 0 else []
        return []

    def keeps_spaces_beside(self, text: str) -> bool:
        """Return whether a space is a token beside any of these characters.

        It is where words are cut into letters, since nothing else then shows where a word ends.
        """
        if " " not in self.whitespace:
            return False
        if self.characters or _IN_UNSPACED_SCRIPT.search(text):
            return True
        return self.syllables and _IN_KOREAN.search(text) is not None


# How text is cut before any data have been seen.
STANDARD_SPLITS = Splits(whitespace="\n\t ", unspaced_scripts=True)


def _cut(word: str, places: Collection[int]) -> list[str]:
    return [word[start:end] for start, end in pairwise([0, *sorted(places), len(word)])]


@cache
def _patterns(characters: Characters, inner: str) -> tuple[re.Pattern[str], ...]:
    """Return the patterns for a run without spaces, a break inside one, and an inner mark."""
    digit = f"[{characters.decimals()}]"
    spaces = characters.spaces()
    marks = {",": f",(?<!{digit},)|,(?!{digit})", "/": f"/(?<!{digit}/)|/(?!{digit})", "-": "-"}
    inside = "|".join(marks[mark] for mark in inner)
    run = f"[^{spaces}]{{1,{_LONGEST_RUN}}}[A-Za-z0-9]{{0,{_MAX_STRIPPED_MARKS}}}"
    return tuple(map(re.compile, (run, f"({_BREAKS}|{marks[',']})", f"({inside})")))


@dataclass(frozen=True)
class Tokenizer:
    """Splits text into sentences and tokens. The defaults need no training data.

    The strings in `words` are never split at punctuation. Any other word is split at the marks in
    `inner`, as London/Paris is. If `by_sentence` is false, a whole text is one sentence. `splits`
    can divide words further, and keep some whitespace as tokens.
    """

    words: Container[str] = _STANDARD_WORDS
    characters: Characters = FIXED
    inner: str = "/-"
    by_sentence: bool = True
    splits: Splits = STANDARD_SPLITS

    def pieces(self, chunk: str) -> list[str]:
        """Split a run without spaces into tokens."""
        if self.splits.unspaced_scripts and UNSPACED_LETTER.search(chunk):
            words: list[str] = []
            # The letters are at the odd places, between what is left of the run.
            for number, part in enumerate(UNSPACED_LETTER.split(chunk)):
                if part:
                    words += [part] if number % 2 else self._words_in(part)
        else:
            words = self._words_in(chunk)
        if self.splits.cuts_words:
            return [piece for word in words for piece in self.splits.pieces(word)]
        return words

    def _words_in(self, chunk: str) -> list[str]:
        if len(chunk) == 1 or (chunk.isascii() and chunk.isalnum()) or chunk in self.words:
            return [chunk]
        if chunk.isalpha() and max(chunk) <= _LAST_LATIN_LETTER:
            return [chunk]
        _, breaks, inner = _patterns(self.characters, self.inner)
        if len(parts := list(filter(None, breaks.split(chunk)))) > 1:
            return [piece for part in parts for piece in self._words_in(part)]
        before, core, after = self._strip_marks(chunk)
        if self.inner and len(before) + len(after) == _MAX_STRIPPED_MARKS:  # a long row of marks
            return list(chunk)
        is_address = "://" in core or core.startswith("www.")
        if not self.inner or is_address or core in self.words:
            return [*before, core, *after]
        if len(parts := list(filter(None, inner.split(core)))) > 1:
            parts = [piece for part in parts for piece in self._words_in(part)]
        return [*before, *parts, *after]

    def _strip_marks(self, chunk: str) -> tuple[list[str], str, list[str]]:
        """Take punctuation and clitics off both ends."""
        before: list[str] = []
        after: list[str] = []
        words = self.words
        while (
            len(chunk) > 1 and len(before) + len(after) < _MAX_STRIPPED_MARKS and chunk not in words
        ):
            clitic = found[0] if (found := _CLITIC.search(chunk[-3:])) else ""
            if self._is_separate_token(chunk[-1], chunk[-2:]):
                chunk, after = chunk[:-1], [chunk[-1], *after]
            elif self._is_separate_token(chunk[0], chunk[:2]):
                chunk, before = chunk[1:], [*before, chunk[0]]
            elif 0 < len(clitic) < len(chunk) and clitic.lower().replace("’", "'") in words:
                chunk, after = chunk[: -len(clitic)], [clitic, *after]
            else:
                break
        return before, chunk, after

    def _is_separate_token(self, mark: str, pair: str) -> bool:
        """Return whether a mark at the end of a word is a token of its own.

        Punctuation is. A sign on a number, such as $ or %, is one only if it is a known word.
        """
        on_number = mark in _SIGNS and any(map(self.characters.is_digit, pair))
        return self.characters.stands_alone(mark) and (not on_number or mark in self.words)

    def ends_sentence(self, token: str, following: str) -> bool:
        """Return whether a sentence ends between two tokens that have a space between them."""
        return token in _SENTENCE_ENDS and not self.characters.is_lower(following[:1] or "a")

    def sentences(self, text: str) -> Iterator[list[Offsets]]:
        """Yield the offsets of each sentence's tokens."""
        return (sentence for sentence, _ in self.parts(text, len(text)))

    def parts(self, text: str, longest: int) -> Iterator[tuple[list[Offsets], bool]]:
        """Yield the sentences in parts of about `longest` tokens.

        Each part comes with a flag that is true if its sentence continues in the next part.
        """
        sentence: list[Offsets] = []
        last, splits = "", self.splits
        keeps_words = not splits.cuts_words
        keeps_spaces = splits.keeps_spaces_beside(text)
        for chunk in _patterns(self.characters, self.inner)[0].finditer(text):
            at = chunk.start()
            word = chunk[0]
            # Most chunks are plain words, and this saves a call for each.
            is_plain = keeps_words and word.isascii() and word.isalnum()
            for piece in (word,) if is_plain else self.pieces(word):
                if sentence:
                    gap = text[sentence[-1][1] : at]
                    if self.by_sentence and (
                        gap.count("\n") > 1
                        or (self.ends_sentence(last, piece) and (gap or not last.isascii()))
                    ):
                        yield sentence, False
                        sentence = []
                    elif gap and (gap != " " or keeps_spaces):
                        for place in splits.whitespace_tokens(text, at - len(gap), at):
                            sentence.append((place, place + 1))
                if len(sentence) >= longest:
                    yield sentence, True
                    sentence = []
                sentence.append((at, at + len(piece)))
                at += len(piece)
                last = piece
        if sentence:
            yield sentence, False
