"""JSON Lines, a JSON array, or an array under a key of one JSON object."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from fastmlp.io._source import Source
from fastmlp.io._tables.json_scanner import Scanner
from fastmlp.io._tables.table import SAMPLE_ROWS, Row, Table

Objects = Iterator[tuple[int, dict[str, Any]]]

_DEEPEST_ROWS = 8


def _walk(scanner: Scanner, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Yield an object's values and its arrays' items, by dotted key. An item's key ends in []."""
    for key in scanner.keys():  # noqa: SIM118
        dotted, mark = ".".join((*path, key)), scanner.mark()
        if mark == "{" and len(path) < _DEEPEST_ROWS:
            yield from _walk(scanner, (*path, key))
        elif mark == "[":
            yield from ((dotted + "[]", item) for item in scanner.items())
        else:
            yield dotted, scanner.value()


def _key_of_rows(source: Source, given: set[str]) -> str | None:
    """Return where the file's one object holds rows, or None if it is itself a row."""
    scanner, wanted = Scanner(source.text(look=True), source.name), source.layout.table
    lists: dict[str, None] = {}
    for key, value in _walk(scanner):
        if key.endswith("[]"):
            if isinstance(value, dict | list):
                lists[key[:-2]] = None
        elif isinstance(value, str) and key.casefold() in {"text", *given} and wanted is None:
            return None
    if wanted is None and (not lists or scanner.mark()):
        return None
    if wanted in lists or (wanted is None and len(lists) == 1):
        return wanted or next(iter(lists))
    listed = ", ".join(f"{key!r:.40}" for key in islice(lists, 30)) or "no key"
    raise ValueError(f"{source.name} has rows under {listed}; choose one with table= or --table")


def _inside(value: Any, dotted: str) -> Any:
    """Return what a lower-case name such as "meta.label" leads to, or None."""
    for part in dotted.split("."):
        fields = value.items() if isinstance(value, dict) else ()
        value = next((own for name, own in fields if name.casefold() == part), None)
    return value


def _with_field(rows: Objects, dotted: str) -> Objects:
    return ((number, item | {dotted: _inside(item, dotted)}) for number, item in rows)


def _values(scanner: Scanner) -> Iterator[tuple[int, Any]]:
    while scanner.mark():
        yield scanner.line(), scanner.value()


def _joined(scanner: Scanner, key: str | None) -> Iterator[Any]:
    """Yield the rows of each document, since files may have been joined."""
    while scanner.mark():
        if key is None:
            yield from scanner.items()
        else:
            yield from (value for own, value in _walk(scanner) if own == key + "[]")


class JsonTable(Table):
    """The columns are the fields of the first rows. `given` are the wanted ones, in lower case."""

    def __init__(self, source: Source, given: set[str]) -> None:
        self.name, start = source.name, source.start.lstrip()
        key = _key_of_rows(source, given) if start.startswith("{") else None
        scanner = Scanner(source.text(), source.name)
        items: Iterator[tuple[int, Any]]
        if key is not None or re.match(r'\[(?!\s*")', start):
            self.how = "a JSON array" + ("" if key is None else f" under {key!r}")
            self.unit, items = "item", enumerate(_joined(scanner, key), 1)
        else:
            self.how, self.unit, items = "JSON Lines", "line", _values(scanner)
        rows: Objects = (
            (n, item if type(item) is dict else self._named(n, item)) for n, item in items
        )
        head = list(islice(rows, 1 if source.eager else SAMPLE_ROWS))
        rows = chain(head, rows)
        # Label Studio has the text inside another field.
        for dotted in sorted({"data.text", *given}):
            if "." in dotted and any(_inside(item, dotted) is not None for _, item in head):
                rows = _with_field(rows, dotted)
        head = list(islice(rows, len(head)))
        self.columns = list(dict.fromkeys(name for _, item in head for name in item))
        self.sample = [list(map(item.get, self.columns)) for _, item in head]
        self._rows = chain(head, rows)

    def _named(self, number: int, item: Any) -> dict[str, Any]:
        """Return the fields of a row that is no object, such as spaCy's pair of text and spans."""
        if item is None or isinstance(item, str):
            return {} if item is None else {"text": item}
        if isinstance(item, list) and list(map(type, item)) == [str, dict]:
            return {"text": item[0], **item[1]}
        if isinstance(item, list) and self.unit == "line" and set(map(type, item)) <= {str}:
            return {"tokens": item}
        hint = "; from pandas, save with orient='records'" if isinstance(item, list) else ""
        raise ValueError(f"{self.place(number)}: expected a JSON object, with named fields{hint}")

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these fields, with None for those that it lacks."""
        names = [self.columns[n] for n in positions]
        return ((number, list(map(item.get, names))) for number, item in self._rows)

    def objects(self) -> Objects:
        """Yield each row as it is, with any fields that the first rows lack."""
        return self._rows
