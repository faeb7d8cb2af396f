"""The encoded corpus."""

from collections.abc import Iterable, Iterator
from typing import IO, Any, Literal, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from fastmlp._native.words import SENTENCE_END, WordTable
from fastmlp._util.checks import check_integer
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.model_file import Saveable, check_known
from fastmlp.io._tables.columns import Choice
from fastmlp.text._corpus_encoder import DROPPED
from fastmlp.text._encoded_text import WORD_ARRAYS, EncodedText, read_corpus
from fastmlp.text._segmenter import Tokenize, plain_tokenize
from fastmlp.text._vocabulary import Seen, Vocabulary

CorpusSource = PathLike | IO[Any] | Iterable[Any]

_ITERATION_IDS = _ITERATION_WORDS = 1 << 16


class Corpus(Saveable):
    """Text or integer sequences, read once and kept on disk as word ids for any number of models.

    Parameters
    ----------
    source : path, list of paths, open file, or iterable of sentences
        A path is a text file with a sentence on each line (plain or compressed), a table, a
        folder or glob of such files, or ``"-"`` for standard input. A sentence is a sequence of
        str or int tokens, or a str, which is split as a line is. A list of str is a list of paths
        if its items name files. A 2-D array of integers has a sequence in each row.
    text : str, int, a list of them, or False, optional
        The text column of a table or data frame. It is found when obvious. False reads whole
        lines, even of a file that looks like a table.
    group : str, int or a list of them, optional
        Makes the table an event log, with one item in each row of its `text` column. The rows that
        agree in these columns form a sequence. Items are taken as given, and are integers if every
        one is an integer. A row that lacks a value is left out, with a warning.
    order : str, int or a list of them, optional
        Columns of numbers or times that sort each group. Ties keep the order of the rows.
    delimiter, header, quotechar, table : optional
        As in `fastmlp.io.read_labeled`.
    offsets : array-like of int, optional
        Makes `source` a flat array of integers, in which sequence i is
        ``source[offsets[i]:offsets[i + 1]]``.
    tokenize : bool or callable, default=False
        If False, text is split as ``str.split()`` does. If True, it is lower-cased and cut into
        runs of letters, numbers, underscores and combining marks. A function is given each line,
        cell or str, on the calling thread, and returns its tokens. Blank tokens are dropped.
    keep_joiners : bool, default=True
        Whether `tokenize` leaves a word whole that has a zero-width joiner or non-joiner inside.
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
        Whether to show a progress bar. By default, on a terminal or in a notebook.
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
        Non-blank lines of the files, items of the iterable, or groups of the log.
    tokenize, keep_joiners
        As given. A file holds no code, so after `load` a function is the str ``"function"``.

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
        source: CorpusSource,
        *,
        text: Choice | Literal[False] = None,
        group: Choice = None,
        order: Choice = None,
        delimiter: str | None = None,
        header: bool | None = None,
        quotechar: str | None = None,
        table: str | None = None,
        offsets: ArrayLike | None = None,
        tokenize: Tokenize = False,
        keep_joiners: bool = True,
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
        cells = {"delimiter": delimiter, "header": header, "quotechar": quotechar}
        encoded = read_corpus(
            source,
            offsets=offsets,
            tokenize=tokenize,
            keep_joiners=keep_joiners,
            min_count=min_count,
            max_vocab_size=max_vocab_size,
            keep=keep,
            text=text,
            group=group,
            order=order,
            layout={"encoding": encoding, "errors": errors, "table": table, **cells},
            workers=workers,
            cache_dir=cache_dir,
            progress=progress,
            comm=comm,
        )
        self._hold(encoded, tokenize, keep_joiners)

    def _hold(self, text: EncodedText, tokenize: Tokenize, keep_joiners: bool) -> None:
        self.encoded = text  # What the package's trainers take. It is not for users.
        self.n_tokens, self.n_sentences = text.n_tokens, text.n_sentences
        self.n_words = len(text.vocabulary)
        self.tokenize: Tokenize = tokenize if callable(tokenize) else plain_tokenize(tokenize)
        self.keep_joiners = bool(keep_joiners)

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
        n = None if n is None else check_integer("n", n, 0)
        return self.encoded.vocabulary.most_common(n)

    def close(self) -> None:
        """Free the disk space now, rather than when the corpus is garbage-collected."""
        self.encoded.ids.close()

    def __iter__(self) -> Iterator[list[str | int]]:
        """Yield each non-empty sentence as a list of the tokens that were kept."""
        sentence: list[str | int] = []
        # The frequent words are made once, with their hashes.
        common = np.array(self.encoded.vocabulary.words(slice(_ITERATION_WORDS)), object)
        for start in range(0, len(self.encoded.ids), _ITERATION_IDS):
            ids = self.encoded.ids[start : start + _ITERATION_IDS]
            ids = ids[ids != DROPPED]
            is_end = ids == SENTENCE_END
            ranks = ids[~is_end]
            words, rare = common.take(ranks, mode="clip"), ranks >= len(common)
            words[rare] = np.array(self.encoded.vocabulary.words(ranks[rare]), object)
            tokens, begin = words.tolist(), 0
            for markers, position in enumerate(np.flatnonzero(is_end).tolist()):
                if whole := sentence + tokens[begin : position - markers]:
                    yield whole
                sentence, begin = [], position - markers
            sentence += tokens[begin:]

    def _to_plain(self) -> tuple[dict[str, Any], dict[str, Any]]:
        text = self.encoded
        if text.n_shards > 1:
            raise ValueError("a Corpus that is divided among MPI ranks cannot be saved")
        sentences = {"n_sentences": text.n_sentences, "longest_sentence": text.longest_sentence}
        seen = text.vocabulary.seen._asdict()
        rule = {"tokenize": plain_tokenize(self.tokenize), "keep_joiners": self.keep_joiners}
        return {**rule, **sentences, "seen": seen}, text.tensors()

    @classmethod
    def _from_plain(cls, state: dict[str, Any], tensors: dict[str, Any]) -> Self:
        known = ("tokenize", "keep_joiners", "n_sentences", "longest_sentence", "seen")
        check_known(state, known, "setting")
        check_known(state["seen"], Seen._fields, "count")
        corpus: Self = cls.__new__(cls)
        table, ids = WordTable(), tensors["ids"]
        table.add_arrays(*(tensors[name] for name in WORD_ARRAYS))
        seen = Seen(**{name: check_integer(name, n, 0) for name, n in state["seen"].items()})
        if (ids.dtype, len(ids.shape), len(table)) != (np.uint32, 1, len(tensors["counts"])):
            raise ValueError("its ids and words do not fit together")
        text = EncodedText(
            ids,
            Vocabulary(table, table.counts(), seen),
            check_integer("n_sentences", state["n_sentences"], 0),
            check_integer("longest_sentence", state["longest_sentence"], 0, len(ids)),
            seen.tokens,
        )
        corpus._hold(text, state["tokenize"], state.get("keep_joiners", False))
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
