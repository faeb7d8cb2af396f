"""Splits text with a function of the user's, and remembers that it was split so."""

import numbers
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from fastmlp.io._files.text import line_blocks
from fastmlp.io._formats.model_file import is_gensim_file, is_model_file, saved_state

Tokens = list[str | int]
# Files hold no code. In a loaded model or corpus, `tokenize` is this in place of a function.
UNSAVED_FUNCTION: Literal["function"] = "function"
PlainTokenize = bool | Literal["function"]
Tokenize = PlainTokenize | Callable[[str], Iterable[str | int]]


def plain_tokenize(tokenize: Any) -> PlainTokenize:
    """Check a value of `tokenize`, and return what a file holds for it."""
    if callable(tokenize) or (isinstance(tokenize, str) and tokenize == UNSAVED_FUNCTION):
        return UNSAVED_FUNCTION
    if tokenize not in (0, 1):
        raise ValueError(f"tokenize must be 0, 1, True, False or a function, not {tokenize!r:.60}")
    return bool(tokenize)


def tokenize_of(model: Any) -> Tokenize:
    """Return how the text of a model, or of the one in a file, was split. Vectors do not say."""
    if not isinstance(model, str | os.PathLike):
        found: Tokenize = getattr(model, "tokenize", False)
        return found
    if not is_model_file(model) or is_gensim_file(model):
        return False
    return plain_tokenize(saved_state(model).get("settings", {}).get("tokenize", False))


class Segmenter:
    """Calls the function on the thread that iterates, since few segmenters are thread-safe.

    If the function was not saved, lists of tokens pass through, and raw text is refused.
    """

    def __init__(self, tokenize: Tokenize) -> None:
        self.function = tokenize if callable(tokenize) else None

    def _split(self, text: str, place: str, number: int) -> Tokens:
        if not text or text.isspace():
            return []
        if self.function is None:
            raise ValueError(
                "the model's text was split by a function, which a saved model does not hold; set "
                "model.tokenize to that function again, or give lists of tokens"
            )
        try:
            result: Any = self.function(text)
            # A generator does its work, and may raise, only here.
            is_listed = isinstance(result, Iterable) and not isinstance(result, str | bytes | dict)
            tokens = list(result) if is_listed else []
        except Exception as error:
            raise ValueError(
                f"{place} {number}: the tokenize function raised {error!r:.200} for {text!r:.60}"
            ) from error
        if not is_listed:
            hint = "; split it at its spaces" if isinstance(result, str) else ""
            raise TypeError(
                f"{place} {number}: the tokenize function must return a list or an iterator of "
                f"tokens, not the {type(result).__name__} {result!r:.60}{hint}"
            )
        try:
            return list(filter(str.strip, tokens))
        except TypeError:
            return [token for token in tokens if _is_kept(token, f"{place} {number}")]

    def lines(self, name: str, blocks: Iterable[bytes]) -> Iterator[list[Any]]:
        """Yield the tokens of a file's lines, some at a time. Lines without any are left out."""
        before, place = 0, f"{name}, line"
        for lines in line_blocks(blocks, name):
            numbered = enumerate(lines, before + 1)
            yield [tokens for n, line in numbered if (tokens := self._split(line, place, n))]
            before += len(lines)

    def texts(self, place: str, texts: Iterable[Any], start: int) -> Iterator[Any]:
        """Yield each text's tokens. For errors, the texts are numbered from `start`."""
        for number, text in enumerate(texts, start):
            if isinstance(text, str):
                yield self._split(text.removeprefix("\ufeff"), place, number)
            elif self.function is None:
                yield text
            else:
                raise TypeError(
                    f"{place} {number}: a tokenize function takes raw text, not {text!r:.60}"
                )


def _is_kept(token: Any, place: str) -> bool:
    if not isinstance(token, str | numbers.Integral):
        raise TypeError(
            f"{place}: the tokenize function must give strings or integers, not the "
            f"{type(token).__name__} {token!r:.60}"
        )
    return not isinstance(token, str) or bool(token.strip())
