"""Reads blocks of JSON Lines, and copies their rows with further fields."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t


cdef extern from "files/json_lines.h" nogil:
    enum:
        FM_JSON_MOST_FIELDS
        FM_JSON_DEEPEST
        FM_JSON_GOOD
        FM_JSON_ABSENT
        FM_JSON_RESERVED
        FM_JSON_NOT_TEXT
        FM_JSON_INVALID
    ctypedef struct fm_buffer:
        void *data
    void *fm_reserve(fm_buffer *buffer, size_t size)
    void fm_release(fm_buffer *buffer)
    ctypedef struct fm_json_name:
        const uint8_t *bytes
        size_t size
    ctypedef struct fm_json_field:
        const fm_json_name *keys
        size_t n_keys
    ctypedef struct fm_json_query:
        const fm_json_field *fields
        size_t n_fields
        const fm_json_name *reserved
        size_t n_reserved
    ctypedef struct fm_json_row:
        int64_t start, end, state
    ctypedef struct fm_json_rows:
        uint8_t *texts
        fm_buffer rows
        size_t n_rows, n_lines
    int fm_json_read_rows(fm_json_rows *, const fm_json_query *, const uint8_t *block, size_t size)
    uint8_t *fm_json_copy_row(
        uint8_t *out, const uint8_t *block, const fm_json_row *, const uint8_t *members, size_t size
    )


GOOD, ABSENT, RESERVED = FM_JSON_GOOD, FM_JSON_ABSENT, FM_JSON_RESERVED
NOT_TEXT, INVALID = FM_JSON_NOT_TEXT, FM_JSON_INVALID
DEEPEST = FM_JSON_DEEPEST


cdef class Query:
    """The fields that make a text, each as its keys, and the names that a row should not have."""

    cdef fm_json_query query
    cdef fm_json_field fields[FM_JSON_MOST_FIELDS]
    cdef fm_buffer names
    cdef list encoded  # what the names point into

    def __cinit__(self, list fields not None, list reserved not None):
        fields = [tuple(keys) for keys in fields]
        if not (0 < len(fields) <= FM_JSON_MOST_FIELDS and all(fields)):
            raise ValueError(f"a text is joined from 1 to {FM_JSON_MOST_FIELDS} fields")
        listed = [key for keys in fields for key in keys]
        self.encoded = [str.encode(key, "utf-8", "surrogatepass") for key in listed + reserved]
        cdef size_t n, size = len(self.encoded) * sizeof(fm_json_name)
        cdef fm_json_name *names = <fm_json_name *>fm_reserve(&self.names, size)
        if not names:
            raise MemoryError
        cdef bytes name
        for n, name in enumerate(self.encoded):
            names[n] = fm_json_name(name, len(name))
        for n, keys in enumerate(fields):
            self.fields[n] = fm_json_field(names, len(keys))
            names += self.fields[n].n_keys
        self.query.fields, self.query.n_fields = &self.fields[0], len(fields)
        self.query.reserved, self.query.n_reserved = names, len(self.encoded) - len(listed)

    def __dealloc__(self):
        fm_release(&self.names)


cdef class Rows:
    """The rows of a block of whole lines (see csrc/files/json_lines.h).

    Row i's text is ``texts[starts[i]:starts[i + 1]]``. It is on the line `lines[i]`, from 0.
    """

    cdef readonly object texts, starts, lines, states
    cdef readonly size_t n_lines
    cdef bytes block
    cdef fm_json_rows found

    def __cinit__(self, bytes block not None, Query query not None):
        if not block.endswith(b"\n"):
            raise ValueError("a block ends in a line feed")
        cdef const uint8_t *data = block
        cdef size_t size = len(block)
        cdef uint8_t[::1] texts = np.empty(size * query.query.n_fields, np.uint8)
        cdef int failed
        self.block, self.found.texts = block, &texts[0]
        with nogil:
            failed = fm_json_read_rows(&self.found, &query.query, data, size)
        if failed:
            raise MemoryError
        size = self.found.n_rows * sizeof(fm_json_row)
        copied = (<const char *>self.found.rows.data)[:size] if size else b""
        _, _, ends, self.lines, self.states = np.frombuffer(copied, np.int64).reshape(-1, 5).T
        self.texts, self.starts, self.n_lines = texts.base, np.append(0, ends), self.found.n_lines

    def __dealloc__(self):
        fm_release(&self.found.rows)

    cdef const fm_json_row *row(self, int64_t n) except NULL nogil:
        if n < 0 or <size_t>n >= self.found.n_rows:
            with gil:
                raise IndexError("there is no such row")
        return <const fm_json_row *>self.found.rows.data + n

    def written(self, int64_t n):
        """Return a row as the block has it."""
        cdef const fm_json_row *row = self.row(n)
        return self.block[row.start:row.end]

    def copied(self, chosen not None, bytes members not None):
        """Return the chosen rows as lines. Each gets a line of `members`, such as ``"a": 1``."""
        cdef const int64_t[::1] numbers = np.array(chosen, np.int64)
        cdef const int64_t[::1] ends = np.flatnonzero(np.frombuffer(members, np.uint8) == 10)
        cdef Py_ssize_t i, start = 0, size = len(members)
        cdef const fm_json_row *row
        if ends.shape[0] != numbers.shape[0]:
            raise ValueError("each row needs a line of members")
        for i in range(numbers.shape[0]):
            row = self.row(numbers[i])
            if row.state == FM_JSON_INVALID:
                raise ValueError("an invalid row cannot be copied")
            size += row.end - row.start + 3
        cdef uint8_t[::1] lines = np.empty(size + 1, np.uint8)
        cdef uint8_t *out = &lines[0]
        cdef const uint8_t *block = self.block
        cdef const uint8_t *added = members
        with nogil:
            for i in range(numbers.shape[0]):
                row = self.row(numbers[i])
                out = fm_json_copy_row(out, block, row, added + start, ends[i] - start)
                start = ends[i] + 1
        return lines.base[:out - &lines[0]].data
