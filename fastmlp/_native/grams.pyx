"""Texts laid end to end, the keys and counts of their n-grams, and their bags of known terms.

A text may have cells beside it, as csrc/grams/cells.h describes.
"""

import os

import numpy as np

from cpython.bytes cimport PyBytes_AS_STRING
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree
from cpython.unicode cimport PyUnicode_DATA
from cython cimport view
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from .dispatch cimport active_kernels, fm_kernels
from .words cimport copy_to_array, fm_buffer


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)


cdef extern from "grams/cells.h" nogil:
    enum:
        FM_CELL_BYTES
        FM_MOST_CELLS
        FM_CELLS_END
        FM_CELL_LEVELS
        FM_CELL_KEY_MARK
    ctypedef struct fm_row:
        const uint8_t *text
        const uint8_t *cells
        size_t size, n_cells
    fm_row fm_row_of(const uint8_t *data, size_t size)
    uint64_t fm_cells_hash(fm_row row)
    ctypedef struct fm_columns:
        size_t count
        const int64_t *starts
        const double *knots
        const float *scales
        const float *crossed


cdef extern from "grams/bags.h" nogil:
    ctypedef enum fm_gram_kind:
        FM_CHARACTERS
        FM_WORDS
    enum:
        FM_LONGEST_GRAM
    size_t FM_MAX_TEXT_BYTES
    ctypedef struct fm_gram_lengths:
        size_t shortest, longest
    ctypedef struct fm_gram_reader:
        const fm_kernels *kernels
    int fm_read_text(fm_gram_reader *reader, const uint8_t *text, size_t size, bint verbatim)
    int fm_whole_key(uint32_t *key, fm_gram_reader *reader, fm_gram_kind kind)

    ctypedef struct fm_key_index:
        pass
    int fm_index_build(fm_key_index *index, const uint32_t *keys, uint32_t count, uint32_t seed)
    void fm_index_free(fm_key_index *index)

    ctypedef struct fm_terms:
        fm_key_index index
        const float *weights
        fm_gram_lengths lengths[2]
        bint verbatim, sublinear
        int norm
        fm_columns columns
    ctypedef struct fm_bags:
        fm_gram_reader reader
        uint32_t *counts
        float dropout, long_text
        uint64_t random
        fm_buffer ids, values
        size_t n_entries
    int fm_add_bag(fm_bags *bags, const fm_terms *terms, fm_row row)
    int fm_add_keys(fm_bags *bags, const fm_terms *terms, fm_row row)
    void fm_bags_free(fm_bags *bags)


cdef extern from "grams/counts.h" nogil:
    enum:
        FM_COUNTED_KEYS
    ctypedef struct fm_count_bucket:
        pass
    void fm_count_keys(fm_count_bucket *buckets, size_t n, const uint32_t *keys, size_t count)


cdef extern from "grams/sketches.h" nogil:
    enum:
        FM_SKETCH_SIZE
    void fm_sketch(uint16_t *sketch, const uint8_t *text, size_t size)


ctypedef int (*adder)(fm_bags *, const fm_terms *, fm_row) noexcept nogil

LONGEST = FM_LONGEST_GRAM
CELL_LEVELS = FM_CELL_LEVELS
CELL_KEY_MARK = FM_CELL_KEY_MARK
NORMS = {None: 0, "l1": 1, "l2": 2}
# A result of more entries than this is not copied out of its scratch.
cdef size_t MOST_COPIED = 1 << 21


class Record(str):
    """A text with the bytes of its row's `cells`, and their columns' `names` if those are known.

    It goes wherever a string does. Any string that is made from it is only text.
    """

    __slots__ = ("cells", "names")

    def __new__(cls, text, bytes cells not None=b"", tuple names not None=()):
        self = str.__new__(cls, text)
        self.cells, self.names = cells, names
        return self


cdef bytes encoded_row(text):
    cdef bytes encoded = str.encode(text, "utf-8", "surrogatepass")
    if type(text) is not Record:
        return encoded
    cdef size_t count = len(text.cells) // FM_CELL_BYTES
    if count > FM_MOST_CELLS or len(text.cells) % FM_CELL_BYTES:
        raise ValueError(f"a row can have at most {<int>FM_MOST_CELLS:,} whole cells")
    return b"".join((encoded, text.cells, bytes((count & 255, count >> 8, FM_CELLS_END))))


cdef str decoded(fm_row row):
    return (<const char *>row.text)[:row.size].decode("utf-8", "surrogatepass")


cdef class Texts:
    """UTF-8 texts. Text i is ``data[starts[i]:starts[i + 1]]``, and neither array may change.

    Those bytes end with the row's cells, if it has any.
    """

    cdef readonly object data, starts
    cdef const uint8_t[::1] raw
    cdef const int64_t[::1] edges
    cdef Py_ssize_t count

    def __cinit__(self, data not None, starts not None):
        self.data, self.starts, self.raw, self.edges = data, starts, data, starts
        self.count = self.edges.shape[0] - 1
        cdef Py_ssize_t i
        if self.count < 0 or self.edges[0] < 0 or self.edges[self.count] > self.raw.shape[0]:
            raise ValueError("the texts' bytes and starts do not agree")
        for i in range(self.count):
            if self.edges[i + 1] < self.edges[i] or self.size_of(i) > FM_MAX_TEXT_BYTES:
                raise ValueError(f"a text takes {self.size_of(i):,} bytes, and the limit is 1 GiB")

    @staticmethod
    def of(strings):
        """Copy a list of strings, with the cells of any that is a `Record`."""
        # An ASCII string is its own UTF-8. Encoding any other by itself leaves no copy inside it.
        cdef list encoded = [
            text if type(text) is str and PyUnicode_IS_ASCII(text) else encoded_row(text)
            for text in strings
        ]
        cdef Py_ssize_t i, n = len(encoded)
        cdef int64_t[::1] starts = np.zeros(n + 1, np.int64)
        cdef const void *source
        for i in range(n):
            starts[i + 1] = starts[i] + len(encoded[i])
        cdef uint8_t[::1] data = np.empty(starts[n] + 1, np.uint8)
        for i in range(n):
            if type(encoded[i]) is bytes:
                source = PyBytes_AS_STRING(encoded[i])
            else:
                source = PyUnicode_DATA(encoded[i])
            memcpy(&data[starts[i]], source, starts[i + 1] - starts[i])
        return Texts(np.asarray(data)[:starts[n]], np.asarray(starts))

    cdef inline const uint8_t *text_of(self, Py_ssize_t i) noexcept nogil:
        return &self.raw[0] + self.edges[i]

    cdef inline size_t size_of(self, Py_ssize_t i) noexcept nogil:
        return self.edges[i + 1] - self.edges[i]

    cdef inline fm_row row_of(self, Py_ssize_t i) noexcept nogil:
        return fm_row_of(self.text_of(i), self.size_of(i))

    def __len__(self):
        return self.count

    @property
    def nbytes(self):
        """The texts' size in all."""
        return self.edges[self.count] - self.edges[0]

    def strings(self):
        """Return the texts alone, as strings."""
        return [decoded(self.row_of(i)) for i in range(self.count)]

    def rows(self):
        """Undo `of`: return a string for each row, which is a `Record` if it has cells."""
        cdef list rows = self.strings()
        cdef fm_row row
        for i in range(self.count):
            row = self.row_of(i)
            if row.n_cells:
                cells = (<const char *>row.cells)[:row.n_cells * FM_CELL_BYTES]
                rows[i] = Record(rows[i], cells)
        return rows

    @property
    def n_cells(self):
        """How many cells the first row has."""
        return self.row_of(0).n_cells if self.count else 0

    cdef check_cells(self, size_t wanted):
        cdef Py_ssize_t i
        for i in range(self.count):
            if self.row_of(i).n_cells != wanted:
                raise ValueError(
                    f"the model has {wanted} columns beside its text, and a row has "
                    f"{self.row_of(i).n_cells}; give every row the same columns"
                )

    def cells(self):
        """Return a matrix of the cells' bits, with a row for each text."""
        cdef size_t width = self.n_cells
        self.check_cells(width)
        cdef uint64_t[:, ::1] cells = np.empty((self.count, width), np.uint64)
        cdef Py_ssize_t i
        for i in range(self.count if width else 0):
            memcpy(&cells[i, 0], self.row_of(i).cells, width * FM_CELL_BYTES)
        return cells.base

    def between(self, Py_ssize_t start, Py_ssize_t stop):
        """Return a run of the texts, without copying it."""
        return Texts(self.data, self.starts[start:stop + 1])

    def take(self, const int64_t[::1] rows not None):
        """Return a copy of the listed texts."""
        cdef Py_ssize_t i, n = rows.shape[0]
        cdef int64_t[::1] starts = np.zeros(n + 1, np.int64)
        for i in range(n):
            if not 0 <= rows[i] < self.count:
                raise IndexError(f"there is no text {rows[i]}")
            starts[i + 1] = starts[i] + self.size_of(rows[i])
        cdef uint8_t[::1] data = np.empty(starts[n] + 1, np.uint8)
        with nogil:
            for i in range(n):
                memcpy(&data[starts[i]], self.text_of(rows[i]), self.size_of(rows[i]))
        return Texts(np.asarray(data)[:starts[n]], np.asarray(starts))

    def hashes(self):
        """Return a hash of each row that ignores its text's spacing, and the case of A to Z."""
        cdef uint64_t[::1] hashes = np.empty(self.count, np.uint64)
        cdef uint64_t mixed, kept
        cdef uint8_t byte
        cdef fm_row row
        cdef Py_ssize_t i, at
        with nogil:
            for i in range(self.count):
                mixed, row = 1, self.row_of(i)
                for at in range(self.edges[i], self.edges[i] + <Py_ssize_t>row.size):
                    byte = self.raw[at] + (32 if <uint8_t>(self.raw[at] - 65) < 26 else 0)
                    # A mask skips the spaces, since a branch on them cannot be predicted.
                    kept = -<uint64_t>(byte > 32)
                    mixed ^= kept & (mixed ^ (mixed ^ mixed >> 32 ^ byte) * 0x9E3779B97F4A7C15ULL)
                hashes[i] = mixed ^ fm_cells_hash(row)
        return np.asarray(hashes)

    def sketches(self):
        """Return a MinHash sketch of each text, as csrc/grams/sketches.h describes.

        Rows with different cells have unlike sketches, however alike their texts are.
        """
        cdef uint16_t[:, ::1] sketches = np.empty((self.count, FM_SKETCH_SIZE), np.uint16)
        cdef Py_ssize_t i, k
        cdef fm_row row
        cdef uint64_t salt
        with nogil:
            for i in range(self.count):
                row = self.row_of(i)
                fm_sketch(&sketches[i, 0], row.text, row.size)
                salt = fm_cells_hash(row)
                for k in range(FM_SKETCH_SIZE if row.n_cells else 0):
                    # A used slot is odd, and stays so. Each band has every part of the salt.
                    if sketches[i, k] or not row.size:
                        sketches[i, k] = (sketches[i, k] ^ <uint16_t>(salt >> k % 4 * 16)) | 1
        return np.asarray(sketches)


cdef class _Scratch:
    """One thread's buffers."""

    cdef fm_bags bags

    def __cinit__(self, size_t n_terms):
        self.bags.counts = <uint32_t *>PyMem_RawCalloc(n_terms + 1, sizeof(uint32_t))
        if not self.bags.counts:
            raise MemoryError

    def __dealloc__(self):
        fm_bags_free(&self.bags)
        PyMem_RawFree(self.bags.counts)


cdef object taken(fm_buffer *buffer, size_t count, dtype):
    """Return a buffer's first elements, of four bytes each.

    A large buffer is handed over. A copy would double it, and the scratch would then keep it for as
    long as the model lives.
    """
    if count <= MOST_COPIED:
        return copy_to_array(buffer.data, count, dtype)
    cdef view.array owner = view.array((count,), 4, "i", allocate_buffer=False)
    owner.data, owner.callback_free_data = <char *>buffer.data, free
    buffer.data, buffer.capacity = NULL, 0
    return np.asarray(owner).view(dtype)


cdef fm_gram_lengths checked(lengths) except *:
    if lengths is None:
        return fm_gram_lengths(0, 0)
    shortest, longest = lengths
    if not 1 <= shortest <= longest <= FM_LONGEST_GRAM:
        raise ValueError(f"n-grams cannot be {shortest} to {longest} long")
    return fm_gram_lengths(shortest, longest)


cdef class TermTable:
    """Terms, as their keys and weights, and how texts are read. Threads may share it.

    `characters` and `words` are the shortest and longest n-grams of each kind, or None. If
    `verbatim`, character n-grams keep case and line breaks. `columns` has the `starts`, `knots`,
    `scales` and `crossed` of any columns beside the text.
    """

    cdef fm_terms terms
    cdef const float[::1] weights
    cdef const int64_t[::1] knot_starts
    cdef const double[::1] knots
    cdef const float[:, ::1] scales, crossed
    cdef list idle  # scratch, since making it anew would cost more than one text does

    def __cinit__(
        self, const uint32_t[::1] keys not None, const float[::1] weights not None,
        characters, words, bint sublinear, norm, bint verbatim=False, columns=None,
    ):
        if not keys.shape[0] == weights.shape[0] < INT32_MAX:
            raise ValueError("the terms' keys and weights do not agree")
        self.weights, self.idle = weights, []
        self.terms.weights, self.terms.sublinear = &weights[0], sublinear
        self.terms.lengths[<int>FM_CHARACTERS] = checked(characters)
        self.terms.lengths[<int>FM_WORDS] = checked(words)
        self.terms.norm, self.terms.verbatim = NORMS[norm], verbatim
        if columns is not None:
            self.take_columns(columns)
        seed = int.from_bytes(os.urandom(4), "little")
        if fm_index_build(&self.terms.index, &keys[0], keys.shape[0], seed):
            raise MemoryError

    def __dealloc__(self):
        fm_index_free(&self.terms.index)

    cdef take_columns(self, columns):
        starts = np.array(columns.starts)
        self.knot_starts, self.knots = starts, columns.knots
        self.scales, self.crossed = columns.scales, columns.crossed
        if (
            not columns.scales.shape == columns.crossed.shape == (len(starts) - 1, FM_CELL_LEVELS)
            or (starts[0], starts[len(starts) - 1]) != (0, len(columns.knots))
            or (starts[1:] < starts[:len(starts) - 1]).any()
        ):
            raise ValueError("the columns' knots and scales do not agree")
        self.terms.columns = fm_columns(
            len(starts) - 1, &self.knot_starts[0], &self.knots[0], &self.scales[0, 0],
            &self.crossed[0, 0],
        )

    cdef _Scratch borrow(self):
        """Return scratch for the caller to put back, unless an error has left it unclean."""
        return self.idle.pop() if self.idle else _Scratch(self.weights.shape[0])

    cdef add_each(self, _Scratch scratch, Texts texts, adder add):
        """Return where the entries start that `add` gives for each text."""
        cdef int64_t[::1] starts = np.zeros(texts.count + 1, np.int64)
        cdef Py_ssize_t i
        if self.terms.columns.count:
            texts.check_cells(self.terms.columns.count)
        scratch.bags.n_entries, scratch.bags.reader.kernels = 0, active_kernels()
        with nogil:
            for i in range(texts.count):
                if add(&scratch.bags, &self.terms, texts.row_of(i)):
                    raise MemoryError
                starts[i + 1] = scratch.bags.n_entries
        return starts.base

    def bags(self, Texts texts not None, float dropout=0, float long_text=np.inf, uint64_t seed=0):
        """Return where each text's entries start, their terms' numbers, and their values.

        csrc/grams/bags.h explains the dropout.
        """
        if not (0 <= dropout < 1 and long_text > 0):
            raise ValueError(f"a dropout of {dropout} beyond {long_text} bytes leaves nothing")
        cdef _Scratch scratch = self.borrow()
        scratch.bags.dropout, scratch.bags.long_text, scratch.bags.random = dropout, long_text, seed
        starts = self.add_each(scratch, texts, fm_add_bag)
        ids = taken(&scratch.bags.ids, scratch.bags.n_entries, np.int32)
        values = taken(&scratch.bags.values, scratch.bags.n_entries, np.float32)
        self.idle.append(scratch)
        return starts, ids, values

    def keys_in(self, Texts texts not None):
        """Return the key of each term, known or not, as often as it occurs."""
        cdef _Scratch scratch = self.borrow()
        self.add_each(scratch, texts, fm_add_keys)
        keys = taken(&scratch.bags.ids, scratch.bags.n_entries, np.uint32)
        self.idle.append(scratch)
        return keys


def whole_keys(Texts texts not None, bint as_words):
    """Return the key that each text has as one n-gram, of words or else of characters."""
    cdef _Scratch scratch = _Scratch(0)
    cdef uint32_t[::1] keys = np.empty(texts.count, np.uint32)
    cdef fm_gram_reader *reader = &scratch.bags.reader
    cdef Py_ssize_t i
    reader.kernels = active_kernels()
    with nogil:
        for i in range(texts.count):
            if fm_read_text(reader, texts.text_of(i), texts.size_of(i), False):
                raise MemoryError
            if fm_whole_key(&keys[i], reader, FM_WORDS if as_words else FM_CHARACTERS):
                raise MemoryError
    return np.asarray(keys)


def count_keys(uint32_t[:, :, ::1] buckets not None, const uint32_t[::1] keys not None):
    """Count each key. A bucket is eight keys and their counts; see csrc/grams/counts.h."""
    if not buckets.shape[0] or buckets.shape[1] != 2 or buckets.shape[2] != FM_COUNTED_KEYS:
        raise ValueError("the buckets have the wrong shape")
    with nogil:
        fm_count_keys(
            <fm_count_bucket *>&buckets[0, 0, 0], buckets.shape[0], &keys[0], keys.shape[0]
        )


def count_terms(
    float[:, ::1] counts not None, const int64_t[::1] rows not None,
    const int64_t[::1] bags not None, const int64_t[::1] starts not None,
    const int32_t[::1] terms not None,
):
    """For each i, add 1 to row ``rows[i]`` of the counts at each term of bag ``bags[i]``."""
    cdef Py_ssize_t i, at
    cdef size_t n_terms = counts.shape[1]
    cdef float *row
    if rows.shape[0] != bags.shape[0]:
        raise ValueError("the rows and bags do not agree")
    with nogil:
        for i in range(rows.shape[0]):
            if not (0 <= rows[i] < counts.shape[0] and 0 <= bags[i] < starts.shape[0] - 1):
                raise IndexError("there is no such row or bag")
            if starts[bags[i]] < 0 or starts[bags[i] + 1] > terms.shape[0]:
                raise ValueError("the bags' starts and terms do not agree")
            row = &counts[rows[i], 0]
            for at in range(starts[bags[i]], starts[bags[i] + 1]):
                if <size_t>terms[at] >= n_terms:
                    raise IndexError("there is no such term")
                row[terms[at]] += 1
