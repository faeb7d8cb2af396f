"""Decides, before any weight is touched, how a call goes through its text."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from fastmlp._native import word2vec as kernels
from fastmlp._util.memory import aligned_zeros, check_memory
from fastmlp.embeddings.training._schedule import (
    INPUT_USES,
    composed_steps,
    plan_merging,
    plan_pace,
    plan_sharing,
    update_cost,
)
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training.parallel._ranks import Ranks
from fastmlp.embeddings.training.parallel._replicas import Usage
from fastmlp.embeddings.training.parallel._slices import Slices
from fastmlp.embeddings.training.weights._weights import Weights
from fastmlp.embeddings.training.weights._working_copy import Selection
from fastmlp.embeddings.vectors._subwords import VectorMatrix
from fastmlp.text._encoded_text import EncodedText


class TextPlan:
    """How one call trains on a text. `rows` has each word's row in the weights, by rank, or -1."""

    def __init__(
        self,
        weights: Weights,
        settings: Settings,
        text: EncodedText,
        rows: NDArray[np.int64],
        ranks: Ranks,
    ) -> None:
        self.settings, self.tree = settings, weights.tree
        self.sampling = sampling = weights.sampling(settings)
        self.pace = plan_pace(settings, sampling)
        self.n_words = n_words = weights.n_words
        known = np.flatnonzero((rows >= 0) & (rows < n_words))
        if not len(known):
            raise ValueError(
                f"none of the corpus's {text.n_tokens:,} tokens is in the model's vocabulary"
            )
        # The tables end at the rarest known word: the kernel drops any id past them.
        self.row_of, self.keep = np.zeros((2, known[-1] + 1), np.uint32)
        self.row_of[known] = rows = rows[known]
        self.keep[known] = sampling.keep_probabilities(rows) * kernels.ALWAYS_KEEP

        # The rows that a prediction visits at most, and its loss with all weights at zero.
        predictions = settings.noise_words + 1 if settings.noise_words else 0
        predictions += self.tree.depth if self.tree and settings.hs else 0
        self.untrained_loss = math.log(n_words + 1) if settings.loss else predictions * math.log(2)
        self.extra = extra = weights.extra_inputs(text, settings)
        outputs = n_words if settings.loss else max(1, predictions)
        self.slices = Slices(text, settings, outputs, ranks, extra)
        # The threads that share each set of weights.
        self.hogwild_threads = self.slices.workers // max(1, self.slices.n_replicas)

        self.merging = plan_merging(settings, self.hogwild_threads, self.slices, sampling)
        self.summed, self.is_alone = weights.sums is not None, ranks.size == 1
        # The rows of each matrix that training can reach.
        self.n_rows: dict[str, int] = dict.fromkeys(settings.word_matrices, n_words)
        if extra:
            self.n_rows[extra.name] = len(extra.frequencies)
            copies = (
                4 * self.n_rows[extra.name] * settings.vector_size * (1 + self.slices.n_replicas)
            )
            check_memory(copies, f"training the {extra.name}", "lower vector_size or workers")
            steps = composed_steps(settings, self.hogwild_threads, self.slices.reach, extra.overlap)
            self.merging = self.merging._replace(batch_steps=min(steps, self.merging.batch_steps))

    def is_small(self, epochs: int) -> bool:
        """Return whether so many epochs leave most rows alone, on a lone rank."""
        return len(self.slices.text.ids) * epochs <= self.n_words and self.is_alone

    def rehearse(self, streams: Iterable[int]) -> Selection:
        """Return the rows that epochs with these random streams write. Weights play no part."""
        pieces = self.settings.output_size // self.settings.vector_size
        matrices, journals = {}, {}
        for name, n_rows in self.n_rows.items():
            width = pieces if name in ("outputs", "nodes") else 1
            matrices[name] = aligned_zeros((n_rows, width), huge_pages=False)
            no_values = np.empty((n_rows, 0), np.float32)
            journals[name] = kernels.Journal(no_values, None, self.hogwild_threads)
        trainer = self.kernel_trainer(matrices, None, journals, dim=1)
        for stream in streams:
            for number in self.slices.numbers(0):
                if part := self.slices.read(stream, number):
                    span = part.ids, part.begin, part.end
                    trainer.train(0, *span, 0, 0, part.seed, part.tag_lists, rehearsal=True)
        selection = {name: journal.noted() for name, journal in journals.items()}
        if self.summed and "outputs" in selection:  # A sum moves with its output vector.
            words = np.union1d(selection["inputs"], selection["outputs"])
            selection |= {"inputs": words, "outputs": words}
        return selection

    def kernel_trainer(
        self,
        matrices: Mapping[str, VectorMatrix],
        update_scales: NDArray[np.float32] | None,
        journals: Mapping[str, kernels.Journal] | None = None,
        dim: int | None = None,
    ) -> kernels.Trainer:
        """Return the compiled trainer of these matrices, given each key's update scale."""
        settings, extra = self.settings, self.extra
        matrices = {name: matrices[name][:n_rows] for name, n_rows in self.n_rows.items()}
        model = kernels.Model(
            matrices["inputs"],
            matrices.get("outputs"),
            dim or settings.vector_size,
            settings.noise_words,
            settings.objective,
            nodes=matrices.get("nodes"),
            update_scales=None if update_scales is None else update_scales[: self.n_words].copy(),
            softmax_words=self.n_words if settings.loss else 0,
            power=self.pace.power,
            **(extra.model_arguments(matrices[extra.name]) if extra else {}),
        )
        return kernels.Trainer(
            model,
            self.sampling.noise,
            self.tree.links if self.tree else (),
            self.row_of,
            self.keep,
            window=self.slices.window,
            shrink_windows=settings.shrinks,
            workers=self.hogwild_threads,
            journals=journals,
            **plan_sharing(settings)._asdict(),
            **self.merging._asdict(),
        )

    def usage(self, name: str, selection: Selection | None) -> Usage:
        """Return how much a round uses the selected rows of a matrix, or each of its rows."""
        rows = selection[name] if selection else np.arange(self.n_rows[name])
        cost = update_cost(self.settings, self.slices.reach)
        # An input row meets as many outputs as an output row is drawn, whatever the loss.
        frequencies, places = self.sampling.ranking(max(5, self.settings.noise_words))
        if self.extra and name == self.extra.name:
            # Each is merged as often as a word that is used as much.
            uses = INPUT_USES * self.extra.frequencies[rows]
            places, updates = np.searchsorted(np.sort(-frequencies)[:-1], -uses), cost * uses
        elif name == "nodes":
            # Node i is met about once in i steps, and its answer is rarely as certain as a word's.
            places, updates = rows, cost * 6 / (rows + 1)
        else:
            places, updates = places[rows], cost * frequencies[rows]
        return Usage(places, updates * self.slices.text.n_tokens / self.slices.n_rounds, rows)
