"""Turns what a user hands to Word2Vec into a Corpus, even a source that an earlier call used up."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastmlp._util.errors import NoWordsError
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training.parallel._ranks import Ranks
from fastmlp.io._files.text import PathLike
from fastmlp.text._corpus import Corpus, CorpusSource
from fastmlp.text._segmenter import Tokenize, plain_tokenize
from fastmlp.text._sources import expand, is_saved, is_single_use

# This many corpora are remembered for each kind of call. Each keeps its ids on disk.
_READINGS_KEPT = 4
# A min_count that no word reaches, so that a corpus keeps the known words alone.
_NO_NEW_WORDS = 2**63 - 1


@dataclass
class _Reading:
    source: Any
    corpus: Corpus
    start: int | None  # where it began, in a file that can seek
    uses: set[str]


class Readings:
    """The latest corpora that came from a generator, a pipe or an open file.

    gensim's scripts hand one source to `build_vocab` and then to `train`. A source is always asked
    for more first, and only if it has none does its last reading serve again.
    """

    def __init__(self) -> None:
        # Kept by use, so that no number of evaluations can push out the text to train on.
        self._kept: dict[str, deque[_Reading]] = defaultdict(lambda: deque(maxlen=_READINGS_KEPT))

    def read(self, source: Any, use: str, encode: Callable[[Any], Corpus]) -> Corpus:
        """Return ``encode(source)``, for the use "build", "update", "train" or "evaluate"."""
        if not is_single_use(source):
            return encode(source)
        last, corpus, start = self._last(source), None, _position(source)
        if not (last and _cannot_read_again(last, use)):
            corpus = encode(source)
            if last and not corpus.n_tokens and last.start is not None:
                start = source.seek(last.start)  # It may have been written anew.
                corpus = encode(source)
        if corpus is not None and (corpus.n_tokens or not last):
            reading = _Reading(source, corpus, start, set())
        elif last and not (use == "update" and last.uses & {"build", "update"}):
            reading = last
        else:
            raise ValueError(
                "the corpus is empty: its words are counted already, and a generator or an open "
                "file can be read only once"
            )
        reading.uses.add(use)
        self._keep(reading, use)
        return reading.corpus

    def _last(self, source: Any) -> _Reading | None:
        kept = (reading for readings in self._kept.values() for reading in readings)
        return next((reading for reading in kept if _same(reading.source, source)), None)

    def _keep(self, reading: _Reading, use: str) -> None:
        for readings in self._kept.values():
            for old in [old for old in readings if _same(old.source, reading.source)]:
                readings.remove(old)
        self._kept[use].append(reading)


def _same(earlier: object, source: object) -> bool:
    return earlier is source or (isinstance(source, str | os.PathLike) and source == earlier)


def _position(source: Any) -> int | None:
    with suppress(AttributeError, OSError, ValueError):
        return int(source.tell()) if source.seekable() else None
    return None


def _cannot_read_again(last: _Reading, use: str) -> bool:
    # A closed file would raise, and a named pipe would wait for a writer who may be done.
    if isinstance(last.source, str | os.PathLike) and last.source != "-":
        return use != "update" and "train" not in last.uses
    return bool(getattr(last.source, "closed", False))


@dataclass
class CorpusReader:
    """Encodes the text of one call, without the words that could only take memory."""

    settings: Settings
    known: Mapping[str | int, int]
    readings: Readings
    comm: Any
    cache_dir: PathLike | None
    progress: bool | None
    tokenize: Tokenize
    keep_joiners: bool
    corpus_class: type[Corpus]

    def to_build(
        self,
        sentences: CorpusSource | None,
        file: CorpusSource | None,
        every_word: bool,
        update: bool = False,
    ) -> Corpus:
        """Keep the known words, and those that might be chosen."""
        source, settings = _one_source(sentences, file), self.settings
        use = "update" if update else "build"
        if every_word:
            return self._read(source, use, 1, settings.max_vocab_size)
        return self._read(source, use, settings.min_count, settings.most_words)

    def known_words(
        self, sentences: CorpusSource | None, file: CorpusSource | None, use: str
    ) -> Corpus:
        """Keep the known words. A source that this uses up may yet be given to `build_vocab`."""
        source = _one_source(sentences, file)
        least = self.settings.min_count if is_single_use(source) else _NO_NEW_WORDS
        return self._read(source, use, least, None)

    def _read(self, source: Any, use: str, min_count: int, most: int | None) -> Corpus:
        if self.comm is not None and self.corpus_class is not Corpus:
            raise NotImplementedError("Doc2Vec does not train on MPI ranks; leave comm at None")
        if isinstance(source, Corpus):
            if not isinstance(source, self.corpus_class):
                raise TypeError(
                    "a Corpus, saved or not, has no tags and no blank lines; give Doc2Vec the "
                    "documents or their text file"
                )
            if source.encoded.n_shards not in (1, Ranks(self.comm).size):
                raise ValueError("this Corpus is divided among MPI ranks; give the model its comm=")
            if self.settings.tokenize not in (False, plain_tokenize(source.tokenize)):
                rule = "tokenize=True" if self.settings.tokenize is True else "a tokenize function"
                raise ValueError(f"the model has {rule}, but this Corpus was read without it")
            corpus = source
        else:
            encode = partial(
                self.corpus_class,
                tokenize=self.tokenize,
                keep_joiners=self.keep_joiners,
                min_count=min_count,
                max_vocab_size=most,
                keep=self.known,
                comm=self.comm,
                encoding=self.settings.encoding,
                workers=self.settings.workers,
                cache_dir=self.cache_dir,
                progress=self.progress,
            )
            corpus = self.readings.read(source, use, encode)
        if not corpus.n_tokens:
            message = f"the corpus is empty: 0 tokens in {corpus.n_sentences:,} sentences"
            if is_single_use(source):
                message += "; a generator or an open file can be read only once"
            raise NoWordsError(message)
        return corpus


def _one_source(sentences: CorpusSource | None, corpus_file: CorpusSource | None) -> Any:
    if (sentences is None) == (corpus_file is None):
        raise TypeError("give either sentences or corpus_file")
    if isinstance(corpus_file, list | tuple):
        return expand(corpus_file)
    source: Any = corpus_file if sentences is None else sentences
    return Corpus.load(source) if is_saved(source) else source
