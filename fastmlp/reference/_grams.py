"""A text model's terms in plain Python: n-grams, their keys, and the bag that a text makes."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

from fastmlp.reference._tfidf import normalize

LengthRange = tuple[int, int] | None

_SEED = 0x811C9DC5


def _extended(value: int, parts: Iterable[int]) -> int:
    for part in parts:
        value = (value ^ part) * 0x9E3779B1 % 2**32
        value ^= value >> 15
    return value


def runs(text: str) -> list[str]:
    """Return what lies between spaces. A zero-width space or a byte order mark is one too."""
    return normalize(text).replace("\u200b", " ").replace("\ufeff", " ").split()


def verbatim_runs(text: str) -> list[str]:
    """Return the runs with their case, and with any line feed inside the text as a character."""
    text = unicodedata.normalize("NFC", text.strip("".join(map(chr, range(33))))).replace("\r", "")
    return re.findall(r"(?:[^\s\u200b\ufeff]|\n)+", text)


def words(text: str) -> list[str]:
    """Return runs of letters, numbers and underscores, and each other character by itself."""
    found: list[str] = []
    for run in runs(text):
        in_word = False
        for at, char in enumerate(run):
            if at and (unicodedata.category(char).startswith("M") or char in "\u200c\u200d"):
                found[-1] += char
                continue
            was_in_word, in_word = in_word, char.isalnum() or char == "_"
            if in_word and was_in_word:
                found[-1] += char
            else:
                found.append(char)
    return found


def character_keys(text: str, lengths: LengthRange, verbatim: bool = False) -> list[int]:
    """Return the key of each character n-gram. A run that is too short for any counts whole."""
    if not lengths:
        return []
    keys, sizes = [], range(lengths[0], lengths[1] + 1)
    for padded in (f" {run} " for run in (verbatim_runs if verbatim else runs)(text)):
        grams = [padded[at : at + n] for n in sizes for at in range(len(padded) - n + 1)]
        keys += [_extended(_SEED, map(ord, g)) & ~1 for g in grams or [padded] if g != " "]
    return keys


def word_keys(text: str, lengths: LengthRange) -> list[int]:
    """Return the key of each word n-gram."""
    hashes, keys = [_extended(_SEED, map(ord, word)) for word in words(text)], []
    for n in range(lengths[0], lengths[1] + 1) if lengths else ():
        for at in range(len(hashes) - n + 1):
            rest = (part for later in hashes[at + 1 : at + n] for part in (ord(" "), later))
            keys.append(_extended(hashes[at], rest) & ~3 | (3 if n > 1 else 1))
    return keys


def bag(
    keys: list[int], weights: Mapping[int, float], sublinear: bool, norm: str | None
) -> dict[int, float]:
    """Return the value of each known term, among the keys of one kind."""
    counts = Counter(key for key in keys if key in weights)
    values = {k: weights[k] * (1 + math.log(n) if sublinear else n) for k, n in counts.items()}
    size = {None: 1, "l1": sum(values.values()), "l2": math.hypot(*values.values())}[norm]
    return {key: value / size for key, value in values.items()}
