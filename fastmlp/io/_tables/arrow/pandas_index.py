"""A pandas index of evenly spaced integers, which a file keeps in its metadata and in no column.

An index of ids becomes such a range whenever they are consecutive. The ids would be lost in CSV,
or when shards are joined, so an output gets them as the column that any other index is.
"""

import json
from typing import Any, NamedTuple


class RangeIndex(NamedTuple):
    """The index's name and values, and the file's metadata as they are with it as a column."""

    name: str
    values: range
    metadata: dict[bytes, bytes]


def named_range(schema: Any) -> RangeIndex | None:
    """Return the index, if it is a range with a name. One with no name only counts the rows."""
    try:
        described = json.loads(schema.metadata[b"pandas"])
        (index,) = described["index_columns"]
        name, values = index["name"], range(index["start"], index["stop"], index["step"])
        column = {"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "int64"}
        described["columns"] += [column | {"metadata": None}]
    except (TypeError, KeyError, ValueError):
        return None  # The file is not from pandas, or its index is in columns already.
    if not isinstance(name, str) or name in schema.names:
        return None
    changed = json.dumps(described | {"index_columns": [name]}).encode()
    return RangeIndex(name, values, schema.metadata | {b"pandas": changed})
