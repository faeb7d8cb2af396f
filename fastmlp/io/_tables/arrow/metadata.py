"""What Hugging Face's datasets library and pandas keep in a file's metadata."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

_UNLABELLED = -1


def features_in(metadata: Mapping[bytes, bytes] | None) -> dict[str, Any]:
    """Return the description of each column that has a ``ClassLabel`` anywhere inside it."""
    described = json.loads((metadata or {}).get(b"huggingface", b"{}"))
    features = _get(_get(described, "info"), "features")
    if not isinstance(features, dict):
        return {}
    return {
        name: feature for name, feature in features.items() if '"ClassLabel"' in json.dumps(feature)
    }


def _get(description: Any, key: str) -> Any:
    return description.get(key) if isinstance(description, dict) else None


def with_names(value: Any, feature: Any) -> Any:
    """Return a value with each class's name for its number, and None where it is unlabelled."""
    # Lists are described as [feature], or as a Sequence, List or LargeList of a feature. A Sequence
    # of dictionaries is stored as a dictionary of lists, so the recursion follows the structure of
    # the value, and not that of the feature.
    if isinstance(feature, list) and feature:
        return with_names(value, feature[0])
    if _get(feature, "_type") in ("Sequence", "List", "LargeList"):
        return with_names(value, feature.get("feature"))
    if isinstance(value, list):
        return [with_names(item, feature) for item in value]
    if isinstance(value, dict):
        return {key: with_names(item, _get(feature, key)) for key, item in value.items()}
    names = _get(feature, "names")
    if type(value) is not int or not isinstance(names, list) or not names:
        return value
    if not _UNLABELLED <= value < len(names):
        raise ValueError(f"the class {value} has no name among the {len(names)} in the metadata")
    return None if value == _UNLABELLED else names[value]


class RangeIndex(NamedTuple):
    """A pandas index of evenly spaced integers, which is in the metadata and in no column.

    An index of ids becomes such a range whenever they are consecutive. The ids would be lost in
    CSV, or when shards are joined, so an output gets them as a column. `metadata` describe the
    file with that column added.
    """

    name: str
    values: range
    metadata: dict[bytes, bytes]


def named_range(schema: Any) -> RangeIndex | None:
    """Return the index, if it is a range with a name. One with no name only counts the rows."""
    try:
        described = json.loads(schema.metadata[b"pandas"])
        (index,) = described["index_columns"]
        name = index["name"]
        values = range(index["start"], index["stop"], index["step"])
        column = {"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "int64"}
        described["columns"] += [column | {"metadata": None}]
    except (TypeError, KeyError, ValueError):
        return None  # The file is not from pandas, or its index is in columns already.
    if not isinstance(name, str) or name in schema.names:
        return None
    changed = json.dumps(described | {"index_columns": [name]}).encode()
    return RangeIndex(name, values, schema.metadata | {b"pandas": changed})
