"""Decides, before any weight is copied, which rows a call uses and where the kernels find them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmlp._native import word2vec as kernels
from fastmlp._util.memory import check_memory
from fastmlp.embeddings.training._ranks import Ranks
from fastmlp.embeddings.training._replicas import Usage
from fastmlp.embeddings.training._schedule import (
    INPUT_USES,
    NO_HOT_ROWS,
    composed_steps,
    plan_merging,
    plan_pace,
    plan_sharing,
    update_cost,
)
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training._slices import Slices
from fastmlp.embeddings.training.weights._weights import Weights
from fastmlp.embeddings.training.weights._working_copy import RowLayout, Selection
from fastmlp.embeddings.vectors._subwords import VectorMatrix
from fastmlp.text._encoded_text import EncodedText


class TextPlan:
    """How one call trains on a text. `rows` has each word's row in the weights, by rank, or -1.

    Given the random `streams` of its epochs, a call on a small text gets a `selection` of the rows
    that it will touch. It then trains to the same bits as it would on whole matrices.
    """

    def __init__(
        self,
        weights: Weights,
        settings: Settings,
        text: EncodedText,
        rows: NDArray[np.int64],
        ranks: Ranks,
        streams: Sequence[int] = (),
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

        self.selection: Selection | None = None
        self.words: slice | NDArray[np.intp] = slice(None)  # the rows that the text can hold
        small = 0 < len(text.ids) * len(streams) <= n_words
        if small and ranks.size == 1 and not settings.loss and not extra:
            words, places = np.unique(rows, return_inverse=True)
            self.selection = self._select(words, streams, weights.sums is not None)
        if self.selection:
            self.words, self.row_of[known] = words, places
            self.merging, n_rows = NO_HOT_ROWS, max(map(len, self.selection.values())) + 1
        else:
            self.merging = plan_merging(settings, self.hogwild_threads, self.slices, sampling)
            n_rows = len(weights.wv)
        layout = RowLayout(n_rows, self.hogwild_threads, len(self.merging.patience))
        self.layouts = dict.fromkeys(settings.word_matrices, layout)
        if extra:
            self.layouts[extra.name] = RowLayout(len(extra.frequencies))
            copies = (
                4 * len(extra.frequencies) * settings.vector_size * (1 + self.slices.n_replicas)
            )
            check_memory(copies, f"training the {extra.name}", "lower vector_size or workers")
            steps = composed_steps(settings, self.hogwild_threads, self.slices.reach, extra.overlap)
            self.merging = self.merging._replace(batch_steps=min(steps, self.merging.batch_steps))

    def _select(
        self, words: NDArray[np.intp], streams: Sequence[int], summed: bool
    ) -> Selection | None:
        """Return the rows that these words and their noise words use, unless they are most rows."""
        selection = {"inputs": words}
        if self.settings.noise_words:
            drawn = self._noise_words(streams)
            drawn[words] = False
            selection["outputs"] = np.concatenate([words, np.flatnonzero(drawn)])
            if summed:  # A sum moves with its output vector.
                selection["inputs"] = selection["outputs"]
        if self.tree and self.settings.hs:
            selection["nodes"] = self.tree.nodes_above(words)
        return selection if 2 * max(map(len, selection.values())) <= self.n_words else None

    def _noise_words(self, streams: Sequence[int]) -> NDArray[np.bool_]:
        """Return which words are drawn as noise, by a dry run. The weights play no part in that."""
        nothing = np.zeros((1, kernels.LINE_FLOATS), np.float32)
        model = kernels.Model(
            nothing, nothing, 1, self.settings.noise_words, self.settings.objective
        )
        trainer = kernels.Trainer(
            model,
            self.sampling.noise,
            (),
            np.zeros_like(self.row_of),
            self.keep,
            words=np.zeros(1, np.intp),
            **self._windows(),
            **NO_HOT_ROWS._asdict(),
        )
        drawn = np.zeros(self.n_words, bool)
        for stream in streams:
            for number in self.slices.numbers(0):
                if part := self.slices.read(stream, number):
                    trainer.train(0, part.ids, part.begin, part.end, 0, 0, part.seed, drawn)
        return drawn

    def _windows(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "window": self.slices.window,
            "shrink_windows": settings.shrinks,
            "workers": self.hogwild_threads,
            **plan_sharing(settings)._asdict(),
        }

    def kernel_trainer(
        self, matrices: Mapping[str, VectorMatrix], update_scales: NDArray[np.float32] | None
    ) -> kernels.Trainer:
        """Return the compiled trainer of matrices in this layout, given each key's update scale."""
        settings, selection, extra = self.settings, self.selection, self.extra
        n_rows, workers, hot_rows = self.layouts["inputs"]
        rows: Mapping[str, Any] = selection or dict.fromkeys(matrices, slice(None))
        if update_scales is not None:
            scales = np.resize(update_scales[rows["inputs"]], n_rows)
            update_scales = np.append(scales, np.tile(scales[:hot_rows], 2 * workers))
        model = kernels.Model(
            matrices["inputs"],
            matrices.get("outputs"),
            settings.vector_size,
            settings.noise_words,
            settings.objective,
            nodes=matrices.get("nodes"),
            update_scales=update_scales,
            softmax_words=self.n_words if settings.loss else 0,
            power=self.pace.power,
            **(extra.model_arguments(matrices[extra.name]) if extra else {}),
        )
        links: ArrayLike = ()
        if self.tree and settings.hs:
            links = self.tree.renumbered(self.words, rows["nodes"], n_rows)
        return kernels.Trainer(
            model,
            self.sampling.noise,
            links,
            self.row_of,
            self.keep,
            words=selection.get("outputs", selection["inputs"]) if selection else None,
            **self._windows(),
            **self.merging._asdict(),
        )

    def usage(self, name: str) -> Usage:
        """Return how much a round uses each row of a matrix's working copy."""
        rows = self.selection[name] if self.selection else np.arange(self.n_words)
        cost = update_cost(self.settings, self.slices.reach)
        # An input row meets as many outputs as an output row is drawn, whatever the loss.
        frequencies, places = self.sampling.ranking(max(5, self.settings.noise_words))
        if self.extra and name == self.extra.name:
            # Each is merged as often as a word that is used as much.
            uses = INPUT_USES * self.extra.frequencies
            places, updates = np.searchsorted(np.sort(-frequencies)[:-1], -uses), cost * uses
        elif name == "nodes":
            # Node i is met about once in i steps, and its answer is rarely as certain as a word's.
            places, updates = rows, cost * 6 / (rows + 1)
        else:
            places, updates = places[rows], cost * frequencies[rows]
        return Usage(places, updates * self.slices.text.n_tokens / self.slices.n_rounds)
