"""gensim's simple tokenizer, and the steps that it is made of."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from fastmlp._util.public import public

_ASCII_WORD = re.compile("[A-Za-z_]+")


@cache
def _word() -> re.Pattern[str]:
    """Return the pattern for any text. Python's own classes lack the combining marks."""
    codes = (*range(0x300, 0x20000), *range(0xE0100, 0xE01F0))
    marks = "".join(c for c in map(chr, codes) if unicodedata.category(c).startswith("M"))
    return re.compile(rf"[^\W\d]+(?:(?![\0-\u02ff])[{marks}]+[^\W\d]*)*")


def to_unicode(text: str | bytes, encoding: str = "utf8", errors: str = "strict") -> str:
    """Decode bytes, and return a str as it is."""
    if not isinstance(text, str | bytes):
        raise TypeError(f"expected a text, not the {type(text).__name__} {text!r:.60}")
    return text.decode(encoding, errors) if isinstance(text, bytes) else text


def to_utf8(text: str | bytes, errors: str = "strict", encoding: str = "utf8") -> bytes:
    """Encode a str, or bytes that are in `encoding`, as UTF-8."""
    return to_unicode(text, encoding, errors).encode()


def deaccent(text: str | bytes) -> str:
    """Remove the accents from a text. Bytes must be UTF-8."""
    if (text := to_unicode(text)).isascii():
        return text
    parts = unicodedata.normalize("NFD", text)
    return unicodedata.normalize(
        "NFC", "".join(c for c in parts if unicodedata.category(c) != "Mn")
    )


def _words(text: str, deacc: bool) -> list[str]:
    text = deaccent(text) if deacc else text
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return _word().findall(unicodedata.normalize("NFC", text))


def tokenize(
    text: str | bytes,
    lowercase: bool = False,
    deacc: bool = False,
    encoding: str = "utf8",
    errors: str = "strict",
    to_lower: bool = False,
    lower: bool = False,
) -> Iterator[str]:
    """Cut a text into runs of letters and underscores, as `simple_preprocess` does, and keep all.

    Parameters
    ----------
    text : str or bytes
        The text.
    lowercase, to_lower, lower : bool, default=False
        Any of these lower-cases the text.
    deacc : bool, default=False
        Whether to remove accents.
    encoding, errors : str, default="utf8" and "strict"
        How bytes are decoded.

    Returns
    -------
    iterator of str
    """
    text = to_unicode(text, encoding, errors)
    return iter(_words(text.lower() if lowercase or to_lower or lower else text, deacc))


@public
def simple_preprocess(
    doc: str | bytes, deacc: bool = False, min_len: int = 2, max_len: int = 15
) -> list[str]:
    """Lower-case a text, and cut it into runs of letters and underscores.

    Tokens that begin with an underscore are dropped. Unlike in gensim, a combining mark stays in
    its word, and composed and decomposed text agree.

    Parameters
    ----------
    doc : str or bytes
        The text. Bytes must be UTF-8.
    deacc : bool, default=False
        Whether to remove accents.
    min_len, max_len : int, default=2 and 15
        Tokens with fewer or more characters are dropped.

    Returns
    -------
    list of str

    Examples
    --------
    >>> simple_preprocess("It's 3 o'clock at the Café!", deacc=True)
    ['it', 'clock', 'at', 'the', 'cafe']
    """
    words = _words(to_unicode(doc).lower(), deacc)
    return [word for word in words if min_len <= len(word) <= max_len and word[0] != "_"]
