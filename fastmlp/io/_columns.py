"""Finds the text and label columns of a table, when they are obvious."""

from collections.abc import Sequence
from typing import Any

from fastmlp.io._numbers import is_number

Choice = str | int | Sequence[str | int] | None

# Each has a first choice, then names that are as good as each other.
_TEXT_NAMES = (
    {"text"},
    {"texts", "sentence", "review", "message", "body", "content", "comment", "comment_text"}
    | {"description", "document", "tweet", "utterance", "query", "question"},
)
_LABEL_NAMES = (
    {"label", "labels"},
    {"category", "categories", "class", "target", "intent", "sentiment", "topic", "topics"}
    | {"tag", "tags", "rating", "score", "y"},
)
_ROW_NAMES = {"", "id", "idx", "index", "unnamed: 0"}


class IfPresent(list[str]):
    """Columns to use if a table has them all. Otherwise they are found as usual."""


def is_given(choice: Choice) -> bool:
    """Return whether the user insists on some columns."""
    return choice is not None and not isinstance(choice, IfPresent)


def as_list(choice: Choice) -> list[str | int]:
    """Return the columns that the user named."""
    return [] if choice is None else [choice] if isinstance(choice, str | int) else list(choice)


def header_names(*choices: Choice) -> set[str]:
    """Return the lower-case names that mark a row as a header."""
    whole = [name for choice in choices for name in as_list(choice) if isinstance(name, str)]
    given = {name.strip().casefold() for name in (*whole, *",".join(whole).split(","))}
    return {name for name in given if name and not name.isdigit()}.union(
        *_TEXT_NAMES, *_LABEL_NAMES
    )


class Columns:
    """A table's column names, and some of its rows."""

    def __init__(self, name: str, names: list[str], sample: list[list[Any]]) -> None:
        self.name, self.names, self.sample = name, names, sample

    def _error(self, problem: str, role: str) -> ValueError:
        listed = ", ".join(f"{name!r:.40}" for name in self.names[:30])
        return ValueError(
            f"{self.name}: {problem}. Its columns are {listed}; choose with {role}= or --{role}"
        )

    def _named(self, wanted: str | int, role: str) -> int:
        if isinstance(wanted, int):
            found = (
                [wanted % len(self.names)] if -len(self.names) <= wanted < len(self.names) else []
            )
        else:
            found = [n for n, name in enumerate(self.names) if name == wanted]
            folded = str(wanted).strip().casefold()
            found = found or [n for n, name in enumerate(self.names) if name.casefold() == folded]
        if len(found) != 1:
            raise self._error(f"it has {len(found) or 'no'} columns called {wanted!r}", role)
        return found[0]

    def _all_named(self, choice: Choice, role: str) -> list[int]:
        if isinstance(choice, IfPresent) and not set(choice) <= set(self.names):
            return []
        return [
            self._named(name, role) for given in as_list(choice) for name in self._listed(given)
        ]

    def _listed(self, given: str | int) -> Sequence[str | int]:
        """Return the names in "a,b", unless that is itself a column's."""
        return [given] if not isinstance(given, str) or given in self.names else given.split(",")

    def _by_name(self, tiers: Sequence[set[str]], free: list[int]) -> list[int]:
        found = ([n for n in free if self.names[n].casefold() in tier] for tier in tiers)
        return next(filter(None, found), [])

    def _is_prose(self, n: int) -> bool:
        cells = [row[n] for row in self.sample if isinstance(row[n], str)]
        wordy = sum(len(cell.split()) > 1 or len(cell) > 40 or not cell.isascii() for cell in cells)
        return 2 * min(wordy, len(set(cells))) > len(self.sample)

    def choose(self, text: Choice, label: Choice, labelled: bool) -> tuple[list[int], list[int]]:
        """Return the positions of the text columns and of the label columns."""
        texts, labels = self._all_named(text, "text"), self._all_named(label, "label")
        if set(texts) & set(labels):
            raise self._error("one column is given as both text and label", "label")
        free = [
            n
            for n, name in enumerate(self.names)
            if n not in texts + labels and name.casefold() not in _ROW_NAMES
        ]
        if not texts:
            others = [n for n in free if not self._by_name(_LABEL_NAMES, [n])]
            # A column of numbers called "sentence" only counts them.
            worded = [
                n
                for n in free
                if not self.sample or not all(is_number(row[n]) for row in self.sample)
            ]
            texts = self._by_name(_TEXT_NAMES, worded)
            texts = texts or (others if len(others) == 1 else list(filter(self._is_prose, others)))
            if len(texts) != 1:
                raise self._error("it is not clear which column holds the text", "text")
        if labelled and not labels:
            free = [n for n in free if n not in texts]
            labels = self._by_name(_LABEL_NAMES, free) or free
            if len(labels) != 1:
                raise self._error("it is not clear which column holds the label", "label")
        return texts, labels
