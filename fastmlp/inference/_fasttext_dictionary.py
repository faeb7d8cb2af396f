"""Looks up the words, labels and subwords of a fastText model."""

import re
from functools import cached_property

from fastmlp._native.subwords import hash_of
from fastmlp.io._formats.fasttext_model import FastTextFile
from fastmlp.io._formats.fasttext_text import END_OF_LINE, tokens_of_line

BEGIN_WORD, END_WORD = "<", ">"
_CHARACTER = re.compile(rb"[^\x80-\xbf][\x80-\xbf]*")


class Dictionary:
    """A file's entries, which are bytes. Its tables are built on first use. -1 stands for none."""

    def __init__(self, file: FastTextFile) -> None:
        self.file = file

    @cached_property
    def _places(self) -> dict[bytes, int]:
        return {entry: n for n, entry in enumerate(self.file.words + self.file.labels)}

    @cached_property
    def _kept(self) -> dict[int, int]:
        assert self.file.pruned is not None
        return {bucket: n for n, bucket in enumerate(self.file.pruned.tolist())}

    def word_id(self, word: bytes) -> int:
        """Return a word's place among the words, which is its row."""
        place = self._places.get(word, -1)
        return place if place < len(self.file.words) else -1

    def subword_row(self, subword: bytes) -> int:
        """Return the input row that a subword is hashed to, unless that was pruned."""
        if not self.file.arguments.bucket:
            return -1
        bucket = hash_of(subword) % self.file.arguments.bucket
        place = bucket if self.file.pruned is None else self._kept.get(bucket, -1)
        return -1 if place < 0 else len(self.file.words) + place

    def subwords(self, word: bytes) -> list[tuple[bytes, int]]:
        """Return the word and its subwords with their rows, but for those that have none."""
        arguments = self.file.arguments
        found = [(word, self.word_id(word))]
        characters = _CHARACTER.findall(BEGIN_WORD.encode() + word + END_WORD.encode())
        for start in range(len(characters) if word != END_OF_LINE.encode() else 0):
            is_mark = start in (0, len(characters) - 1)  # A lone < or > is not a subword.
            longest = min(arguments.maxn, len(characters) - start)
            for length in range(max(arguments.minn, 1 + is_mark), longest + 1):
                subword = b"".join(characters[start : start + length])
                found.append((subword, self.subword_row(subword)))
        return [pair for pair in found if pair[1] >= 0]

    def split_line(self, line: bytes, label_prefix: bytes) -> tuple[list[bytes], list[bytes]]:
        """Return a line's words, known or not, and its known labels."""
        words, labels = [], []
        for token in tokens_of_line(line):
            if (place := self._places.get(token, -1)) >= len(self.file.words):
                labels.append(token)
            elif place >= 0 or not token.startswith(label_prefix):
                words.append(token)
        return words, labels
