"""Drives the kernels that merge replicas. Each operand is a matrix and the numbers of its rows."""


from libc.stdint cimport uint32_t

from .dispatch cimport active_kernels


cdef extern from "kernels/kernels.h" nogil:
    ctypedef struct fm_rows "fm_chosen_rows":
        float *matrix
        size_t stride
        const uint32_t *rows
    ctypedef struct fm_replica_kernels:
        void (*combine)(fm_rows, fm_rows, fm_rows, const float *, size_t, size_t) noexcept nogil
        void (*add)(fm_rows, fm_rows, fm_rows, fm_rows, size_t, size_t) noexcept nogil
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
