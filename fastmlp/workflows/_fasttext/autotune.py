"""Searches for a fastText classifier's best settings, within a time and perhaps a file size."""

import math
import re
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fastmlp._util.checks import warn
from fastmlp._util.cores import usable_cores
from fastmlp._util.display import progress_bar
from fastmlp.evaluation._fasttext_scores import curves, measure
from fastmlp.inference._fasttext_predictor import FastTextPredictor
from fastmlp.io._files.text import PathLike, is_regular, name_of
from fastmlp.io._formats.fasttext_model import Arguments, FastTextFile
from fastmlp.io._formats.fasttext_text import as_utf8
from fastmlp.network._training import DivergenceError
from fastmlp.training.fasttext._compression import cutoff_for_size, pruned, quantised
from fastmlp.training.fasttext._fitting import Schedule, epoch_work, refit
from fastmlp.training.fasttext._search import Choice, Search
from fastmlp.workflows._fasttext.training import TrainingData, say

_METRIC = re.compile(
    r"(?s)(?:f1|(precisionAtRecall|recallAtPrecision):(\d+\.?\d*|\.\d+))(?::(.+))?"
)
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
# A trial is planned to take at most this fraction of the whole time.
_LONGEST_TRIAL = 0.2
# The multiply-adds of `epoch_work` that a thread does in a second, until a trial has measured that.
_GUESSED_SPEED = 1e10
# As in fastText, a trial fails if its model fits the size limit only with fewer rows than this.
_LEAST_ROWS = 256
# As in fastText, the output matrix is quantised too if there are at least this many labels.
_LABELS_TO_QUANTISE = 256
# A quantised matrix stores 256 float32 centroids for each column.
_CENTROID_BYTES = 1024
# The settings that autotune chooses and that a model's file records.
_STORED_CHOICES = [name for name in Choice._fields if name in Arguments._fields]


class Metric(NamedTuple):
    """The F1 score, or the point of the precision-recall curve that has a `name` and a `level`."""

    name: str | None
    level: float
    label: bytes | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read autotuneMetric."""
        found = _METRIC.fullmatch(text)
        if not found or float(found[2] or 0) > 100:
            raise ValueError(
                "autotuneMetric must be 'f1', 'precisionAtRecall:PERCENT' or "
                f"'recallAtPrecision:PERCENT', and may end in ':LABEL', not {text!r:.80}"
            )
        return cls(found[1], float(found[2] or 0) / 100, as_utf8(found[3]) if found[3] else None)

    def score(self, model: FastTextPredictor, path: PathLike, k: int, workers: int) -> float:
        """Score a model that gives each line `k` labels."""
        if self.name:
            found = curves(model, path, k, workers)
            is_precision = self.name == "precisionAtRecall"
            point = found.precision_at_recall if is_precision else found.recall_at_precision
            return point(self.level, self.label)
        meter = measure(model, path, k, 0, workers)
        scores = meter.overall() if self.label is None else meter.by_label().get(self.label)
        return scores.f1 if scores else 0


def parse_size(size: object) -> int | None:
    """Read autotuneModelSize as bytes."""
    if size in ("", None):
        return None
    if not (found := re.fullmatch(r"(\d+)([kmg]?)", str(size).lower())):
        raise ValueError(
            f"autotuneModelSize must be a number of bytes, such as 500000 or '2M', not {size!r:.40}"
        )
    return int(found[1]) * _UNITS[found[2]]


@dataclass(frozen=True)
class Goal:
    """The metric to maximise, and the limits. `fixed` names the settings that the user gave."""

    validation: PathLike
    metric: Metric
    k: int
    seconds: float
    most_bytes: int | None
    fixed: Collection[str]

    def __post_init__(self) -> None:
        if not is_regular(self.validation):
            error = ValueError if self.validation == "-" else FileNotFoundError
            raise error(
                "autotuneValidationFile must be a file that each trial can read, and "
                f"{name_of(self.validation)} is not"
            )


class _OutOfTimeError(Exception):
    """Ends a trial."""


class _Trial(NamedTuple):
    score: float
    choice: Choice
    file: FastTextFile
    n_unlabelled: int


class _Tuner:
    """Runs trials, and keeps the best one's model, so nothing is trained after the time is up."""

    def __init__(self, data: TrainingData, arguments: Arguments, schedule: Schedule, goal: Goal):
        self.data = data
        self.arguments = arguments
        self.goal = goal
        self.workers = min(schedule.workers, usable_cores())
        self.verbose = schedule.verbose
        self.schedule = replace(schedule, verbose=0, check=self.check_time)
        self.deadline = time.monotonic() + goal.seconds
        self.work_done = 0.0
        self.seconds_taken = 0.0
        self.best: _Trial | None = None
        self.n_trials = 0
        self.failure: Exception = RuntimeError(
            f"no model was trained in autotuneDuration={goal.seconds:g} seconds; raise it"
        )

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise _OutOfTimeError

    def arguments_for(self, choice: Choice) -> Arguments:
        shared = {name: getattr(choice, name) for name in _STORED_CHOICES}
        return self.arguments._replace(**shared)

    def work(self, choice: Choice) -> float:
        # Hashing the lines and drawing the rows take about as long as two epochs.
        each = epoch_work(self.data.lines, self.data.dictionary, self.arguments_for(choice))
        return each * (choice.epoch + 2)

    def is_quick(self, choice: Choice) -> bool:
        speed = _GUESSED_SPEED * self.workers
        if self.seconds_taken:
            speed = self.work_done / self.seconds_taken
        allowed = min(_LONGEST_TRIAL * self.goal.seconds, self.deadline - time.monotonic())
        return self.work(choice) <= speed * allowed

    def most_dim(self) -> float:
        """Return the dimension at which the centroids and the outputs take half of the size."""
        n_labels = len(self.data.dictionary.labels)
        outputs = (
            n_labels / 2 + _CENTROID_BYTES if n_labels >= _LABELS_TO_QUANTISE else 4 * n_labels
        )
        return (self.goal.most_bytes or math.inf) / 2 / (_CENTROID_BYTES + outputs)

    def shrunk(self, file: FastTextFile, choice: Choice, most_bytes: int) -> FastTextFile | None:
        """Prune, retrain and quantise a model, unless it cannot be made small enough."""
        qout = len(file.labels) >= _LABELS_TO_QUANTISE
        cutoff = cutoff_for_size(file, most_bytes, dsub=choice.dsub, qnorm=True, qout=qout)
        if cutoff < min(_LEAST_ROWS, len(file.words)):
            self.failure = RuntimeError(
                f"no model that was tried fits in autotuneModelSize={most_bytes:,} bytes; raise it"
            )
            return None
        if (smaller := pruned(file, cutoff)) is not file:
            prefix = as_utf8(self.data.label_prefix)
            schedule = replace(self.schedule, lr=choice.lr)
            smaller = refit(smaller, self.data.lines, prefix, choice.epoch, schedule)
        return quantised(smaller, dsub=choice.dsub, qnorm=True, qout=qout, workers=self.workers)

    def trial(self, choice: Choice) -> _Trial | None:
        goal = self.goal
        schedule = replace(self.schedule, lr=choice.lr)
        file: FastTextFile | None
        try:
            file, _, n_unlabelled = self.data.fit(self.arguments_for(choice), schedule)
            if goal.most_bytes is not None:
                file = self.shrunk(file, choice, goal.most_bytes)
        except (DivergenceError, MemoryError) as error:
            self.failure = error.with_traceback(None)
            return None
        if file is None:
            return None
        model = FastTextPredictor(file, "this model", self.data.label_prefix)
        k = len(file.labels) if goal.k == -1 else min(goal.k, len(file.labels))
        score = goal.metric.score(model, goal.validation, k, self.workers)
        if not (score or measure(model, goal.validation, 1, 0, self.workers).n_cases):
            raise ValueError(f"{name_of(goal.validation)} has none of the model's labels")
        return _Trial(score, choice, file, n_unlabelled)

    def run(self, search: Search, progress: bool | None) -> None:
        with progress_bar(progress, "autotune", math.ceil(self.goal.seconds), "s") as advance:
            started = time.monotonic()
            shown = 0
            for choice in search:
                began = time.monotonic()
                trial = self.trial(choice)
                self.n_trials += 1
                if trial:
                    self.work_done += self.work(choice)
                    self.seconds_taken += time.monotonic() - began
                    if not self.best or trial.score > self.best.score:
                        self.best = trial
                        search.best = choice
                elif not self.best:
                    # The rate was too high or the model too large, so the search moves away.
                    search.best = choice.scaled("dim", 0.5).scaled("lr", 0.5)
                if self.verbose > 2:
                    outcome = f"{trial.score:.6f}" if trial else "failed"
                    say(f"Trial {self.n_trials}: {_described(choice)}: {outcome}")
                del trial  # This frees its model before the next one is trained.
                note = f"{self.n_trials} trials"
                if self.best:
                    note += f", best {self.best.score:.4f}"
                elapsed = int(time.monotonic() - started)
                advance(elapsed - shown, note)
                shown = elapsed


def _described(choice: Choice) -> str:
    settings = ", ".join(f"{name}={value}" for name, value in choice._asdict().items())
    return settings.replace("word_ngrams", "wordNgrams")


def autotune(
    data: TrainingData, arguments: Arguments, schedule: Schedule, goal: Goal
) -> tuple[FastTextFile, float]:
    """Return the best model that was found, and its learning rate.

    Ctrl-C ends the search early, if there is a model to return.
    """
    if (label := goal.metric.label) is not None and label not in data.dictionary.labels:
        raise ValueError(
            f"autotuneMetric names {label.decode(errors='replace')!r:.80}, which is not a label of "
            f"{data.lines.name}; give it with its prefix"
        )
    fixed = set(goal.fixed)
    if goal.most_bytes is None:
        fixed.add("dsub")  # It matters only for quantising.
    if data.pretrained:
        fixed.add("dim")
    if not arguments.bucket:
        fixed |= {"word_ngrams", "minn", "maxn"}
    shared = {name: getattr(arguments, name) for name in _STORED_CHOICES}
    tuner = _Tuner(data, arguments, schedule, goal)
    rng = np.random.default_rng(schedule.seed)
    search = Search(Choice(schedule.lr, **shared), fixed, tuner.is_quick, tuner.most_dim(), rng)
    try:
        tuner.run(search, schedule.progress)
    except _OutOfTimeError:
        pass
    except KeyboardInterrupt:
        if not tuner.best:
            raise
        warn(f"autotune was interrupted, and returns the best of {tuner.n_trials:,} trials")
    if not (best := tuner.best):
        raise tuner.failure
    if schedule.verbose:
        say(f"Best of {tuner.n_trials:,} trials: {_described(best.choice)}: {best.score:.6f}")
    data.warn_of_unlabelled(best.n_unlabelled)
    return best.file, best.choice.lr
