"""JSON Lines, a JSON array, or an array under a key of one JSON object."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from fastmlp.io._annotations.span_shapes import is_annotation
from fastmlp.io._files.source import BadRow, BadRows, Source
from fastmlp.io._tables.json.scanner import Scanner
from fastmlp.io._tables.table import SAMPLE_ROWS, Row, Stored, Table

Objects = Iterator[tuple[int, dict[str, Any]]]

# An array of rows is searched for under at most this many nested objects.
_DEEPEST_ROWS = 8
# This matches a complete first line that is followed by an object, which means JSON Lines. Inside
# an array, an object could follow only a bracket, a comma or a colon.
_LINE_THEN_OBJECT = re.compile(r".*[^\[,:\s][ \t\r]*\n\s*\{")


def _walk(scanner: Scanner, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Yield an object's values and its arrays' items, by dotted key. An item's key ends in []."""
    for key in scanner.keys():  # noqa: SIM118
        dotted = ".".join((*path, key))
        mark = scanner.mark()
        if mark == "{" and len(path) < _DEEPEST_ROWS:
            yield from _walk(scanner, (*path, key))
        elif mark == "[":
            yield from ((dotted + "[]", item) for item in scanner.items())
        else:
            yield dotted, scanner.value()


def _key_of_rows(source: Source, wanted: set[str]) -> str | None:
    """Return where the file's one object holds rows, or None if it is itself a row."""
    scanner = Scanner(source.text(look=True), source.name)
    chosen_key = source.layout.table
    lists: dict[str, None] = {}
    for key, value in _walk(scanner):
        if key.endswith("[]"):
            # An array of spans or of annotations is part of a row.
            if chosen_key is None and key[:-2] not in lists and is_annotation(key[:-2], value):
                return None
            if isinstance(value, dict | list):
                lists[key[:-2]] = None
        elif isinstance(value, str) and key.casefold() in {"text", *wanted} and chosen_key is None:
            return None
    if chosen_key is None and (not lists or scanner.mark()):
        return None
    if chosen_key in lists or (chosen_key is None and len(lists) == 1):
        return chosen_key or next(iter(lists))
    listed = ", ".join(f"{key!r:.40}" for key in islice(lists, 30)) or "no key"
    raise ValueError(f"{source.name} has rows under {listed}; choose one with table= or --table")


def _has_field(value: Any, dotted: str) -> bool:
    """Return whether a lower-case name such as "label" or "meta.label" is one of a row's."""
    return isinstance(value, dict) and any(
        (key := name.casefold()) == dotted
        or (dotted.startswith(key + ".") and _has_field(inner, dotted[len(key) + 1 :]))
        for name, inner in value.items()
    )


def _joined(scanner: Scanner, key: str | None) -> Iterator[Any]:
    """Yield the rows of each document, since files may have been joined."""
    while scanner.mark():
        if key is None:
            yield from scanner.items()
        else:
            yield from (value for found, value in _walk(scanner) if found == key + "[]")


def _usual_spellings(names: list[str], rows: list[dict[str, Any]]) -> list[str]:
    """Drop each name that never shares a row with its commonest spelling, which differs in case."""
    counts = Counter(chain.from_iterable(rows))
    usual: dict[str, str] = {}
    for name, _ in counts.most_common():
        usual.setdefault(name.casefold(), name)
    return [
        name for name in names if any(name in row and usual[name.casefold()] in row for row in rows)
    ]


def refuse_better_fields(better: Mapping[str, str], place: str, row: dict[str, Any]) -> None:
    """Refuse a row that has a "text" or "label" field, after another was chosen in its absence."""
    for name, role in better.items():
        if name in row:
            raise ValueError(
                f"{place}: it has a field {name!r}, which the first rows lack; say which field is "
                f"meant with {role}= or --{role}"
            )


class JsonTable(Table):
    """A JSON file. Its columns are the fields of the first rows, and of any `_late_rows`.

    `wanted` has the lower-case names of the fields that the caller needs. If the rows are an array
    inside one object, `key` is that array's dotted key. `has_object_lines` says whether each of the
    first rows is an object on a single line.
    """

    def __init__(self, source: Source, wanted: set[str]) -> None:
        self.name = source.name
        self._wanted = wanted
        start = source.start.lstrip()
        try:
            key = _key_of_rows(source, wanted) if start.startswith("{") else None
        except BadRow:
            # In a document, nothing after a fault can be read. In JSON Lines, the next row can.
            if not (source.bad_rows.skip and ("\n{" in start or source.suffix != ".json")):
                raise
            key = None
        self._has_objects = _LINE_THEN_OBJECT.match(start) is not None
        if key is not None or (re.match(r'\[(?!\s*")', start) and not self._has_objects):
            self.how = "a JSON array" + ("" if key is None else f" under {key!r}")
            self.unit = "item"
        else:
            self.how = "JSON Lines"
            self.unit = "line"
        self.key = key
        self.has_object_lines = self.unit == "line"
        late = [] if source.eager else self._late_rows(self._parse(source, key, look=True))
        rows = self._parse(source, key)
        head = list(islice(rows, 1 if source.eager else SAMPLE_ROWS))
        sample = [item for _, item in head] + late
        self.columns = list(dict.fromkeys(name for item in sample for name in item))
        if source.bad_rows.skip:
            self.columns = _usual_spellings(self.columns, sample)
        self.sample = [list(map(item.get, self.columns)) for item in sample]
        self._rows: Objects = chain(head, rows)

    def _parse(self, source: Source, key: str | None, look: bool = False) -> Objects:
        scanner = Scanner(source.text(look), source.name)
        # A row that is met while looking ahead is counted when it is met again.
        bad_rows = BadRows(source.bad_rows.skip) if look else source.bad_rows
        if self.unit == "item":
            items: Iterator[tuple[int, Any]] = enumerate(_joined(scanner, key), 1)
        else:
            items = self._values(scanner, bad_rows)
        among_objects = self._has_objects and self.unit == "line"
        for number, item in items:
            if type(item) is dict:
                among_objects = True
                yield number, item
                continue
            try:
                if among_objects and bad_rows.skip:
                    raise self._not_an_object(number, item)
                row = self._named(number, item)
                self.has_object_lines = False
            except BadRow as error:
                bad_rows.add(error)
                # A line whose start is cut off may begin with a valid value. The rest of the line
                # is skipped, so that it counts as one bad row.
                if self.unit == "line" and scanner.mark() and scanner.line() == number:
                    scanner.skip_row()
            else:
                yield number, row

    def _values(self, scanner: Scanner, bad_rows: BadRows) -> Iterator[tuple[int, Any]]:
        count = 0
        while scanner.mark():
            number = scanner.line()
            try:
                value = scanner.value()
            except BadRow as error:
                bad_rows.add(error)
                scanner.skip_row()
                continue
            if (count := count + 1) <= SAMPLE_ROWS and scanner.line() > number:
                self.has_object_lines = False
            yield number, value

    def _late_rows(self, rows: Objects) -> list[dict[str, Any]]:
        """Return the first row that has each wanted field, if that row is beyond the sample."""
        # A name with a comma stands for its parts, which are given too.
        missing = {name for name in self._wanted if "," not in name}
        late, count = [], 0
        while missing and (row := next(rows, None)):
            count += 1
            if found := {name for name in missing if _has_field(row[1], name)}:
                missing -= found
                if count > SAMPLE_ROWS:
                    late.append(row[1])
        return late

    def better_fields(self, names: list[str]) -> dict[str, str]:
        """Return the fields that would have been preferred to these, had the first rows had them.

        Each is mapped to its role, which is "text" or "label".
        """
        chosen = {name.casefold() for name in names}
        outer_names = {name.partition(".")[0] for name in self._wanted}
        if chosen <= {"text", "label", "labels", *self._wanted, *outer_names}:
            return {}
        better = {"text": "text"}
        if len(names) > 1 and chosen.isdisjoint(("label", "labels")):
            better |= {"label": "label", "labels": "label"}
        for name in self.columns:
            better.pop(name.casefold(), None)
        return better

    def _watch_for_better_fields(self, names: list[str]) -> None:
        better = self.better_fields(names)

        def watched(rows: Objects) -> Objects:
            for row in rows:
                refuse_better_fields(better, self.place(row[0]), row[1])
                yield row

        if better:
            self._rows = watched(self._rows)

    def _named(self, number: int, item: Any) -> dict[str, Any]:
        """Return the fields of a row that is no object, such as spaCy's pair of text and spans."""
        if item is None or isinstance(item, str):
            return {} if item is None else {"text": item}
        if isinstance(item, list) and list(map(type, item)) == [str, dict]:
            return {"text": item[0], **item[1]}
        if isinstance(item, list) and self.unit == "line" and set(map(type, item)) <= {str}:
            return {"tokens": item}
        raise self._not_an_object(number, item)

    def _not_an_object(self, number: int, item: Any) -> BadRow:
        hint = "; from pandas, save with orient='records'" if isinstance(item, list) else ""
        return BadRow(f"{self.place(number)}: expected a JSON object, with named fields{hint}")

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these fields, with None for those that it lacks."""
        names = [self.columns[n] for n in positions]
        self._watch_for_better_fields(names)
        return ((number, list(map(item.get, names))) for number, item in self._rows)

    def batches(self, positions: Sequence[int]) -> Iterator[tuple[list[Row], Stored]]:
        """Yield some rows at a time: their values in these fields, and the whole rows."""
        self._watch_for_better_fields([self.columns[n] for n in positions])
        return super().batches(positions)

    def objects(self) -> Objects:
        """Yield each row as it is, with any fields that the first rows lack."""
        return self._rows
