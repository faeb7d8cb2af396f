"""What a cell of a label column means, and the spellings that cannot be taken at face value."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

# An item as Python, NumPy or JSON prints it. NumPy puts no commas between items.
_ITEM = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"""
_TYPED = re.compile(rf"np\.\w+\(({_ITEM})\)")
_PRINTED_LIST = re.compile(rf"[\[({{]\s*(?:(?:{_ITEM})(?:,\s*|\s+|(?=[\])}}])))*[\])}}]")
# A list without quotes, as Spark and PostgreSQL print one.
_BARE_LIST = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}")
# A class's name seldom contains one of these, so a single cell that may be a list is an error.
_SEPARATORS = "|;#,\t\n"
# Names often contain these, so they are an error only if most names that contain one split into
# known labels.
_WEAK_SEPARATORS = "+/&: "

AS_WRITTEN = "label_separator='' (--label-separator '') takes each cell as it is"


class Choices(list[Any]):
    """The labels that an annotator picked. If every row has one, the task has single labels."""


def _item(printed: str) -> str | int | float:
    if printed[0] not in "'\"":
        return int(printed.rstrip(".")) if re.fullmatch(r"-?\d+\.?", printed) else float(printed)
    if "\\" not in printed:
        return printed[1:-1]
    with warnings.catch_warnings(action="ignore"):  # about escapes that mean nothing
        return str(json.loads(printed) if '"' in printed[0] else ast.literal_eval(printed))


def printed_items(cell: Any) -> list[str | int | float] | None:
    """Return the items, if the cell holds a list, array, tuple or set as pandas saves it."""
    if not isinstance(cell, str) or cell[:1] + cell[-1:] not in ("[]", "()", "{}"):
        return None
    if not _PRINTED_LIST.fullmatch(cell := _TYPED.sub(r"\1", cell)):
        return None
    if cell[0] == "(" and "," not in cell and cell != "()":  # such as (5), which is no tuple
        return None
    try:
        return list(map(_item, re.findall(_ITEM, cell)))
    except (ValueError, SyntaxError):
        return None


def printed_list(cell: Any) -> list[str] | None:
    """Return what `printed_items` does, but as text, which every other cell of such a file is."""
    items = printed_items(cell)
    return None if items is None else list(map(str, items))


def _printed_object(cell: str) -> Any:
    """Return the dict that JSON or Python printed in a cell, or else the cell."""
    if re.match(r"""\{\s*(["']).*\1\s*:""", cell, re.DOTALL):
        for parse in (json.loads, ast.literal_eval):
            failures = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)
            with suppress(*failures), warnings.catch_warnings(action="ignore"):
                return parse(cell)
    return cell


def _choices(value: Mapping[Any, Any], place: str) -> Choices:
    """Read Label Studio's ``{"choices": [...]}``, or spaCy's 0 or 1 for each label."""
    if isinstance(value.get("choices"), list):
        return Choices(value["choices"])
    # Parquet gives every row the fields of all rows, with null for those that it lacked.
    if all(mark in (0, 1, None) for mark in value.values()):
        return Choices(name for name, mark in value.items() if mark)
    raise ValueError(
        f"{place}: the label {value!r:.60} has neither 'choices' nor a 0 or 1 for each label; "
        "name a field inside it as 'outer.inner'"
    )


def _label(item: Any, place: str) -> str | int | float:
    if isinstance(item, str):
        item = item.strip()
    elif isinstance(item, Decimal):
        item = float(item)
    if item is None or item == "" or item != item:
        raise ValueError(f"{place}: the label is missing; fill it in, or remove the row")
    if not isinstance(item, str | int | float):
        raise ValueError(f"{place}: the label {item!r:.40} is neither text nor a number")
    return item


def read_cell(value: Any, place: str, separator: str | None) -> Any:
    """Return a cell's label, or its list of labels. With the separator "", text is one label."""
    if isinstance(value, str) and separator != "":
        value = _printed_object(value.strip())
    if isinstance(value, str) and separator != "":
        if (items := printed_list(value)) is not None:
            value = items
        elif separator:
            inside = value[1:-1] if separator == "," and _BARE_LIST.fullmatch(value) else value
            value = [part for part in inside.split(separator) if part.strip()]
    if isinstance(value, Mapping):
        value = _choices(value, place)
    if isinstance(value, list):
        return type(value)(_label(item, place) for item in value)
    return _label(value, place)


def in_one_form(column: list[Any], as_written: bool) -> list[Any]:
    """Return a whole column as single labels, or as lists of them."""
    bare = {cell for cell in column if isinstance(cell, str) and _BARE_LIST.fullmatch(cell)}
    # Without a comma anywhere, a cell such as [bug] is a label in brackets.
    if not as_written and any("," in cell for cell in bare):
        column = [
            [part.strip(" \"'") for part in cell[1:-1].split(",") if part.strip()]
            if isinstance(cell, str) and cell in bare
            else cell
            for cell in column
        ]
    lists = [cell for cell in column if isinstance(cell, list)]
    if all(isinstance(cell, Choices) and len(cell) == 1 for cell in lists):
        return [cell[0] if isinstance(cell, list) else cell for cell in column]
    return [list(cell) if isinstance(cell, list) else [cell] for cell in column]


def _first_places(column: list[Any], places: list[str]) -> dict[str, str]:
    """Return each label that is text, with the place where it first occurs."""
    found: dict[str, str] = {}
    for cell, place in zip(column, places, strict=True):
        for label in cell if isinstance(cell, list) else [cell]:
            if isinstance(label, str):
                found.setdefault(label, place)
    return found


def merge_spellings(column: list[Any], places: list[str]) -> list[Any]:
    """Give one spelling to labels that differ in Unicode composition, or as 1 and 1.0 do."""
    labels = _first_places(column, places)
    variants: dict[str, list[str]] = {}
    for label in labels:
        is_whole = re.fullmatch(r"-?\d+\.0", label) and label[:-2] in labels
        standard = label[:-2] if is_whole else unicodedata.normalize("NFC", label)
        variants.setdefault(standard, []).append(label)
    merged = {label: key for key, forms in variants.items() if len(forms) > 1 for label in forms}
    if not merged:
        return column
    return [
        [merged.get(item, item) for item in cell]
        if isinstance(cell, list)
        else merged.get(cell, cell)
        for cell in column
    ]


def refuse_mixed_case(column: list[Any], places: list[str]) -> None:
    """Refuse labels that differ only in case, which may be one class or two."""
    first: dict[str, str] = {}
    for label, place in _first_places(column, places).items():
        if (other := first.setdefault(label.lower(), label)) != label:
            raise ValueError(
                f"{place}: the label {label!r:.40} differs from {other!r:.40} only in case. Spell "
                f"them alike if they are one class; if they are two, {AS_WRITTEN}"
            )


def _with_moving_parts(labels: list[str], mark: str) -> list[str]:
    """Return the labels that begin with a later part of another, as ``b|c`` does beside ``a|b``.

    The parts of a name such as ``food|price`` keep their places, and those of a list do not.
    """
    parts = {label: [part.strip() for part in label.split(mark)] for label in labels}
    later = {part for first, *rest in parts.values() for part in rest if part and part != first}
    return [label for label in labels if parts[label][0] in later]


def refuse_joined_labels(column: list[Any], places: list[str]) -> None:
    """Refuse a cell such as ``a|b`` among cells ``a`` and ``b``, which may be one label or two."""
    if isinstance(column[0], list):
        return
    labels = _first_places(column, places)
    for mark in _SEPARATORS + _WEAK_SEPARATORS:
        marked = [label for label in labels if mark in label]
        joined = [
            label for label in marked if all(part.strip() in labels for part in label.split(mark))
        ]
        if not joined and mark in _SEPARATORS:
            joined = _with_moving_parts(marked, mark)
        if joined and (mark in _SEPARATORS or 2 * len(joined) > len(marked)):
            raise ValueError(
                f"{labels[joined[0]]}: {joined[0]!r:.60} may be one label or several. To split it, "
                f"give label_separator={mark!r} (--label-separator {mark!r}); {AS_WRITTEN}"
            )
