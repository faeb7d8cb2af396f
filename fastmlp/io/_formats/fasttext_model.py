"""The contents and the reader of fastText's files. See docs/reference/file-formats.md."""

import math
import os
import struct
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastmlp._util.display import log
from fastmlp._util.memory import aligned_zeros, check_memory
from fastmlp.io._files.source import Layout, Source
from fastmlp.io._files.text import File, PathLike, is_regular, read_chunks
from fastmlp.io._formats.array_file import ArrayFile, as_bytes, row_blocks

MAGIC = struct.pack("<i", 793712314)
VERSION = 12
# The struct layout of the training settings, which `Arguments` lists.
ARGUMENTS = "<12id"
# The layout of the dictionary's numbers of entries, words, labels and tokens.
SIZES = "<3iq"
# The header stores each integer setting in 32 bits.
MAX_SETTING = 2**31 - 1
LOSSES = ("hs", "ns", "softmax", "ova")
MODELS = ("cbow", "skipgram", "supervised")
_AFTER_ENTRY = np.dtype([("count", "<i8"), ("is_label", "u1")])
# Longer n-grams would make the work on a text grow with the square of its length.
LONGEST_NGRAM = 255
# A product quantiser has this many centroids for each part, so that a code is one byte.
CENTROIDS = 256
_DICTIONARY_BYTES_AT_ONCE = 1 << 20


class Arguments(NamedTuple):
    """The training settings that a file keeps, in its order."""

    dim: int
    ws: int
    epoch: int
    min_count: int
    neg: int
    word_ngrams: int
    loss: str
    model: str
    bucket: int
    minn: int
    maxn: int
    lr_update_rate: int
    t: float


class _CompactMatrix:
    """A matrix that takes less memory than an array. A slice of its rows is a new array."""

    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns."""
        raise NotImplementedError

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, part: slice) -> NDArray[np.float32]:
        start, stop, _ = part.indices(len(self))
        dense = aligned_zeros((max(0, stop - start), self.shape[1]))
        self._fill(dense, start, start + len(dense))
        return dense

    def _fill(self, zeros: NDArray[np.float32], start: int, stop: int) -> None:
        raise NotImplementedError

    def decoded(self) -> NDArray[np.float32]:
        """Return the dense matrix."""
        check_memory(4 * math.prod(self.shape), "the decoded matrix", "use a smaller model")
        return self[:]


@dataclass(frozen=True)
class QuantisedMatrix(_CompactMatrix):
    """A product-quantised matrix: [i, j] is ``norms[i] * centroids[codes[i, j // width], j]``.

    The norms have at most 256 different values.
    """

    codes: NDArray[np.uint8]
    centroids: NDArray[np.float32]
    width: int
    norms: NDArray[np.float32]

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns."""
        return len(self.codes), self.centroids.shape[1]

    def _fill(self, zeros: NDArray[np.float32], start: int, stop: int) -> None:
        for part, codes in enumerate(self.codes[start:stop].T):
            columns = slice(part * self.width, (part + 1) * self.width)
            zeros[:, columns] = self.centroids[:, columns].take(codes, 0)
        with np.errstate(over="ignore"):
            zeros *= self.norms[start:stop, None]


@dataclass(frozen=True)
class SparseMatrix(_CompactMatrix):
    """An input matrix whose `rows` are those of the words, and then of some of the buckets.

    The other buckets' rows are zero. Unlike pruned ones, they count in a text's mean.
    """

    rows: NDArray[np.float32]
    buckets: NDArray[np.int32]
    n_buckets: int

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the whole matrix."""
        return len(self.rows) - len(self.buckets) + self.n_buckets, self.rows.shape[1]

    @property
    def places(self) -> NDArray[np.int64]:
        """Where each of `rows` lies in the whole matrix."""
        n_words = len(self.rows) - len(self.buckets)
        return np.concatenate([np.arange(n_words), n_words + self.buckets.astype(np.int64)])

    @cached_property
    def _sorted(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        order = np.argsort(places := self.places)
        return places[order], order

    def _fill(self, zeros: NDArray[np.float32], start: int, stop: int) -> None:
        places, order = self._sorted
        inside = slice(*places.searchsorted([start, stop]))
        zeros[places[inside] - start] = self.rows[order[inside]]


StoredMatrix = NDArray[np.float32] | QuantisedMatrix | SparseMatrix


@dataclass(frozen=True)
class FastTextFile:
    """What a file holds.

    `inputs` has a row for each word, then one for each bucket. `outputs` has one for each label, or
    for each word if the model is unsupervised. In a pruned file only the buckets in `pruned` have
    rows, in that order; otherwise it is None. A mapped matrix is read-only, and may be unaligned.
    """

    arguments: Arguments
    words: list[bytes]
    labels: list[bytes]
    word_counts: NDArray[np.int64]
    label_counts: NDArray[np.int64]
    n_tokens: int
    pruned: NDArray[np.int32] | None
    inputs: StoredMatrix
    outputs: StoredMatrix


def begins_as_fasttext_model(head: bytes) -> bool:
    """Return whether a file's first decompressed bytes are those of a fastText model."""
    if head.startswith(MAGIC):
        return True
    # The first releases wrote no magic number.
    layout = struct.Struct(ARGUMENTS + SIZES[1:])
    if len(head) < layout.size:
        return False
    dim, *_, loss, model, _, _, _, _, _, size, n_words, n_labels, _ = layout.unpack_from(head)
    return bool(dim > 0 and 0 < loss <= 3 and 0 < model <= 3 and size == n_words + n_labels > 0)


def fasttext_kind(path: PathLike) -> str | None:
    """Return the `model` setting, if this is a regular file that begins as a fastText model."""
    head = next(read_chunks(path), b"") if is_regular(path) else b""
    if not begins_as_fasttext_model(head):
        return None
    start = 8 if head.startswith(MAGIC) else 0  # The magic number and the version come first.
    at = start + 4 * Arguments._fields.index("model")
    code = int.from_bytes(head[at : at + 4], "little")
    # A file with another code is damaged, and the reader will report that.
    return MODELS[code - 1] if 1 <= code <= len(MODELS) else "unknown"


def read_fasttext_model(
    path: File, mmap: bool = False, left_in_file: Container[str] = ()
) -> FastTextFile:
    """Read and check a model. A compressed file or a pipe goes through a temporary file.

    With `mmap`, dense matrices are mapped. A caller that does not use the values of "inputs" or
    "outputs" can name them in `left_in_file`. Such a dense matrix then comes as an `ArrayFile`.
    """
    source = Source(path, Layout())
    if not begins_as_fasttext_model(source.head):
        raise ValueError(f"{source.name} is not a fastText model (.bin or .ftz)")
    with source.open() as file:
        model = _Parser(file, source.name, mmap).model(left_in_file)
    log("loaded a fastText model from {}", source.name)
    return model


class _Parser:
    """Walks a file, and reserves memory only for bytes that are in it.

    It never reads through a memory map, which would end the process if the file were overwritten.
    """

    def __init__(self, file: IO[bytes], name: str, mmap: bool) -> None:
        self.file = file
        self.name = name
        self.mmap = mmap
        self.size = os.fstat(file.fileno()).st_size
        self.is_old = file.read(len(MAGIC)) != MAGIC  # The first releases wrote no magic number.
        self.at = 0

    def model(self, left_in_file: Container[str]) -> FastTextFile:
        arguments = self.arguments()
        size, n_words, n_labels, n_tokens = self.numbers(SIZES, "header")
        (n_kept,) = (-1,) if self.is_old else self.numbers("<q", "header")
        n_outputs = n_labels if arguments.model == "supervised" else n_words
        self.require(
            min(n_words, n_labels, n_outputs - 1) >= 0 and size == n_words + n_labels,
            f"its {arguments.model} model has {size:,} entries for {n_words:,} words and "
            f"{n_labels:,} labels",
        )
        entries, counts = self.dictionary(size, n_words)
        pruned = None if n_kept < 0 else self.kept_buckets(n_kept, arguments.bucket)
        n_inputs = n_words + (arguments.bucket if pruned is None else n_kept)
        quantised = self.flag("input matrix")
        shape = n_inputs, arguments.dim
        inputs = self.matrix(quantised, shape, "input matrix", "inputs" in left_in_file)
        quantised &= self.flag("output matrix")
        shape = n_outputs, arguments.dim
        outputs = self.matrix(quantised, shape, "output matrix", "outputs" in left_in_file)
        extra = self.size - self.at
        self.require(not extra, f"{extra:,} bytes follow its output matrix")
        dictionary = entries[:n_words], entries[n_words:], counts[:n_words], counts[n_words:]
        return FastTextFile(arguments, *dictionary, n_tokens, pruned, inputs, outputs)

    def arguments(self) -> Arguments:
        version = 0 if self.is_old else self.numbers("<4xi", "header")[0]
        if version > VERSION:
            raise ValueError(f"{self.name} has fastText's format {version}; {VERSION} is the last")
        settings = dict(zip(Arguments._fields, self.numbers(ARGUMENTS, "header"), strict=True))
        ranges = {
            "dim": (1, math.inf),
            "loss": (1, len(LOSSES)),
            "model": (1, len(MODELS)),
            "bucket": (0, math.inf),
            "minn": (0, math.inf),
            "maxn": (0, math.inf),
        }
        for name, (low, high) in ranges.items():
            self.require(low <= settings[name] <= high, f"its setting {name} is {settings[name]:,}")
        for name in ("maxn", "word_ngrams"):
            if settings[name] > LONGEST_NGRAM:
                limit = f"and the limit is {LONGEST_NGRAM}"
                raise ValueError(
                    f"{self.name} cannot be read: its setting {name} is {settings[name]:,}, {limit}"
                )
        settings.update(loss=LOSSES[settings["loss"] - 1], model=MODELS[settings["model"] - 1])
        if version < VERSION and settings["model"] == "supervised":
            settings["maxn"] = 0  # These classifiers stored a length, but had no subwords.
        return Arguments(**settings)

    def dictionary(self, size: int, n_words: int) -> tuple[list[bytes], NDArray[np.int64]]:
        # Each entry is its text, a NUL, and a tail with its count and its kind.
        entries: list[bytes] = []
        tails = bytearray()
        step = 1 + _AFTER_ENTRY.itemsize
        data, at = b"", 0
        self.file.seek(self.at)
        while len(entries) < size:
            end = data.find(b"\0", at)
            if end >= 0 and end + step <= len(data):
                entries.append(data[at:end])
                at = end + step
                tails += data[end + 1 : at]
                continue
            # The reads grow with an unfinished entry, so that a very long one takes linear time.
            more = self.file.read(max(_DICTIONARY_BYTES_AT_ONCE, len(data) - at))
            if not more:
                raise self.cut_short("dictionary")
            self.at += at
            data, at = data[at:] + more, 0
        self.at += at
        after = np.frombuffer(tails, _AFTER_ENTRY)
        in_order = np.array_equal(after["is_label"], np.arange(size) >= n_words)
        self.require(in_order, f"its dictionary is not {n_words:,} words and then labels")
        self.require(after["count"].min() >= 0, "its dictionary has a negative count")
        return entries, after["count"].astype(np.int64)

    def kept_buckets(self, count: int, n_buckets: int) -> NDArray[np.int32]:
        buckets, rows = self.array("<i4", (count, 2), "list of kept buckets").T
        gaps = np.diff(np.sort(buckets).astype(np.int64), prepend=-1, append=n_buckets)
        self.require(
            gaps.min() > 0 and np.array_equal(np.sort(rows), np.arange(count)),
            "its kept buckets do not each have one row",
        )
        return np.asarray(buckets[np.argsort(rows)], np.int32)

    def matrix(self, quantised: bool, shape: tuple[int, int], part: str, unread: bool) -> Any:
        has_norms = quantised and self.flag(part)
        rows, columns = self.numbers("<2q", part)
        self.require(
            (rows, columns) == shape,
            f"its {part} is {rows:,} by {columns:,}, where its header makes it "
            f"{shape[0]:,} by {shape[1]:,}",
        )
        if not quantised:
            if not (unread or self.mmap):
                return self.floats(shape, part)
            start = self.skip(4 * rows * columns, part)
            in_file = ArrayFile.within(self.file, self.name, "<f4", shape, start)
            self.require_finite(in_file, part)
            return in_file if unread else in_file.mapped()
        codes = self.array("u1", self.numbers("<I", part), part)
        centroids, width = self.quantiser(columns, part)
        n_parts = -(-columns // width)
        self.require(len(codes) == rows * n_parts, f"its {part} has {len(codes):,} codes")
        norms = np.ones(rows, np.float32)
        if has_norms:
            norm_codes = self.array("u1", (rows,), part)
            norms = self.quantiser(1, part)[0][norm_codes, 0]
        return QuantisedMatrix(codes.reshape(rows, n_parts), centroids, width, norms)

    def quantiser(self, columns: int, part: str) -> tuple[NDArray[np.float32], int]:
        """Return the centroids of all parts side by side, and the columns in a part."""
        dim, n_parts, width, last_width = self.numbers("<4i", part)
        self.require(
            dim == columns == (n_parts - 1) * width + last_width and 0 < last_width <= width,
            f"the quantiser of its {part} does not fit {columns:,} columns",
        )
        flat = self.floats((CENTROIDS * dim,), part)
        whole, last = np.split(flat, [CENTROIDS * (dim - last_width)])
        whole = whole.reshape(n_parts - 1, CENTROIDS, width).swapaxes(0, 1)
        sides = whole.reshape(CENTROIDS, dim - last_width), last.reshape(CENTROIDS, last_width)
        return np.ascontiguousarray(np.hstack(sides)), min(width, dim)

    def floats(self, shape: tuple[int, ...], part: str) -> NDArray[np.float32]:
        array = self.array("<f4", shape, part)
        self.require_finite(array, part)
        return array

    def require_finite(self, array: NDArray[Any] | ArrayFile, part: str) -> None:
        finite = all(np.isfinite(array[block]).all() for block in row_blocks(array))
        self.require(finite, f"its {part} holds nan or infinity")

    def array(self, dtype: DTypeLike, shape: tuple[int, ...], part: str) -> NDArray[Any]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        self.file.seek(self.skip(size, part))
        check_memory(size, f"the {part} of {self.name}", "map the file with mmap")
        array = aligned_zeros(shape, dtype)
        if self.file.readinto(as_bytes(array)) != size:  # type: ignore[attr-defined]
            raise self.cut_short(part)
        return array

    def flag(self, part: str) -> bool:
        (value,) = (0,) if self.is_old else self.numbers("<B", part)
        self.require(value <= 1, f"the byte {value} stands where its {part} has a flag")
        return bool(value)

    def numbers(self, layout: str, part: str) -> tuple[Any, ...]:
        size = struct.calcsize(layout)
        self.file.seek(self.skip(size, part))
        if len(data := self.file.read(size)) != size:
            raise self.cut_short(part)
        return struct.unpack(layout, data)

    def skip(self, size: int, part: str) -> int:
        """Skip some bytes, and return where they begin."""
        if size > self.size - self.at:
            raise self.cut_short(part)
        self.at += size
        return self.at - size

    def cut_short(self, part: str) -> ValueError:
        return ValueError(
            f"{self.name} is cut short: it ends inside its {part}, after {self.size:,} bytes"
        )

    def require(self, holds: object, otherwise: str) -> None:
        if not holds:
            raise ValueError(f"{self.name} is a damaged fastText model: {otherwise}")
