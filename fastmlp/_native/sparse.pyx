"""Drives the sparse kernels. Every shape and index that reaches them is checked here."""

import numpy as np

from libc.stdint cimport int64_t

from .buffers cimport address
from .dispatch cimport active_kernels


cdef extern from "kernels/kernels.h" nogil:
    ctypedef struct fm_csr:
        size_t n_rows, n_columns, n_values
        const int64_t *starts
        const void *columns
        const void *values
        bint wide
    ctypedef struct fm_sparse_kernels:
        void (*multiply)(void *, const fm_csr *, const void *, size_t) noexcept nogil
        void (*add_transposed)(
            void *, const fm_csr *, const void *, size_t, size_t, size_t
        ) noexcept nogil
        bint (*multiply_vector)(void *, const fm_csr *, const void *) noexcept nogil
        bint (*add_transposed_vector)(void *, const fm_csr *, const void *) noexcept nogil
        void (*top_k)(
            int64_t *, void *, size_t, const fm_csr *, const fm_csr *, void *
        ) noexcept nogil
    ctypedef struct kernel_table "fm_kernels":
        bint (*csr_is_valid)(const fm_csr *) noexcept nogil
        fm_sparse_kernels sparse32, sparse64


cdef class Csr:
    """Rows of a CSR matrix, not copied. Any number of threads may use it.

    Its indices are checked on first use, in the same stretch without the GIL: handing the GIL
    over costs as much as a small product. If they are wrong, `explain` is called to raise.
    """

    cdef object owners, dtype, explain
    cdef bint valid
    cdef const kernel_table *table
    cdef fm_csr matrix
    cdef const fm_sparse_kernels *kernels

    def __cinit__(self, starts, columns, values, size_t n_columns, explain):
        cdef bint wide = columns.itemsize == 8, single = values.itemsize == 4
        if not len(starts):
            raise ValueError("there are no row starts")
        self.owners, self.explain = (starts, columns, values), explain
        self.table = <const kernel_table *>active_kernels()
        self.dtype = np.float32 if single else np.float64
        self.kernels = &self.table.sparse32 if single else &self.table.sparse64
        self.matrix = fm_csr(
            len(starts) - 1,
            n_columns,
            len(values),
            <const int64_t *>address(starts, np.int64, (len(starts),)),
            address(columns, np.int64 if wide else np.int32, (len(values),)),
            address(values, self.dtype, (len(values),)),
            wide,
        )

    cdef int require_valid(self) except -1 nogil:
        if self.valid or self.table.csr_is_valid(&self.matrix):
            self.valid = True
            return 0
        return self.refuse()

    cdef int refuse(self) except -1 with gil:
        self.explain()
        raise ValueError("the matrix is broken")

    def check(self):
        """Check the indices now."""
        with nogil:
            self.require_valid()

    def multiply(self, out, dense):
        """Set out = self @ dense."""
        cdef size_t width = dense.shape[1]
        cdef void *source = address(dense, self.dtype, (self.matrix.n_columns, width))
        cdef void *target = address(out, self.dtype, (self.matrix.n_rows, width), True)
        with nogil:
            if width != 1:
                self.require_valid()
                self.kernels.multiply(target, &self.matrix, source, width)
            elif not self.kernels.multiply_vector(target, &self.matrix, source):
                self.refuse()

    def add_transposed(self, out, dense, size_t first, size_t last):
        """Add rows first..last-1 of self.T @ dense to the same rows of out."""
        cdef size_t width = dense.shape[1]
        cdef void *source = address(dense, self.dtype, (self.matrix.n_rows, width))
        cdef void *target = address(out, self.dtype, (self.matrix.n_columns, width), True)
        with nogil:
            if width != 1 or first or last < self.matrix.n_columns:
                self.require_valid()
                self.kernels.add_transposed(target, &self.matrix, source, width, first, last)
            elif not self.kernels.add_transposed_vector(target, &self.matrix, source):
                self.refuse()

    def top_k(self, columns, scores, Csr index not None, sums):
        """Write the largest entries in each row of self @ index. `sums` is zeros, and stays so."""
        cdef size_t k = columns.shape[1]
        if index.dtype is not self.dtype or index.matrix.n_rows != self.matrix.n_columns or not k:
            raise ValueError("the matrices do not fit each other")
        cdef void *best = address(columns, np.int64, (self.matrix.n_rows, k), True)
        cdef void *values = address(scores, self.dtype, (self.matrix.n_rows, k), True)
        cdef void *scratch = address(sums, self.dtype, (index.matrix.n_columns,), True)
        with nogil:
            self.require_valid()
            index.require_valid()
            self.kernels.top_k(<int64_t *>best, values, k, &self.matrix, &index.matrix, scratch)
