"""gensim's text filters. Each takes a str or UTF-8 bytes, and returns a str."""

import re
import string
from collections.abc import Callable, Iterable

from fastmlp.text._preprocess import to_unicode

_PUNCTUATION = f"[{re.escape(string.punctuation)}]+"
_BETWEEN_LETTER_AND_DIGIT = "(?<=[a-z])(?=[0-9])|(?<=[0-9])(?=[a-z])"


def strip_punctuation(s: str | bytes) -> str:
    """Replace each run of ASCII punctuation with a space."""
    return re.sub(_PUNCTUATION, " ", to_unicode(s))


def strip_tags(s: str | bytes) -> str:
    """Remove tags such as ``<b>``."""
    text = to_unicode(s)
    # No tag begins after the last ">", and a search from each "<" there would take quadratic time.
    end = text.rfind(">") + 1
    return re.sub("<[^>]+>", "", text[:end]) + text[end:]


def strip_numeric(s: str | bytes) -> str:
    """Remove the digits 0 to 9."""
    return re.sub("[0-9]", "", to_unicode(s))


def strip_non_alphanum(s: str | bytes) -> str:
    """Replace each character that is not a letter, a digit or an underscore with a space."""
    return re.sub(r"\W", " ", to_unicode(s))


def strip_multiple_whitespaces(s: str | bytes) -> str:
    """Replace each run of whitespace with one space."""
    return re.sub(r"\s+", " ", to_unicode(s))


def strip_short(s: str | bytes, minsize: int = 3) -> str:
    """Remove the words that have fewer than `minsize` characters."""
    return " ".join(word for word in to_unicode(s).split() if len(word) >= minsize)


def split_alphanum(s: str | bytes) -> str:
    """Put a space between a digit and a lower-case ASCII letter."""
    return re.sub(_BETWEEN_LETTER_AND_DIGIT, " ", to_unicode(s))


def preprocess_string(
    s: str | bytes, filters: Iterable[Callable[[str], str]] | None = None
) -> list[str]:
    """Apply each filter to a text in turn, and split the result at whitespace.

    Parameters
    ----------
    s : str or bytes
        The text.
    filters : list of callable
        Required, because gensim's default filters need its stop words and its stemmer.

    Returns
    -------
    list of str
    """
    if filters is None:
        raise NotImplementedError(
            "gensim's default filters need its stop words and its stemmer, which fastmlp lacks; "
            "give filters, such as [str.lower, strip_tags, strip_punctuation], or use gensim itself"
        )
    text = to_unicode(s)
    for apply in filters:
        text = apply(text)
    return text.split()
