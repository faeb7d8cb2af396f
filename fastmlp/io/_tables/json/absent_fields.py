"""Tells a JSON row whose text is null and omitted from one whose text has another name."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fastmlp._util.checks import warn
from fastmlp.io._files.source import BadRow


class AbsentFields:
    """Checks the rows that lack a `wanted` field.

    Many programs omit null fields, so such a row usually counts as empty. But if the row has a
    field that never occurs together with the text, that field may be the text under another name,
    and the row is an error. If the user named the fields (`is_named`), only a name that differs
    from a wanted one in case is suspect.

    `place` gives a row's position for messages. With `checks_each`, the caller calls `check` on
    every row, so that it can skip the bad ones. Otherwise `report` raises after the last row.
    """

    def __init__(
        self, wanted: set[str], is_named: bool, place: Callable[[int], str], checks_each: bool
    ) -> None:
        self._wanted = wanted
        self._is_named = is_named
        self._place = place
        self._checks_each = checks_each
        self._beside_text = set(wanted)  # the fields of the rows that have every wanted one
        # For each field that may replace a wanted one: its first row, and the field it replaces.
        self._suspects: dict[str, tuple[int, str]] = {}
        self._first: tuple[int, str] | None = None  # the first row that lacks a field, and which

    def _replacements(self, row: dict[str, Any]) -> Iterator[tuple[str, str]]:
        """Yield each field that may be in the place of an absent one, with that one's name."""
        for absent in sorted(self._wanted.difference(row))[:1]:
            for name, value in row.items():
                differs_in_case = name.casefold() == absent.casefold()
                may_be_text = differs_in_case or (isinstance(value, str) and not self._is_named)
                if may_be_text and name not in self._beside_text:
                    yield name, absent

    def _error(self, number: int, name: str, absent: str) -> BadRow:
        advice = "rename the field"
        if name.casefold() != absent.casefold():
            advice += f", or give text={absent!r} (--text) if such rows count as empty"
        return BadRow(
            f"{self._place(number)}: it lacks {absent!r} and has {name!r}, which may be its text; "
            f"{advice}"
        )

    def note(self, numbers: Iterable[int], rows: Iterable[dict[str, Any]]) -> None:
        """Note the rows that lack a wanted field, and which fields they have in its place."""
        for number, row in zip(numbers, rows, strict=True):
            if row.keys() >= self._wanted:
                self._beside_text.update(row)
                continue
            if not self._checks_each:
                self._first = self._first or (number, min(self._wanted.difference(row)))
            for name, absent in self._replacements(row):
                self._suspects.setdefault(name, (number, absent))

    def doubts(self, row: dict[str, Any]) -> bool:
        """Return whether a row is bad, judging by the rows that have been noted so far."""
        return any(self._replacements(row))

    def check(self, number: int, row: dict[str, Any]) -> None:
        """Raise if it `doubts` a row."""
        for name, absent in self._replacements(row):
            raise self._error(number, name, absent)
        if not (self._first or row.keys() >= self._wanted):
            self._first = number, min(self._wanted.difference(row))

    def report(self) -> bool:
        """After the last row, raise if one was bad. Warn, and return True, if one lacks a field."""
        for name, (number, absent) in self._suspects.items():
            if name not in self._beside_text and not self._checks_each:
                raise self._error(number, name, absent)
        if self._first:
            place = self._place(self._first[0])
            absent = self._first[1]
            warn(f"{place}: {absent!r} is missing, here and maybe later, and counts as empty")
        return self._first is not None
