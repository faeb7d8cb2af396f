"""Train a classifier, regressor or tagger, and score it on held-out data."""

import argparse
import sys
import time
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

from fastmlp.cli import _report
from fastmlp.cli._data import TASK_OF_MODEL, Data, add_data_arguments, read_data
from fastmlp.cli._output import refuse_overwriting, show
from fastmlp.cli._page import write_page
from fastmlp.cli._plot import check_drawing

if TYPE_CHECKING:
    from fastmlp.tasks._model import TaskModel

_MODELS = {task: name for name, task in TASK_OF_MODEL.items()}
_FEATURES = ["tfidf", "embeddings"]


def _flag(flag: str, about: str, **options: Any) -> tuple[str, dict[str, Any]]:
    return flag, {"help": about, **options}


# Passed on only when given, so the defaults live in the models alone.
_SETTINGS = {
    "features": _flag("--features", "of a text model (default: tfidf)", choices=_FEATURES),
    "embeddings": _flag("--embeddings", "pretrained word vectors to start from", metavar="FILE"),
    "freeze_embeddings": _flag("--freeze-embeddings", "do not tune them", action="store_true"),
    "hidden_layer_sizes": _flag("--hidden", "units in each hidden layer", type=int, nargs="*"),
    "dropout": _flag("--dropout", "share of hidden units dropped in training", type=float),
    "learning_rate_init": _flag("--learning-rate", "the first learning rate", type=float),
    "batch_size": _flag("--batch-size", "texts or tokens in a step", type=int),
    "max_iter": _flag("--epochs", "the most passes over the data", type=int),
    "max_features": _flag("--max-features", "the most terms in a text model", type=int),
    "class_weight": _flag("--class-weight", "weigh rare classes up", choices=["balanced"]),
    "window": _flag("--window", "tokens that a tagger sees on each side", type=int),
}
_MOST_HELD_OUT, _TRAINING_SAMPLE = 20_000, 5000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    about = "CSV, TSV, JSON Lines, fastText lines, CoNLL, a folder for each class, or -"
    add("data", metavar="DATA", help=about)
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
    for name, (flag, options) in _SETTINGS.items():
        shown: dict[str, Any] = {"metavar": "N"} if "type" in options else {}
        add(flag, dest=name, default=None, **options, **shown)
    about = "with --workers 1, a seed repeats a run (default: 0)"
    add("--seed", type=int, default=0, metavar="N", help=about)
    add("--workers", type=int, metavar="N", help="threads (default: every usable core)")
    add("-q", "--quiet", action="store_true", help="show no progress")


def _new_model(args: argparse.Namespace, task: str) -> Any:
    import fastmlp
    from fastmlp._cores import count_workers

    shown = not args.quiet and sys.stderr.isatty()
    model = getattr(fastmlp, _MODELS[task])(
        random_state=args.seed, n_jobs=count_workers(args.workers), verbose=shown
    )
    given = {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}
    if args.embeddings and task != "tag":
        given.setdefault("features", "embeddings")
    for name in given.keys() - model.get_params().keys():
        raise ValueError(f"{_SETTINGS[name][0]} does not apply to --task {task}")
    return model.set_params(**given)


def _fit(
    model: "TaskModel[Any]", train: tuple[Any, Any], test: tuple[Any, Any] | None = None
) -> None:
    # A text model draws its validation curve from rows of its own.
    curve = {"X_val": test[0], "y_val": test[1]} if test and hasattr(model, "window") else {}
    with redirect_stdout(sys.stderr):
        model.fit(*train, **curve)


def _split(data: Data, args: argparse.Namespace) -> tuple[Any, Any]:
    import numpy as np

    from fastmlp._checks import check_real
    from fastmlp.network._label_reading import hold_out

    rows, strata = np.arange(len(data.inputs)), None
    share = min(check_real("--holdout", args.holdout, 0, 0.9), _MOST_HELD_OUT / len(rows))
    if data.task == "classify" and not isinstance(data.answers[0], list):
        strata = np.unique(list(map(str, data.answers)), return_inverse=True)[1]
    # Neighbouring sentences name the same things, so they stay on the same side.
    blocks = rows // (min(len(rows) // 50 + 1, 50) if data.task == "tag" else 1)
    parts = hold_out(np.unique(blocks), share, strata, np.random.default_rng(args.seed))
    train, test = (rows[np.isin(blocks, part)] for part in parts)
    if share and not len(test):
        raise ValueError(
            "no label occurs twice, so nothing can be learned and scored; is --label right?"
        )
    return data.part(train), data.part(test)


def _describe(data: Data, model: "TaskModel[Any]", inferred: bool) -> str:
    what = f"{len(data.inputs):,} {'sentences' if data.task == 'tag' else 'texts'}"
    if data.task != "regress":
        what += f", {len(model.classes_):,} {'tags' if data.task == 'tag' else 'labels'}"
    if data.origin.get("text"):
        text, label = (", ".join(map(repr, data.origin[role])) for role in ("text", "label"))
        what += f"; text from {text}, answers from {label}"
    how = " (inferred; --task sets it)" if inferred else ""
    return f"Task: {data.task}{how}. {what}"


def _score(model: "TaskModel[Any]", train: Any, test: Any, names: list[str]) -> dict[str, Any]:
    from fastmlp.tasks._assessment import assess, scores_of
    from fastmlp.tasks._baselines import baselines, verdicts

    predictor, n_jobs = model.__fastmlp_predictor__(), model.n_jobs
    result = assess(predictor, test[0], test[1], names, n_jobs)
    inputs, answers = (part[:: len(part) // _TRAINING_SAMPLE + 1] for part in train)
    own = scores_of(predictor, answers, predictor.predict(inputs, n_jobs))
    simple = baselines(predictor, train, test, n_jobs)
    found = verdicts(result["scores"], own, simple, result["rows"])
    return result | {"baselines": simple, "training_scores": own, "verdicts": found}


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from sklearn.base import clone

    from fastmlp._checks import check_integer
    from fastmlp.io._replace import check_writable

    check_integer("--seed", args.seed, 0, (1 << 32) - 1)
    inputs = [path for path in (args.data, args.test, args.embeddings) if path]
    check_writable(args.output)
    refuse_overwriting(args.output, inputs)
    if args.report:
        check_drawing("--report", args.report)
        refuse_overwriting(args.report, [*inputs, args.output])
        if not (args.test or args.holdout):
            raise ValueError("--report needs data to score on, and --holdout is 0")
    data, started = read_data(args.data, args, args.task, {}), time.perf_counter()
    scored = model = _new_model(args, data.task)
    if args.test:
        other = read_data(args.test, args, data.task, data.origin)
        train, test = (data.inputs, data.answers), (other.inputs, other.answers)
    else:
        train, test = _split(data, args)
    _fit(scored, train, test if test[0] else None)
    names = data.origin.get("label", [])
    result = _score(scored, train, test, names) if test[0] else {"task": data.task}
    if len(train[0]) < len(data.inputs) and not args.no_refit:
        model, train = clone(scored), (data.inputs, data.answers)
        _fit(model, train)
    model.origin_ = data.origin
    model.set_params(verbose=False, n_jobs=None).save(args.output)
    seconds = time.perf_counter() - started

    result |= {"output": args.output, "trained_on": len(train[0]), "seconds": seconds}
    again = "" if model is scored else "again "
    saved = f"Saved {args.output}, trained {again}on {len(train[0]):,} of them"
    body = [*_report.lines(result), "", *_report.remarks(result)] if test[0] else []
    heading = _describe(data, model, not args.task)
    show(args.json, result, [heading, "", *body, f"{saved} ({seconds:.1f} s in all)"])
    if args.report:
        write_page(args.report, f"{args.output}, trained on {args.data}", result, vars(scored))
