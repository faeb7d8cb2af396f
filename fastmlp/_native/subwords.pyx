"""Finds the buckets of words' character n-grams, and adds up their rows."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy


cdef extern from "text/subwords.h" nogil:
    ctypedef struct fm_subword_rule:
        uint32_t min_n, max_n, n_buckets
    size_t fm_subwords(uint32_t *buckets, const uint8_t *word, size_t size, fm_subword_rule)
    const uint32_t FM_FASTTEXT_HASH_START
    uint32_t fm_fasttext_hash_byte(uint32_t hash, uint8_t byte)


def hash_of(bytes subword not None):
    """Return fastText's hash of one subword."""
    cdef uint32_t value = FM_FASTTEXT_HASH_START
    cdef uint8_t byte
    for byte in subword:
        value = fm_fasttext_hash_byte(value, byte)
    return value


def find_buckets(words, uint32_t min_n, uint32_t max_n, uint32_t n_buckets):
    """Return the offsets and members of each word's list of buckets.

    A word is UTF-8 between its "<" and ">", or empty if it is to have none.
    """
    cdef fm_subword_rule rule = fm_subword_rule(min_n, max_n if n_buckets else 0, n_buckets)
    cdef tuple held = tuple(words)
    cdef int64_t[::1] offsets = np.zeros(len(held) + 1, np.int64)
    cdef Py_ssize_t k
    cdef bytes word
    for k, word in enumerate(held):
        offsets[k + 1] = offsets[k] + fm_subwords(NULL, word, len(word), rule)
    cdef uint32_t[::1] buckets = np.empty(offsets[len(held)], np.uint32)
    for k, word in enumerate(held):
        fm_subwords(&buckets[offsets[k]], word, len(word), rule)
    return np.asarray(offsets), np.asarray(buckets)


def sum_rows(matrix, const int64_t[::1] offsets not None, const uint32_t[::1] members not None):
    """Return the sum of each list's rows. A member past the last row counts as zero."""
    if matrix.dtype != np.float32 or not len(offsets):
        raise ValueError("needs float32 rows, and an offset")
    if np.any(np.diff(offsets, prepend=0, append=len(members)) < 0):
        raise ValueError("the offsets do not fit the lists of rows")
    # As bytes, since the rows of a mapped fastText file need not be aligned.
    cdef const uint8_t[:, :] rows = matrix.view(np.uint8)
    cdef float[:, ::1] sums = np.zeros((len(offsets) - 1, matrix.shape[1]), np.float32)
    cdef Py_ssize_t k, i, c, dim = sums.shape[1]
    cdef const uint8_t *row
    cdef float *total
    cdef float value
    with nogil:
        for k in range(sums.shape[0]):
            for i in range(offsets[k], offsets[k + 1]):
                if members[i] < rows.shape[0]:
                    row, total = &rows[members[i], 0], &sums[k, 0]
                    for c in range(dim):
                        memcpy(&value, row + 4 * c, 4)
                        total[c] += value
    return np.asarray(sums)
