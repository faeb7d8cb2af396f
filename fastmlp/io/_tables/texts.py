"""The text in a table's rows, and other values written as text."""

import base64
import json
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from fastmlp.io._files.source import BadRow
from fastmlp.io._labels.cells import printed_items
from fastmlp.io._tables.columns import Choice, choose_columns
from fastmlp.io._tables.table import Table

Sentence = str | list[str | int]  # text that is still to be split, or tokens

_NESTED = "; name a field inside it as 'outer.inner', or from pandas save with orient='records'"


def describe(table: Table, **roles: Sequence[int]) -> str:
    """Return how a table is read, and which columns are used in each role."""
    names = {
        role: ", ".join(repr(table.columns[n]) for n in chosen) for role, chosen in roles.items()
    }
    return f"{table.name}: {table.how}; " + ", ".join(f"{k} from {v}" for k, v in names.items())


def joined_text(table: Table, number: int, positions: Sequence[int], values: Sequence[Any]) -> str:
    """Return a row's text, given its values in these columns. A missing one counts as empty."""
    if len(positions) == 1 and isinstance(values[0], str):
        return values[0].strip()
    for position, value in zip(positions, values, strict=False):
        if value is not None and not isinstance(value, str):
            hint = _NESTED if isinstance(value, dict) else ""
            found = f"{table.columns[position]!r} is {value!r:.40}"
            raise BadRow(f"{table.place(number)}: {found}, not text{hint}")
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


def _holds_printed_lists(table: Table, position: int) -> bool:
    cells = [row[position] for row in table.sample if isinstance(row[position], str)]
    lists = [cell for cell in cells if printed_items(cell.strip()) is not None]
    return 2 * len(lists) > sum(map(bool, cells))


def _tokens(table: Table, number: int, position: int, cell: Any, is_printed: bool) -> Any:
    """Return a cell's tokens exactly as given, or the cell itself if it is no list."""
    tokens = cell.tolist() if hasattr(cell, "tolist") else cell
    if is_printed and isinstance(cell, str) and cell.strip():
        tokens = printed_items(cell.strip())
    elif not isinstance(tokens, list | tuple):
        return cell
    if tokens is None or not all(type(token) is int or isinstance(token, str) for token in tokens):
        raise ValueError(
            f"{table.place(number)}: {table.columns[position]!r} is {cell!r:.40}, "
            "not a list of strings and whole numbers"
        )
    return list(tokens)


def sentences_in(table: Table, text: Choice) -> tuple[str, Iterator[Sentence]]:
    """Return a description, and each row's text or tokens to learn words from."""
    positions = choose_columns(table, text)[0] if table.sample else []
    printed = [_holds_printed_lists(table, position) for position in positions]
    is_plain = printed == [False]

    def sentences() -> Iterator[Sentence]:
        for number, values in table.read(positions) if positions else ():
            if is_plain and isinstance(values[0], str):
                yield values[0]
                continue
            columns = zip(positions, values, printed, strict=True)
            cells = [_tokens(table, number, *column) for column in columns]
            texts = [None if isinstance(cell, list) else cell for cell in cells]
            joined = joined_text(table, number, positions, texts)
            if any(isinstance(cell, list) for cell in cells):
                lists = [cell if isinstance(cell, list) else (cell or "").split() for cell in cells]
                yield [token for tokens in lists for token in tokens]
            else:
                yield joined

    return describe(table, text=positions), sentences()


def _spelled(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


as_json = json.JSONEncoder(ensure_ascii=False, default=_spelled).encode


def as_text(value: Any) -> str:
    """Return a string as it is, bytes in Base64, and numbers, lists and objects as JSON."""
    if isinstance(value, str):
        return value
    return _spelled(value) if isinstance(value, bytes | Decimal) else as_json(value)


def encodable(text: str) -> str:
    """Return text with an escape for each lone surrogate, which JSON allows and UTF-8 does not."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
