"""The encoded corpus."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import IO, Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from fastmlp._checks import check_flag, check_integer, warn
from fastmlp._native.words import SENTENCE_END, WordTable
from fastmlp._progress import progress_bar
from fastmlp._team import Team
from fastmlp.io._array_file import ArrayFile
from fastmlp.io._model_file import Saveable, is_model_file
from fastmlp.io._tensor_file import checksum
from fastmlp.io._text import PathLike, check_encoding
from fastmlp.text._counting import Wanted
from fastmlp.text._encoding import DROPPED, CorpusEncoder
from fastmlp.text._integers import IntegerSequences, holds_walks
from fastmlp.text._sentences import reads_plain_text
from fastmlp.text._shares import share_of_blocks
from fastmlp.text._sources import as_files
from fastmlp.text._vocabulary import Seen, Vocabulary

Source = PathLike | IO[Any] | Iterable[Any]

# Each reading thread holds a word table, and one thread reads the file for all of them.
_MAX_READERS = 8
_ITERATION_IDS = _ITERATION_WORDS = 1 << 16
WORD_ARRAYS = ("bytes", "offsets", "counts")


class Corpus(Saveable):
    """Text or integer sequences, read once and kept on disk as word ids for any number of models.

    Parameters
    ----------
    source : path, list of paths, open file, or iterable of sentences
        A path is a text file with a sentence on each line (plain, gzip, bz2 or xz), a folder of
        such files, or ``"-"`` for standard input. A sentence is a sequence of str or int tokens,
        or a str, which is split as a line is. A list of str is a list of paths if its items name
        files. A 2-D array of integers has a sequence in each row.
    offsets : array-like of int, optional
        Makes `source` a flat array of integers, in which sequence i is
        ``source[offsets[i]:offsets[i + 1]]``.
    tokenize : bool, default=False
        If False, text is split as ``str.split()`` does. If True, it is lower-cased and cut into
        runs of letters, numbers, underscores and combining marks.
    min_count : int, default=1
        Rarer words are counted but not kept, and take no memory.
    max_vocab_size : int, optional
        Raises `min_count` until at most this many words are left.
    keep : list of words
        Kept however rare they are.
    encoding : str, default="utf-8"
        The encoding of files that have no byte order mark.
    errors : {"strict", "replace", "ignore"}, default="strict"
        What to do with bytes that are invalid in that encoding.
    workers : int, optional
        Threads for encoding. By default, every usable core.
    cache_dir : path, optional
        Where the ids are kept, four bytes a token, in a file that disappears with the corpus.
        By default, the system's temporary folder.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal.
    comm : mpi4py communicator, optional
        Each rank reads and holds a share of the text, and all get the same counts. Files that
        every rank names are divided among them. Any other source is that rank's own share.

    Attributes
    ----------
    n_tokens : int
        Tokens in all, kept or not.
    n_words : int
        Distinct tokens kept.
    n_sentences : int
        Non-blank lines of the files, or items of the iterable.
    tokenize : bool
        As given.

    Examples
    --------
    >>> corpus = Corpus(["The cat sat.", "The dog ran!"], tokenize=True)
    >>> corpus.most_common(2)
    [('the', 2), ('cat', 1)]
    >>> list(corpus)
    [['the', 'cat', 'sat'], ['the', 'dog', 'ran']]
    """

    _saved_as, _left_in_file = "Corpus", ("ids",)

    def __init__(
        self,
        source: Source,
        *,
        offsets: ArrayLike | None = None,
        tokenize: bool = False,
        min_count: int = 1,
        max_vocab_size: int | None = None,
        keep: Iterable[str | int] = (),
        encoding: str = "utf-8",
        errors: str = "strict",
        workers: int | None = None,
        cache_dir: PathLike | None = None,
        progress: bool | None = None,
        comm: Any = None,
    ) -> None:
        self._team = team = Team(comm)
        with team.together(), ExitStack() as on_failure:
            self.tokenize = check_flag("tokenize", tokenize)
            check_encoding(encoding, errors)
            if max_vocab_size is not None:
                max_vocab_size = check_integer("max_vocab_size", max_vocab_size, 1)
            least = max(1, check_integer("min_count", min_count, 0))
            team.agree({"tokenize": tokenize, "min_count": least, "max_vocab_size": max_vocab_size})
            if isinstance(keep, str):
                raise TypeError("keep must be a list of words, not one str")
            (always := WordTable()).add(keep)
            readers = min(team.count_workers(workers), _MAX_READERS)
            self._ids = ArrayFile.temporary(cache_dir, np.uint32)
            on_failure.callback(self.close)
            with progress_bar(progress if team.rank == 0 else False, "reading") as advance:
                encoder = CorpusEncoder(self._ids, self.tokenize, readers, cache_dir, advance)
                self._encode(encoder, source, offsets, encoding, errors)
                vocabulary = encoder.finish(Wanted(least, max_vocab_size, always), team)
            shares = team.gather((encoder.n_sentences, encoder.longest_sentence))
            self._describe(vocabulary, sum(n for n, _ in shares), max(n for _, n in shares))
            self._own_tokens = encoder.n_tokens
            if team.size > 1 and len(set(team.gather(self._checksum()))) == 1 and self.n_tokens:
                warn("every MPI rank read the same text, so it counts once for each; divide it")
            on_failure.pop_all()

    def _describe(self, vocabulary: Vocabulary, n_sentences: int, longest_sentence: int) -> None:
        self._vocabulary, self._longest_sentence = vocabulary, longest_sentence
        self.n_sentences, self.n_words = n_sentences, len(vocabulary)
        self.n_tokens = self._own_tokens = vocabulary.seen.tokens

    def _checksum(self) -> str:
        return checksum("", self._tensors())

    def _encode(
        self, encoder: CorpusEncoder, source: Any, offsets: Any, encoding: str, errors: str
    ) -> None:
        if offsets is not None or holds_walks(source):
            if self.tokenize:
                raise TypeError("tokenize=True takes raw text, not integers")
            encoder.add_integers(IntegerSequences(source, offsets))
        elif reads_plain_text(source):
            blocks = source._blocks(encoding, errors, self._team)
            encoder.add_text(blocks, source.max_sentence_length)
        elif files := as_files(source):
            if saved := next(filter(is_saved, files), None):
                raise ValueError(
                    f"{saved} is a model file, not text; fastmlp.load opens it, and a saved corpus "
                    "is given to Word2Vec or embed alone"
                )
            encoder.add_text(share_of_blocks(self._team, files, encoding, errors))
        else:
            encoder.add_sentences(source)

    def most_common(self, n: int | None = None) -> list[tuple[str | int, int]]:
        """List words with their counts: most frequent first, ties in order of appearance.

        Parameters
        ----------
        n : int, optional
            How many. By default, all.

        Returns
        -------
        list of (word, int)
        """
        return self._vocabulary.most_common(None if n is None else check_integer("n", n, 0))

    def close(self) -> None:
        """Free the disk space now, rather than when the corpus is garbage-collected."""
        self._ids.close()

    def __iter__(self) -> Iterator[list[str | int]]:
        """Yield each non-empty sentence as a list of the tokens that were kept."""
        sentence: list[str | int] = []
        # The frequent words are made once, with their hashes.
        common = np.array(self._vocabulary.words(slice(_ITERATION_WORDS)), object)
        for start in range(0, len(self._ids), _ITERATION_IDS):
            ids = self._ids[start : start + _ITERATION_IDS]
            ids = ids[ids != DROPPED]
            is_end = ids == SENTENCE_END
            ranks = ids[~is_end]
            words, rare = common.take(ranks, mode="clip"), ranks >= len(common)
            words[rare] = np.array(self._vocabulary.words(ranks[rare]), object)
            tokens, begin = words.tolist(), 0
            for markers, position in enumerate(np.flatnonzero(is_end).tolist()):
                if whole := sentence + tokens[begin : position - markers]:
                    yield whole
                sentence, begin = [], position - markers
            sentence += tokens[begin:]

    def _tensors(self) -> dict[str, Any]:
        words = zip(WORD_ARRAYS, self._vocabulary.table.to_arrays(), strict=True)
        return {"ids": self._ids, **dict(words)}

    def _to_saved(self) -> tuple[dict[str, Any], dict[str, Any]]:
        if self._team.size > 1:
            raise ValueError("a Corpus that is divided among MPI ranks cannot be saved")
        sentences = {"n_sentences": self.n_sentences, "longest_sentence": self._longest_sentence}
        seen = self._vocabulary.seen._asdict()
        return {"tokenize": self.tokenize, **sentences, "seen": seen}, self._tensors()

    @classmethod
    def _from_saved(cls, state: dict[str, Any], tensors: dict[str, Any]) -> Self:
        corpus, table, ids = cls.__new__(cls), WordTable(), tensors["ids"]
        table.add_arrays(*(tensors[name] for name in WORD_ARRAYS))
        seen = Seen(**{name: check_integer(name, n, 0) for name, n in state["seen"].items()})
        if (ids.dtype, len(ids.shape), len(table)) != (np.uint32, 1, len(tensors["counts"])):
            raise ValueError("its ids and words do not fit together")
        corpus._team, corpus._ids, corpus.tokenize = Team(), ids, bool(state["tokenize"])
        corpus._describe(
            Vocabulary(table, table.counts(), seen),
            check_integer("n_sentences", state["n_sentences"], 0),
            check_integer("longest_sentence", state["longest_sentence"], 0, len(ids)),
        )
        return corpus

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Corpus lives in a file and cannot be pickled; save it, and pass the path"
        )

    def __repr__(self) -> str:
        return (
            f"<Corpus: {self.n_tokens:,} tokens, {self.n_words:,} distinct, "
            f"{self.n_sentences:,} sentences>"
        )


def is_saved(source: object) -> bool:
    """Return whether this is the path of a model file, which a saved Corpus is."""
    return isinstance(source, str | os.PathLike) and is_model_file(source)
