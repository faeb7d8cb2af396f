"""Drives the kernels for long float32 vectors. Each call works on one part of all its vectors."""

import numpy as np

from libc.stdint cimport uintptr_t

from .buffers cimport address
from .dispatch cimport active_kernels


cdef extern from "kernels/kernels.h" nogil:
    ctypedef struct fm_vectors:
        const float *const *each
        size_t count
    ctypedef struct fm_long_vector_kernels:
        void (*add_dots)(double *, fm_vectors, fm_vectors, size_t) noexcept nogil
        void (*weighted_sum)(float *, const double *, fm_vectors, size_t) noexcept nogil
    ctypedef struct kernel_table "fm_kernels":
        fm_long_vector_kernels long_vectors


cdef uintptr_t[::1] addresses(tuple vectors, size_t length, size_t first, size_t last):
    """Return where the part begins in each vector."""
    cdef uintptr_t[::1] starts = np.empty(len(vectors), np.uintp)
    if not (vectors and first <= last <= length):
        raise ValueError("there are no vectors, or the part is outside them")
    for i, vector in enumerate(vectors):
        starts[i] = <uintptr_t>(<float *>address(vector, np.float32, (length,)) + first)
    return starts


cdef fm_vectors listed(uintptr_t[::1] starts) noexcept nogil:
    return fm_vectors(<const float *const *>&starts[0], starts.shape[0])


def dots(tuple left not None, tuple right not None, size_t first, size_t last):
    """Return each left vector's dot product with each right one, over elements first..last-1."""
    cdef size_t length = len(left[0]) if left else 0
    cdef uintptr_t[::1] a = addresses(left, length, first, last)
    cdef uintptr_t[::1] b = addresses(right, length, first, last)
    cdef double[:, ::1] out = np.zeros((len(left), len(right)))
    cdef const kernel_table *table = <const kernel_table *>active_kernels()
    with nogil:
        table.long_vectors.add_dots(&out[0, 0], listed(a), listed(b), last - first)
    return np.asarray(out)


def weighted_sum(out, weights, tuple terms not None, size_t first, size_t last):
    """Set out[first:last] to the sum of each weight times that part of its term."""
    cdef size_t length = len(out)
    cdef uintptr_t[::1] starts = addresses(terms, length, first, last)
    cdef float *target = <float *>address(out, np.float32, (length,), True)
    cdef double *factors = <double *>address(weights, np.float64, (len(terms),))
    cdef const kernel_table *table = <const kernel_table *>active_kernels()
    with nogil:
        table.long_vectors.weighted_sum(target + first, factors, listed(starts), last - first)
