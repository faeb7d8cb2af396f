"""The rows of words' character n-grams, hashed into buckets as fastText does it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.subwords import find_buckets, sum_rows
from fastmlp._util.checks import check_integer
from fastmlp._util.memory import check_memory, extended
from fastmlp._util.ragged import Ragged
from fastmlp.embeddings.vectors._keyed_table import Key

VectorMatrix = NDArray[np.float32]

MAX_BUCKETS = 100_000_000
MAX_SUBWORD = 100  # characters
# fastText's word for a line's end, to which it gives no subwords.
_LINE_END = "</s>"
_AT_ONCE = 1 << 14


class Rule(NamedTuple):
    """A word's subwords are its runs of `min_n` to `max_n` characters, hashed into buckets."""

    min_n: int
    max_n: int
    bucket: int

    @classmethod
    def checked(cls, min_n: object, max_n: object, bucket: object) -> Self:
        """Check the arguments. If no length is in the range, there are no buckets."""
        least = check_integer("min_n", min_n, 0, MAX_SUBWORD)
        most = check_integer("max_n", max_n, 0, MAX_SUBWORD)
        buckets = check_integer("bucket", bucket, 0, MAX_BUCKETS)
        return cls(least, most, buckets if most >= max(1, least) else 0)


class Subwords:
    """A row for each of `buckets`, or for every bucket if that is None. The others are zero."""

    def __init__(self, rule: Rule, rows: VectorMatrix, buckets: NDArray[np.uint32] | None) -> None:
        self.rule, self.rows, self.buckets = rule, rows, buckets
        self.check(np.shape(rows)[-1])
        # Each bucket's row plus one, so that pages with no rows stay unwritten and take no memory.
        self._places = np.zeros(0 if buckets is None else rule.bucket, np.uint32)
        if buckets is not None:
            self._places[buckets] = np.arange(1, len(buckets) + 1)

    @classmethod
    def empty(cls, rule: Rule, vector_size: int) -> Self:
        """Return a table in which every bucket is zero."""
        return cls(rule, np.zeros((0, vector_size), np.float32), np.zeros(0, np.uint32))

    def check(self, vector_size: int) -> None:
        """Raise unless the rows, which users may have replaced, fit the buckets."""
        shape = self.rule.bucket if self.buckets is None else len(self.buckets), vector_size
        if np.shape(self.rows) != shape or self.rows.dtype != np.float32:
            raise ValueError(
                f"the subwords' vectors must be float32 of shape {shape}, not {self.rows.dtype} "
                f"of shape {self.rows.shape}"
            )

    def buckets_of(self, keys: Sequence[Key]) -> Ragged:
        """Return each key's buckets. An integer has none."""
        words = (
            f"<{key}>".encode(errors="surrogatepass")
            if isinstance(key, str) and key != _LINE_END
            else b""
            for key in keys
        )
        return Ragged(*find_buckets(words, *self.rule))

    def _rows_of(self, buckets: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """Return each bucket's row. For one that has none, the number wraps past the last row."""
        return buckets if self.buckets is None else self._places[buckets] - np.uint32(1)

    def cover(self, keys: Sequence[Key]) -> Ragged:
        """Return the rows of each key's subwords, having added a zero row for any that lacks one.

        New rows are in order of first use, so that those of one word lie together.
        """
        offsets, buckets, _ = self.buckets_of(keys)
        if self.buckets is not None and len(new := buckets[self._places[buckets] == 0]):
            new = new[np.sort(np.unique(new, return_index=True)[1])]
            total = len(self.buckets) + len(new)
            what, remedy = f"a table of {total:,} subwords", "lower bucket, max_n or vector_size"
            check_memory(4 * total * self.rows.shape[1], what, remedy)
            self.rows = extended(self.rows, total)
            self._places[new] = np.arange(len(self.buckets) + 1, total + 1)
            self.buckets = np.concatenate([self.buckets, new])
        return Ragged(offsets, self._rows_of(buckets))

    def sums(self, keys: Sequence[Key]) -> Iterator[tuple[slice, VectorMatrix, VectorMatrix]]:
        """Yield blocks of the keys, the sums of their subwords' rows, and a column of counts."""
        for start in range(0, len(keys), _AT_ONCE):
            block = slice(start, min(len(keys), start + _AT_ONCE))
            lists = self.buckets_of(keys[block])
            sums = sum_rows(self.rows, lists.offsets, self._rows_of(lists.members))
            yield block, sums, lists.lengths[:, None].astype(np.float32)

    def every_bucket(self) -> Iterator[VectorMatrix]:
        """Yield blocks of the matrix that has a row for every bucket."""
        for start in range(0, self.rule.bucket, _AT_ONCE):
            buckets = np.arange(start, min(self.rule.bucket, start + _AT_ONCE), dtype=np.uint32)
            yield sum_rows(self.rows, np.arange(len(buckets) + 1), self._rows_of(buckets))

    def to_plain(self) -> dict[str, Any]:
        """Return the rule, and the arrays under the names that a model file gives them."""
        buckets = {} if self.buckets is None else {"buckets": self.buckets}
        return {"rule": self.rule._asdict(), "tensors": {"subwords": self.rows, **buckets}}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        """Undo `to_plain`."""
        rows, buckets = plain["tensors"]["subwords"], plain["tensors"].get("buckets")
        if buckets is not None and (buckets.dtype != np.uint32 or buckets.ndim != 1):
            raise ValueError("its buckets are not a list of numbers")
        return cls(Rule.checked(**plain["rule"]), rows, buckets)
