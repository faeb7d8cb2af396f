"""Trains a fastText classifier from a file of labelled lines."""

import sys
from dataclasses import dataclass
from typing import Self

from fastmlp._util.checks import warn
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.fasttext_model import Arguments, FastTextFile
from fastmlp.io._formats.fasttext_text import as_utf8
from fastmlp.training.fasttext._dictionary import Dictionary, PretrainedVectors
from fastmlp.training.fasttext._fitting import Fitted, fit
from fastmlp.training.fasttext._fitting import Schedule as Schedule
from fastmlp.training.fasttext._lines import Lines


def say(message: str) -> None:
    """Print to standard error, where fastText reports on its training."""
    if sys.stderr is not None:
        print(message, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class TrainingData:
    """What is read once, however many models are then trained."""

    lines: Lines
    dictionary: Dictionary
    label_prefix: str
    pretrained: PretrainedVectors | None

    @classmethod
    def read(
        cls,
        path: PathLike,
        label_prefix: str,
        min_counts: tuple[int, int],
        vectors: PathLike,
        dim: int,
        schedule: Schedule,
    ) -> Self:
        """Read the lines and any `vectors`. `min_counts` are those of words and of labels."""
        prefix = as_utf8(label_prefix)
        pretrained = PretrainedVectors.read(vectors, prefix, dim) if vectors else None
        lines = Lines(path, schedule.progress)
        dictionary = Dictionary.chosen(lines, prefix, *min_counts, pretrained)
        if schedule.verbose:
            say(f"Read {lines.n_tokens:,} words")
            say(f"Number of words:  {len(dictionary.words)}")
            say(f"Number of labels: {len(dictionary.labels)}")
        return cls(lines, dictionary, label_prefix, pretrained)

    def fit(self, arguments: Arguments, schedule: Schedule) -> Fitted:
        """Train one model."""
        return fit(self.lines, self.dictionary, arguments, schedule, self.pretrained)

    def warn_of_unlabelled(self, count: int) -> None:
        """Say that lines were left out, unless the user dropped their labels on purpose."""
        n_labels = self.lines.marked(as_utf8(self.label_prefix)).sum()
        if count and n_labels == len(self.dictionary.labels):
            warn(
                f"{count:,} of the {self.lines.n_lines:,} lines of {self.lines.name} have no "
                "label, and were not trained on"
            )


def train_classifier(data: TrainingData, arguments: Arguments, schedule: Schedule) -> FastTextFile:
    """Train a model with the given settings."""
    file, loss, n_unlabelled = data.fit(arguments, schedule)
    if schedule.verbose:
        say(f"Loss of the last epoch: {loss:.6f}")
    data.warn_of_unlabelled(n_unlabelled)
    return file
