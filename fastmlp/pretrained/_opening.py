"""Opens the setting ``embeddings=``, and prepares its vectors for the models that use them."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastmlp._util.checks import check_flag
from fastmlp.embeddings.vectors._opening import open_vectors
from fastmlp.embeddings.vectors._subword_vectors import with_words
from fastmlp.embeddings.vectors._subwords import Subwords
from fastmlp.io._formats.token_table import names_token_table, read_token_table
from fastmlp.network._labels import Array, Floats
from fastmlp.network._quantising import quantise
from fastmlp.pretrained._pieces import PieceTokenizer
from fastmlp.pretrained._pool import Pool, Splitter
from fastmlp.pretrained._words import WordSplitter, rough_order
from fastmlp.text._segmenter import UNSAVED_FUNCTION, plain_tokenize, tokenize_of
from fastmlp.text._tfidf.counting import idf

# The most weights in a model's tables, unless the user asks for more.
MAX_WEIGHTS = 24_000_000
# Files and pickles hold this in place of vectors that were passed as an object. The model has a
# copy of the vectors that it needs.
NOT_SAVED = "<vectors given as an object>"
# Principal axes are found on a sample of this many rows.
_ROWS_FOR_AXES = 10_000
# A wider pool is no better with few labels. Tuned on samples of banking77, CLINC150 and polarity.
_MOST_POOL_WIDTH = 384
# Document frequencies are counted on this many texts at a time.
_TEXTS_AT_ONCE = 10_000


def check_frozen(freeze_embeddings: Any, embeddings: Any) -> bool:
    """Return whether pretrained vectors are to stay as they are."""
    frozen = check_flag("freeze_embeddings", freeze_embeddings)
    if frozen and embeddings is None:
        raise ValueError("freeze_embeddings=True needs pretrained vectors in embeddings=")
    return frozen


def check_finite(vectors: Floats) -> Floats:
    """Return the vectors, unless they hold NaN or infinity."""
    if not np.isfinite([vectors.min(initial=0), vectors.max(initial=0)]).all():
        raise ValueError("the pretrained vectors hold NaN or infinity")
    return vectors


def saved_setting(setting: Any) -> Any:
    """Return the setting `embeddings` as a model file holds it."""
    if setting is None:
        return None
    return os.fspath(setting) if isinstance(setting, str | os.PathLike) else NOT_SAVED


def principal_axes(rows: Floats, count: int) -> Floats:
    """Return a column for each of the directions in which the rows vary most."""
    sample = rows[:: len(rows) // _ROWS_FOR_AXES + 1]
    sample = sample - sample.mean(axis=0)
    return np.asarray(np.linalg.eigh(sample.T @ sample)[1][:, : -count - 1 : -1], np.float32)


def _check_any_known(n_known: int, n_vectors: int) -> None:
    if not n_known:
        raise ValueError(f"none of the texts' words is among the {n_vectors:,} pretrained vectors")


def document_counts(splitter: Splitter, texts: list[str]) -> Array:
    """Return how many of the texts have each row of a table. Raise if they have no row at all."""
    counts = np.zeros(splitter.n_rows, np.int64)
    for at in range(0, len(texts), _TEXTS_AT_ONCE):
        bags = splitter.of_texts(texts[at : at + _TEXTS_AT_ONCE])
        pairs = np.unique(bags.owners * splitter.n_rows + bags.members)
        counts += np.bincount(pairs % splitter.n_rows, minlength=splitter.n_rows)
    _check_any_known(int(np.count_nonzero(counts)), len(counts))
    return counts


@dataclass(frozen=True, eq=False)
class Pretrained:
    """The `vectors` of a token table, which has `pieces`, or else of the KeyedVectors `words`.

    `normalize` and `max_tokens` say how the source itself makes a text's vector.
    """

    vectors: Floats
    pieces: PieceTokenizer | None = None
    words: Any = None
    subwords: Subwords | None = None
    normalize: bool = True
    max_tokens: int | None = None

    @cached_property
    def splitter(self) -> Splitter:
        """What finds the rows of `vectors` for a text."""
        return self.pieces or WordSplitter.of(self.words.index_to_key)

    def pool(self) -> Pool:
        """Return a pool of the vectors as they are."""
        rows = check_finite(np.ascontiguousarray(self.vectors, np.float32))
        return Pool(self.splitter, rows, rows.shape[1])

    def _by_word(self, spellings: Iterable[str]) -> tuple[list[Any], Floats]:
        """Return whole words and their vectors, with any `spellings` that can be built of parts."""
        if not self.pieces:
            extended = with_words(self.words, spellings)
            return extended.index_to_key, extended.vectors
        words = list(dict.fromkeys([*spellings, *self.pieces.whole_words()]))
        bags = self.pieces.of_words(words)
        known = np.flatnonzero(bags.lengths)
        return [words[n] for n in known], self.pool().sums(bags)[known]

    def word_table(
        self,
        needed: Iterable[Any],
        spellings: Iterable[str],
        size: int,
        keys_of: Callable[[list[str]], Iterable[Any]],
    ) -> tuple[list[Any], Floats]:
        """Return keys and their vectors: the `needed` keys, then others up to `size` weights.

        `keys_of` turns words into the model's keys. If two words get one key, the first counts.
        Subwords or pieces, if there are any, give vectors to the `spellings` of the texts' words.
        The vectors are centred, and scaled to a mean square length of 1.
        """
        words, vectors = self._by_word(spellings)
        rows: dict[Any, int] = {}
        for row, key in enumerate(keys_of(list(map(str, words)))):
            rows.setdefault(key, row)
        keys = dict.fromkeys(key for key in needed if key in rows)
        _check_any_known(len(keys), len(rows))
        room = math.ceil(size / vectors.shape[1]) - len(keys)
        others = [key for key in rows if key not in keys][: max(room, 0)]
        keys |= dict.fromkeys(others[n] for n in rough_order(np.array(others, object)))
        matrix = check_finite(np.array(vectors[[rows[key] for key in keys]], np.float32))
        if len(matrix) > 1:
            matrix -= matrix.mean(axis=0)
        matrix /= np.sqrt(np.einsum("ij,ij", matrix, matrix, dtype=np.float64) / len(matrix)) or 1
        return list(keys), matrix

    def fitted_pool(self, texts: list[str]) -> Pool:
        """Return a pool whose rows are centred on these texts, and weighted by their idf in them.

        The rows that the texts use most come first, so those are what compression keeps.
        """
        splitter, table = self.splitter, self.vectors
        if isinstance(splitter, PieceTokenizer):
            by_rank = np.arange(len(table))
            most = len(table)
        else:
            if self.subwords:
                unknown = (word for text in texts for word in splitter.unknown_words(text))
                words, table = self._by_word(unknown)
                splitter = WordSplitter.of(words)
            # Unlike a token table, word vectors may lose the rarest rows that the texts lack.
            by_rank = rough_order(splitter.hashes)
            most = MAX_WEIGHTS // table.shape[1]
        counts = document_counts(splitter, texts)
        n_used = np.count_nonzero(counts)
        by_use = by_rank[np.argsort(-counts[by_rank], kind="stable")]
        order = by_use[: max(most, n_used)].astype(np.int32)
        rows = check_finite(np.asarray(table[order], np.float32))
        if rows.shape[1] > _MOST_POOL_WIDTH:
            rows = rows @ principal_axes(rows, _MOST_POOL_WIDTH)
        weights = idf(counts[order] / len(texts), len(texts)).astype(np.float32)
        mass = (counts[order] * weights)[:n_used].astype(np.float32)
        rows -= mass @ rows[:n_used] / mass.sum()
        rows *= weights[:, None]
        return Pool(splitter.keeping(order), quantise(rows, 8), rows.shape[1], 8)


def open_embeddings(setting: Any) -> Pretrained:
    """Open a token table's name or folder, a file of word vectors, KeyedVectors or their model."""
    if isinstance(setting, Pretrained):
        return setting
    if isinstance(setting, str) and setting == NOT_SAVED:
        raise ValueError("the pretrained vectors were not saved; set embeddings= again to refit")
    if names_token_table(setting):
        table = read_token_table(setting)
        pieces = PieceTokenizer.of(table)
        return Pretrained(
            table.vectors, pieces, normalize=table.normalize, max_tokens=table.max_tokens
        )
    is_path = isinstance(setting, str | os.PathLike)
    words: Any = open_vectors(setting) if is_path else getattr(setting, "wv", setting)
    if not hasattr(words, "index_to_key"):
        raise TypeError(
            "embeddings must be KeyedVectors, a path or a model's name, not "
            f"{type(setting).__name__}"
        )
    if plain_tokenize(tokenize_of(setting)) == UNSAVED_FUNCTION:
        raise ValueError(
            "these vectors' text was split by a tokenize function, which a text model cannot call; "
            "split the texts with it, join their tokens with spaces, and give embeddings=model.wv"
        )
    if not len(words):
        raise ValueError("the word vectors are empty; train their model first")
    return Pretrained(words.vectors, words=words, subwords=getattr(words, "subwords", None))
