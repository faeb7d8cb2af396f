"""gensim's simple tokenizer."""

import re
import unicodedata
from functools import cache

from fastmlp._util.public import public

_ASCII_WORD = re.compile("[a-z_]+")


@cache
def _word() -> re.Pattern[str]:
    """Return the pattern for any text. Python's own classes lack the combining marks."""
    codes = (*range(0x300, 0x20000), *range(0xE0100, 0xE01F0))
    marks = "".join(c for c in map(chr, codes) if unicodedata.category(c).startswith("M"))
    return re.compile(rf"[^\W\d]+(?:(?![\0-\u02ff])[{marks}]+[^\W\d]*)*")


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
    if not isinstance(doc, str | bytes):
        raise TypeError(f"expected a text, not the {type(doc).__name__} {doc!r:.60}")
    text = (doc.decode() if isinstance(doc, bytes) else doc).lower()
    if deacc and not text.isascii():
        parts = unicodedata.normalize("NFD", text)
        text = "".join(c for c in parts if unicodedata.category(c) != "Mn")
    if text.isascii():
        words = _ASCII_WORD.findall(text)
    else:
        words = _word().findall(unicodedata.normalize("NFC", text))
    return [word for word in words if min_len <= len(word) <= max_len and word[0] != "_"]
