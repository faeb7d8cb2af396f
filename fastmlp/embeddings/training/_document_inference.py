"""Finds vectors for new documents, with the model left as it is."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np

from fastmlp._native import word2vec as kernels
from fastmlp._util.checks import warn
from fastmlp._util.threads import run_slices
from fastmlp.embeddings.training._schedule import NO_HOT_ROWS, plan_pace, plan_sharing
from fastmlp.embeddings.training._settings import DocumentSettings
from fastmlp.embeddings.training.weights._document_weights import DocumentWeights
from fastmlp.embeddings.vectors._keyed_table import plain_keys
from fastmlp.embeddings.vectors._subwords import VectorMatrix

# A thread takes documents with about this many words at a time.
_SLICE_WORDS = 1 << 13
# It trains on about this many words between two chances to notice Ctrl-C.
_WORDS_UNINTERRUPTED = 1 << 21

WordRows = list[list[int]]  # of each document's words, with -1 for an unknown one


class DocumentInference:
    """Reads the model's own matrices, so a call costs nothing for the words that it lacks."""

    def __init__(self, weights: DocumentWeights, settings: DocumentSettings) -> None:
        self.weights, self.settings = weights, settings
        self.sampling = weights.sampling(settings)
        self.pace = plan_pace(settings, self.sampling)
        with weights.lock:
            matrices = {
                name: np.require(weights[name][: weights.n_words], np.float32, ["C", "A"])
                for name in settings.word_matrices
            }
        self.model = kernels.Model(
            matrices["inputs"],
            matrices.get("outputs"),
            settings.vector_size,
            settings.noise_words,
            settings.objective,
            nodes=matrices.get("nodes"),
            power=self.pace.power,
            frozen=True,
            **weights.concatenation(settings),
        )

    def run(self, documents: Iterable[Any], workers: int) -> VectorMatrix:
        """Return a vector for each document."""
        results: list[tuple[VectorMatrix, Any]] = []
        run_slices(self._infer, self._slices(documents), workers, results.append)
        vectors, lengths = (np.concatenate(parts) for parts in zip(*results, strict=True))
        if len(blank := np.flatnonzero(lengths == 0)):
            which = f"{len(blank):,} documents, first at index {blank[0]}"
            vectors[blank] = 0
            warn(
                f"no word is in the vocabulary in {which if len(lengths) > 1 else 'the document'}, "
                "so the vector is zero"
            )
        if not np.isfinite(vectors).all():
            raise FloatingPointError(
                f"inference diverged. Lower the learning rate, alpha={self.settings.alpha:g}"
            )
        return vectors

    def _slices(self, documents: Iterable[Any]) -> Iterator[WordRows]:
        find, rows, size = self.weights.wv.key_to_index.get, WordRows(), 0
        for number, document in enumerate(documents):
            words = getattr(document, "words", document)
            try:
                if isinstance(words, str | bytes):
                    raise TypeError("it is one string; split it")
                rows.append(list(map(find, plain_keys(words), repeat(-1))))
            except TypeError as error:
                raise TypeError(
                    f"the document at index {number} must be a list of tokens: {error}"
                ) from None
            if (size := size + len(rows[-1]) + 1) >= _SLICE_WORDS:
                yield rows
                rows, size = [], 0
        yield rows

    def _infer(self, worker: int, documents: WordRows) -> tuple[VectorMatrix, Any]:
        """Return the vectors, and how many words of each document are known."""
        settings, tree = self.settings, self.weights.tree
        rows = np.concatenate([[-1], *(np.array(words, np.int64) for words in documents)])
        known = (rows >= 0) & (rows < self.weights.n_words)
        offsets = np.cumsum(known)[np.cumsum([0, *map(len, documents)])]
        rows = np.concatenate([rows[known], [0]])  # The kernels want an entry, even if unused.
        trainer = kernels.Trainer(
            self.model,
            self.sampling.noise,
            tree.links if tree else (),
            rows,
            self.sampling.keep_probabilities(rows) * kernels.ALWAYS_KEEP,
            window=0 if settings.sg else settings.radius or 0,
            shrink_windows=settings.shrinks,
            workers=1,
            **plan_sharing(settings)._asdict(),
            **NO_HOT_ROWS._asdict(),
        )
        vectors = np.empty((len(documents), settings.vector_size), np.float32)
        n_tags = settings.dm_tag_count if settings.objective == "concatenated" else 1
        speed, epochs = self.pace.rate_per_alpha, settings.epochs
        rates = speed * settings.alpha, speed * settings.min_alpha
        at_once = max(1, _WORDS_UNINTERRUPTED // len(rows))
        for begin in range(0, epochs, at_once):
            part = begin, min(epochs, begin + at_once), epochs
            trainer.infer(vectors, offsets, n_tags, part, rates, settings.seed % 2**64)
        return vectors, np.diff(offsets)
