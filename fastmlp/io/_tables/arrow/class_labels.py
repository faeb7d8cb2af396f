"""The names of integer labels, which Hugging Face's datasets library keeps in a file's metadata."""

import json
from collections.abc import Mapping
from typing import Any

_UNLABELLED = -1


def features_in(metadata: Mapping[bytes, bytes] | None) -> dict[str, Any]:
    """Return the description of each column that has a ``ClassLabel`` anywhere inside it."""
    described = json.loads((metadata or {}).get(b"huggingface", b"{}"))
    features = _get(_get(described, "info"), "features")
    if not isinstance(features, dict):
        return {}
    return {name: own for name, own in features.items() if '"ClassLabel"' in json.dumps(own)}


def _get(description: Any, key: str) -> Any:
    return description.get(key) if isinstance(description, dict) else None


def with_names(value: Any, feature: Any) -> Any:
    """Return a value with each class's name for its number, and None where it is unlabelled."""
    # Lists are described as [feature], or as a Sequence, List or LargeList of a feature.
    # A Sequence of dictionaries is stored as a dictionary of lists, so the value leads the way.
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
