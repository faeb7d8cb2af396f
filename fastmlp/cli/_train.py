"""Train a classifier, regressor or tagger, and score it on held-out data."""

import argparse
import os
import sys
import tempfile
import time
from contextlib import redirect_stdout
from copy import copy
from typing import TYPE_CHECKING, Any

from fastmlp.cli import _report, _scoring
from fastmlp.cli._data import TASK_OF_MODEL, abstention_of, add_data_arguments
from fastmlp.cli._output import reading_lines, show
from fastmlp.cli._page import write_page
from fastmlp.cli._plot import check_drawing

if TYPE_CHECKING:
    from fastmlp.cli._labelled import Data
    from fastmlp.io._paths import InputFile
    from fastmlp.tasks._labelled import Labelled
    from fastmlp.tasks._model import TaskModel
    from fastmlp.tasks._predictor import BasePredictor

    Model = TaskModel[Any]

_MODELS = {task: name for name, task in TASK_OF_MODEL.items()}
_FEATURES = ["tfidf", "embeddings"]


def _flag(flag: str, about: str, **options: Any) -> tuple[str, dict[str, Any]]:
    return flag, {"help": about, **options}


# Passed on only when given, so the defaults live in the models alone.
_SETTINGS = {
    "features": _flag("--features", "of a text model (default: tfidf)", choices=_FEATURES),
    "embeddings": _flag(
        "--embeddings", "word vectors, or a pretrained model's name or folder", metavar="NAME"
    ),
    "freeze_embeddings": _flag("--freeze-embeddings", "do not tune them", action="store_true"),
    "hidden_layer_sizes": _flag("--hidden", "units in each hidden layer", type=int, nargs="*"),
    "dropout": _flag("--dropout", "share of hidden units dropped in training", type=float),
    "learning_rate_init": _flag("--learning-rate", "the first learning rate", type=float),
    "batch_size": _flag("--batch-size", "texts or tokens in a step", type=int),
    "max_iter": _flag("--epochs", "the most passes over the data", type=int),
    "max_features": _flag("--max-features", "the most terms in a text model", type=int),
    "class_weight": _flag("--class-weight", "weigh rare classes up", choices=["balanced"]),
    "crf": _flag(
        "--crf", "whether a tagger learns transitions", action=argparse.BooleanOptionalAction
    ),
    "window": _flag("--window", "tokens that a tagger sees on each side", type=int),
}
_MOST_HELD_OUT = 20_000
# A model's size is known only once it is trained, but a disk that is already full can be found.
_LEAST_MODEL_BYTES = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    about = "a table, fastText lines, CoNLL, annotated spans, a folder, a glob, or -"
    add("data", nargs="+", metavar="DATA", help=about)
    add("-o", "--output", required=True, metavar="FILE", help="where to save the model")
    add("--task", choices=list(_MODELS), help="default: inferred from the data")
    add_data_arguments(parser)
    add("--encoding", default="utf-8", help="of the data (default: utf-8)")
    held = parser.add_mutually_exclusive_group()
    held.add_argument(
        "--holdout", type=float, default=0.2, metavar="SHARE", help="to score on (default: 0.2)"
    )
    held.add_argument("--test", metavar="FILE", help="score on this file, and hold nothing out")
    add(
        "--no-refit", action="store_true", help="save the scored model, not one trained on all rows"
    )
    about = "compress a text model to at most so many megabytes"
    add("--max-mb", type=float, metavar="MB", help=about)
    for name, (flag, options) in _SETTINGS.items():
        shown: dict[str, Any] = {"metavar": "N"} if "type" in options else {}
        add(flag, dest=name, default=None, **options, **shown)
    about = "with --workers 1, a seed repeats a run (default: 0)"
    add("--seed", type=int, default=0, metavar="N", help=about)
    add("--workers", type=int, metavar="N", help="threads (default: every usable core)")
    add("-q", "--quiet", action="store_true", help="show no progress")


def _new_model(args: argparse.Namespace, task: str, shown: bool) -> Any:
    import fastmlp
    from fastmlp._cores import count_workers
    from fastmlp.io._token_table import names_token_table

    model = getattr(fastmlp, _MODELS[task])(
        random_state=args.seed, n_jobs=count_workers(args.workers), verbose=shown
    )
    given = {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}
    if args.embeddings and task != "tag" and not names_token_table(args.embeddings):
        given.setdefault("features", "embeddings")
    for name in given.keys() - model.get_params().keys():
        raise ValueError(f"{_SETTINGS[name][0]} does not apply to --task {task}")
    if args.max_mb and task == "tag":
        raise ValueError("--max-mb does not apply to --task tag")
    return model.set_params(**given)


def _check(args: argparse.Namespace, files: list["InputFile"], tests: list["InputFile"]) -> None:
    """Refuse what would otherwise fail only after training."""
    from fastmlp._checks import check_integer, check_real
    from fastmlp.io._paths import check_outputs, shared_files
    from fastmlp.io._replace import check_room

    check_integer("--seed", args.seed, 0, (1 << 32) - 1)
    check_real("--holdout", args.holdout, 0, 0.9)
    if args.max_mb is not None:
        check_real("--max-mb", args.max_mb, 0.001, 1e9)
    if any(part is not None for part in abstention_of(args, args.task)) and not (
        args.test or args.holdout
    ):
        raise ValueError("a minimum confidence needs data to score on, and --holdout is 0")
    check_outputs([args.output, args.report], files + tests, [args.embeddings])
    check_room([(args.output, _LEAST_MODEL_BYTES)])
    # Whoever names the very same files twice wants the score on the training rows.
    if 0 < len(shared := shared_files(files, tests)) < len(files):
        raise ValueError(f"{shared[0].name} is to test on, and also among the files to train on")
    if args.report:
        check_drawing("--report", args.report)
        if not (args.test or args.holdout):
            raise ValueError("--report needs data to score on, and --holdout is 0")


def _split(data: "Data", args: argparse.Namespace) -> tuple["Labelled", "Labelled | None"]:
    import numpy as np

    from fastmlp._checks import warn
    from fastmlp.tasks._labelled import LabelledTexts

    if not args.holdout:
        return data.rows, None
    train, test = data.rows.split(args.holdout, _MOST_HELD_OUT, np.random.default_rng(args.seed))
    if len(test):
        return train, test
    if isinstance(train, LabelledTexts) and len(train.answers) == len(train):
        raise ValueError(
            "no label occurs twice, so nothing can be learned and scored; is --label right?"
        )
    warn("there are too few different texts to hold any out, so the model is not scored")
    return data.rows, None


def _fit(
    model: "Model", whole: "Labelled", train: "Labelled", test: "Labelled | None", refit: bool
) -> tuple["BasePredictor[Any, Any]", dict[str, Any]]:
    """Train the model. Return the predictor that has not seen `test`, and its loss curves."""
    from fastmlp.tasks._labelled import LabelledTexts

    if isinstance(whole, LabelledTexts) and isinstance(train, LabelledTexts):
        late = test.rows() if refit and isinstance(test, LabelledTexts) else None
        predictor = model.__fastmlp_fit__(whole.data, whole.answers, train.data, late)
        return predictor, dict(vars(model))
    X_val, y_val = next(test.blocks()) if test else (None, None)
    # The test rows give a curve. If they chose the epoch too, their score would be too high.
    model.set_params(early_stopping=False)
    scored = copy(model.fit(*next(train.blocks()), X_val=X_val, y_val=y_val))
    model.set_params(early_stopping=True)
    if refit:
        model.fit(*next(whole.blocks()))
    return scored.__fastmlp_predictor__(), dict(vars(scored))


def _save(model: "Model", args: argparse.Namespace) -> None:
    model.set_params(verbose=False, n_jobs=None)
    if args.max_mb:
        try:
            model.compress(args.max_mb)
        except ValueError as error:
            folder, name = os.path.split(args.output)
            handle, spare = tempfile.mkstemp(".uncompressed", f"{name}.", folder or ".")
            os.close(handle)
            model.save(spare)
            error.add_note(f"(saved as it is, in {spare})")
            raise
    model.save(args.output)


def _describe(data: "Data", model: "Model", inferred: bool) -> str:
    what = f"{len(data.rows):,} {'sentences' if data.task == 'tag' else 'texts'}"
    if data.task != "regress":
        what += f", {len(model.classes_):,} {'tags' if data.task == 'tag' else 'labels'}"
    how = " (inferred; --task sets it)" if inferred else ""
    return f"Task: {data.task}{how}. {what}"


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp.cli._labelled import DataReader
    from fastmlp.io._paths import find_files

    files, tests = find_files(args.data), find_files(args.test) if args.test else []
    _check(args, files, tests)
    started, shown = time.perf_counter(), not args.quiet and sys.stderr.isatty()
    data = DataReader(files, args, {}).read(args.task, shown)
    model, readings = _new_model(args, data.task, shown), data.readings
    abstention = abstention_of(args, data.task)
    test: Labelled | None
    if args.test:
        other = DataReader(tests, args, data.origin).read(data.task, shown)
        train, test, readings = data.rows, other.rows, readings + other.readings
    else:
        train, test = _split(data, args)
    refit, workers = train is not data.rows and not args.no_refit, model.n_jobs
    with redirect_stdout(sys.stderr):
        scored, curves = _fit(model, data.rows, train, test, refit)
    model.origin_ = data.origin
    _save(model, args)

    result: dict[str, Any] = {"task": data.task}
    if test:
        scoring = _scoring.Scoring(scored, train, test, workers, shown)
        try:
            result = scoring.report(data.origin.get("label", []), abstention)
            if data.task == "classify":
                result["class_weight"] = args.class_weight is not None
            if args.max_mb:
                result["compressed_scores"] = scoring.compressed_like(model.__fastmlp_predictor__())
        except BaseException as error:
            error.add_note(f"({args.output} was saved)")
            raise
    n_rows, size = len(data.rows if refit else train), os.path.getsize(args.output)
    seconds = time.perf_counter() - started
    result |= {"output": args.output, "bytes": size, "trained_on": n_rows, "seconds": seconds}
    body = list(_report.lines(result)) if test else []
    saved = f"Saved {args.output} ({size / 1e6:.3g} MB), trained on {n_rows:,} of them"
    heading = _describe(data, model, not args.task)
    lines = [*reading_lines(readings), heading, "", *body, f"{saved} ({seconds:.1f} s in all)"]
    # The page comes first, since whoever reads the output may stop early.
    try:
        if args.report and test:
            title = f"{args.output}, trained on {', '.join(args.data)}"
            write_page(args.report, title, result, curves)
    finally:
        show(args.json, result | {"read": readings}, lines)
