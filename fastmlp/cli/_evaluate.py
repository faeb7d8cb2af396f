"""Score a trained model on labelled data, or word vectors on analogies or rated word pairs."""

import argparse
from typing import TYPE_CHECKING, Any

from fastmlp.cli import _report
from fastmlp.cli._data import (
    CONFIDENCE_FLAGS,
    LAYOUT_FLAGS,
    TASK_OF_MODEL,
    abstention_of,
    add_data_arguments,
    shown_blocks,
)
from fastmlp.cli._output import reading_lines, show
from fastmlp.cli._page import write_page
from fastmlp.cli._plot import check_drawing
from fastmlp.cli._vectors import add_vectors_argument, load_vectors

if TYPE_CHECKING:
    from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors

_RESTRICT_VOCAB = 300_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_vectors_argument(parser, "MODEL", "a model from fastmlp train or fastText, or word vectors")
    add = parser.add_argument
    about = "labelled data; for vectors, four words a line, or two words and a rating"
    add("files", nargs="+", metavar="FILE", help=about)
    add_data_arguments(parser)
    about = "use only the N most frequent words (default: 300000)"
    add("--restrict-vocab", type=int, default=_RESTRICT_VOCAB, metavar="N", help=about)
    add("--case-sensitive", action="store_true", help="match words exactly as written")
    add("--workers", type=int, metavar="N", help="threads for a model (default: every usable core)")


def _score(vectors: "KeyedVectors", path: str, args: argparse.Namespace) -> tuple[Any, str]:
    """Return one file's result, as data and as a line."""
    from fastmlp.embeddings.vectors._evaluation import Scorer
    from fastmlp.embeddings.vectors._subword_vectors import with_words
    from fastmlp.io._evaluation_files import EvaluationList

    file = EvaluationList(path, args.encoding)
    scorer = Scorer(
        vectors.index_to_key, vectors.vectors, args.restrict_vocab, not args.case_sensitive
    )
    scores: dict[str, Any]
    if file.holds_analogies():
        analogies = file.analogies()
        total = sum(len(questions) for _, questions in analogies)
        accuracy, sections = scorer.analogies(file.name, analogies, count_unknown=False)
        *counts, whole = (
            {
                "section": section["section"],
                "correct": len(section["correct"]),
                "scored": len(section["correct"]) + len(section["incorrect"]),
            }
            for section in sections
        )
        kind, scored = "analogies", whole["scored"]
        scores, summary = {"accuracy": accuracy, "sections": counts}, f"accuracy {accuracy:.3f}"
    else:
        pairs, fold = file.word_pairs(), str if args.case_sensitive else str.lower
        # Subwords give vectors to words beyond the vocabulary, and beyond its restriction.
        more = with_words(vectors, (fold(word) for pair in pairs for word in pair[:2]))
        if more is not vectors:
            scorer = Scorer(more.index_to_key, more.vectors, len(more), not args.case_sensitive)
        pearson, spearman, unknown = scorer.word_pairs(file.name, pairs, count_unknown=False)
        kind, total, scored = "pairs", len(pairs), len(pairs) - unknown
        scores = {"spearman": float(spearman[0]), "pearson": float(pearson[0])}
        summary = f"Spearman {spearman[0]:.3f}, Pearson {pearson[0]:.3f}"
    result = {"file": path, "kind": kind, "total": total, "scored": scored, **scores}
    return result, f"{path}: {summary} on the {scored:,} of {total:,} {kind} with known words"


def _assess_model(args: argparse.Namespace, is_fasttext: bool) -> None:
    from fastmlp._cores import count_workers
    from fastmlp.cli._labelled import DataReader
    from fastmlp.io._fasttext import PREFIX, label_prefix
    from fastmlp.io._paths import check_outputs, find_files
    from fastmlp.tasks._assessment import Model, assess
    from fastmlp.tasks._fasttext import FastTextPredictor
    from fastmlp.tasks._predictor_file import load_predictor, saved_settings
    from fastmlp.tasks._tag_predictor import TagPredictor

    if args.case_sensitive or args.restrict_vocab != _RESTRICT_VOCAB:
        raise ValueError("--case-sensitive and --restrict-vocab are for word vectors")
    if args.report:
        check_drawing("--report", args.report)
    check_outputs([args.report], files := find_files(args.files), [args.vectors])
    path, workers = args.vectors, count_workers(args.workers)
    model: Model
    model, fitted = (FastTextPredictor.load(path), {}) if is_fasttext else load_predictor(path)
    abstention = abstention_of(args, model.task)
    tokenizer = model.featurizer.tokenizer() if isinstance(model, TagPredictor) else None
    prefix = PREFIX
    if isinstance(model, FastTextPredictor):
        prefix = label_prefix([own.decode(errors="replace") for own in model.file.labels])
    reader = DataReader(files, args, fitted.get("origin_", {}), prefix)
    data = reader.read(model.task, None, tokenizer)
    blocks = shown_blocks(data.rows, "scoring", None)
    result = assess(model, blocks, data.origin.get("label", []), workers, abstention)
    if model.task == "classify" and not is_fasttext:
        result["class_weight"] = saved_settings(path).get("class_weight") is not None
    if "unmet" in result.get("confidence", {}):
        raise ValueError(result["confidence"]["unmet"])
    if args.report:
        write_page(args.report, f"{args.vectors} on {', '.join(args.files)}", result, fitted)
    lines = [*reading_lines(data.readings), *_report.lines(result)]
    show(args.json, result | {"read": data.readings}, lines)


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp.io._fasttext_model import fasttext_kind
    from fastmlp.io._model_file import is_model_file, saved_class_name
    from fastmlp.io._paths import find_files

    if fasttext_kind(args.vectors) in ("supervised", "unknown"):
        return _assess_model(args, is_fasttext=True)
    if is_model_file(args.vectors) and saved_class_name(args.vectors) in TASK_OF_MODEL:
        return _assess_model(args, is_fasttext=False)
    for name in (
        "text",
        "label",
        "label_separator",
        "column",
        "offsets",
        "report",
        "cache_dir",
        *LAYOUT_FLAGS,
        *CONFIDENCE_FLAGS,
    ):
        if getattr(args, name) is not None:
            raise ValueError(f"--{name.replace('_', '-')} needs a model from fastmlp train")
    vectors = load_vectors(args)
    paths = [str(own.file) for own in find_files(args.files)]
    results, lines = zip(*(_score(vectors, path, args) for path in paths), strict=True)
    show(args.json, list(results), lines)
