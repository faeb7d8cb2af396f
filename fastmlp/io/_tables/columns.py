"""Finds the text and label columns of a table, when they are obvious."""

import re
from collections.abc import Sequence
from typing import Any

from fastmlp.io._tables.numbers import is_number
from fastmlp.io._tables.table import Table

Choice = str | int | Sequence[str | int] | None

# The usual names of each kind of column. A name in the first set wins over any in the second.
_TIERS = {
    "text": (
        {"text"},
        {"texts", "sentence", "review", "message", "body", "content", "comment", "comment_text"}
        | {"description", "document", "tweet", "utterance", "query", "question", "data.text"},
    ),
    "label": (
        {"label", "labels"},
        {"category", "categories", "class", "target", "intent", "sentiment", "topic", "topics"}
        | {"tag", "tags", "rating", "score", "y"},
    ),
}
TEXT_NAMES = set[str]().union(*_TIERS["text"])
USUAL_NAMES = TEXT_NAMES.union(*_TIERS["label"])
# Columns with these names identify the rows, so they hold neither texts nor labels.
_ROW_NAMES = {"", "id", "idx", "index", "unnamed: 0", "__index_level_0__"}
# Three words in a row. Unlike `is_prose`, this does not take a list of labels for a text.
_SENTENCE = re.compile(r"\w+ \w+ \w+")


class Remembered(list[str]):
    """The columns of an earlier table. If a table has none of them, they are detected again."""


def is_given(choice: Choice) -> bool:
    """Return whether the user named the columns, as opposed to None or `Remembered` ones."""
    return choice is not None and not isinstance(choice, Remembered)


def as_list(choice: Choice) -> list[str | int]:
    """Return the chosen columns as a list."""
    if choice is None:
        return []
    return [choice] if isinstance(choice, str | int) else list(choice)


def given_names(*choices: Choice) -> set[str]:
    """Return the chosen columns' names in lower case, which help to recognise a header."""
    whole = [name for choice in choices for name in as_list(choice) if isinstance(name, str)]
    given = {name.strip().casefold() for name in (*whole, *",".join(whole).split(","))}
    return {name for name in given if name and not name.isdigit()}


def column_error(table: Table, problem: str, role: str) -> ValueError:
    """Return an error that lists the columns, and the options that would choose among them."""
    listed = ", ".join(f"{name!r:.40}" for name in table.columns[:30])
    advice = f"choose with {role}= or --{role}"
    if table.delimiter and len(table.columns) == 1:
        advice = "give delimiter= or --delimiter, which is ' ' if each line is a label, then text"
    elif table.delimiter:
        advice += ", or correct the reading with delimiter= or header= (--delimiter, --header)"
    return ValueError(f"{table.name} ({table.how}): {problem}. Its columns are {listed}; {advice}")


def _matching(names: list[str], wanted: str | int) -> list[int]:
    if isinstance(wanted, int):
        return [wanted % len(names)] if -len(names) <= wanted < len(names) else []
    exact = [n for n, name in enumerate(names) if name == wanted]
    folded = str(wanted).strip().casefold()
    return exact or [n for n, name in enumerate(names) if name.strip().casefold() == folded]


def named_columns(table: Table, choice: Choice, role: str) -> list[int]:
    """Return the positions of the chosen columns. "a,b" is two, unless it is a column's name."""
    wanted: list[str | int] = []
    for name in as_list(choice):
        is_one = not isinstance(name, str) or _matching(table.columns, name) or not is_given(choice)
        wanted += [name] if is_one else str(name).split(",")
    found = [_matching(table.columns, name) for name in wanted]
    if not is_given(choice) and not any(found):
        return []
    for name, matches in zip(wanted, found, strict=True):
        if len(matches) != 1:
            why = "" if is_given(choice) else ", as the training data have"
            raise column_error(
                table, f"it has {len(matches) or 'no'} columns called {name!r}{why}", role
            )
    return [matches[0] for matches in found]


def _by_name(table: Table, role: str, free: list[int]) -> list[int]:
    """Return those of the `free` columns that have a usual name for this role."""
    found = ([n for n in free if table.columns[n].casefold() in tier] for tier in _TIERS[role])
    return next(filter(None, found), [])


def is_prose(column: list[Any]) -> bool:
    """Return whether most values are different texts, and not single words."""
    cells = [cell for cell in column if isinstance(cell, str)]
    wordy = sum(len(cell.split()) > 1 or len(cell) > 40 or not cell.isascii() for cell in cells)
    return 2 * min(wordy, len(set(cells))) > len(column)


def _has_prose(table: Table, position: int) -> bool:
    return is_prose([row[position] for row in table.sample])


def _check_found(table: Table, found: list[int], earlier: Choice, role: str) -> None:
    """Refuse an ambiguous choice, or a column that may not be equivalent to the `earlier` ones.

    A column replaces a remembered one only if it is called "text" or "label", if either has no
    name, if both have usual names, or if it is the table's only column.
    """
    if len(found) != 1:
        raise column_error(table, f"it is not clear which column holds the {role}", role)
    name = table.columns[found[0]].casefold()
    before = [str(column).casefold() for column in as_list(earlier)]
    if not before or name in _TIERS[role][0] or name.isdigit() or "".join(before).isdigit():
        return
    is_synonym = {name, *before} <= USUAL_NAMES
    if len(before) > 1 or not (is_synonym or len(table.columns) == 1):
        raise column_error(table, f"it lacks {earlier}, which the training data have", role)


def _are_swapped(table: Table, texts: list[int], labels: list[int]) -> bool:
    """Return whether the labels look like texts, and the texts like labels."""
    if len(texts) != 1 or len(labels) != 1 or _has_prose(table, texts[0]):
        return False
    values = [row[labels[0]] for row in table.sample]
    sentences = {value for value in values if isinstance(value, str) and _SENTENCE.match(value)}
    return 2 * len(sentences) > len(values)


def choose_columns(
    table: Table,
    text: Choice,
    label: Choice = None,
    labelled: bool = False,
    taken: Sequence[int] = (),
) -> tuple[list[int], list[int]]:
    """Return the positions of the text columns and of the label columns.

    Columns that were not named are detected, from among those that are not `taken`. Labels are
    detected only if the table is `labelled`.
    """
    texts, labels = named_columns(table, text, "text"), named_columns(table, label, "label")
    # Columns without a header are named by position, and another file may order them differently.
    if not is_given(text) and len(texts) == 1 and table.columns[texts[0]].isdigit():
        prose = [n for n in range(len(table.columns)) if _has_prose(table, n)]
        if _are_swapped(table, texts, prose):
            problem = "its texts are not in the column that the training data have them in"
            raise column_error(table, problem, "text")
    if set(texts) & set(labels):
        raise column_error(table, "one column is given as both text and label", "label")
    used = [*texts, *labels, *taken]
    free = [
        n
        for n, name in enumerate(table.columns)
        if n not in used and name.casefold() not in _ROW_NAMES
    ]
    if not texts:
        cells = {n: [row[n] for row in table.sample] for n in free}
        others = [n for n in free if not _by_name(table, "label", [n])]
        prose = others if len(others) == 1 else [n for n in others if is_prose(cells[n])]
        # A column of numbers that is called "sentence" holds ids, and not texts.
        non_numeric = [n for n in free if not cells[n] or not all(map(is_number, cells[n]))]
        texts = _by_name(table, "text", non_numeric) or prose
        # With a space as the delimiter, each line is a label and then a text.
        if table.delimiter == " " and table.columns == ["1", "2"] and not texts:
            texts = [1]
        _check_found(table, texts, text, "text")
    if labelled and not labels:
        free = [n for n in free if n not in texts]
        labels = _by_name(table, "label", free) or free
        _check_found(table, labels, label, "label")
        has_no_name = not _by_name(table, "label", labels)
        if has_no_name and not is_given(text) and _are_swapped(table, texts, labels):
            raise column_error(table, "it is not clear which column holds the text", "text")
    return texts, labels
