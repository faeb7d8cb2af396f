"""Divides the analysis of documents between Python and C. Python does only the user's steps."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from typing import Any

from fastmlp._native.tfidf import Counter, Documents, Splitter
from fastmlp._native.tokens import FIXED, Characters
from fastmlp._native.words import WordTable
from fastmlp._util.frames import is_frame, python_values

_BATCH_BYTES = 1 << 18


def compose(text: Any) -> Any:
    """Return a str in normalisation form C, and anything else as it is."""
    return Splitter().compose(text) if isinstance(text, str) and not text.isascii() else text


def fold(word: str, characters: Characters = FIXED) -> str:
    """Return a word as the tables know it."""
    return str(compose(characters.lower(word)))


def split_words(text: str) -> list[str]:
    """Return the words of two or more characters, with their combining marks."""
    return Splitter().split(text)


def then_compose(preprocess: Callable[[Any], Any], document: Any) -> Any:
    """Preprocess a document, then compose it."""
    return compose(preprocess(document))


@lru_cache(maxsize=8)
def _stop_table(words: frozenset[Any]) -> WordTable:
    table = WordTable()
    table.add([word for word in words if isinstance(word, str | Integral)])  # type: ignore[misc]
    return table


@dataclass
class Analysis:
    """How documents become terms: any `steps` in Python, and then the rest in C."""

    grams: str  # "word", "char" or "char_wb"
    lengths: Sequence[int]  # of the shortest and longest n-grams
    steps: Sequence[Callable[[Any], Any]] = ()
    tokenized: bool = False  # whether the steps give tokens, rather than text
    takes_any_object: bool = False
    stop_words: frozenset[Any] | None = None
    lower: bool = True
    accents: str | None = None
    compose: bool = True
    whole_words: bool = True  # whether a combining mark stays in its word

    def __post_init__(self) -> None:
        self.min_n, self.max_n = (min(int(n), 1 << 31) for n in self.lengths)
        self.always_in_python = self.tokenized or self.takes_any_object
        self.stop_table = _stop_table(frozenset(self.stop_words)) if self.stop_words else None

    def counter(self, terms: WordTable | None) -> Counter:
        """Return a counter of the given terms, or one that learns them."""
        return Counter(
            terms,
            grams=self.grams,
            min_n=self.min_n,
            max_n=self.max_n,
            stop_words=self.stop_table,
            lower=self.lower,
            accents=self.accents,
            compose=self.compose,
            whole_words=self.whole_words,
        )

    def _prepare(self, document: Any) -> Any:
        missing = isinstance(document, float) and document != document
        if missing or not (self.takes_any_object or isinstance(document, str | bytes)):
            raise _NotTextError(document)
        for step in self.steps:
            document = step(document)
        return document

    def batches(self, documents: Iterable[Any]) -> Iterator[Documents]:
        """Read the documents once, as batches for the counters."""
        if isinstance(documents, str | bytes):
            raise ValueError("expected an iterable of documents, not one string; put it in a list")
        if is_frame(documents) or isinstance(documents, Mapping):
            raise ValueError(
                f"a {type(documents).__name__} would be read as its column names or keys; "
                "pass its text column or its values"
            )
        iterator, done = iter(python_values(documents)), 0
        while True:
            batch = Documents(self.tokenized)
            try:
                batch.fill(iterator, self._prepare, self.always_in_python, _BATCH_BYTES)
            except _NotTextError as error:
                raise ValueError(
                    f"the document in row {done + len(batch)} is {error.args[0]!r:.60}, not text"
                ) from None
            except UnicodeDecodeError as error:
                error.reason += f" in row {done + len(batch)}; see encoding= and decode_error="
                raise
            except Exception as error:
                error.add_note(f"while reading the document in row {done + len(batch)}")
                raise
            if not len(batch):
                return
            done += len(batch)
            yield batch


class _NotTextError(Exception):
    pass
