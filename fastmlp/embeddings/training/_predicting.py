"""Uses a Word2Vec model's output weights."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import check_choice, check_integer, warn
from fastmlp._team import Team
from fastmlp.embeddings.training._divergence import Tally
from fastmlp.embeddings.training._model import Word2VecState
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training._training import Training
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._store import Key
from fastmlp.text._corpus import Source

# A random stream that no epoch uses.
_HELD_OUT_STREAM = 2**32 - 1


class Predicting(Word2VecState):
    """The part of Word2Vec that predicts words and measures how well."""

    def keyed_vectors(self, which: str = "input") -> KeyedVectors:
        """Return a copy of the input vectors, of the output vectors, or of their sums.

        Parameters
        ----------
        which : {"input", "output", "sum"}, default="input"
            `wv` has the input vectors, or with `add_outputs` the sums. A word's input vector scores
            high against the output vectors of the words that it occurs with.

        Returns
        -------
        KeyedVectors
        """
        check_choice("which", which, ("input", "output", "sum"))
        self._check_ready(Settings.of(self))
        if which != "input" and not len(self._outputs):
            raise ValueError("with hs=1 and negative=0, words have no output vectors")
        vectors = np.array(
            self._outputs if which == "output" else self._input_vectors(), np.float32
        )
        if which == "sum":
            vectors += self._outputs
        counts = self.wv.expandos["count"].copy()
        return KeyedVectors(self.vector_size)._fill(self.wv.index_to_key, vectors, counts)

    def predict_output_word(
        self, context_words_list: Iterable[Key], topn: int = 10
    ) -> list[tuple[Key, float]] | None:
        """Predict the centre word from its context, as CBOW does.

        Probabilities are the softmax of the output scores, or the tree's own with
        ``hs=1, negative=0``.

        Parameters
        ----------
        context_words_list : list of keys
            Unknown ones are skipped.
        topn : int, default=10
            How many to return.

        Returns
        -------
        list of (key, float), or None
            Likeliest first. None, with a warning, if no context word is known.
        """
        settings, wv = Settings.of(self), self.wv
        self._check_ready(settings)
        if isinstance(context_words_list, str):
            raise TypeError("context_words_list must be a list of keys, not one str; split it")
        known = [wv.get_index(word) for word in context_words_list if word in wv]
        if not known:
            warn("no context word is in the vocabulary, so nothing is predicted")
            return None
        hidden = self._input_vectors(known).sum(axis=0) / (len(known) if settings.cbow_mean else 1)
        if "outputs" in settings.matrices:
            scores = self._outputs @ hidden
        else:
            scores = _tree_log_chances(self._tree, self._nodes @ hidden)
        chances = np.exp(scores - scores.max())
        best = wv._best(chances / chances.sum(), check_integer("topn", topn, 0), set())
        return list(best)

    def evaluate_loss(
        self, corpus_iterable: Source | None = None, corpus_file: Source | None = None
    ) -> float:
        """Return the mean loss on held-out text, without training on it.

        It compares with `loss_history`. The subsampling, windows and noise words are the same in
        every call, so a change in the result is a change in the model.

        Parameters
        ----------
        corpus_iterable, corpus_file
            As `sentences` and `corpus_file` in the constructor.

        Returns
        -------
        float
        """
        settings, total = Settings.of(self), Tally()
        self._check_ready(settings)

        def add(tally: Tally) -> None:
            nonlocal total
            total = total.plus(tally)

        with (team := Team(self.comm)).together():
            corpus = self._read(corpus_iterable, corpus_file)
            weights = {name: self._matrix(name) for name in settings.matrices}
            weights["inputs"] = self._input_vectors()
            training = Training(self, replace(settings, deterministic=False), corpus, weights, team)
            training.sweep(_HELD_OUT_STREAM, lambda share: 0.0, add)
        if not total.examples:
            raise ValueError("after subsampling, no sentence holds two words of the vocabulary")
        return total.mean_loss


def _tree_log_chances(tree: NDArray[np.uint32], scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the log probability of each word, from each node's score for turn 1."""
    n_words = len(scores)
    by_link = -np.logaddexp(0, np.column_stack([scores, -scores]).ravel())
    total, links = np.zeros(n_words, np.float32), tree[:n_words].copy()
    while len(climbing := np.flatnonzero(links < len(by_link))):
        total[climbing] += by_link[links[climbing]]
        links[climbing] = tree[n_words + links[climbing] // 2]
    return total
