"""Trains the weights for one epoch, on Hogwild threads or as replicas."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import Journal
from fastmlp._util.threads import meanwhile, run_slices
from fastmlp.embeddings.training._divergence import SliceTotals
from fastmlp.embeddings.training._plan import TextPlan
from fastmlp.embeddings.training.parallel._ranks import Ranks
from fastmlp.embeddings.training.parallel._replicas import Replicas
from fastmlp.embeddings.training.weights._working_copy import (
    Copies,
    Selection,
    copy_rows,
    padded_like,
)

Rate = Callable[[float], float]  # from the fraction of the sweep that is done


class Sweeper:
    """Trains `matrices` in place. Call `prepare` first, and again whenever they were edited.

    Hogwild threads tell the `journals` of each row before they write it. Replicas copy and merge
    the rows of the `selection`, or all rows, which the caller must have noted.
    """

    def __init__(
        self,
        plan: TextPlan,
        matrices: Copies,
        ranks: Ranks,
        journals: Mapping[str, Journal] | None = None,
        selection: Selection | None = None,
    ) -> None:
        self.plan, self.matrices, self.ranks, self.selection = plan, matrices, ranks, selection
        self.trained, self.replicas, self.journals = [matrices], None, journals
        if plan.slices.n_replicas:
            self.trained = [
                {
                    name: padded_like(matrix.shared, not selection)
                    for name, matrix in matrices.items()
                }
                for _ in range(plan.slices.n_replicas)
            ]
            usage = {name: plan.usage(name, selection) for name in matrices}
            every_row, self.journals = bool(plan.settings.loss), None
            self.replicas = Replicas(matrices, self.trained, usage, plan.n_words, every_row, ranks)

    def prepare(self, update_scales: NDArray[np.float32] | None) -> None:
        """Take in the matrices and the frozen words as they are now."""
        self.trainers = []
        for replica in self.trained:
            if replica is not self.matrices:
                for name, copy in replica.items():
                    rows = self.selection[name] if self.selection else None
                    copy_rows(copy.shared, self.matrices[name].shared, rows)
            matrices = {name: matrix.rows for name, matrix in replica.items()}
            self.trainers.append(self.plan.kernel_trainer(matrices, update_scales, self.journals))

    def settle(self) -> None:
        """Merge the threads' private copies of the hot rows into the shared ones."""
        for trainer in self.trainers:
            trainer.merge_hot_rows()

    def sweep(
        self,
        stream: int,
        rate: Rate,
        report: Callable[[SliceTotals], object],
        start: int = 0,
        wants_pause: Callable[[], bool] = lambda: False,
    ) -> tuple[int, bool]:
        """Go through the text from round `start`, reporting in order, until the end or a pause.

        Return the rounds done, and whether a pause is wanted.
        """
        train, done = partial(self._train_slice, stream, rate), start
        if self.replicas:
            return self._sweep_replicas(self.replicas, train, rate, report, start, wants_pause)

        slices = self.plan.slices

        def numbers() -> Iterator[int]:
            nonlocal done
            while done < slices.n_rounds and not (done > start and wants_pause()):
                yield from slices.numbers(done)[: slices.per_round]
                done = min(done + slices.rounds_at_once, slices.n_rounds)

        run_slices(train, numbers(), slices.workers, report)
        return done, wants_pause()

    def _sweep_replicas(
        self,
        replicas: Replicas,
        train: Callable[[int, int], SliceTotals],
        rate: Rate,
        report: Callable[[SliceTotals], object],
        start: int,
        wants_pause: Callable[[], bool],
    ) -> tuple[int, bool]:
        workers, n_rounds = self.plan.slices.workers, self.plan.slices.n_rounds
        is_repeatable = max(self.ranks.gather(self.plan.hogwild_threads)) == 1
        status, paused = (SliceTotals(), False), False
        settings = self.plan.settings
        highest = max(settings.alpha, settings.min_alpha) * self.plan.pace.rate_per_alpha
        # All ranks must merge the same rows, even if a callback has changed the rate on one.
        pace = max(self.ranks.gather(max(rate(0), rate(1)))) / highest

        def take_status(of_each_rank: list[tuple[SliceTotals, bool]]) -> bool:
            """Report the last round's totals over all ranks. Return whether any wants a pause."""
            totals, pauses = zip(*of_each_rank, strict=True)
            report(reduce(SliceTotals.plus, totals))
            return any(pauses)

        for done in range(start + 1, n_rounds + 1):
            results: list[SliceTotals] = []
            numbers = range((done - 1) * workers, done * workers)
            train_round = partial(run_slices, train, numbers, workers, results.append)
            if replicas.leaving:
                # The status travels with the changes, so a rank waits only if it is a round ahead.
                with meanwhile(train_round) as training, self.ranks.sparing_the_cores(training):
                    paused |= take_status(replicas.exchange(status))
            else:
                train_round()
            status = reduce(SliceTotals.plus, results), wants_pause()
            due = replicas.due(done, pace)
            # An extra merge would change the result, so a repeatable run waits for a full one.
            if done == n_rounds or (paused and not is_repeatable):
                due = replicas.every_place
            self.settle()
            replicas.merge(due)
            self.settle()
            if not replicas.leaving:
                paused |= take_status(self.ranks.gather(status))
            if paused and due == replicas.every_place:
                break
        return done, paused

    def _train_slice(self, stream: int, rate: Rate, worker: int, number: int) -> SliceTotals:
        part = self.plan.slices.read(stream, number)
        if part is None:
            return SliceTotals()
        first_rate, last_rate = map(rate, part.fractions_done)
        trainer, thread = (
            self.trainers[number % len(self.trainers)],
            worker % self.plan.hogwild_threads,
        )
        tags = part.tag_lists
        result = trainer.train(
            thread, part.ids, part.begin, part.end, first_rate, last_rate, part.seed, tags=tags
        )
        return SliceTotals(*result, part.n_tokens)
