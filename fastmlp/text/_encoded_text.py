"""Reads a corpus, or this process's shard of one, into word ids on disk."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

from fastmlp._native.words import WordTable
from fastmlp._util.checks import check_flag, check_integer
from fastmlp._util.display import progress_bar
from fastmlp._util.frames import is_frame, python_values
from fastmlp._util.team import Team
from fastmlp.io._files.source import Layout
from fastmlp.io._files.text import PathLike, name_of
from fastmlp.io._formats.array_file import AnyArray, ArrayFile
from fastmlp.io._formats.tensor_file import checksum
from fastmlp.io._tables.added_columns import with_inner_fields
from fastmlp.io._tables.columns import given_names
from fastmlp.io._tables.table import FrameTable
from fastmlp.text._corpus_encoder import CorpusEncoder
from fastmlp.text._counting import Wanted
from fastmlp.text._events.log import EventLog, LogColumns
from fastmlp.text._segmenter import UNSAVED_FUNCTION, Segmenter, Tokenize, plain_tokenize
from fastmlp.text._sentences import blocks_of, reads_plain_text
from fastmlp.text._shards import ShardReader
from fastmlp.text._sources import IntegerSequences, Prose, as_files, holds_walks, in_full_blocks
from fastmlp.text._vocabulary import Vocabulary

WORD_ARRAYS = ("bytes", "offsets", "counts")
# Each reading thread holds a word table, and one thread reads the file for all of them.
_MAX_READERS = 8
# While a corpus is read, its progress is logged at this interval.
_LOG_SECONDS = 1.0


@dataclass(frozen=True)
class EncodedText:
    """A text as the ranks of its words.

    Each MPI rank may hold one shard of it. Only `ids` and `shard_tokens` then differ between them.
    """

    ids: ArrayFile
    vocabulary: Vocabulary
    n_sentences: int
    longest_sentence: int
    shard_tokens: int
    n_shards: int = 1
    readings: tuple[str, ...] = ()  # how each table was read

    @property
    def n_tokens(self) -> int:
        """The tokens of every shard, kept or not."""
        return self.vocabulary.seen.tokens

    def tensors(self) -> dict[str, AnyArray]:
        """Return the ids and words as a model file holds them."""
        words: Any = zip(WORD_ARRAYS, self.vocabulary.table.to_arrays(), strict=True)
        return {"ids": self.ids, **dict(words)}

    def checksum(self) -> str:
        """Return a checksum of this shard's ids and words."""
        return checksum("", self.tensors())


def read_corpus(
    source: Any,
    *,
    offsets: Any,
    tokenize: Tokenize,
    keep_joiners: bool,
    min_count: int,
    max_vocab_size: int | None,
    keep: Iterable[str | int],
    text: Any,
    group: Any,
    order: Any,
    layout: dict[str, Any],
    workers: int | None,
    cache_dir: PathLike | None,
    progress: bool | None,
    comm: Any,
) -> EncodedText:
    """Do what `Corpus` describes. The arguments are checked here, so that ranks fail together."""
    team = Team(comm)
    with team.together(), ExitStack() as on_failure:
        rule = plain_tokenize(tokenize)
        segmenter = Segmenter(tokenize) if rule == UNSAVED_FUNCTION else None
        keep_joiners = check_flag("keep_joiners", keep_joiners)
        _check_log_options(text, group, order, rule, offsets)
        prose = Prose(Layout(**layout), text, rule is True or callable(tokenize), segmenter)
        if max_vocab_size is not None:
            max_vocab_size = check_integer("max_vocab_size", max_vocab_size, 1)
        least = max(1, check_integer("min_count", min_count, 0))
        team.agree({"tokenize": rule, "min_count": least, "max_vocab_size": max_vocab_size})
        wanted = Wanted(least, max_vocab_size, _kept_words(keep))
        readers = min(team.count_workers(workers), _MAX_READERS)
        shards = ShardReader(team)
        ids = ArrayFile.temporary(cache_dir, "uint32")
        on_failure.callback(ids.close)
        shown, log_seconds = (progress, _LOG_SECONDS) if team.rank == 0 else (False, None)
        team.log("reading the corpus")
        with progress_bar(shown, "reading", None, "words", log_seconds) as advance:
            if group is None:
                encoder = CorpusEncoder(
                    ids, rule is True, keep_joiners, readers, cache_dir, advance
                )
                _encode(encoder, source, offsets, prose, shards.blocks)
                vocabulary = encoder.finish(wanted, team.gather)
                sentences = encoder.n_sentences, encoder.longest_sentence
                readings, is_divided = prose.readings, shards.is_divided
            else:
                log = EventLog(LogColumns(text, group, order), team, cache_dir)
                with closing(log), closing(ArrayFile.temporary(cache_dir, "uint32")) as unsorted:
                    log.read(source, prose.layout, advance)
                    encoder = CorpusEncoder(unsorted, False, False, 1, cache_dir, lambda *_: None)
                    log.encode_items(encoder)
                    vocabulary = encoder.finish(wanted, team.gather)
                    sentences = log.write_sequences(unsorted, ids)
                readings, is_divided = log.readings, True
        counts, longest = zip(*team.gather(sentences), strict=True)
        sizes = sum(counts), max(longest), encoder.n_tokens, team.size
        encoded = EncodedText(ids, vocabulary, *sizes, tuple(readings))
        # The shards of a divided file are alike only if the file repeats itself.
        may_repeat = team.size > 1 and encoded.n_tokens and not is_divided
        if may_repeat and len(set(team.gather(encoded.checksum()))) == 1:
            raise ValueError(
                "every MPI rank read the same text, which would count once for each; give each "
                "rank its own share, or give every rank the same files"
            )
        on_failure.pop_all()
    seen = vocabulary.seen
    team.log(
        "read {:,} words, {:,} distinct, in {:,} sentences", seen.tokens, seen.distinct, sum(counts)
    )
    return encoded


def _check_log_options(text: Any, group: Any, order: Any, tokenize: Any, offsets: Any) -> None:
    if group is None:
        if order is not None:
            raise ValueError("order= (--order) sorts the rows of each group, so it needs group=")
    elif tokenize:
        raise ValueError("with group= (--group), items are taken as given; leave out tokenize")
    elif text is False or offsets is not None:
        raise ValueError("group= (--group) reads a table, so leave out text=False and offsets=")


def _kept_words(keep: Iterable[str | int]) -> Collection[str | int]:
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
    prose: Prose,
    read: Callable[..., Any],
) -> None:
    layout, segmenter = prose.layout, prose.segmenter
    if is_frame(source):
        table = with_inner_fields(FrameTable(source), given_names(prose.text or None))
        rows = prose.rows(table)
        encoder.add_sentences(segmenter.texts(f"{table.name}, row", rows, 0) if segmenter else rows)
    elif prose.names_column and (reads_plain_text(source) or not as_files(source)):
        raise TypeError("text= names a column, so the source must be files or a data frame")
    elif offsets is not None or holds_walks(source):
        if prose.is_raw:
            raise TypeError("tokenize= takes raw text, not integers")
        encoder.add_integers(IntegerSequences(source, offsets))
    elif reads_plain_text(source):
        blocks = blocks_of(source, layout.encoding, layout.errors, read)
        most = source.max_sentence_length
        if segmenter:
            lines = chain.from_iterable(segmenter.lines(name_of(source.source), blocks))
            cut = (line[at : at + most] for line in lines for at in range(0, len(line), most))
            encoder.add_sentences(cut)
        else:
            encoder.add_text(blocks, most)
    elif files := as_files(source):
        parts: Iterable[Any] = in_full_blocks(read(prose, files))
        for is_text, run in groupby(parts, lambda part: isinstance(part, bytes)):
            if is_text:
                encoder.add_text(run)
            else:
                encoder.add_sentences(chain.from_iterable(run))
    elif segmenter:
        encoder.add_sentences(segmenter.texts("the sentence at index", python_values(source), 0))
    else:
        encoder.add_sentences(python_values(source))
