"""Divides the analysis of documents between Python and C. Python does only the user's steps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from numbers import Integral
from typing import Any

from fastmlp._native.tfidf import Counter, Documents, Splitter
from fastmlp._native.words import WordTable

SKLEARN_PATTERN = r"(?u)\b\w\w+\b"
# Methods that subclasses of scikit-learn's vectorizer override to change the analysis.
ANALYZER_HOOKS = ("build_analyzer", "_word_ngrams", "_char_ngrams", "_char_wb_ngrams")
HOOKS = (*ANALYZER_HOOKS, "build_preprocessor", "build_tokenizer", "get_stop_words", "decode")
_BATCH_BYTES = 1 << 18


def compose(text: Any) -> Any:
    """Return a str in normalisation form C, and anything else as it is."""
    return Splitter().compose(text) if isinstance(text, str) and not text.isascii() else text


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


class Analysis:
    """How one vectorizer's documents become terms.

    `overridden` names the `HOOKS` that its class overrides.
    """

    def __init__(self, vectorizer: Any, overridden: set[str]) -> None:
        v = vectorizer
        own_analyzer = callable(v.analyzer) or not overridden.isdisjoint(ANALYZER_HOOKS)
        own_tokens = v.analyzer == "word" and (
            v.tokenizer is not None
            or v.token_pattern not in (None, SKLEARN_PATTERN)
            or "build_tokenizer" in overridden
        )
        own_text = v.preprocessor is not None or callable(v.strip_accents)
        own_text |= "build_preprocessor" in overridden
        self.takes_any_object = own_analyzer or own_text or "decode" in overridden
        self.takes_any_object |= v.input != "content" or (own_tokens and not v.lowercase)
        self.tokenized = own_analyzer or own_tokens

        self.steps: list[Callable[[Any], Any]] = [v.decode]
        if own_analyzer:
            self.steps = [v.build_analyzer()]
        elif own_tokens:
            self.steps += [v.build_preprocessor(), v.build_tokenizer()]
        elif own_text:
            self.steps += [v.build_preprocessor()]
        self.always_in_python = self.tokenized or self.takes_any_object

        self.grams = "word" if own_analyzer else v.analyzer
        lengths = [1, 1] if own_analyzer else [min(int(n), 1 << 31) for n in v.ngram_range]
        self.min_n, self.max_n = lengths
        if own_tokens and not own_analyzer and self.max_n > 1:
            self.steps.append(_only_strings)
        stop_words = v.get_stop_words() if self.grams == "word" and not own_analyzer else None
        self.stop_words = _stop_table(frozenset(stop_words)) if stop_words else None
        self.lower = bool(v.lowercase) and not own_text
        self.accents = None if own_text else v.strip_accents
        self.whole_words = v.token_pattern is None
        self.compose = self.whole_words and not own_text  # else the preprocessor has done it

    def counter(self, terms: WordTable | None) -> Counter:
        """Return a counter of the given terms, or one that learns them."""
        return Counter(
            terms,
            grams=self.grams,
            min_n=self.min_n,
            max_n=self.max_n,
            stop_words=self.stop_words,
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
        if hasattr(type(documents), "columns") or isinstance(documents, Mapping):
            raise ValueError(
                f"a {type(documents).__name__} would be read as its column names or keys; "
                "pass its text column or its values"
            )
        iterator, done = iter(documents), 0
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


def _only_strings(tokens: Iterable[Any]) -> list[str]:
    strings = list(tokens)
    if not all(isinstance(token, str) for token in strings):
        raise TypeError("n-grams need a tokenizer that returns strings")
    return strings
