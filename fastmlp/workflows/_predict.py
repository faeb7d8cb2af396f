"""Answers the texts in files, as a stream or as a table."""

import os
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from fastmlp._util.checks import check_choice
from fastmlp._util.cores import count_workers
from fastmlp.evaluation._confidence import Abstention
from fastmlp.inference._predictor import BasePredictor
from fastmlp.inference._predictor_file import SETTINGS, load_predictor
from fastmlp.inference._serving import Predictor
from fastmlp.io._files.paths import check_outputs, find_files, open_files
from fastmlp.io._files.replace import STDOUT
from fastmlp.io._files.source import Layout
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.fasttext_model import fasttext_kind
from fastmlp.io._formats.model_file import is_model_file, saved_class_name
from fastmlp.io._tables.columns import Choice, Remembered
from fastmlp.io._tables.output import writing
from fastmlp.io._tables.output.spool import AnsweredInput
from fastmlp.io._tables.unlabelled import Unlabelled
from fastmlp.workflows._answers import ANSWERERS, Answer, Answerer, TokenAnswerer


class FileAnswers(NamedTuple):
    """The answers to one file, a batch at a time, and how it was read if it is a table."""

    batches: Iterator[list[Answer]]
    reading: str


def _open_inputs(
    model: Any,
    inputs: Any,
    output: PathLike | None,
    *,
    format: str | None = None,
    text: Choice = None,
    top_k: int | None = None,
    min_confidence: float | None = None,
    explain: bool = False,
    workers: int | None = None,
    **layout: Any,
) -> Iterator[tuple[Unlabelled, Answerer]]:
    """Check the arguments at once. Then open each file in turn, with what answers its rows."""
    predictor, attributes, path = open_model(model)
    check_choice("format", format, (None, "lines", "table", "conll"))
    for option, method, is_given in (
        ("top_k= (--top-k)", "ranked", top_k is not None),
        ("explain= (--explain)", "explain", explain),
        ("format='conll' (--format conll)", "tokenizer", format == "conll"),
    ):
        if is_given and not predictor.offers(method):
            raise ValueError(f"{option} does not apply to a {predictor.kind}")
    origin = attributes.get("origin_", {})
    least = Abstention.among(predictor.task, min_confidence).least
    options = predictor, origin.get("label", []), top_k, explain, count_workers(workers), least
    files = find_files(inputs)
    check_outputs([output], files, [path])
    columns = Remembered(origin.get("text", [])) if text is None else text
    opened = (
        Unlabelled(source, format, columns, predictor.offers("tokenizer"))
        for source in open_files(files, Layout(**layout), eager=True)
    )
    of_texts, of_tokens = ANSWERERS[predictor.task](*options), TokenAnswerer(*options)
    return ((file, of_tokens if file.has_tokens else of_texts) for file in opened)


def predictions(model: Any, inputs: Any, **options: Any) -> Iterator[FileAnswers]:
    """Yield the answers to each file as its rows arrive. The options are `predict_files`'s."""
    for file, answerer in _open_inputs(model, inputs, None, **options):
        batches = (list(answerer.answers(rows)) for rows, _ in file.batches if rows)
        yield FileAnswers(batches, file.reading)


def predict_files(
    model: Any,
    inputs: Any,
    output: PathLike,
    *,
    output_format: str | None = None,
    format: str | None = None,
    text: Choice = None,
    encoding: str = "utf-8",
    errors: str = "strict",
    delimiter: str | None = None,
    header: bool | None = None,
    quotechar: str | None = None,
    table: str | None = None,
    top_k: int | None = None,
    min_confidence: float | None = None,
    explain: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """Write a table of the inputs' rows and their answers, as ``fastmlp predict -o`` does.

    Parameters
    ----------
    model : estimator, Predictor, str or path-like
        A fitted text model or tagger, or a file with one or with a fastText classifier.
    inputs : str, path-like or a list of them
        Files, folders or globs, with tables or a text on each line. "-" is standard input.
    output : str or path-like
        A .csv, .tsv, .jsonl or .parquet file. "-" is standard output.
    output_format : {"csv", "tsv", "jsonl", "parquet"}, optional
        The format of an output with another name.
    format : {"lines", "table", "conll"}, optional
        How to read the inputs. By default, each file shows that.
    text, encoding, errors, delimiter, header, quotechar, table : optional
        As in `fastmlp.io.read_labeled`. By default, the text is in the training data's columns.
    top_k : int, optional
        Gives so many of the likeliest labels, with their probabilities.
    min_confidence : float, optional
        Leaves out labels and spans that have a lower probability.
    explain : bool, default=False
        Whether to add the words that mattered most.
    workers : int, optional
        Threads. By default, every usable core.

    Returns
    -------
    dict
        The "output" and its "format", the number of "rows", the "columns" that were added, and how
        each table was "read". "guarded_cells" counts any that a spreadsheet would run as formulas.
    """
    path = STDOUT if output == "-" else os.fspath(output)
    kind = writing.output_format(path, output_format)
    layout = Layout(encoding, errors, delimiter, header, quotechar, table)
    asked: dict[str, Any] = {"top_k": top_k, "min_confidence": min_confidence, "explain": explain}
    files = _open_inputs(
        model, inputs, path, format=format, text=text, workers=workers, **asked, **vars(layout)
    )
    (first, answerer), readings = next(files), list[str]()

    def parts() -> Iterator[AnsweredInput]:
        for file, needed in chain([(first, answerer)], files):
            if needed is not answerer:
                raise ValueError("some files hold tokens and some raw text; give them separately")
            readings.extend(filter(None, [file.reading]))
            yield file.answered(answerer.cells)

    written = writing.write_table(path, kind, parts(), answerer.columns(), "predicted_")
    n_rows, added, n_guarded = written
    result = {"output": path, "format": kind, "rows": n_rows, "columns": added, "read": readings}
    return result | ({"guarded_cells": n_guarded} if n_guarded else {})


def holds_predictor(path: PathLike) -> bool:
    """Return whether a file holds a model that predicts, rather than word vectors."""
    if fasttext_kind(path) in ("supervised", "unknown"):
        return True
    return is_model_file(path) and saved_class_name(path) in SETTINGS


def open_model(model: Any) -> tuple[BasePredictor, dict[str, Any], PathLike | None]:
    """Return what predicts, the model's settings and fitted attributes, and its file if any."""
    if isinstance(model, str | os.PathLike):
        return *load_predictor(model), model
    if isinstance(model, Predictor):
        return model.model, {"origin_": model.origin_}, None
    if not hasattr(type(model), "predictor_"):
        raise TypeError(
            "model must be a text model, a tagger, a Predictor or the path of a model file, "
            f"not a {type(model).__name__}"
        )
    return model.predictor_.model, dict(vars(model)), None
