"""One call to train: its epochs, callbacks and checkpoints, and what is kept however it ends."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from fastmlp._util.checks import warn
from fastmlp._util.display import progress_bar
from fastmlp._util.signals import HeldSignals
from fastmlp.embeddings.training._checkpoint import (
    Checkpoints,
    ModelState,
    Position,
    training_facts,
)
from fastmlp.embeddings.training._divergence import Guard, SliceTotals
from fastmlp.embeddings.training._plan import TextPlan
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training.parallel._ranks import Ranks
from fastmlp.embeddings.training.parallel._sweeps import Sweeper
from fastmlp.embeddings.training.weights._transaction import Transaction
from fastmlp.embeddings.training.weights._weights import Weights
from fastmlp.embeddings.training.weights._working_copy import Selection, copy_weights
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.model_file import Tensors
from fastmlp.io._formats.tensor_file import checksum
from fastmlp.text._encoded_text import EncodedText

# A random stream that no epoch uses.
_HELD_OUT_STREAM = 2**32 - 1
# With this many tokens for each row, noting every row at once is quicker than asking at each use.
_TOKENS_TO_NOTE_ALL = 200


class TrainerHooks(NamedTuple):
    """All that a trainer can ask of the model whose weights it trains."""

    callbacks: Mapping[str, Sequence[Callable[[], object]]]  # for each event
    show: Callable[[ModelState], None]
    read: Callable[[], ModelState]  # as callbacks have left it
    to_saved: Callable[[], tuple[dict[str, Any], Tensors]]
    reworded: Callable[[str], str]  # a warning, with the settings under the user's names for them


class TokenCounts(tuple[int, int]):
    """The tokens trained on and the tokens read, as gensim's pair, and what else a call counted."""

    tokens_resumed = 0  # those that were trained before the checkpoint that was resumed
    bytes_sent = 0  # to other MPI ranks

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)


class TrainerResult(NamedTuple):
    """The outcome of one call to train."""

    counts: TokenCounts
    seconds: float
    interruption: BaseException | None  # Ctrl-C or a callback's exception, for the caller to raise


class Trainer:
    """Trains `weights` once. An error leaves them as they were; an interruption does not."""

    plan: TextPlan
    transaction: Transaction
    sweeper: Sweeper
    guard: Guard

    def __init__(
        self,
        weights: Weights,
        settings: Settings,
        earlier_losses: list[float],
        ranks: Ranks,
        hooks: TrainerHooks,
        checkpoints: Checkpoints | None,
    ) -> None:
        if weights.update_scales() is not None and settings.add_outputs:
            raise ValueError("output vectors would move the frozen words; set add_outputs=False")
        self.weights, self.settings, self.ranks = weights, settings, ranks
        self.hooks, self.checkpoints = hooks, checkpoints
        rates = settings.alpha, settings.min_alpha
        self.history = ModelState(*rates, settings.epochs, list(earlier_losses), 0.0)
        self.position, self.signals = Position(), HeldSignals(checkpoints is not None)
        # Each epoch of the model's life has a random stream of its own.
        self.first_stream = len(earlier_losses)
        self.facts: dict[str, Any] = {}
        self.in_callback, self.tokens_resumed = False, 0

    def run(
        self,
        text: EncodedText,
        cache_dir: PathLike | None,
        progress: bool | None,
        log_seconds: float,
    ) -> TrainerResult:
        """Train every epoch."""
        started = time.perf_counter()
        rows = text.vocabulary.look_up(self.weights.wv.key_to_index, -1)
        with self.weights.covering(rows, self.settings):
            self.plan = plan = TextPlan(self.weights, self.settings, text, rows, self.ranks)
            n_tokens = len(text.ids) * self.settings.epochs
            self.transaction = Transaction(
                self.weights, self.settings, plan.n_rows, plan.slices.workers, n_tokens, cache_dir
            )
            shown = (progress, log_seconds) if self.ranks.rank == 0 else (False, None)
            interruption = self._train(*shown)
        self.weights.note_trained(text, self.settings)
        counts = TokenCounts((self.position.total.words, self.position.total.tokens))
        counts.tokens_resumed, counts.bytes_sent = self.tokens_resumed, self.ranks.bytes_sent
        seconds = time.perf_counter() - started
        self._log_speed(
            "stopped" if interruption else "trained", counts[1] - self.tokens_resumed, seconds
        )
        return TrainerResult(counts, seconds, interruption)

    def _log_speed(self, stage: str, n_tokens: int, seconds: float, more: str = "") -> None:
        rate = n_tokens / seconds if seconds else 0
        self.ranks.log(
            "{}: {:,} words in {:.2f} s, {:,.0f} words/s{}", stage, n_tokens, seconds, rate, more
        )

    def _open(self) -> Selection | None:
        """Open the transaction. Return the rows that the call writes, if it had to find them.

        Hogwild threads note each row as they reach it. Whatever else writes to the weights needs
        its rows noted beforehand: those that a rehearsal finds if the call is small, or else all.
        """
        settings, plan, selection = self.settings, self.plan, None
        has_callbacks = any(self.hooks.callbacks.values())
        resumes = self.checkpoints is not None and self.checkpoints.resume
        n_tokens = len(plan.slices.text.ids) * settings.epochs
        is_long = n_tokens >= _TOKENS_TO_NOTE_ALL * max(plan.n_rows.values())
        if resumes or has_callbacks or plan.summed or plan.slices.n_replicas or is_long:
            # Callbacks and checkpoints see input vectors, so they need every sum taken apart.
            keeps_sums = settings.add_outputs and not (has_callbacks or self.checkpoints)
            every_row = resumes or (not keeps_sums if plan.summed else settings.add_outputs)
            if plan.is_small(settings.epochs) and not every_row:
                first = self.first_stream
                selection = plan.rehearse(range(first, first + settings.epochs))
            self.transaction.note(selection)
        self.transaction.open(selection)
        return selection

    def _train(self, progress: bool | None, log_seconds: float | None) -> BaseException | None:
        """Return what interrupted the epochs, if anything did."""
        begun, interruption = False, None
        try:
            self._begin()
            begun = True
            with self.signals:
                self._epochs(progress, log_seconds)
        except BaseException as error:
            if not begun or (isinstance(error, Exception) and not self.in_callback):
                self._close(keep=False)
                raise
            interruption = error
        self._close(keep=True)
        return interruption

    def _close(self, keep: bool) -> None:
        # A second Ctrl-C must not leave a matrix half written.
        with HeldSignals(True):
            if keep:
                self.sweeper.settle()
                del self.sweeper  # This frees any replicas.
                self.transaction.keep(self.settings.add_outputs)
                self.weights.refresh()
            else:
                self.transaction.undo()

    def _begin(self) -> None:
        """Check that the ranks agree, and go to where a checkpoint left off."""
        weights, ranks, checkpoints = self.weights, self.ranks, self.checkpoints
        selection, matrices = self._open(), self.transaction.matrices
        if checkpoints or ranks.size > 1:
            self.facts = training_facts(weights, self.plan, ranks)
        if ranks.size > 1:
            state = checksum("", {name: matrix.shared for name, matrix in matrices.items()})
            ranks.agree(self.facts | {"the weights": state, "checkpoint": bool(checkpoints)})
        if checkpoints and ranks.first(checkpoints.resume):
            self.position, self.history = checkpoints.restore(
                matrices, weights, self.facts, self.plan, self.history
            )
            self.first_stream = len(self.history.losses) - self.position.epoch
            self.tokens_resumed = self.position.total.tokens
        self.sweeper = Sweeper(
            self.plan, matrices, ranks, self.transaction.open_journals(), selection
        )
        self._prepare()
        self.hooks.show(self.history)

    def _prepare(self) -> None:
        """Pass the present rates, frozen words and weights to the kernels."""
        rates = {"alpha": self.history.alpha, "min_alpha": self.history.min_alpha}
        self.settings = self.settings.checked(vars(self.settings) | rates)
        self.sweeper.prepare(self.weights.update_scales())
        self.guard = Guard(self.settings, self.plan.untrained_loss, self.transaction)

    def _epochs(self, progress: bool | None, log_seconds: float | None) -> None:
        settings, n_tokens = self.settings, self.plan.slices.text.n_tokens
        left = n_tokens * settings.epochs - self.position.total.tokens
        self.ranks.log(
            "training with workers={0}, vector_size={1.vector_size}, epochs={1.epochs}, "
            "sg={1.sg:d}, hs={1.hs:d}, negative={1.negative}, window={1.window}, sample={1.sample}",
            self.plan.slices.workers,
            settings,
        )
        with progress_bar(progress, "training", left, "words", log_seconds) as advance:
            self._call_back("on_train_begin")
            while self.position.epoch < settings.epochs:
                if not self.position.rounds:
                    self._call_back("on_epoch_begin")
                self._epoch(advance)
                self._call_back("on_epoch_end")
        self._settle()
        if not self.position.total.examples:
            self._report_nothing_learnt()
        self._checkpoint()

    def _report_nothing_learnt(self) -> None:
        """Raise if the text is to blame. Warn if subsampling is, which toy corpora must expect."""
        text, every_token = self.plan.slices.text, replace(self.settings, sample=0)
        # In a stream of small updates, one that has no pair rightly leaves the model as it is.
        is_update = self.first_stream > 0
        if not self.settings.sample or not (
            is_update or held_out_loss(self.weights, every_token, text, self.ranks).examples
        ):
            raise ValueError("no sentence holds two words of the vocabulary; try min_count=1")
        message = (
            f"nothing was learnt: min_count and subsampling left no two of the "
            f"{text.n_tokens:,} tokens in one sentence; try sample=0 and min_count=1"
        )
        warn(self.hooks.reworded(message))

    def _epoch(self, advance: Callable[[int, str], None]) -> None:
        settings, position = self.settings, self.position
        started, resumed = time.perf_counter(), position.in_epoch.tokens
        epoch = f"epoch {position.epoch + 1}/{settings.epochs}"

        def report(totals: SliceTotals) -> None:
            self.guard.check_slice(totals)
            position.add(totals)
            self._note(running_loss=self.history.running_loss + totals.loss)
            for table in self.weights.tables().values():
                table.norms = None  # Another thread may be searching the vectors.
            advance(totals.tokens, f"{epoch}, loss {position.in_epoch.mean_loss:.3f}")

        def rate(fraction: float) -> float:
            done = (position.epoch + fraction) / settings.epochs
            alpha = settings.alpha + done * (settings.min_alpha - settings.alpha)
            return alpha * self.plan.pace.rate_per_alpha

        while position.rounds < self.plan.slices.n_rounds:
            position.rounds, paused = self.sweeper.sweep(
                self.first_stream + position.epoch, rate, report, position.rounds, self._wants_pause
            )
            if paused:
                self._checkpoint()
        self.guard.check_epoch(position.in_epoch)
        self._note(losses=[*self.history.losses, position.in_epoch.mean_loss])
        self.position = Position(position.epoch + 1, total=position.total)
        loss = f", loss {position.in_epoch.mean_loss:.4f}"
        self._log_speed(
            epoch, position.in_epoch.tokens - resumed, time.perf_counter() - started, loss
        )

    def _note(self, **changes: Any) -> None:
        self.history = self.history._replace(**changes)
        self.hooks.show(self.history)

    def _wants_pause(self) -> bool:
        return bool(self.checkpoints and (self.signals.caught or self.checkpoints.due()))

    def _settle(self) -> None:
        """Bring every change into the weights, and check them."""
        self.sweeper.settle()
        self.guard.check_weights()

    def _show(self) -> None:
        self._settle()
        self.transaction.show()
        self.weights.refresh()

    def _checkpoint(self) -> None:
        if not self.checkpoints:
            return
        self._show()
        finished = self.position.epoch == self.settings.epochs
        written = self.checkpoints.write(self.hooks.to_saved, self.facts, self.position, finished)
        try:
            self.signals.deliver()
        except BaseException as stop:
            if written:
                stop.add_note(f"(the run can be resumed from {self.checkpoints.path})")
            raise

    def _call_back(self, event: str) -> None:
        """Run the callbacks on current weights, and take in what they change."""
        if not self.hooks.callbacks[event]:
            return
        self._show()
        self.in_callback = True
        for callback in self.hooks.callbacks[event]:
            callback()
        self.in_callback = False
        self.weights.check(self.settings)
        self.history = self.hooks.read()
        self.transaction.take_changes()
        self._prepare()


def held_out_loss(
    weights: Weights, settings: Settings, text: EncodedText, ranks: Ranks
) -> SliceTotals:
    """Go through the text once, with copies of the weights and a rate of zero."""
    rows = text.vocabulary.look_up(weights.wv.key_to_index, -1)
    plan = TextPlan(weights, settings, text, rows, ranks)
    selection = plan.rehearse([_HELD_OUT_STREAM]) if plan.is_small(1) else None
    copies = copy_weights(weights, plan.n_rows, selection)
    sweeper, totals = Sweeper(plan, copies, ranks, selection=selection), [SliceTotals()]
    sweeper.prepare(weights.update_scales())
    sweeper.sweep(_HELD_OUT_STREAM, lambda fraction: 0.0, totals.append)
    return reduce(SliceTotals.plus, totals)
