"""Tells a JSON row that omits a null text from one that may have it under another name."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fastmlp._util.checks import warn
from fastmlp.io._files.source import BadRow


class AbsentFields:
    """A row that lacks a `wanted` field is bad if it has one that never comes beside the text.

    If the user named the fields, as `has_options` says, only another spelling of one is doubted.
    `place` says where the row of some number is. A caller that `checks_each` row learns of the bad
    ones from `check`, and any other from `report`.
    """

    def __init__(
        self, wanted: set[str], has_options: bool, place: Callable[[int], str], checks_each: bool
    ) -> None:
        self._wanted, self._has_options, self._place = wanted, has_options, place
        self._beside_text, self._checks_each = set(wanted), checks_each
        self._suspects: dict[str, tuple[int, str]] = {}
        self._first: tuple[int, str] | None = None

    def _stand_ins(self, row: dict[str, Any]) -> Iterator[tuple[str, str]]:
        """Yield each field that may be in the place of an absent one, with that one's name."""
        for absent in sorted(self._wanted.difference(row))[:1]:
            for name, value in row.items():
                is_like = name.casefold() == absent.casefold()
                may_be_text = is_like or (isinstance(value, str) and not self._has_options)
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
            for name, absent in self._stand_ins(row):
                self._suspects.setdefault(name, (number, absent))

    def doubts(self, row: dict[str, Any]) -> bool:
        """Return whether a row is bad, as far as the rows that were noted show."""
        return any(self._stand_ins(row))

    def check(self, number: int, row: dict[str, Any]) -> None:
        """Raise if it `doubts` a row."""
        for name, absent in self._stand_ins(row):
            raise self._error(number, name, absent)
        if not (self._first or row.keys() >= self._wanted):
            self._first = number, min(self._wanted.difference(row))

    def report(self) -> bool:
        """After the last row, raise if one was bad. Warn, and return True, if one lacks a field."""
        for name, (number, absent) in self._suspects.items():
            if name not in self._beside_text and not self._checks_each:
                raise self._error(number, name, absent)
        if self._first:
            place, absent = self._place(self._first[0]), self._first[1]
            warn(f"{place}: {absent!r} is missing, here and maybe later, and counts as empty")
        return self._first is not None
