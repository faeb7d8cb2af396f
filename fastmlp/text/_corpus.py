"""The encoded corpus."""

from collections.abc import Iterable, Iterator
from typing import IO, Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from fastmlp._checks import check_flag, check_integer
from fastmlp._cores import count_workers
from fastmlp._native.words import SENTENCE_END
from fastmlp._progress import progress_bar
from fastmlp.io._text import PathLike, check_encoding
from fastmlp.text._encoding import CorpusEncoder
from fastmlp.text._id_file import IdFile
from fastmlp.text._integers import IntegerSequences, holds_walks
from fastmlp.text._sentences import reads_plain_text
from fastmlp.text._sources import as_files, text_blocks

Source = PathLike | IO[Any] | Iterable[Any]

# Each reading thread holds a word table, and one thread reads the file for all of them.
_MAX_READERS = 8
_ITERATION_IDS = _ITERATION_WORDS = 1 << 16


class Corpus:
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
    encoding : str, default="utf-8"
        The encoding of files that have no byte order mark.
    errors : {"strict", "replace", "ignore"}, default="strict"
        What to do with bytes that are invalid in that encoding.
    workers : int, optional
        Threads for reading files. By default, every usable core.
    cache_dir : path, optional
        Where the ids are kept, four bytes a token, in a file that disappears with the corpus.
        By default, the system's temporary folder.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal.

    Attributes
    ----------
    n_tokens : int
        Tokens in all.
    n_words : int
        Distinct tokens.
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

    def __init__(
        self,
        source: Source,
        *,
        offsets: ArrayLike | None = None,
        tokenize: bool = False,
        encoding: str = "utf-8",
        errors: str = "strict",
        workers: int | None = None,
        cache_dir: PathLike | None = None,
        progress: bool | None = None,
    ) -> None:
        self.tokenize = check_flag("tokenize", tokenize)
        check_encoding(encoding, errors)
        readers = min(count_workers(workers), _MAX_READERS)
        self._ids = IdFile(cache_dir)
        try:
            with progress_bar(progress, "reading") as advance:
                encoder = CorpusEncoder(self._ids, self.tokenize, readers, advance)
                self._encode(encoder, source, offsets, encoding, errors)
                self._vocabulary = encoder.finish()
        except BaseException:
            self.close()
            raise
        self._longest_sentence = encoder.longest_sentence
        self.n_sentences = encoder.n_sentences
        self.n_words = len(self._vocabulary)
        self.n_tokens = int(self._vocabulary.counts.sum())

    def _encode(
        self, encoder: CorpusEncoder, source: Any, offsets: Any, encoding: str, errors: str
    ) -> None:
        if offsets is not None or holds_walks(source):
            if self.tokenize:
                raise TypeError("tokenize=True takes raw text, not integers")
            encoder.add_integers(IntegerSequences(source, offsets))
        elif reads_plain_text(source):
            encoder.add_text(source._blocks(encoding, errors), source.max_sentence_length)
        elif files := as_files(source):
            encoder.add_text(text_blocks(files, encoding, errors))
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
        """Yield each non-empty sentence as a list of tokens."""
        sentence: list[str | int] = []
        # The frequent words are made once, with their hashes.
        common = np.array(self._vocabulary.words(slice(_ITERATION_WORDS)), object)
        for start in range(0, self._ids.size, _ITERATION_IDS):
            ids = self._ids.read(start, start + _ITERATION_IDS)
            is_end = ids == SENTENCE_END
            ranks = ids[~is_end]
            words, rare = common.take(ranks, mode="clip"), ranks >= len(common)
            words[rare] = np.array(self._vocabulary.words(ranks[rare]), object)
            tokens, begin = words.tolist(), 0
            for markers, position in enumerate(np.flatnonzero(is_end).tolist()):
                yield sentence + tokens[begin : position - markers]
                sentence, begin = [], position - markers
            sentence += tokens[begin:]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Corpus lives in a temporary file and cannot be pickled; pass its source")

    def __repr__(self) -> str:
        return (
            f"<Corpus: {self.n_tokens:,} tokens, {self.n_words:,} distinct, "
            f"{self.n_sentences:,} sentences>"
        )
