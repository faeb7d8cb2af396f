"""The FastText model: Word2Vec with each word's character n-grams among its input rows."""

from collections.abc import Sequence
from typing import Any, cast

from fastmlp._util.checks import refuse
from fastmlp.embeddings._word2vec import Word2Vec
from fastmlp.embeddings.training._settings import SubwordSettings
from fastmlp.embeddings.training.weights._subword_weights import SubwordWeights
from fastmlp.embeddings.training.weights._word_choice import TrimRule
from fastmlp.embeddings.vectors._subword_vectors import FastTextKeyedVectors
from fastmlp.text._corpus import CorpusSource


class FastText(Word2Vec):
    """Word vectors made from character n-grams (Bojanowski et al., 2017), so any word has one.

    Arguments, their order and their defaults are gensim's, except that `workers` defaults to
    every usable core. Given a corpus, the constructor builds the vocabulary and trains.

    Parameters
    ----------
    min_n, max_n : int, default=3 and 6
        The fewest and most characters in a subword, counting the marks "<" and ">" around the
        word. With `max_n` below `min_n` there are none.
    bucket : int, default=2000000
        The rows that subwords are hashed into. Those that no word uses take no memory.
    word_ngrams : 1
        Any other value is refused.
    sentences, corpus_file, sg, hs, vector_size, ..., **others
        As in `Word2Vec`. Its `preset` and `add_outputs` are refused.

    Attributes
    ----------
    wv : FastTextKeyedVectors
        The vocabulary, and vectors for any word.

    Examples
    --------
    >>> sentences = [["cats", "chase", "mice"], ["dogs", "chase", "cats"]] * 50
    >>> model = FastText(sentences, vector_size=8, sample=0)
    >>> model.wv.has_index_for("chasing"), model.wv["chasing"].shape
    (False, (8,))
    """

    _saved_as, _also_opens = "FastText", ()
    _settings_class, _weights_class = SubwordSettings, SubwordWeights
    word_ngrams = 1

    def __init__(
        self,
        sentences: CorpusSource | None = None,
        corpus_file: CorpusSource | None = None,
        sg: int = 0,
        hs: int = 0,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int | None = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        word_ngrams: int = 1,
        sample: float = 1e-3,
        seed: int | None = 1,
        workers: int | None = None,
        min_alpha: float = 0.0001,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: object = hash,
        epochs: int = 5,
        null_word: int = 0,
        min_n: int = 3,
        max_n: int = 6,
        sorted_vocab: int = 1,
        bucket: int = 2000000,
        trim_rule: TrimRule | None = None,
        batch_words: int = 10000,
        callbacks: Sequence[Any] = (),
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        **others: Any,
    ) -> None:
        refuse(word_ngrams=word_ngrams != 1, preset=others.get("preset"))
        self.min_n, self.max_n, self.bucket = min_n, max_n, bucket
        super().__init__(
            sentences,
            corpus_file,
            vector_size,
            alpha,
            window,
            min_count,
            max_vocab_size,
            sample,
            seed,
            workers,
            min_alpha,
            sg,
            hs,
            negative,
            ns_exponent,
            cbow_mean,
            hashfxn,
            epochs,
            null_word,
            trim_rule,
            sorted_vocab,
            batch_words,
            callbacks=callbacks,
            max_final_vocab=max_final_vocab,
            shrink_windows=shrink_windows,
            **others,
        )

    def check_weights(self) -> None:
        """Raise unless the model's arrays, which may have been edited, fit each other.

        Saving and training do this. Rows that belong to keys which were moved move with them.
        """
        self._weights.make_ready(self._settings()).follow_keys()

    @property  # type: ignore[override]
    def wv(self) -> FastTextKeyedVectors:
        """The vocabulary, and vectors for any word."""
        return cast(FastTextKeyedVectors, self._weights.wv)

    @wv.setter
    def wv(self, wv: FastTextKeyedVectors) -> None:
        had_words, self._weights.wv = bool(len(self.wv)), wv
        if not had_words:
            self._weights.follow_keys()
