"""Trains working copies of the weights for one epoch, on Hogwild threads or as replicas."""

from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.threads import meanwhile, run_slices
from fastmlp.embeddings.training._divergence import SliceTotals
from fastmlp.embeddings.training._plan import TextPlan
from fastmlp.embeddings.training._ranks import Ranks
from fastmlp.embeddings.training._replicas import Replicas
from fastmlp.embeddings.training.weights._working_copy import Copies, WorkingCopy

Rate = Callable[[float], float]  # from the fraction of the sweep that is done


class Sweeper:
    """Trains `copies` in place. Call `prepare` first, and again whenever they were edited."""

    def __init__(self, plan: TextPlan, copies: Copies, ranks: Ranks) -> None:
        self.plan, self.copies, self.ranks = plan, copies, ranks
        self.trained, self.replicas = [copies], None
        if plan.slices.n_replicas:
            self.trained = [
                {
                    name: WorkingCopy(copies[name].shared, layout)
                    for name, layout in plan.layouts.items()
                }
                for _ in range(plan.slices.n_replicas)
            ]
            usage, every_row = {name: plan.usage(name) for name in copies}, bool(plan.settings.loss)
            self.replicas = Replicas(copies, self.trained, usage, plan.n_words, every_row, ranks)

    def prepare(self, update_scales: NDArray[np.float32] | None) -> None:
        """Take in `copies` and the frozen words as they are now."""
        self.trainers = []
        for replica in self.trained:
            if replica is not self.copies:
                for name, copy in replica.items():
                    copy.shared[:] = self.copies[name].shared
            matrices = {name: copy.rows for name, copy in replica.items()}
            self.trainers.append(self.plan.kernel_trainer(matrices, update_scales))
        self.settle()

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
            return self._sweep_replicas(self.replicas, train, report, start, wants_pause)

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
        report: Callable[[SliceTotals], object],
        start: int,
        wants_pause: Callable[[], bool],
    ) -> tuple[int, bool]:
        workers, n_rounds = self.plan.slices.workers, self.plan.slices.n_rounds
        is_repeatable = max(self.ranks.gather(self.plan.hogwild_threads)) == 1
        status, paused = (SliceTotals(), False), False

        def exchange_status() -> bool:
            """Report the last round's totals over all ranks. Return whether any wants a pause."""
            totals, pauses = zip(*self.ranks.gather(status), strict=True)
            report(reduce(SliceTotals.plus, totals))
            return any(pauses)

        for done in range(start + 1, n_rounds + 1):
            results: list[SliceTotals] = []
            numbers = range((done - 1) * workers, done * workers)
            train_round = partial(run_slices, train, numbers, workers, results.append)
            if replicas.leaving:
                # The status travels with the changes, so a rank waits only if it is a round ahead.
                with meanwhile(train_round) as training, self.ranks.sparing_the_cores(training):
                    paused |= exchange_status()
                    replicas.exchange()
            else:
                train_round()
            status, due = (reduce(SliceTotals.plus, results), wants_pause()), replicas.due(done)
            # An extra merge would change the result, so a repeatable run waits for a full one.
            if done == n_rounds or (paused and not is_repeatable):
                due = replicas.n_rows
            self.settle()
            replicas.merge(due)
            self.settle()
            if not replicas.leaving:
                paused |= exchange_status()
            if paused and due == replicas.n_rows:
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
        tags = None if part.tags is None else (part.tags.offsets, part.tags.members)
        result = trainer.train(
            thread, part.ids, part.begin, part.end, first_rate, last_rate, part.seed, tags=tags
        )
        return SliceTotals(*result, part.n_tokens)
