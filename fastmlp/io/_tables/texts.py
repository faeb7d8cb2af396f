"""The text in a table's rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from fastmlp.io._tables.columns import Choice, choose_columns
from fastmlp.io._tables.table import Table

_NESTED = "; name a field inside it as 'outer.inner', or from pandas save with orient='records'"


def describe(table: Table, **roles: Sequence[int]) -> str:
    """Return how a table is read, and which columns are used in each role."""
    names = {role: ", ".join(repr(table.columns[n]) for n in own) for role, own in roles.items()}
    return f"{table.name}: {table.how}; " + ", ".join(f"{k} from {v}" for k, v in names.items())


def joined_text(table: Table, number: int, positions: Sequence[int], values: Sequence[Any]) -> str:
    """Return a row's text, given its values in these columns. A missing one counts as empty."""
    for position, value in zip(positions, values, strict=False):
        if value is not None and not isinstance(value, str):
            hint = _NESTED if isinstance(value, dict) else ""
            found = f"{table.columns[position]!r} is {value!r:.40}"
            raise ValueError(f"{table.place(number)}: {found}, not text{hint}")
    return "\n".join([(value or "").strip() for value in values[: len(positions)]])


def required_text(
    table: Table, number: int, positions: Sequence[int], values: Sequence[Any]
) -> str:
    """Do as `joined_text` does, but refuse a row in which every text is missing."""
    if all(value is None for value in values[: len(positions)]):
        raise ValueError(
            f"{table.place(number)}: {table.columns[positions[0]]!r} is None, not text"
        )
    return joined_text(table, number, positions, values)


def prose_in(table: Table, text: Choice) -> tuple[str, Iterator[str]]:
    """Return a description, and each row's text to learn words from. It may be a list of tokens."""
    positions = choose_columns(table, text)[0]

    def texts() -> Iterator[str]:
        for number, values in table.read(positions):
            own = [" ".join(map(str, v)) if isinstance(v, list) else v for v in values]
            yield joined_text(table, number, positions, own)

    return describe(table, text=positions), texts()
