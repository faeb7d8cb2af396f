"""A file of fastText's labelled lines, read once and kept on disk as the numbers of its tokens."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.fasttext_lines import Tokens
from fastmlp._util.display import progress_bar
from fastmlp.io._files.text import PathLike, name_of
from fastmlp.io._formats.array_file import ArrayFile
from fastmlp.io._formats.fasttext_text import END_OF_LINE, text_blocks

TokenIds = NDArray[np.uint32]

_END = END_OF_LINE.encode()
# The end-of-line token is added first, so this is its number.
_END_NUMBER = 0
# Lines are read back, and shuffled, in runs of about this many tokens.
_RUN_TOKENS = 1 << 22


class Run(NamedTuple):
    """Whole lines. Line i is ``tokens[starts[i]:stops[i]]``, which ends in "</s>"."""

    tokens: TokenIds
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]


class Lines:
    """The `tokens` of a file, their `counts`, and the file itself as their numbers.

    As in fastText, a line feed is the token "</s>", and that token ends a line wherever it stands.
    """

    def __init__(self, path: PathLike, progress: bool | None = False) -> None:
        self.name = name_of(path)
        self.tokens = Tokens()
        self.n_bytes = 0
        self._numbers = ArrayFile.temporary(None, np.uint32)
        self._edges = [0]
        self.tokens.add(_END)
        with progress_bar(progress, "reading", None, "words") as advance:
            for block in text_blocks(path, b"\n \t"):
                numbers = self.tokens.add(block.replace(b"\n", b" %b " % _END))
                self._append(numbers)
                self.n_bytes += len(block)
                advance(len(numbers), "")
        if self._edges[-1] < self.n_tokens:
            self._edges.append(self.n_tokens)
        self.counts = self.tokens.counts()
        self.counts[_END_NUMBER] -= 1
        self.n_lines = int(self.counts[_END_NUMBER])

    def _append(self, numbers: TokenIds) -> None:
        start = self._numbers.append(numbers)
        if self.n_tokens - self._edges[-1] >= _RUN_TOKENS:
            self._edges += (start + 1 + np.flatnonzero(numbers == _END_NUMBER)[-1:]).tolist()

    @property
    def n_tokens(self) -> int:
        """The words, labels and line ends in the file."""
        return len(self._numbers)

    @property
    def n_runs(self) -> int:
        """How many runs there are."""
        return len(self._edges) - 1

    def marked(self, prefix: bytes) -> NDArray[np.bool_]:
        """Return whether each token is a label, if labels begin with `prefix`."""
        is_label = self.tokens.begin_with(prefix)
        is_label[_END_NUMBER] = False
        return is_label

    def runs(self) -> Iterator[Run]:
        """Yield all lines that are not blank, in the order of the file."""
        for run in map(slice, self._edges, self._edges[1:]):
            tokens = self._numbers[run]
            stops = np.flatnonzero(tokens == _END_NUMBER).astype(np.int64) + 1
            starts = np.append(0, stops[:-1])
            if (has_text := stops - starts > 1).any():
                yield Run(tokens, starts[has_text], stops[has_text])
