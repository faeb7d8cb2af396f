"""Trains a model on labelled files, and scores it beside baselines on rows that it has not seen."""

import os
import tempfile
import time
from dataclasses import replace
from typing import Any

import numpy as np

from fastmlp._util.checks import check_choice, check_integer, check_real, warn
from fastmlp._util.cores import count_workers
from fastmlp._util.display import check_drawing, shows_progress
from fastmlp.data._dataset import TextRows
from fastmlp.data._labelled import Labelled, LabelledTexts
from fastmlp.data._soft_labels import KINDS
from fastmlp.data._unlabelled import are_copies, read_unlabelled
from fastmlp.evaluation._baselines import baselines, verdicts
from fastmlp.evaluation._confidence import Abstention
from fastmlp.evaluation._report import Report
from fastmlp.inference._predictor import BasePredictor
from fastmlp.io._files.paths import InputFile, check_outputs, find_files, shared_files
from fastmlp.io._files.replace import check_room
from fastmlp.io._files.source import Layout
from fastmlp.io._files.text import PathLike
from fastmlp.io._tables.beside import Beside
from fastmlp.io._tables.columns import Choice
from fastmlp.models._classifier import TextClassifier
from fastmlp.models._regressor import TextRegressor
from fastmlp.models._tagger import WindowTagger
from fastmlp.training._compression import compressed_like
from fastmlp.workflows._evaluate import model_facts, names_of, run_judge
from fastmlp.workflows._reading import DataOptions, DataReader, LabelledData

_MODELS = {"classify": TextClassifier, "regress": TextRegressor, "tag": WindowTagger}
# The flags whose names differ from the settings that they stand for.
_SETTING_OF = {
    "hidden": "hidden_layer_sizes",
    "learning_rate": "learning_rate_init",
    "epochs": "max_iter",
}
# Holding out more rows than this would hardly make the scores more precise.
_MOST_HELD_OUT = 20_000
# The score on training rows is measured on this many of them.
_TRAINING_SAMPLE = 5000
# A model's size is unknown until it is trained. Asking for this much finds a full disk early.
_LEAST_MODEL_BYTES = 4096


def _new_model(task: str, settings: dict[str, Any], max_mb: float | None, **common: Any) -> Any:
    model = _MODELS[task](**common)
    given = {_SETTING_OF.get(name, name): value for name, value in settings.items()}
    misplaced = [name for name in settings if _SETTING_OF.get(name, name) not in vars(model)]
    if max_mb and not hasattr(model, "compress"):
        misplaced.append("max_mb")
    if misplaced:
        name = misplaced[0]
        raise ValueError(f"{name}= or --{name.replace('_', '-')} does not apply to the task {task}")
    return model.set_params(**given)


def _check_files(
    files: list[InputFile], tests: list[InputFile], output: Any, report: Any, embeddings: Any
) -> None:
    """Refuse what would otherwise fail only after training."""
    if report is not None:
        check_drawing("report= (--report)")
    models = [embeddings] if isinstance(embeddings, str | os.PathLike) else []
    check_outputs([output, report], files + tests, models)
    check_room([(output, _LEAST_MODEL_BYTES)])
    # Naming exactly the same files twice is allowed, as a way to get the score on the training
    # rows.
    if 0 < len(shared := shared_files(files, tests)) < len(files):
        raise ValueError(f"{shared[0].name} is to test on, and also among the files to train on")


def _hold_out(rows: Labelled, fraction: float, seed: int) -> tuple[Labelled, Labelled | None]:
    if not fraction:
        return rows, None
    training, held_out = rows.split(fraction, _MOST_HELD_OUT, np.random.default_rng(seed))
    if len(held_out):
        return training, held_out
    if rows.has_unique_answers:
        raise ValueError(
            "no label occurs twice, so nothing can be learned and scored; check the label column, "
            "which label= (--label) chooses"
        )
    warn("there are too few different texts to hold any out, so the model is not scored")
    return rows, None


def _without_held_out(pool: TextRows, held_out: Labelled | None, is_split: bool) -> TextRows:
    """Return the unlabelled rows, without the texts that the model will be scored on.

    If the held-out rows were split from the training data, their near-duplicates are removed too,
    as the split has done for the labelled rows.
    """
    if not isinstance(held_out, LabelledTexts):
        return pool
    if is_split:
        return pool.take(np.flatnonzero(~are_copies(pool, held_out.rows())))
    hashes = np.concatenate([rows.hashes for rows in held_out.data.blocks()])
    return pool.take(np.flatnonzero(~np.isin(pool.hashes, hashes)))


def _compress(model: Any, max_mb: float, output: PathLike | None) -> None:
    """Compress the model. If that fails, save it uncompressed, so the training is not lost."""
    try:
        model.compress(max_mb)
    except ValueError as error:
        if output is not None:
            folder, name = os.path.split(output)
            handle, spare = tempfile.mkstemp(".uncompressed", f"{name}.", folder or ".")
            os.close(handle)
            model.save(spare)
            error.add_note(f"(saved as it is, in {spare})")
        raise


def _findings(
    predictor: BasePredictor,
    data: LabelledData,
    training: Labelled,
    held_out: Labelled,
    abstention: Abstention,
    workers: int,
    progress: bool | None,
) -> dict[str, Any]:
    """Return the scores on held-out rows, beside baselines and the scores on training rows."""
    judge = run_judge(predictor, held_out, workers, progress)
    found = judge.findings(abstention, data.origin.get("label", []))
    inputs, answers = training.sample(_TRAINING_SAMPLE)
    found["training_scores"] = judge.scores_of([(answers, predictor.predict(inputs, workers))])
    found["baselines"] = baselines(judge, training, held_out, workers, progress is None)
    figures = (found[name] for name in ("scores", "training_scores", "baselines", "rows"))
    return found | {"verdicts": verdicts(*figures)}


def _heading(data: LabelledData, model: Any, is_inferred: bool) -> str:
    inputs, answers = ("sentences", "tags") if data.task == "tag" else ("texts", "labels")
    classes = f", {len(model.classes_):,} {answers}" if hasattr(model, "classes_") else ""
    how = " (inferred; --task sets it)" if is_inferred else ""
    return f"Task: {data.task}{how}. {len(data.rows):,} {inputs}{classes}"


def train(
    data: Any,
    output: PathLike | None = None,
    *,
    task: str | None = None,
    text: Choice = None,
    label: Choice = None,
    weight: str | int | None = None,
    numeric: Choice = None,
    categorical: Choice = None,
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
    unlabeled: Any = None,
    holdout: float = 0.2,
    test: Any = None,
    no_refit: bool = False,
    max_mb: float | None = None,
    min_confidence: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    coverage: float | None = None,
    report: PathLike | None = None,
    cache_dir: PathLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> tuple[Any, Report]:
    """Train a classifier, regressor or tagger on files, as the command ``fastmlp train`` does.

    Parameters
    ----------
    data : str, path-like or a list of them
        Files, folders or globs with labelled text, tagged sentences or annotated spans.
    output : str or path-like, optional
        Where to save the model.
    task : {"classify", "regress", "tag"}, optional
        By default, the one that fits the data.
    text, label, label_separator, encoding, errors, delimiter, header, quotechar, table : optional
        As in `fastmlp.io.read_labeled`.
    weight : str or int, optional
        The column with each text's weight in training. The scores count each text once.
    numeric, categorical : str, int or a list of them, optional
        Columns of numbers and of categories for a text model to learn from beside the text.
    column, feature_columns, offsets : optional
        As in `fastmlp.io.read_conll` and `fastmlp.io.read_spans`.
    unlabeled : str, path-like or a list of them, optional
        Files of texts without labels, which a text model learns from too, with the help of any
        `teacher` among the settings. The report also scores the model without them.
    holdout : float, default=0.2
        The fraction of the rows to score on, up to about 20,000. With 0, nothing is scored.
    test : str, path-like or a list of them, optional
        Data to score on, in place of held-out rows.
    no_refit : bool, default=False
        Whether to keep the model that was scored, rather than train on the held-out rows too.
    max_mb : float, optional
        Compresses a text model to at most this many megabytes.
    min_confidence : float, optional
        A minimum confidence for the report to describe.
    precision, recall, coverage : float, optional
        A goal for the report to choose a minimum confidence by. Give at most one of these four.
    report : str or path-like, optional
        Where to save the report as an HTML page.
    cache_dir : str or path-like, optional
        Where large data are kept while in use. By default, the system's temporary folder.
    seed : int, default=0
        With one worker, a seed repeats the result exactly.
    workers : int, optional
        Threads. By default, every usable core.
    quiet : bool, default=False
        Whether to show no progress, even on a terminal or in a notebook.
    **settings
        The model's settings. The flags' names `hidden`, `learning_rate` and `epochs` work too.
        A classifier's `soft_labels` says that the label columns hold probabilities or votes.

    Returns
    -------
    model : TextClassifier, TextRegressor or WindowTagger
    report : Report
    """
    started = time.perf_counter()
    workers = count_workers(workers)
    check_choice("task", task, (None, *_MODELS))
    check_integer("seed= (--seed)", seed, 0, (1 << 32) - 1)
    check_real("holdout= (--holdout)", holdout, 0, 0.9)
    if max_mb is not None:
        check_real("max_mb= (--max-mb)", max_mb, 0.001, 1e9)
    confidence = min_confidence, precision, recall, coverage
    if test is None and not holdout and (report or any(Abstention.among(task, *confidence))):
        what = "report= (--report)" if report else "a minimum confidence"
        raise ValueError(f"{what} needs data to score on, and holdout= (--holdout) is 0")
    files = find_files(data)
    tests = [] if test is None else find_files(test)
    _check_files(files, tests, output, report, settings.get("embeddings"))
    pool_files = [] if unlabeled is None else find_files(unlabeled)
    check_outputs([output, report], pool_files, [])

    layout = Layout(encoding, errors, delimiter, header, quotechar, table)
    options = DataOptions(
        layout,
        text,
        label,
        label_separator,
        column,
        offsets,
        cache_dir,
        seed,
        soft_labels=check_choice("soft_labels", settings.get("soft_labels", "auto"), KINDS),
        feature_columns=feature_columns,
        beside=Beside(numeric, categorical),
    )
    progress = False if quiet else None
    labelled = DataReader(files, replace(options, weight=weight), {}, progress).read(task)
    verbose = not quiet and shows_progress()
    model = _new_model(
        labelled.task, settings, max_mb, random_state=seed, n_jobs=workers, verbose=verbose
    )
    abstention = Abstention.among(labelled.task, *confidence)
    readings = labelled.readings
    held_out: Labelled | None
    if tests:
        test_data = DataReader(tests, options, labelled.origin, progress).read(labelled.task)
        training, held_out = labelled.rows, test_data.rows
        readings = readings + test_data.readings
    else:
        training, held_out = _hold_out(labelled.rows, holdout, seed)

    refit = training is not labelled.rows and not no_refit
    fit_options = {}
    if unlabeled is not None:
        if labelled.task == "tag":
            raise ValueError("unlabeled= or --unlabeled does not apply to the task tag")
        pool, pool_readings = read_unlabelled(pool_files, files, layout, labelled.origin, progress)
        fit_options["unlabelled"] = _without_held_out(pool, held_out, is_split=not tests)
        readings = readings + pool_readings
    # `scored` has not seen the held-out rows. With `refit`, `model` then learns those too.
    scored = model.fit_split(labelled.rows, training, held_out, refit, **fit_options)
    model.origin_ = labelled.origin
    model.set_params(verbose=False, n_jobs=None)
    if max_mb:
        _compress(model, max_mb, output)
    if output is not None:
        model.save(output)

    result = Report(
        labelled.task,
        output=None if output is None else os.fspath(output),
        bytes=None if output is None else os.path.getsize(output),
        trained_on=len(labelled.rows if refit else training),
        unlabeled=getattr(model, "unlabeled_", None),
        read=readings,
        title=f"{output or type(model).__name__}, trained on {names_of(files)}",
        heading=_heading(labelled, model, task is None),
    )
    try:
        if held_out:
            predictor = scored.predictor_.model
            figures = _findings(
                predictor, labelled, training, held_out, abstention, workers, progress
            )
            if max_mb:
                smaller = compressed_like(predictor, model.predictor_.model)
                judge = run_judge(smaller, held_out, workers, progress)
                figures["compressed_scores"] = judge.findings(Abstention(), [])["scores"]
            if unlabeled is not None:
                judge = run_judge(scored.labels_alone_, held_out, workers, progress)
                figures["labels_alone_scores"] = judge.findings(Abstention(), [])["scores"]
            result = replace(result, **figures, **model_facts(labelled.task, vars(scored)))
            if report is not None:
                result.save_html(report)
    except BaseException as error:
        if output is not None:
            error.add_note(f"({output} was saved)")
        raise
    result.seconds = time.perf_counter() - started
    return model, result
