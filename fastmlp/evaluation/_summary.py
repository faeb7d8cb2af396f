"""A report as tables and remarks, for the terminal and for the page."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from fastmlp._util.display import printable

if TYPE_CHECKING:
    from fastmlp.evaluation._report import Report

# More classes than this would push the scores off a screen.
_MOST_CLASSES = 20
# A class is called rare if the commonest has this many times its rows.
_FAR_RARER = 8


class Listing(NamedTuple):
    """A title, and rows of values by column name."""

    title: str
    rows: list[dict[str, Any]]


def cell(value: Any, column: str = "") -> str:
    """Format a value. RMSE and MAE get significant digits, since they can be of any size."""
    if isinstance(value, float):
        digits = 4 if value < 1e4 else 9
        return f"{value:,.{digits}g}" if column in ("RMSE", "MAE") else f"{value:z.3f}"
    return f"{value:,}" if isinstance(value, int) else printable(" ".join(str(value).split()))


def tables(report: "Report", most_classes: int | None = None) -> Iterator[Listing]:
    """Yield the tables that have any rows. The scores come first."""
    unit = {"tag": "sentences", "recommend": "pairs"}.get(report.task, "texts")
    methods = {"fastmlp": report.scores}
    if report.compressed_scores:
        methods["fastmlp, compressed"] = report.compressed_scores
    if report.labels_alone_scores:
        methods["fastmlp, labels alone"] = report.labels_alone_scores
    methods |= report.baselines or {}
    unit = f"held-out {unit}" if report.baselines else unit
    title = f"Scores on {report.rows:,} {unit}"
    yield Listing(title, [{"method": name, **scores} for name, scores in methods.items()])
    classes = sorted((report.classes or []), key=lambda row: (row["f1"], -row["support"]))
    # A class that the data lack has no score to be weak in.
    classes = sorted(classes, key=lambda row: not row["support"])
    title = "By class, weakest first"
    if most_classes and len(classes) > most_classes:
        title = (
            f"The {most_classes} weakest of {len(classes)} classes (--json and --report have all)"
        )
        classes = classes[:most_classes]
    minimums = [
        {name.replace("_", " "): value for name, value in row.items()}
        for row in (report.confidence or {}).get("minimums", [])
    ]
    worst = "Largest errors" if report.task == "regress" else "Most confident mistakes"
    for table in (
        Listing(title, classes),
        Listing("By target", (report.targets or [])),
        Listing("Commonest confusions", (report.confusions or [])),
        Listing(worst, report.mistakes or []),
        Listing("With a minimum confidence", minimums),
    ):
        if table.rows:
            yield table


def _on_rare_classes(report: "Report") -> Iterator[str]:
    if report.task != "classify" or report.class_weight is not False:
        return
    unknown = set(report.unknown_labels or ())
    known = [row for row in report.classes or () if row["support"] and row["label"] not in unknown]
    most = max((row["support"] for row in known), default=0)
    if rare := [row["recall"] for row in known if _FAR_RARER * row["support"] <= most]:
        yield (
            f"{len(rare):,} of {len(known):,} classes are at least {_FAR_RARER} times as rare as "
            f"the commonest, and their mean recall is {sum(rare) / len(rare):.3f}. To raise it, "
            'train with --class-weight balanced (class_weight="balanced").'
        )


def _on_confidence(report: "Report") -> Iterator[str]:
    confidence = report.confidence or {}
    if (n_rows := report.out_of_scope_rows) and n_rows < report.rows:
        yield (
            f"{n_rows:,} texts are out of scope, with no label that the model has. On the others, "
            f"its {_recall(report)} is {report.in_scope_recall:.3f}."
        )
    if unmet := confidence.get("unmet"):
        yield f"{unmet[0].upper()}{unmet[1:]}."
    if at := confidence.get("chosen"):
        caught = at.get("out_of_scope_caught")
        yield (
            f"With --min-confidence {at['min_confidence']:.6g}: coverage {at['coverage']:.3f}, "
            f"precision {at['precision']:.3f}, {_recall(report)} {at['recall']:.3f}"
            + ("." if caught is None else f" in scope, and {caught:.1%} of the rest caught.")
        )


def _on_sequences(report: "Report") -> Iterator[str]:
    if not (counts := report.sequences):
        return
    yield f"A hit is a next item that is among the {counts['k']:,} nearest to the one before."
    if unknown := counts["pairs"] - report.rows:
        yield (
            f"{counts['unknown_items']:,} items have no vector. The hit rate leaves out their "
            f"{unknown:,} pairs, and the hit rate of all pairs counts those as misses."
        )
    if counts["repeats"]:
        yield f"Both rates leave out {counts['repeats']:,} pairs in which an item follows itself."


def _recall(report: "Report") -> str:
    """Return "recall", or "accuracy" if each text or token has exactly one answer."""
    return "accuracy" if next(iter(report.scores)) == "accuracy" else "recall"


def remarks(report: "Report") -> list[str]:
    """Return what the reader should not miss."""
    found = list(report.verdicts or [])
    if compressed := report.compressed_scores:
        metric, after = next(iter(compressed.items()))
        before = report.scores[metric]
        found.append(f"Held-out {metric}: {before:.4f} before compression, and {after:.4f} after.")
    if pool := report.unlabeled:
        found.append("Learned from {learned:,} of {texts:,} unlabelled texts.".format_map(pool))
    if unknown := report.unknown_labels:
        more = " and more" if len(unknown) > 10 else ""
        found.append(f"The model was not trained on: {', '.join(unknown[:10])}{more}.")
    return [*found, *_on_rare_classes(report), *_on_confidence(report), *_on_sequences(report)]


def lines(report: "Report") -> Iterator[str]:
    """Yield the report for a terminal. It ends with the scores again, so that they are seen."""
    for number, (title, rows) in enumerate(tables(report, _MOST_CLASSES)):
        columns = []
        for name, value in rows[0].items():
            cells = [name, *(cell(row[name], name) for row in rows)]
            cells = [text if len(text) <= 70 else text[:67] + "..." for text in cells]
            align = str.ljust if isinstance(value, str) else str.rjust
            columns.append([align(text, max(map(len, cells))) for text in cells])
        if number:
            yield ""
        yield title
        yield from ("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True))
    yield ""
    yield from remarks(report)
    yield "Score: " + ", ".join(f"{k} {cell(value, k)}" for k, value in report.scores.items())
