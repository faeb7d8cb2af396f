"""Turns what a user hands to Word2Vec into a Corpus, even a source that an earlier call used up."""

import os
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastmlp.text._corpus import Corpus, Source
from fastmlp.text._sources import expand, is_saved, is_single_use

# Of each kind of call. Each keeps its ids on disk.
_READINGS_KEPT = 4


def one_source(sentences: Source | None, corpus_file: Source | None) -> Any:
    """Return whichever was given, with a saved corpus opened."""
    if (sentences is None) == (corpus_file is None):
        raise TypeError("give either sentences or corpus_file")
    if isinstance(corpus_file, list | tuple):
        return expand(corpus_file)
    source: Any = corpus_file if sentences is None else sentences
    return Corpus.load(source) if is_saved(source) else source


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
        if not (last and _must_not_be_asked(last, use)):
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


def _must_not_be_asked(last: _Reading, use: str) -> bool:
    # A closed file would raise, and a named pipe would wait for a writer who may be done.
    if isinstance(last.source, str | os.PathLike) and last.source != "-":
        return use != "update" and "train" not in last.uses
    return bool(getattr(last.source, "closed", False))
