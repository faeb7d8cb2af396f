"""What a table of any format offers."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

Row = tuple[int, Sequence[Any]]  # its number, and its values

SAMPLE_ROWS = 200


class Table:
    """Named `columns`, a `sample` of the first rows, and all rows, to be read once.

    `how` tells the user what the file was taken for, and `unit` is what a row's number counts.
    """

    name: str
    how: str
    columns: list[str]
    sample: list[list[Any]]
    unit = "row"
    delimiter: str | None = None
    types: Sequence[Any] = ()  # Arrow's, where the file has them

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these columns."""
        raise NotImplementedError

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each row's number, and all that it holds under `distinct` names."""
        names = distinct(self.columns)
        for number, values in self.read(range(len(names))):
            yield number, dict(zip(names, values, strict=True))

    def place(self, number: int) -> str:
        """Return where a row is, for a message."""
        return f"{self.name}, {self.unit} {number}"


def distinct(names: Sequence[str]) -> list[str]:
    """Return the names, with its position from 1 added to each that repeats an earlier one."""
    found: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        while name in found:
            name += f"_{position}"
        found[name] = None
    return list(found)


def library(module: str, name: str) -> Any:
    """Import a module of the `tables` extra, which the file `name` needs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f'{name} needs {module}: pip install "fastmlp[tables]"') from error
