"""Reads a corpus, or this process's share of one, into word ids on disk."""

from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastmlp._checks import check_flag, check_integer, warn
from fastmlp._native.words import WordTable
from fastmlp._progress import progress_bar
from fastmlp._team import Team
from fastmlp.io._array_file import AnyArray, ArrayFile
from fastmlp.io._tensor_file import checksum
from fastmlp.io._text import PathLike, check_encoding
from fastmlp.text._counting import Wanted
from fastmlp.text._encoding import CorpusEncoder
from fastmlp.text._integers import IntegerSequences, holds_walks
from fastmlp.text._sentences import blocks_of, reads_plain_text
from fastmlp.text._shares import share_of_blocks
from fastmlp.text._sources import as_files, is_saved
from fastmlp.text._vocabulary import Vocabulary

WORD_ARRAYS = ("bytes", "offsets", "counts")
# Each reading thread holds a word table, and one thread reads the file for all of them.
_MAX_READERS = 8


@dataclass(frozen=True)
class EncodedText:
    """A text as the ranks of its words. With several shares, only `ids` and `own_tokens` differ."""

    ids: ArrayFile
    vocabulary: Vocabulary
    n_sentences: int
    longest_sentence: int
    own_tokens: int
    n_shares: int = 1

    @property
    def n_tokens(self) -> int:
        """The tokens of every share, kept or not."""
        return self.vocabulary.seen.tokens

    def tensors(self) -> dict[str, AnyArray]:
        """Return the ids and words as a model file holds them."""
        words: Any = zip(WORD_ARRAYS, self.vocabulary.table.to_arrays(), strict=True)
        return {"ids": self.ids, **dict(words)}

    def checksum(self) -> str:
        """Return what tells this share from another."""
        return checksum("", self.tensors())


def read_corpus(
    source: Any,
    *,
    offsets: Any,
    tokenize: bool,
    min_count: int,
    max_vocab_size: int | None,
    keep: Iterable[str | int],
    encoding: str,
    errors: str,
    workers: int | None,
    cache_dir: PathLike | None,
    progress: bool | None,
    comm: Any,
) -> EncodedText:
    """Do what `Corpus` describes. The arguments are checked here, so that ranks fail together."""
    team = Team(comm)
    with team.together(), ExitStack() as on_failure:
        tokenize = check_flag("tokenize", tokenize)
        check_encoding(encoding, errors)
        if max_vocab_size is not None:
            max_vocab_size = check_integer("max_vocab_size", max_vocab_size, 1)
        least = max(1, check_integer("min_count", min_count, 0))
        team.agree({"tokenize": tokenize, "min_count": least, "max_vocab_size": max_vocab_size})
        wanted = Wanted(least, max_vocab_size, _kept_words(keep))
        readers = min(team.count_workers(workers), _MAX_READERS)
        ids = ArrayFile.temporary(cache_dir, "uint32")
        on_failure.callback(ids.close)
        with progress_bar(progress if team.rank == 0 else False, "reading") as advance:
            encoder = CorpusEncoder(ids, tokenize, readers, cache_dir, advance)
            _encode(encoder, source, offsets, encoding, errors, partial(share_of_blocks, team))
            vocabulary = encoder.finish(wanted, team.gather)
        counts, longest = zip(
            *team.gather((encoder.n_sentences, encoder.longest_sentence)), strict=True
        )
        text = EncodedText(ids, vocabulary, sum(counts), max(longest), encoder.n_tokens, team.size)
        if team.size > 1 and len(set(team.gather(text.checksum()))) == 1 and text.n_tokens:
            warn("every MPI rank read the same text, so it counts once for each; divide it")
        on_failure.pop_all()
    return text


def _kept_words(keep: Iterable[str | int]) -> Container[str | int]:
    if isinstance(keep, str):
        raise TypeError("keep must be a list of words, not one str")
    if isinstance(keep, Mapping):  # A model's vocabulary may be far larger than the text.
        return keep
    table = WordTable()
    return set(table.keys(table.add(keep)))


def _encode(
    encoder: CorpusEncoder,
    source: Any,
    offsets: Any,
    encoding: str,
    errors: str,
    read: Callable[..., Any],
) -> None:
    if offsets is not None or holds_walks(source):
        if encoder.tokenize:
            raise TypeError("tokenize=True takes raw text, not integers")
        encoder.add_integers(IntegerSequences(source, offsets))
    elif reads_plain_text(source):
        encoder.add_text(blocks_of(source, encoding, errors, read), source.max_sentence_length)
    elif files := as_files(source):
        if saved := next(filter(is_saved, files), None):
            raise ValueError(
                f"{saved} is a model file, not text; fastmlp.load opens it, and a saved corpus "
                "is given to Word2Vec or embed alone"
            )
        encoder.add_text(read(files, encoding, errors))
    else:
        encoder.add_sentences(source)
