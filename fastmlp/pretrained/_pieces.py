"""Cuts text into the word pieces of a pretrained token table."""

import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from statistics import median
from struct import pack
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.pieces import WordPieces
from fastmlp._util.ragged import Ragged
from fastmlp.io._formats.model_folder import pretrained_library
from fastmlp.io._formats.token_table import TokenTable
from fastmlp.pretrained._words import Ids, WordCache

# The library takes some hundred bytes for each character that it is given at once.
_CHARACTERS_AT_ONCE = 100_000
# Before version 1 the library needs a limit on a word's length, and is very slow with a high one.
_LONGEST_WORD = 1000
# A saved definition may unpack to this many bytes. Gemma's, among the largest, has 33 million.
_MOST_DEFINITION_BYTES = 1 << 28
# This text tests whether a tokenizer gives the same pieces word by word as for a whole text.
_PROBE = "The  cat's 12 hats,   (a b) e.g.\n \t x\ny naïve - 東京 !"


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Turn the tokenizers library's errors into ValueError.

    The library raises a bare Exception, or a Rust panic, which is not even an Exception.
    """
    try:
        yield
    except (KeyboardInterrupt, SystemExit, MemoryError, ImportError):
        raise
    except BaseException as error:
        raise ValueError(f"the tokenizer of {name} is not supported: {error!s:.200}") from None


def library_tokenizer(definition: str, parts: dict[str, Any]) -> Any:
    """Return the library's tokenizer for a definition, which has these `parts`."""
    kind = pretrained_library("tokenizers").Tokenizer
    # From version 1 on, a tokenizer must be compiled. transformers still needs the earlier ones.
    if hasattr(kind, "compile"):
        return kind.from_str(definition).compile()
    if parts["model"].get("max_input_chars_per_word", 0) is None:
        model = parts["model"] | {"max_input_chars_per_word": _LONGEST_WORD}
        definition = json.dumps(parts | {"model": model})
    return kind.from_str(definition)


def _compiled(parts: dict[str, Any]) -> WordPieces | None:
    """Return a much faster tokenizer for ASCII words, if these are the parts of one like BERT's."""
    normalizer, cutter, model = (
        parts.get(n) or {} for n in ("normalizer", "pre_tokenizer", "model")
    )
    kinds = normalizer.get("type"), cutter.get("type"), model.get("type", "WordPiece")
    if kinds != ("BertNormalizer", "BertPreTokenizer", "WordPiece"):
        return None
    numbers = model["vocab"]
    prefix = model["continuing_subword_prefix"]
    first = {piece: n for piece, n in numbers.items() if piece.isascii()}
    later = {
        piece.removeprefix(prefix): n for piece, n in first.items() if piece.startswith(prefix)
    }
    # Added tokens, such as [CLS], have rules of their own.
    reserved = "".join(token["content"][:1] for token in parts.get("added_tokens", [])).encode()
    unknown = numbers[model["unk_token"]]
    longest = model["max_input_chars_per_word"]
    if longest is None:  # There is no limit.
        longest = sys.maxsize
    lower = normalizer["lowercase"]
    return WordPieces(first, later, unknown, longest, lower, reserved.lower() + reserved.upper())


class PieceTokenizer:
    """The `Splitter` that a `definition`, the bytes of a tokenizer.json, gives."""

    def __init__(self, name: str, definition: NDArray[np.uint8], pieces: Ids) -> None:
        self.name, self.definition = name, definition
        with refusing(name):
            parts = json.loads(text := definition.tobytes().decode())
            self._encoder = library_tokenizer(text, parts)
            vocabulary = self._encoder.get_vocab()
            model = parts["model"]
            self._compiled = _compiled(parts)
            unknown = vocabulary.get(model.get("unk_token"), model.get("unk_id"))
            self.n_pieces: int = max(vocabulary.values()) + 1
            if self.n_pieces > 2 * len(vocabulary):
                raise ValueError("most of its token numbers are unused")
            added = {token["content"] for token in parts.get("added_tokens", [])}
            ordinary = (n for piece, n in vocabulary.items() if piece not in added)
            # An added token may lack a row, as Gemma's for images does. It is then unknown.
            self.n_needed_rows: int = max(ordinary, default=0) + 1
        self._unknown = [] if unknown is None else [unknown]
        self._median_length = int(median(map(len, vocabulary)))
        self.pieces = pieces
        self._words = WordCache(self._cut)
        joins_words = any(" " in piece or "▁" in piece.lstrip("▁") for piece in vocabulary)
        # Byte-level tokenizers, for one, give a word other pieces after a space.
        self._by_word = not joins_words and self._cut_by_word(_PROBE) == self._cut(_PROBE)

    @classmethod
    def of(cls, table: TokenTable) -> Self:
        """Return the one for a whole table."""
        definition = np.frombuffer(table.tokenizer.encode(errors="replace"), np.uint8)
        found = cls(table.name, definition, np.arange(len(table.vectors), dtype=np.int32))
        if found.n_needed_rows > found.n_rows:
            raise ValueError(
                f"cannot use {table.name} as embeddings: its tokenizer has {found.n_needed_rows:,} "
                f"tokens, and its table {found.n_rows:,} rows"
            )
        return found

    @classmethod
    def unpacked(cls, name: str, definition: NDArray[np.uint8], pieces: Ids) -> Self:
        """Undo `to_plain`."""
        with refusing(name):
            text = zlib.decompressobj().decompress(definition.tobytes(), _MOST_DEFINITION_BYTES)
        found = cls(name, np.frombuffer(text, np.uint8), pieces)
        # Another zlib may pack it differently, and the model would then have another fingerprint.
        found.packed = definition
        return found

    @cached_property
    def packed(self) -> NDArray[np.uint8]:
        """The definition as it is saved. Unpacked, BERT's would take a quarter of a 2 MB model."""
        return np.frombuffer(zlib.compress(self.definition.tobytes()), np.uint8)

    @property
    def pieces(self) -> Ids:
        """The piece that each row stands for."""
        return self._pieces

    @pieces.setter
    def pieces(self, pieces: Ids) -> None:
        self._pieces, self._row_of = pieces, np.full(self.n_pieces, -1, np.int32)
        rows = np.flatnonzero((pieces < self.n_pieces) & ~np.isin(pieces, self._unknown))
        self._row_of[pieces[rows]] = rows

    @property
    def n_rows(self) -> int:
        """The rows that the table must have."""
        return len(self.pieces)

    def _cut(self, text: str) -> bytes:
        whole, pieces = text.encode(errors="replace").decode(), []  # it refuses lone surrogates
        with refusing(self.name):
            for at in range(0, len(whole), _CHARACTERS_AT_ONCE):
                part = whole[at : at + _CHARACTERS_AT_ONCE]
                pieces += self._encoder.encode(part, add_special_tokens=False).ids
        return pack(f"{len(pieces)}i", *pieces)

    def _cut_by_word(self, text: str) -> bytes:
        return b"".join(map(self._words.__getitem__, text.split(" ")))

    def _pieces_of(self, texts: list[str]) -> Ragged:
        if not self._by_word:
            return Ragged.from_bytes(list(map(self._cut, texts)))
        if not self._compiled:
            return Ragged.from_bytes(list(map(self._cut_by_word, texts)))
        starts, pieces, left = self._compiled.cut(texts)
        if left:
            # Each -1 stands for a word that was left to the library. Put its pieces in that place.
            library = Ragged.from_bytes(list(map(self._words.__getitem__, left)))
            sizes = np.ones(len(pieces), np.int64)
            sizes[pieces < 0] = library.lengths
            starts = np.append(0, sizes.cumsum())[starts]
            pieces = np.repeat(pieces, sizes)
            pieces[pieces < 0] = library.members
        return Ragged(starts, pieces)

    def _rows(self, pieces: Ragged) -> Ragged:
        rows = self._row_of[pieces.members]
        return Ragged(pieces.offsets, rows).where(rows >= 0)

    def of_texts(self, texts: list[str]) -> Ragged:
        """Return the rows of each text's pieces."""
        return self._rows(self._pieces_of(texts))

    def of_starts(self, texts: list[str], most: int, counts_unknown: bool) -> Ragged:
        """Return the rows of each text's first pieces, cutting it short as Model2Vec 0.9 does.

        That cuts a text by its characters, drops unknown tokens, and keeps the `most` first of the
        rest. With `counts_unknown`, the last two steps change places.
        """
        bags = self._pieces_of([text[: most * self._median_length] for text in texts])
        if counts_unknown:
            return self._rows(bags.truncated(most))
        return self._rows(bags).truncated(most)

    def of_words(self, words: list[str]) -> Ragged:
        """Return the rows of each word's pieces, as they are in the middle of a sentence."""
        if self._by_word:
            return self.of_texts(words)
        return self._rows(
            Ragged.from_bytes([self._words[f" {word}" if word else ""] for word in words])
        )

    def whole_words(self) -> list[str]:
        """Return the pieces that are words, the commonest first."""
        numbers = self._encoder.get_vocab()
        stripped = (piece.lstrip("▁Ġ") for piece in sorted(numbers, key=numbers.get))
        return [word for word in stripped if word.isalnum()]

    def keeping(self, rows: Ids) -> Self:
        """Return the tokenizer for a table of only these rows."""
        other = copy(self)
        other.pieces = self.pieces[rows]
        return other

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds."""
        parts = {"name": self.name, "definition": self.packed, "pieces": self.pieces}
        return {"kind": "packed_pieces"} | parts
