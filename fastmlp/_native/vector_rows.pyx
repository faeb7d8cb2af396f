"""Parses blocks of a vector file."""

import numpy as np

from libc.stdint cimport uint8_t, uint32_t


cdef extern from "files/vector_rows.h" nogil:
    ctypedef struct fm_vector_rows:
        size_t dim, most_rows
        float *numbers
        uint8_t *keys
        uint32_t *lines
        size_t n_rows, key_bytes, n_lines, used
    void fm_read_text_rows(fm_vector_rows *rows, const uint8_t *text, size_t size)
    void fm_read_binary_rows(fm_vector_rows *rows, const uint8_t *data, size_t size)


cdef class Rows:
    """The rows that a block begins with, up to a limit (see csrc/files/vector_rows.h)."""

    cdef readonly object keys, numbers, lines
    cdef readonly size_t n_lines, used

    def __cinit__(self, bytes block not None, size_t dim, bint binary, size_t limit):
        cdef const uint8_t *data = block
        cdef size_t size = len(block)
        if not (0 < dim < 1 << 30 and size < 1 << 31 and (binary or block.endswith(b"\n"))):
            raise ValueError("needs a dimension, and text that ends in a line feed")
        # One more than can fit, for a line that turns out to be too short.
        cdef size_t most_rows = min(limit, size // (dim * (4 if binary else 2) + 1) + 1)
        cdef float[:, ::1] numbers = np.empty((most_rows, dim), np.float32)
        cdef uint8_t[::1] keys = np.empty(size + 1, np.uint8)
        cdef uint32_t[::1] lines = np.empty(most_rows, np.uint32)
        cdef fm_vector_rows rows = fm_vector_rows(
            dim, most_rows, &numbers[0, 0], &keys[0], &lines[0], 0, 0, 0, 0
        )
        with nogil:
            if binary:
                fm_read_binary_rows(&rows, data, size)
            else:
                fm_read_text_rows(&rows, data, size)
        self.keys = (<const char *>rows.keys)[:rows.key_bytes]
        self.numbers = np.asarray(numbers)[:rows.n_rows]
        self.lines = np.asarray(lines)[:0 if binary else rows.n_rows]
        self.n_lines, self.used = rows.n_lines, rows.used
