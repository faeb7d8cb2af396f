"""Scores a model on labelled files, or item vectors on held-out sequences."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from fastmlp._util.checks import check_flag
from fastmlp._util.cores import count_workers
from fastmlp._util.display import check_drawing, progress_bar
from fastmlp._util.frames import is_frame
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
from fastmlp.text._sources import as_files
from fastmlp.workflows._predict import holds_predictor, open_model
from fastmlp.workflows._reading import DataOptions, DataReader
from fastmlp.workflows._vectors.scoring import HOW_TO_SCORE_SEQUENCES, score_sequences

_JUDGES: dict[str, type[Judge[Any]]] = {
    "classify": LabelJudge,
    "regress": ValueJudge,
    "tag": TagJudge,
}
_DEFAULT_K = 10


def run_judge(
    model: BasePredictor, rows: Labelled, workers: int, progress: bool | None
) -> Judge[Any]:
    """Predict all the rows, and return the judge that has compared that with their answers."""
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


def _scores_sequences(model: Any, data: Any, has_sequences: bool, k: int | None) -> bool:
    """Return whether the model is vectors, and raise if the options do not suit it."""
    if isinstance(model, str | os.PathLike):
        is_vectors = (has_sequences or os.path.exists(model)) and not holds_predictor(model)
    else:
        is_vectors = hasattr(getattr(model, "wv", model), "index_to_key")
    if not is_vectors and (has_sequences or k is not None):
        raise ValueError("group=, order=, sequences= and k=, and their flags, are for vectors")
    # A file or a frame may hold other things than sequences, such as analogies or events.
    if is_vectors and not has_sequences and (is_frame(data) or as_files(data)):
        raise ValueError(
            f"the model is not one that predicts labels. {HOW_TO_SCORE_SEQUENCES}. For analogies "
            "and word pairs, KeyedVectors has evaluate_word_analogies and evaluate_word_pairs"
        )
    return is_vectors


def evaluate(
    model: Any,
    data: Any,
    *,
    text: Choice = None,
    group: Choice = None,
    order: Choice = None,
    sequences: bool = False,
    k: int | None = None,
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
    """Score a model on labelled files, or vectors on sequences, as ``fastmlp evaluate`` does.

    The score of vectors is their hit rate: how often the next item of a sequence is among the `k`
    nearest to the one before, where the two differ and both have vectors.

    Parameters
    ----------
    model : estimator, Predictor, Word2Vec, KeyedVectors, str or path-like
        A fitted text model or tagger, or a file with one or with a fastText classifier. Or
        vectors, their model, or a file with either.
    data : str, path-like or a list of them
        Files, folders or globs, as `train` takes them. For vectors, a `Corpus` or its source.
    text, label, label_separator, column, feature_columns : optional
        As in `train`. By default, as the model's training data had them.
    group, order : optional
        As in `Corpus`, to score vectors on an event log whose items are in the column `text`.
    sequences : bool, default=False
        Says that each line or row of the files is a sequence to score vectors on.
    k : int, optional
        How many nearest items count for a hit. By default, 10.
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
    progress = False if quiet else None
    if report is not None:
        check_drawing("report= (--report)")
    has_sequences = check_flag("sequences", sequences) or (group, order) != (None, None)
    if _scores_sequences(model, data, has_sequences, k):
        only_for_labels = {
            "label": label,
            "label_separator": label_separator,
            "column": column,
            "feature_columns": feature_columns,
            "offsets": offsets,
            "min_confidence": min_confidence,
            "precision": precision,
            "recall": recall,
            "coverage": coverage,
        }
        for name, value in only_for_labels.items():
            if value is not None:
                raise ValueError(f"{name}= (--{name.replace('_', '-')}) does not apply to vectors")
        if report is not None:
            inputs = find_files(paths) if not is_frame(data) and (paths := as_files(data)) else []
            check_outputs([report], inputs, [model] if isinstance(model, str | os.PathLike) else [])
        result = score_sequences(
            model,
            data,
            _DEFAULT_K if k is None else k,
            text=text,
            group=group,
            order=order,
            encoding=encoding,
            errors=errors,
            delimiter=delimiter,
            header=header,
            quotechar=quotechar,
            table=table,
            cache_dir=cache_dir,
            workers=workers,
            progress=progress,
        )
        if report is not None:
            result.save_html(report)
        return result

    predictor, attributes, path = open_model(model)
    abstention = Abstention.among(predictor.task, min_confidence, precision, recall, coverage)
    files = find_files(data)
    check_outputs([report], files, [path])
    layout = Layout(encoding, errors, delimiter, header, quotechar, table, predictor.label_prefix)
    options = DataOptions(
        layout,
        text,
        label,
        label_separator,
        column,
        offsets,
        cache_dir,
        feature_columns=feature_columns,
    )
    if isinstance(decoder := getattr(predictor, "decoder", None), LabelEncoder):
        soft_labels = attributes.get("soft_labels", "auto")
        options = replace(options, soft_labels=soft_labels, known=decoder)
    tokenizer = predictor.tokenizer() if predictor.offers("tokenizer") else None
    reader = DataReader(files, options, attributes.get("origin_", {}), progress)
    labelled = reader.read(predictor.task, tokenizer)
    judge = run_judge(predictor, labelled.rows, count_workers(workers), progress)
    result = Report(
        predictor.task,
        **judge.findings(abstention, labelled.origin.get("label", [])),
        **model_facts(predictor.task, attributes),
        read=labelled.readings,
        title=f"{os.fspath(path) if path else predictor.kind} on {names_of(files)}",
    )
    if result.confidence and "unmet" in result.confidence:
        raise ValueError(result.confidence["unmet"])
    if report is not None:
        result.save_html(report)
    return result
