"""Answers the texts in files, as a stream, as a table, or as a folder of shards."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import PurePath
from typing import Any, NamedTuple

from fastmlp._util.cells import ColumnNames
from fastmlp._util.checks import check_choice, check_flag, check_integer
from fastmlp._util.cores import count_workers
from fastmlp._util.display import progress_bar
from fastmlp.evaluation._confidence import Abstention
from fastmlp.inference._predictor import BasePredictor
from fastmlp.inference._predictor_file import SETTINGS, load_predictor
from fastmlp.inference._serving import Predictor
from fastmlp.io._annotations.conll import feature_choices
from fastmlp.io._files.output_folder import Counts
from fastmlp.io._files.paths import InputFile, check_outputs, find_files, open_files, part_of
from fastmlp.io._files.replace import STDOUT, replacing
from fastmlp.io._files.source import BadRow, BadRows, Layout
from fastmlp.io._files.text import COMPRESSED_SUFFIXES, PathLike, is_regular
from fastmlp.io._formats.fasttext_model import fasttext_kind
from fastmlp.io._formats.model_file import is_model_file, saved_class_name
from fastmlp.io._tables.beside import Beside
from fastmlp.io._tables.columns import Choice, Remembered
from fastmlp.io._tables.json.lines import NameTaken
from fastmlp.io._tables.opening import format_of
from fastmlp.io._tables.output import writing
from fastmlp.io._tables.output.spool import AnsweredInput
from fastmlp.io._tables.unlabelled import Unlabelled
from fastmlp.workflows._answers import ANSWERERS, Answer, TokenAnswerer, kept_labels, shown_labels
from fastmlp.workflows._scoring import CLASH_PREFIX, FileProgress, Scoring, write_copy
from fastmlp.workflows._shards import write_folder

# Some keys of the result, the counts of rows, and the rows that could not be read.
Outcome = tuple[dict[str, Any], Counts, BadRows]


class FileAnswers(NamedTuple):
    """The predictions for one file, in batches. `reading` says how a table was read.

    After the last batch, `bad_rows` has the number of rows that were skipped, and their first
    errors.
    """

    batches: Iterator[list[Answer]]
    reading: str
    bad_rows: BadRows


def _scoring(
    model: Any,
    *,
    format: str | None = None,
    text: Choice = None,
    feature_columns: Any = None,
    top_k: int | None = None,
    min_confidence: float | None = None,
    explain: bool = False,
    probability: Any = None,
    keep: Any = None,
    prefix: str = "",
    skip_bad_rows: bool = False,
    workers: int | None = None,
    **layout: Any,
) -> tuple[Scoring, PathLike | None]:
    """Open the model and check the options. Return them, and the model's file if it has one."""
    predictor, attributes, path = open_model(model)
    check_choice("format", format, (None, "lines", "table", "conll"))
    for option, method, is_given in (
        ("top_k= (--top-k)", "likeliest", top_k is not None),
        ("probability= (--probability)", "likeliest", probability is not None),
        ("keep= (--keep)", "likeliest", keep is not None),
        ("explain= (--explain)", "explain", explain),
        ("format='conll' (--format conll)", "tokenizer", format == "conll"),
        ("feature_columns= (--feature-columns)", "tokenizer", feature_columns is not None),
    ):
        if is_given and not predictor.offers(method):
            raise ValueError(f"{option} does not apply to a {predictor.kind}")
    if not isinstance(prefix, str):
        raise TypeError(f"prefix must be a str, not {prefix!r:.40}")
    origin = attributes.get("origin_", {})
    options: dict[str, Any] = {
        "model": predictor,
        "targets": origin.get("label", []),
        "top_k": None if top_k is None else check_integer("k", top_k, 1),
        "explain": explain,
        "workers": count_workers(workers),
        "min_confidence": Abstention.among(predictor.task, min_confidence).least,
        "shown": shown_labels(predictor, probability),
        "keep": kept_labels(predictor, keep),
    }
    scoring = Scoring(
        of_texts=ANSWERERS[predictor.task](**options),
        of_tokens=TokenAnswerer(**options),
        format=format,
        text=Remembered(origin.get("text", [])) if text is None else text,
        prefix=prefix,
        skip_bad_rows=check_flag("skip_bad_rows", skip_bad_rows),
        beside=Beside.remembered(ColumnNames.of(origin)),
        features=feature_choices(feature_columns, origin),
        layout=Layout(**layout),
    )
    return scoring, path


def predictions(
    model: Any, inputs: Any, *, shard: Any = None, **options: Any
) -> Iterator[FileAnswers]:
    """Yield the answers to each file as its rows arrive. The options are `predict_files`'s."""
    scoring, _ = _scoring(model, **options)
    files = find_files(inputs)[part_of(shard)]
    for source in open_files(
        files, scoring.layout, eager=True, skip_bad_rows=scoring.skip_bad_rows
    ):
        file, answerer = scoring.open(source, packed=False)
        batches = (list(answerer.answers(rows)) for rows, _ in file.batches if rows)
        yield FileAnswers(batches, file.reading, source.bad_rows)


def _copy_json_lines(
    scoring: Scoring, file: InputFile, path: str, advance: Callable[[int], object]
) -> Outcome | None:
    """Copy one JSON Lines file on all the threads, as a shard is copied.

    Return None if the file does not suit this fast path. The caller then uses `_write_table`.
    """
    if not is_regular(file.file) or file.partition:
        return None
    if format_of(source := scoring.source(file)) != "JSON":
        return None
    opened, answerer = scoring.open(source)
    if opened.table is None or opened.table.unit != "line":
        return None
    names = scoring.columns(answerer, opened.names)
    suffix = PurePath(path).suffix
    copy = scoring.copy(file, names, suffix if suffix in COMPRESSED_SUFFIXES else "")
    progress = FileProgress(file, advance)

    def step() -> None:
        progress.reach(copy.fraction_read(progress.size))

    # `_write_table` may succeed where the copy fails. It reads more kinds of row, and chooses the
    # answers' names only after it has seen every field.
    with suppress(NameTaken, BadRow):
        with replacing(path) as temporary, open(temporary, "wb") as written:
            counts = write_copy(copy, written, answerer.workers, step)
        return {"columns": list(names), "read": [copy.reading]}, counts, copy.source.bad_rows
    return None


def _write_table(
    scoring: Scoring, files: list[InputFile], path: str, kind: str, advance: Callable[[int], object]
) -> Outcome:
    """Write the rows of all the files as one table."""
    sources = open_files(files, scoring.layout, eager=True, skip_bad_rows=scoring.skip_bad_rows)
    opened = map(scoring.open, sources)
    first, answerer = next(opened)
    columns = scoring.columns(answerer)
    by_name = {file.name: file for file in files}
    readings: list[str] = []
    bad_rows = BadRows(scoring.skip_bad_rows)
    n_rows = 0

    def batches(file: Unlabelled) -> Iterator[Any]:
        nonlocal n_rows
        progress = FileProgress(by_name[file.source.name], advance)
        for batch in file.answered(answerer.cells).batches:
            progress.reach(file.fraction_read(progress.size))
            yield batch
        progress.reach(1)
        bad_rows.include(file.source.bad_rows)
        n_rows += file.n_rows

    def parts() -> Iterator[AnsweredInput]:
        for file, needed in chain([(first, answerer)], opened):
            if needed is not answerer:
                raise ValueError("some files hold tokens and some raw text; give them separately")
            if file.reading:
                readings.append(file.reading)
            yield AnsweredInput(file.names, batches(file), file.sample())

    examples = list(columns.values())
    written = writing.write_table(path, kind, parts(), list(columns), CLASH_PREFIX, examples)
    result = {"columns": written.added, "read": readings, "guarded_cells": written.n_guarded}
    return result, Counts(written.n_rows, n_rows - written.n_rows, bad_rows.count), bad_rows


def _write_file(
    scoring: Scoring, files: list[InputFile], path: str, kind: str, progress: bool | None
) -> Outcome:
    if not files:
        raise ValueError("there are fewer files than parts, and shard= (--shard) leaves this none")
    total = sum(file.size for file in files)
    with progress_bar(progress if total else False, "Predicting", total, "B") as bar:

        def advance(count: int) -> None:
            bar(count, "")

        is_single = kind == "jsonl" and len(files) == 1
        copied = _copy_json_lines(scoring, files[0], path, advance) if is_single else None
        result, counts, bad_rows = copied or _write_table(scoring, files, path, kind, advance)
    return {"output": path, "format": kind} | result, counts, bad_rows


def predict_files(
    model: Any,
    inputs: Any,
    output: PathLike,
    *,
    output_format: str | None = None,
    format: str | None = None,
    text: Choice = None,
    feature_columns: Any = None,
    encoding: str = "utf-8",
    errors: str = "strict",
    delimiter: str | None = None,
    header: bool | None = None,
    quotechar: str | None = None,
    table: str | None = None,
    top_k: int | None = None,
    min_confidence: float | None = None,
    explain: bool = False,
    probability: Any = None,
    keep: str | Sequence[str] | Mapping[Any, float] | None = None,
    prefix: str = "",
    shard: str | tuple[int, int] | None = None,
    skip_bad_rows: bool = False,
    workers: int | None = None,
    progress: bool | None = None,
) -> dict[str, Any]:
    """Write the inputs' rows with their answers, as ``fastmlp predict -o`` does.

    Parameters
    ----------
    model : estimator, Predictor, str or path-like
        A fitted text model or tagger, or a file with one or with a fastText classifier.
    inputs : str, path-like or a list of them
        Files, folders or globs, with tables or a text on each line. "-" is standard input.
    output : str or path-like
        A .csv, .tsv, .jsonl or .parquet file. "-" is standard output. A folder, whose name ends
        in "/" unless it exists, gets a file for each input, in the same tree, format and
        compression. Files that an earlier call finished are not written again.
    output_format : {"csv", "tsv", "jsonl", "parquet"}, optional
        The format of an output with another name, or of all the files in a folder.
    format : {"lines", "table", "conll"}, optional
        How to read the inputs. By default, each file's format is detected.
    text, encoding, errors, delimiter, header, quotechar, table : optional
        As in `fastmlp.io.read_labeled`. By default, the text is in the training data's columns.
    feature_columns : optional
        As in `fastmlp.io.read_conll`. By default, those that the tagger was trained on.
    top_k : int, optional
        The number of most probable labels to give, with their probabilities.
    min_confidence : float, optional
        Leaves out labels and spans that have a lower probability.
    explain : bool, default=False
        Whether to add the words that mattered most.
    probability : label or list of labels, optional
        Adds the probability of each, in a column such as "probability_en".
    keep : str, list of str or dict, optional
        Minimum probabilities of labels, such as "en:0.5" or ``{"en": 0.5}``. A row is kept only
        if it reaches at least one of them.
    prefix : str, default=""
        A prefix for the name of each added column.
    shard : str or (int, int), optional
        The part of the files to process. "2/8" means every eighth file, from the second on.
    skip_bad_rows : bool, default=False
        Whether to leave out and count the rows that cannot be read, rather than raise.
    workers : int, optional
        Threads. By default, every usable core.
    progress : bool, optional
        Whether to show a progress bar. By default, terminals and notebooks get one.

    Returns
    -------
    dict
        The "output" and its "format", the number of "rows" in it, the "columns" that were added,
        and how each table was "read". With `keep`, also the number of "dropped_rows". With
        `skip_bad_rows`, the number of "bad_rows", and the errors of the "first_bad_rows". For a
        folder, the number of "shards" and of those "finished_before", whose rows count too.
        "guarded_cells" counts any that a spreadsheet would run as formulas.

    Raises
    ------
    ValueError
        For a bad row, with its file and line. Also if a folder holds other files, or the results
        of another model or of other settings.
    """
    path = STDOUT if output == "-" else os.fspath(output)
    part = part_of(shard)
    is_folder = path.endswith(("/", os.sep)) or os.path.isdir(path)
    kind = None if is_folder and not output_format else writing.output_format(path, output_format)
    scoring, model_path = _scoring(
        model,
        format=format,
        text=text,
        feature_columns=feature_columns,
        top_k=top_k,
        min_confidence=min_confidence,
        explain=explain,
        probability=probability,
        keep=keep,
        prefix=prefix,
        skip_bad_rows=skip_bad_rows,
        workers=workers,
        **vars(Layout(encoding, errors, delimiter, header, quotechar, table)),
    )
    files = find_files(inputs)
    if is_folder or kind is None:
        result, counts, bad_rows = write_folder(scoring, files, part, path, kind, progress)
    else:
        check_outputs([path], files, [model_path])
        result, counts, bad_rows = _write_file(scoring, files[part], path, kind, progress)
    result["rows"] = counts.rows
    if keep is not None:
        result["dropped_rows"] = counts.dropped_rows
    if skip_bad_rows:
        result |= {"bad_rows": counts.bad_rows, "first_bad_rows": bad_rows.first}
    if not result.get("guarded_cells"):
        result.pop("guarded_cells", None)
    return result


def holds_predictor(path: PathLike) -> bool:
    """Return whether a file holds a model that predicts, rather than word vectors."""
    if fasttext_kind(path) in ("supervised", "unknown"):
        return True
    return is_model_file(path) and saved_class_name(path) in SETTINGS


def open_model(model: Any) -> tuple[BasePredictor, dict[str, Any], PathLike | None]:
    """Return a model's predictor, its settings and fitted attributes, and its path if any."""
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
