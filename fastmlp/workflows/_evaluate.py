"""Scores a model on labelled files."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from fastmlp._util.cores import count_workers
from fastmlp._util.display import check_drawing, progress_bar
from fastmlp.data._labelled import Labelled
from fastmlp.evaluation._confidence import Abstention
from fastmlp.evaluation._judge import Judge
from fastmlp.evaluation._label_judge import LabelJudge
from fastmlp.evaluation._report import Report
from fastmlp.evaluation._tag_judge import TagJudge
from fastmlp.evaluation._value_judge import ValueJudge
from fastmlp.inference._predictor import BasePredictor
from fastmlp.io._files.paths import InputFile, check_outputs, find_files
from fastmlp.io._files.source import Layout
from fastmlp.io._files.text import PathLike
from fastmlp.io._tables.columns import Choice
from fastmlp.network._labels import LabelEncoder
from fastmlp.workflows._predict import open_model
from fastmlp.workflows._reading import DataOptions, DataReader

_JUDGES: dict[str, type[Judge]] = {"classify": LabelJudge, "regress": ValueJudge, "tag": TagJudge}


def judged(model: BasePredictor, rows: Labelled, workers: int, progress: bool | None) -> Judge:
    """Return a judge that has seen the model's answers to all the rows."""
    judge = _JUDGES[model.task](model, workers)
    with progress_bar(progress, "scoring", len(rows), "rows") as advance:
        for inputs, answers in rows.blocks():
            judge.add(inputs, answers)
            advance(len(inputs), "")
    return judge


def model_facts(task: str, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a report that come from a fitted model's attributes."""
    names = {"training": "loss_curve_", "validation": "validation_loss_curve_"}
    facts: dict[str, Any] = {
        "losses": {name: attributes[key] for name, key in names.items() if attributes.get(key)}
    }
    if task == "classify" and "class_weight" in attributes:
        facts["class_weight"] = attributes["class_weight"] is not None
    return facts


def names_of(files: Iterable[InputFile]) -> str:
    """Return the files as the user named them, for a title."""
    return ", ".join(dict.fromkeys(file.found_in or file.name for file in files))


def evaluate(
    model: Any,
    data: Any,
    *,
    text: Choice = None,
    label: Choice = None,
    label_separator: str | None = None,
    column: int | str | None = None,
    feature_columns: Any = None,
    offsets: str | None = None,
    encoding: str = "utf-8",
    errors: str = "strict",
    delimiter: str | None = None,
    header: bool | None = None,
    quotechar: str | None = None,
    table: str | None = None,
    min_confidence: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    coverage: float | None = None,
    report: PathLike | None = None,
    cache_dir: PathLike | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> Report:
    """Score a model on labelled files, as the command ``fastmlp evaluate`` does.

    Parameters
    ----------
    model : estimator, Predictor, str or path-like
        A fitted text model or tagger, or a file with one or with a fastText classifier.
    data : str, path-like or a list of them
        Files, folders or globs, as `train` takes them.
    text, label, label_separator, column, feature_columns : optional
        As in `train`. By default, as the model's training data had them.
    offsets, encoding, errors, delimiter, header, quotechar, table : optional
        As in `train`.
    min_confidence, precision, recall, coverage, report, cache_dir, workers, quiet : optional
        As in `train`.

    Returns
    -------
    Report

    Raises
    ------
    ValueError
        If the data have none of the model's labels, or no minimum confidence meets the goal.
    """
    predictor, attributes, path = open_model(model)
    abstention = Abstention.among(predictor.task, min_confidence, precision, recall, coverage)
    files, progress = find_files(data), False if quiet else None
    if report is not None:
        check_drawing("report= (--report)")
    check_outputs([report], files, [path])
    layout = Layout(encoding, errors, delimiter, header, quotechar, table, predictor.label_prefix)
    options = DataOptions(layout, text, label, label_separator, column, offsets, cache_dir)
    if isinstance(decoder := getattr(predictor, "decoder", None), LabelEncoder):
        soft_labels = attributes.get("soft_labels", "auto")
        options = replace(options, soft_labels=soft_labels, known=decoder)
    options = replace(options, feature_columns=feature_columns)
    tokenizer = predictor.tokenizer() if predictor.offers("tokenizer") else None
    reader = DataReader(files, options, attributes.get("origin_", {}), progress)
    found = reader.read(predictor.task, tokenizer)
    judge = judged(predictor, found.rows, count_workers(workers), progress)
    result = Report(
        predictor.task,
        **judge.findings(abstention, found.origin.get("label", [])),
        **model_facts(predictor.task, attributes),
        read=found.readings,
        title=f"{os.fspath(path) if path else predictor.kind} on {names_of(files)}",
    )
    if result.confidence and "unmet" in result.confidence:
        raise ValueError(result.confidence["unmet"])
    if report is not None:
        result.save_html(report)
    return result
