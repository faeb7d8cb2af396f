"""Drives the kernels that merge replicas. Each operand is a matrix and the numbers of its rows.

Changes travel between ranks as records, which csrc/kernels/word2vec/replicas.h lays out. They are
held in a bytearray, which is quicker to pickle than an array.
"""

import numpy as np

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.stdint cimport uint8_t, uint32_t

from .dispatch cimport active_kernels


cdef extern from "kernels/kernels.h" nogil:
    ctypedef struct fm_rows "fm_chosen_rows":
        float *matrix
        size_t stride
        const uint32_t *rows
    ctypedef struct fm_records:
        const uint8_t *next
        size_t left
    size_t fm_record_size(size_t dim)
    ctypedef struct fm_replica_kernels:
        void (*combine)(fm_rows, fm_rows, fm_rows, const float *, size_t, size_t) noexcept nogil
        void (*add)(fm_rows, fm_rows, fm_rows, fm_rows, size_t, size_t) noexcept nogil
        size_t (*pack)(uint8_t *, fm_rows, fm_rows, float *, size_t, size_t) noexcept nogil
        size_t (*join)(
            uint8_t *, fm_records *, size_t, const float *, float *, size_t, size_t
        ) noexcept nogil
        void (*unpack)(fm_rows, fm_rows, fm_records, fm_records, size_t, size_t) noexcept nogil
    ctypedef struct replica_kernels "fm_kernels":
        fm_replica_kernels replicas


cdef fm_rows chosen(operand, size_t n, size_t dim) except *:
    if operand is None:
        return fm_rows(NULL, 0, NULL)
    cdef float[:, ::1] matrix = operand[0]
    cdef const uint32_t[::1] rows = operand[1]
    cdef uint32_t last = 0
    cdef size_t i
    for i in range(<size_t>rows.shape[0]):
        last = max(last, rows[i])
    if <size_t>rows.shape[0] != n or <size_t>matrix.shape[1] < dim or n and last >= matrix.shape[0]:
        raise ValueError("the rows do not fit their matrix, or each other")
    return fm_rows(&matrix[0, 0], matrix.shape[1], &rows[0])


cdef size_t record_size(size_t dim) except 0:
    if not 0 < dim < 1 << 30:
        raise ValueError(f"a record cannot hold {dim} numbers")
    return fm_record_size(dim)


cdef fm_records listed(const uint8_t[::1] records, size_t dim) except *:
    if records is None:
        return fm_records(NULL, 0)
    if records.shape[0] % record_size(dim):
        raise ValueError("the records do not fit their rows")
    return fm_records(&records[0], records.shape[0] // record_size(dim))


def combine(
    size_t dim,
    const float[::1] damping not None,
    tuple totals not None,
    tuple values not None,
    tuple bases=None,
):
    """Join each of ``values - bases`` to its total, by Adasum with that row's damping."""
    cdef size_t n = damping.shape[0]
    cdef fm_rows a = chosen(totals, n, dim), b = chosen(values, n, dim), c = chosen(bases, n, dim)
    with nogil:
        (<const replica_kernels *>active_kernels()).replicas.combine(a, b, c, &damping[0], n, dim)


def assign(
    size_t dim, tuple out not None, tuple values not None, tuple changes=None, tuple less=None
):
    """Set rows to ``values + (changes - less)``."""
    cdef size_t n = len(out[1])
    cdef fm_rows a = chosen(out, n, dim), b = chosen(values, n, dim)
    cdef fm_rows c = chosen(changes, n, dim), d = chosen(less, n, dim)
    with nogil:
        (<const replica_kernels *>active_kernels()).replicas.add(a, b, c, d, n, dim)


def pack(size_t dim, tuple values not None, tuple bases not None, float[::1] scales not None):
    """Return records of ``values - bases``, rounded to 8 bits, for the rows that have changed.

    `scales` remembers the latest record's scale for each row of the bases. A row waits until its
    change exceeds that, so that what was rounded off is not sent alone.
    """
    cdef size_t count, i, n = len(values[1])
    cdef fm_rows a = chosen(values, n, dim), b = chosen(bases, n, dim)
    for i in range(n):
        if b.rows[i] >= <size_t>scales.shape[0]:
            raise ValueError("the scales do not fit the rows")
    cdef bytearray records = PyByteArray_FromStringAndSize(NULL, n * record_size(dim))
    cdef uint8_t *out = records
    with nogil:
        count = (<const replica_kernels *>active_kernels()).replicas.pack(
            out, a, b, &scales[0], n, dim
        )
    del records[count * record_size(dim):]
    return records


def join(size_t dim, const float[::1] damping not None, tuple lists not None):
    """Return one list of records for several, joined by Adasum with each place's damping."""
    cdef size_t count, k, n = damping.shape[0], n_lists = len(lists)
    cdef bytearray records = PyByteArray_FromStringAndSize(NULL, n * record_size(dim))
    cdef uint8_t *out = records
    cdef float[::1] scratch = np.empty(2 * dim, np.float32)
    cdef uint8_t[::1] memory = np.empty(n_lists * sizeof(fm_records), np.uint8)
    cdef fm_records *cursors = <fm_records *>&memory[0]
    for k in range(n_lists):
        cursors[k] = listed(lists[k], dim)
    with nogil:
        count = (<const replica_kernels *>active_kernels()).replicas.join(
            out, cursors, n_lists, &damping[0], &scratch[0], n, dim
        )
    del records[count * record_size(dim):]
    return records


def unpack(size_t dim, tuple values not None, joined, own=None, tuple bases=None):
    """Add the `joined` records to `bases`, and what they have beyond one's `own` to `values`."""
    cdef size_t n = len(values[1])
    cdef fm_rows a = chosen(values, n, dim), b = chosen(bases, n, dim)
    cdef fm_records c = listed(joined, dim), d = listed(own, dim)
    with nogil:
        (<const replica_kernels *>active_kernels()).replicas.unpack(a, b, c, d, n, dim)
