"""The report: how well a model does, as numbers, as text and as a page."""

from dataclasses import dataclass, field, fields
from typing import Any

from fastmlp._util.display import check_drawing, printable, reading_lines
from fastmlp._util.public import public
from fastmlp.evaluation import _page, _summary
from fastmlp.io._files.replace import replacing
from fastmlp.io._files.text import PathLike

Records = list[dict[str, Any]]


def _score(name: str) -> Any:
    """Return a property for one of the scores, which only some tasks have."""

    def read(report: "Report") -> float:
        if name not in report.scores:
            raise AttributeError(f"this report has no {name}, only {list(report.scores)}")
        return report.scores[name]

    return property(read, doc=f"The {name}, if the task has that score.")


@public
@dataclass(repr=False)
class Report:
    """What `fastmlp.train` and `fastmlp.evaluate` found. It prints as their commands do.

    An attribute that does not apply to the task or the call is None.

    Attributes
    ----------
    task : {"classify", "regress", "tag", "recommend"}
        The model's task. Vectors that are scored on sequences recommend.
    rows : int
        The texts, sentences or pairs of consecutive items that were scored.
    scores : dict
        Each score by name, the main one first. It is empty if no rows were held out.
    classes, targets : list of dict
        Each class's precision, recall, F1 and support, or each numeric target's errors.
    confusions, mistakes : list of dict
        The commonest confusions, and the most confident mistakes or the largest errors.
    matrix : dict
        The confusion matrix, as "labels" and "counts".
    confidence : dict
        The reliability of the probabilities, and what a minimum confidence would give. If one was
        given or chosen, its figures are under "chosen".
    precision_recall : list of dict
        Curves for all classes together, and for the weakest.
    unknown_labels : list of str
        The labels in the data that the model lacks.
    out_of_scope_rows, in_scope_recall : int and float
        The texts that have only such labels, and the recall on the others.
    sequences : dict
        For a hit rate: its "k", and the numbers of "sequences", of "pairs" of different items with
        or without vectors, of "repeats" of an item, and of distinct "unknown_items".
    baselines : dict
        The scores of simple methods, by name.
    training_scores, compressed_scores : dict
        The scores on training rows, and after compression.
    labels_alone_scores : dict
        After training with unlabelled texts, the scores of the model without them.
    unlabeled : dict
        What became of those texts, as in the model's ``unlabeled_``.
    verdicts : list of str
        What is wrong with the model, if anything.
    class_weight : bool
        Whether a classifier was trained with class weights.
    output, bytes : str and int
        The file that the model was saved in, and its size.
    trained_on : int
        The rows that the model has learned.
    seconds : float
        The time that reading, training and scoring took.
    read : list of str
        How each table was read.
    """

    task: str
    rows: int = 0
    scores: dict[str, float] = field(default_factory=dict)
    classes: Records | None = None
    targets: Records | None = None
    confusions: Records | None = None
    mistakes: Records | None = None
    matrix: dict[str, Any] | None = None
    confidence: dict[str, Any] | None = None
    precision_recall: Records | None = None
    unknown_labels: list[str] | None = None
    out_of_scope_rows: int | None = None
    in_scope_recall: float | None = None
    sequences: dict[str, int] | None = None
    baselines: dict[str, dict[str, float]] | None = None
    training_scores: dict[str, float] | None = None
    compressed_scores: dict[str, float] | None = None
    labels_alone_scores: dict[str, float] | None = None
    unlabeled: dict[str, Any] | None = None
    verdicts: list[str] | None = None
    class_weight: bool | None = None
    output: str | None = None
    bytes: int | None = None
    trained_on: int | None = None
    seconds: float | None = None
    read: list[str] = field(default_factory=list)
    # These only say how to show the numbers.
    title: str = "Report"
    heading: str = ""
    losses: dict[str, list[float]] = field(default_factory=dict)

    accuracy = _score("accuracy")
    micro_f1 = _score("micro-F1")
    macro_f1 = _score("macro-F1")
    span_f1 = _score("span F1")
    r2 = _score("R²")
    hit_rate = _score("hit rate")

    @property
    def score(self) -> float | None:
        """The main score: accuracy, micro-F1, span F1, R² or hit rate. None without rows."""
        return next(iter(self.scores.values()), None)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes that apply, as the commands print them with ``--json``."""
        left_out = {"title", "heading", "losses", *(() if self.scores else ("rows", "scores"))}
        values = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return {k: value for k, value in values.items() if value is not None and k not in left_out}

    def to_html(self) -> str:
        """Return a page that needs no other file. It has charts if the plot extra is installed."""
        return _page.page(self)

    def save_html(self, path: PathLike) -> None:
        """Write the page, with its charts. It quotes texts from the data.

        Parameters
        ----------
        path : str or path-like
            The file to write.
        """
        check_drawing("save_html")
        with replacing(path) as temporary:
            temporary.write_text(self.to_html(), "utf-8")

    def _repr_html_(self) -> str:
        return _page.fragment(self)

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {value:.3f}" for name, value in self.scores.items())
        return f"<Report: {self.task}, {self.rows:,} rows, {scores or 'not scored'}>"

    def __str__(self) -> str:
        lines = [*reading_lines(self.read), *([self.heading, ""] if self.heading else [])]
        lines += _summary.lines(self) if self.scores else ()
        if self.trained_on is not None:
            saved = f"Saved {self.output} ({(self.bytes or 0) / 1e6:.3g} MB), trained"
            unit = "sentences" if self.task == "tag" else "texts"
            what = f"on {self.trained_on:,} {unit} ({self.seconds:.1f} s in all)"
            lines.append(f"{saved if self.output else 'Trained'} {what}")
        return "\n".join(map(printable, lines))
