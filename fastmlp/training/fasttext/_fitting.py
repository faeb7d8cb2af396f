"""Trains a fastText classifier, as a bag of embeddings under the rows of its labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.fasttext_lines import Encoder
from fastmlp._native.word2vec import draw_rows
from fastmlp._util.cores import usable_cores
from fastmlp._util.display import progress_bar
from fastmlp._util.memory import aligned_copy, aligned_zeros, check_memory
from fastmlp._util.threads import run_slices
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.array_file import row_blocks
from fastmlp.io._formats.fasttext_model import Arguments, FastTextFile, SparseMatrix
from fastmlp.io._formats.fasttext_text import as_utf8
from fastmlp.network._bags import bag_network, label_weights, outputs_scored
from fastmlp.network._design import LabelRows
from fastmlp.network._labels import Floats
from fastmlp.network._monitor import History, Hooks
from fastmlp.network._training import Plan, train
from fastmlp.training.fasttext._batches import StoredBags, count_pieces
from fastmlp.training.fasttext._dictionary import Dictionary, PretrainedVectors
from fastmlp.training.fasttext._lines import Lines

HEADS = {"softmax": "softmax", "ova": "sigmoid", "hs": "tree", "ns": "negatives"}

# A multiply-add on an input row costs this many on an output row, since it has to wait for memory.
_ROW_COST = 8
# The fixed cost of an example, in multiply-adds.
_EXAMPLE_COST = 2000


@dataclass(frozen=True)
class Schedule:
    """The settings of a training that the model's file does not keep."""

    lr: float
    workers: int = 1
    seed: int = 0
    verbose: int = 0
    check: Callable[[], None] = lambda: None  # is called often, and may raise to end the training

    @property
    def progress(self) -> bool | None:
        """Whether to show bars, as `progress_bar` takes it."""
        return None if self.verbose > 1 else False


class Fitted(NamedTuple):
    """A trained model, the mean loss of its last epoch, and the lines that had no label."""

    file: FastTextFile
    loss: float
    n_unlabelled: int


def epoch_work(lines: Lines, dictionary: Dictionary, arguments: Arguments) -> float:
    """Return about how many multiply-adds an epoch's forward passes take."""
    n_lengths = max(arguments.maxn - max(arguments.minn, 1) + 1, 0)
    n_rows = lines.n_tokens * max(arguments.word_ngrams, 1) + lines.n_bytes * n_lengths
    labels = LabelRows(dictionary.label_counts, arguments.neg)
    per_line = outputs_scored(HEADS[arguments.loss], labels) * arguments.dim + _EXAMPLE_COST
    return _ROW_COST * n_rows * (arguments.dim + 16) + per_line * lines.n_lines


class _Fit:
    """Hashes the lines for one choice of arguments, and trains on them."""

    def __init__(
        self,
        lines: Lines,
        dictionary: Dictionary,
        arguments: Arguments,
        schedule: Schedule,
        kept: NDArray[np.int32] | None = None,
    ) -> None:
        check_memory(8 * arguments.bucket, f"bucket={arguments.bucket:,}", "lower it")
        self.arguments, self.schedule = arguments, schedule
        # Threads that had to share a core would only train on staler weights.
        self.workers = min(schedule.workers, usable_cores())
        self.rng = np.random.default_rng(schedule.seed)
        self.head = HEADS[arguments.loss]
        self.labels = LabelRows(dictionary.label_counts, arguments.neg)
        self.tokens_in_line = lines.n_tokens / lines.n_lines
        numbers = dictionary.terms, len(dictionary.words), dictionary.label_tokens
        encoder = Encoder(lines.tokens, *numbers, arguments, kept)
        n_pieces = count_pieces(lines, epoch_work(lines, dictionary, arguments), self.workers)
        self.bags = StoredBags(lines, encoder, n_pieces, self.rng, schedule.check)
        self.buckets = encoder.buckets()

    def random_rows(self, n_rows: int) -> Floats:
        """Return input rows as fastText starts them, drawn evenly from ±1 / dim."""
        n_labels = len(self.labels.counts)
        dim = self.arguments.dim
        size = 4 * dim * (n_rows + 2 * self.workers * n_labels)
        check_memory(size, f"training {n_rows:,} rows of dim={dim}", "lower dim or bucket")
        rows = aligned_zeros((n_rows, dim))
        seed = int(self.rng.integers(1 << 62))
        blocks = row_blocks(rows)
        run_slices(lambda _, block: draw_rows(rows[block], seed, block.start), blocks, self.workers)
        return rows

    def train(self, inputs: Floats, outputs: Floats | None) -> tuple[Floats, float]:
        """Train `inputs` in place. Return new outputs, and the last epoch's loss."""
        arguments, schedule = self.arguments, self.schedule
        plan = Plan(
            "sgd",
            arguments.epoch,
            batch_size=1,
            rate=schedule.lr,
            rate_name="lr",
            schedule="linear",
            rate_interval=max(1, int(arguments.lr_update_rate / self.tokens_in_line)),
            workers=min(self.workers, self.bags.n_pieces),
        )
        network = bag_network(inputs, outputs, self.head, self.labels)
        with progress_bar(schedule.progress, "training", plan.epochs, "epochs") as advance:

            def after_epoch(history: History) -> None:
                advance(1, f"loss {history.losses[-1]:.4f}")

            result = train(network, self.bags, plan, self.rng, Hooks(after_epoch=after_epoch))
        return label_weights(network), result.history.losses[-1]


def fit(
    lines: Lines,
    dictionary: Dictionary,
    arguments: Arguments,
    schedule: Schedule,
    pretrained: PretrainedVectors | None = None,
) -> Fitted:
    """Train a new model. Only the buckets that the lines use get rows."""
    if arguments.word_ngrams <= 1 and not arguments.maxn:
        arguments = arguments._replace(bucket=0)
    work = _Fit(lines, dictionary, arguments, schedule)
    rows = work.random_rows(len(dictionary.words) + len(work.buckets))
    if pretrained:
        rows[dictionary.pretrained_rows] = pretrained.vectors
    outputs, loss = work.train(rows, None)
    inputs: Any = SparseMatrix(rows, work.buckets, arguments.bucket) if arguments.bucket else rows
    entries = dictionary.words, dictionary.labels, dictionary.word_counts, dictionary.label_counts
    n_tokens = lines.n_tokens + (len(pretrained.words) if pretrained else 0)
    file = FastTextFile(arguments, *entries, n_tokens, None, inputs, outputs)
    return Fitted(file, loss, work.bags.n_unlabelled)


def refit(file: Any, lines: Lines, prefix: bytes, epochs: int, schedule: Schedule) -> FastTextFile:
    """Train a copy of a pruned model further. It has dense matrices, and keeps its dictionary."""
    dictionary = Dictionary.of_model(lines, prefix, file)
    arguments = file.arguments
    kept = np.arange(arguments.bucket, dtype=np.int32) if file.pruned is None else file.pruned
    work = _Fit(lines, dictionary, arguments._replace(epoch=epochs), schedule, kept)
    inputs = aligned_copy(file.inputs)
    outputs, _ = work.train(inputs, file.outputs)
    retrained: FastTextFile = replace(file, inputs=inputs, outputs=outputs)
    return retrained


def retrain(
    file: FastTextFile,
    input: PathLike,
    *,
    epoch: int,
    lr: float,
    workers: int,
    label: str,
    seed: int,
    verbose: int,
) -> FastTextFile:
    """Read a file of labelled lines, and `refit` a pruned model on it."""
    schedule = Schedule(lr, workers, seed, verbose)
    return refit(file, Lines(input, schedule.progress), as_utf8(label), epoch, schedule)
