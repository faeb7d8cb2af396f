"""Documents: a corpus whose sentences have tags."""

import numbers
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.words import SENTENCE_END
from fastmlp._util.frames import python_values
from fastmlp._util.public import public
from fastmlp._util.ragged import Ragged
from fastmlp.embeddings.vectors._keyed_table import Key, plain_keys
from fastmlp.io._files.source import Layout
from fastmlp.io._files.text import File, check_encoding, line_blocks, name_of
from fastmlp.io._formats.array_file import AnyArray, row_blocks
from fastmlp.io._formats.model_file import pack_json
from fastmlp.text._corpus import Corpus
from fastmlp.text._encoded_text import EncodedText
from fastmlp.text._sources import Prose, as_files, expand


@public
class TaggedDocument(NamedTuple):
    """A document for `Doc2Vec`.

    Attributes
    ----------
    words : list of str
        Its tokens. One str is split at spaces.
    tags : list of str or int
        Each tag has a vector, which every document with that tag trains. An integer is its row.
    """

    words: Any
    tags: Any


@public
class TaggedLineDocument:
    """The documents of a text file: one on each line, blank ones too, tagged from 0.

    It can be iterated any number of times, and yields `TaggedDocument`.

    Parameters
    ----------
    source : path or open file
        Plain or compressed. An open file is read from its start, if it can seek.
    encoding : str, default="utf-8"
        The encoding, if there is no byte order mark.
    """

    def __init__(self, source: File, *, encoding: str = "utf-8") -> None:
        self.source, self.encoding = source, check_encoding(encoding)

    def __iter__(self) -> Iterator[TaggedDocument]:
        source: Any = self.source
        if hasattr(source, "seekable") and source.seekable():
            source.seek(0)
        for line, tags in _numbered_lines(expand([source]), self.encoding):
            yield TaggedDocument(line.split(), tags)


def _numbered_lines(files: list[File], encoding: str) -> Iterator[TaggedDocument]:
    prose, number = Prose(Layout(encoding)), 0
    for file in files:
        # No column is chosen, so every block is text.
        text = cast(Iterator[bytes], prose.blocks(expand([file])))
        for lines in line_blocks(text, name_of(file)):
            for line in lines:
                yield TaggedDocument(line, [number])
                number += 1


@dataclass(frozen=True, kw_only=True)
class TaggedText(EncodedText):
    """Encoded documents. The ids hold only those with a token, and so do `tags` and `ends`."""

    keys: list[Key]  # every distinct tag, in order of appearance
    document_counts: NDArray[np.int64]  # for each key, empty documents included
    tags: Ragged  # of places in `keys`
    ends: NDArray[np.int64]  # the position of each one's marker

    @property
    def word_counts(self) -> NDArray[np.int64]:
        """The tokens in each key's documents."""
        tokens = np.repeat(np.diff(self.ends, prepend=-1) - 1, self.tags.lengths)
        return np.bincount(self.tags.members, tokens, len(self.keys)).astype(np.int64)

    def keys_with_words(self, known: Mapping[Key, int]) -> NDArray[np.bool_]:
        """Return whether each key has a document with one of the `known` words."""
        # The extra entry stands for every marker, since those lie beyond the words' ids.
        is_known = np.concatenate([self.vocabulary.look_up(known, -1) >= 0, [False]])
        totals, before = [np.zeros(1, np.int64)], 0  # of known tokens, at each document's end
        for block in row_blocks(self.ids):
            ids = self.ids[block]
            running = before + np.cumsum(is_known[np.minimum(ids, len(is_known) - 1)])
            totals.append(running[ids == SENTENCE_END])
            before = running[-1]
        has_word = np.repeat(np.diff(np.concatenate(totals)) > 0, self.tags.lengths)
        return np.bincount(self.tags.members[has_word], minlength=len(self.keys)) > 0

    def tensors(self) -> dict[str, AnyArray]:
        """Return the ids, words and tags."""
        tags = {"offsets": self.tags.offsets, "members": self.tags.members}
        return super().tensors() | {"keys": pack_json(self.keys), **tags}


class _TagReader:
    """Keeps the tags of the documents that pass through it."""

    def __init__(self) -> None:
        self.places: dict[Key, int] = {}
        self.lengths, self.members, self.of_empty = array("q"), array("I"), array("I")

    def words_of(self, documents: Iterable[Any]) -> Iterator[Any]:
        """Yield each document's words, as a sentence that a Corpus takes whole."""
        places = self.places
        for number, document in enumerate(documents):
            try:
                words, tags = _parts(document)
            except (TypeError, ValueError) as error:
                raise type(error)(f"the document at index {number}: {error}") from None
            numbers = [places.setdefault(tag, len(places)) for tag in tags]
            if len(words):
                self.lengths.append(len(numbers))
            (self.members if len(words) else self.of_empty).extend(numbers)
            yield words


def _parts(document: Any) -> tuple[Any, list[Key]]:
    if not (hasattr(document, "words") and hasattr(document, "tags")):
        raise TypeError(f"expected TaggedDocument(words, tags), not {document!r:.60}")
    words, tags = document.words, document.tags
    if isinstance(words, str):
        # The encoder must agree on which documents are empty, or later tags would be misplaced.
        line = words.replace("\n", " ").replace("\r", " ").removeprefix("\ufeff").strip()
        words = f" {line}" if line else ""
    elif not hasattr(words, "__len__"):
        if not isinstance(words, Iterable):
            raise TypeError(f"its words must be a list of tokens, not {words!r:.60}")
        words = list(words)
    if isinstance(tags, str | bytes | numbers.Integral):
        tags = [tags]
    if not isinstance(tags, Iterable):
        raise TypeError(f"its tags must be a list of str or int, not {tags!r:.60}")
    return words, plain_keys(tags)


class TaggedCorpus(Corpus):
    """Reads documents, or files with one on each line. The options are those of `Corpus`."""

    encoded: TaggedText

    def __init__(self, source: Any, *, encoding: str, **options: Any) -> None:
        if files := as_files(source):
            source = _numbered_lines(files, encoding)
        reader = _TagReader()
        super().__init__(reader.words_of(python_values(source)), **options)
        ids, members = self.encoded.ids, np.array(reader.members, np.uint32)
        ends = [at.start + np.flatnonzero(ids[at] == SENTENCE_END) for at in row_blocks(ids)]
        everyone = np.concatenate([members, np.array(reader.of_empty, np.uint32)])
        self.encoded = TaggedText(
            **vars(self.encoded),
            keys=list(reader.places),
            document_counts=np.bincount(everyone, minlength=len(reader.places)),
            tags=Ragged(np.cumsum([0, *reader.lengths]), members),
            ends=np.concatenate([np.zeros(0, np.int64), *ends]),
        )
