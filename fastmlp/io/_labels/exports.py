"""Where spaCy, Prodigy and Label Studio keep the labels of whole texts, and which rows count."""

from collections.abc import Iterable, Iterator
from typing import Any

from fastmlp._util.checks import warn
from fastmlp.io._annotations.aligning import VERDICTS, chosen_annotation
from fastmlp.io._annotations.span_shapes import TASK_KEYS
from fastmlp.io._labels.cells import Choices
from fastmlp.io._tables.table import Row, Table


def exported_labels(table: Table) -> str | None:
    """Return the name of the column in which one of these tools has put the labels, if any."""
    if "cats" in table.columns:
        return "cats"
    if {"accept", "answer"} <= set(table.columns):
        return "accept"
    tasks = [name for name in TASK_KEYS if name in table.columns]
    return tasks[0] if tasks and "data" in table.columns else None


def _answers_in(annotation: Any, place: str) -> Choices:
    """Return the choices or the rating in a Label Studio annotation."""
    results = annotation.get("result")
    answers = [
        value["choices"] if "choices" in value else [value["rating"]]
        for result in (results if isinstance(results, list) else ())
        if isinstance(result, dict) and isinstance(value := result.get("value"), dict)
        if isinstance(value.get("choices"), list) or "rating" in value
    ]
    if len(answers) > 1:
        raise ValueError(
            f"{place}: the annotation answers {len(answers)} questions; export the project as "
            "JSON-MIN or CSV, and name one with label= or --label"
        )
    return Choices(answers[0] if answers else ())


def _annotated_tasks(table: Table, positions: list[int]) -> Iterator[tuple[int, list[Any] | None]]:
    for number, (*texts, annotations) in table.read(positions):
        annotation = chosen_annotation(annotations)
        if annotation is None:
            yield number, None
        else:
            yield number, [*texts, _answers_in(annotation, table.place(number))]


def _accepted(table: Table, positions: list[int]) -> Iterator[tuple[int, list[Any] | None]]:
    """Read Prodigy's rows. If all ask about one label, a rejected row is one without that label.

    With several labels, a rejection does not say which is right.
    """
    is_choice = table.columns[positions[-1]] == "accept"
    rows = list(table.read([table.columns.index("answer"), *positions]))
    asked = {repr(values[-1]) for _, values in rows if values[0] != "ignore"}
    is_binary = len(asked) == 1 and not is_choice
    for number, (verdict, *texts, label) in rows:
        if verdict == "ignore" or (verdict == "reject" and not is_binary):
            yield number, None
        elif is_binary:
            yield number, [*texts, [] if verdict == "reject" else [label]]
        else:
            yield number, [*texts, Choices(label) if is_choice and label is not None else label]


def _with_annotation(table: Table, positions: list[int]) -> Iterator[tuple[int, list[Any] | None]]:
    """Read Label Studio's flat exports, in which a task that is still to do has no id."""
    for number, (id_, *values) in table.read([table.columns.index("annotation_id"), *positions]):
        yield number, None if id_ in (None, "") else values


def _kept(table: Table, rows: Iterable[tuple[int, list[Any] | None]]) -> Iterator[Row]:
    left_out = 0
    for number, values in rows:
        if values is None:
            left_out += 1
        else:
            yield number, values
    if left_out:
        warn(f"{table.name}: {left_out:,} rows were rejected or not annotated, and were left out")


def annotated_rows(table: Table, positions: list[int]) -> Iterator[Row]:
    """Read these columns, of which the last holds labels, from the rows that have an answer."""
    columns = table.columns
    if columns[positions[-1]] in TASK_KEYS and "data" in columns:
        return _kept(table, _annotated_tasks(table, positions))
    if "annotation_id" in columns and "annotator" in columns:
        return _kept(table, _with_annotation(table, positions))
    has_verdicts = "answer" in columns and columns.index("answer") not in positions
    if has_verdicts and all(row[columns.index("answer")] in VERDICTS for row in table.sample):
        return _kept(table, _accepted(table, positions))
    return table.read(positions)
