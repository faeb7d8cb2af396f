"""Drives the solver of linear models, and scores rows with sparse weights."""

import numpy as np

from fastmlp._util.memory import aligned_zeros

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from .buffers cimport address
from .dispatch cimport active_kernels


cdef extern from "kernels/kernels.h" nogil:
    enum: FM_LANES
    ctypedef struct fm_linear_rows:
        const int64_t *starts
        const int32_t *terms
        const float *values
    ctypedef struct fm_linear_problem:
        fm_linear_rows rows
        const float *squares
        const float *targets
        const float *costs
        float *duals
        float *weights
        float *bias
        int hinge
    ctypedef struct fm_sparse_weights:
        const uint32_t *starts
        const uint32_t *entries
        const int32_t *row_numbers
        const uint8_t *full_rows
        const float *scales
        const float *bias
        size_t n_outputs, stride
    ctypedef struct fm_linear_kernels:
        size_t (*sweep)(const fm_linear_problem *, int32_t *, size_t, double *) noexcept nogil
        void (*score)(float *, const fm_linear_problem *, const int32_t *, size_t) noexcept nogil
        void (*add_scores)(
            float *, const fm_sparse_weights *, fm_linear_rows, size_t, float *
        ) noexcept nogil
    ctypedef struct kernel_table "fm_kernels":
        fm_linear_kernels linear

cdef extern from "train/random.h" nogil:
    uint64_t fm_random(uint64_t *state)
    uint32_t fm_below(uint64_t bits, uint32_t n)

LANES = FM_LANES


cdef fm_linear_rows checked_rows(starts, terms, values, size_t n_terms) except *:
    """Return where the rows are, if they lie within their arrays and have only these terms."""
    cdef Py_ssize_t n_rows = len(starts) - 1, size = len(terms), i
    cdef fm_linear_rows rows
    rows.starts = <int64_t *>address(starts, np.int64, (n_rows + 1,))
    rows.terms = <int32_t *>address(terms, np.int32, (size,))
    rows.values = <float *>address(values, np.float32, (size,))
    cdef bint is_wrong = (
        not 0 <= n_rows <= INT32_MAX or rows.starts[0] or rows.starts[n_rows] != size
    )
    cdef uint32_t largest = 0
    with nogil:
        for i in range(n_rows):
            is_wrong |= rows.starts[i] > rows.starts[i + 1]
        for i in range(size):
            largest = max(largest, <uint32_t>rows.terms[i])
    if is_wrong:
        raise ValueError("the rows' starts must rise from 0 to the number of entries")
    if size and (largest >= n_terms or largest > INT32_MAX):
        raise ValueError(f"a row has a term outside 0 to {n_terms - 1}")
    return rows


@cython.final
cdef class Rows:
    """Sparse rows, which any number of solvers may share. No row may have a term twice."""

    cdef fm_linear_rows rows
    cdef float[::1] sums_of_squares
    cdef readonly size_t n_terms
    cdef tuple arrays

    def __cinit__(self, starts, terms, values, size_t n_terms):
        self.rows = checked_rows(starts, terms, values, n_terms)
        self.arrays, self.n_terms = (starts, terms, values), n_terms
        self.sums_of_squares = np.empty(len(starts) - 1, np.float32)
        cdef Py_ssize_t row
        cdef int64_t p
        cdef double total
        with nogil:
            for row in range(self.sums_of_squares.shape[0]):
                total = 0
                for p in range(self.rows.starts[row], self.rows.starts[row + 1]):
                    total += self.rows.values[p] * self.rows.values[p]
                self.sums_of_squares[row] = <float>total
        if not np.isfinite(self.sums_of_squares).all():
            raise ValueError("a row's values are too large, or are not numbers")

    @property
    def squares(self):
        """Each row's sum of squared values."""
        return np.asarray(self.sums_of_squares)

    def __len__(self):
        return self.sums_of_squares.shape[0]


@cython.final
cdef class Solver:
    """LANES linear models on their way to the optimum that csrc/kernels/sparse/linear.h defines.

    `targets` and `costs` have a row for each of the `rows`, and a column for each lane. Costs may
    be changed in place between sweeps, but a row that begins without any is never visited.
    """

    cdef fm_linear_problem problem
    cdef fm_linear_kernels kernels
    cdef int32_t[::1] order
    cdef size_t n_active
    cdef uint64_t random
    cdef tuple given
    cdef readonly object weights, bias, duals

    def __cinit__(self, Rows rows not None, targets, costs, bint hinge):
        cdef tuple shape = (len(rows), FM_LANES)
        self.given = rows, targets, costs
        self.weights = aligned_zeros((rows.n_terms, FM_LANES))
        self.bias, self.duals = aligned_zeros((FM_LANES,)), aligned_zeros(shape)
        self.problem.rows, self.problem.squares = rows.rows, &rows.sums_of_squares[0]
        self.problem.targets = <float *>address(targets, np.float32, shape)
        self.problem.costs = <float *>address(costs, np.float32, shape)
        self.problem.duals = <float *>address(self.duals, np.float32, shape, True)
        self.problem.weights = <float *>address(self.weights, np.float32, self.weights.shape, True)
        self.problem.bias = <float *>address(self.bias, np.float32, (FM_LANES,), True)
        self.problem.hinge = hinge
        self.kernels = (<const kernel_table *>active_kernels()).linear
        self.order = np.flatnonzero(costs.any(axis=1)).astype(np.int32)

    def sweep(self, bint every_row):
        """Step on every row, or only on those with a dual other than 0, in a random order.

        Returns the rise of each lane's dual objective.
        """
        cdef double[::1] gains = np.zeros(FM_LANES)
        cdef size_t count = <size_t>self.order.shape[0] if every_row else self.n_active, i, other
        cdef int32_t *order = &self.order[0]
        with nogil:
            for i in range(1, count):
                other = fm_below(fm_random(&self.random), <uint32_t>i + 1)
                order[i], order[other] = order[other], order[i]
            self.n_active = self.kernels.sweep(&self.problem, order, count, &gains[0])
        return np.asarray(gains)

    def scores(self, listed):
        """Return the scores of the listed rows in each lane."""
        cdef size_t count = len(listed)
        cdef const int32_t *numbers = <int32_t *>address(listed, np.int32, (count,))
        if count and not 0 <= listed.min() <= listed.max() < len(self.given[0]):
            raise ValueError("a listed row does not exist")
        cdef float[:, ::1] out = np.empty((count, FM_LANES), np.float32)
        with nogil:
            self.kernels.score(&out[0, 0], &self.problem, numbers, count)
        return np.asarray(out)


@cython.final
cdef class SparseTable:
    """Weights in the form that csrc/kernels/sparse/linear.h describes. Threads may share them."""

    cdef fm_sparse_weights weights
    cdef size_t n_terms
    cdef tuple arrays
    cdef int32_t[::1] row_numbers
    cdef uint8_t[:, ::1] full_rows

    def __cinit__(self, starts, entries, scales, bias):
        self.arrays = starts, entries, scales, bias
        self.weights.starts = <uint32_t *>address(starts, np.uint32, (len(starts),))
        self.weights.entries = <uint32_t *>address(entries, np.uint32, (len(entries),))
        self.weights.scales = <float *>address(scales, np.float32, (len(bias),))
        self.weights.bias = <float *>address(bias, np.float32, (len(bias),))
        last = len(starts) - 1
        if last < 0 or starts[last] != len(entries) or (starts[1:] < starts[:last]).any():
            raise ValueError("the terms' starts must rise to the number of weights")
        if len(entries) and entries.max() >> 8 >= len(bias):
            raise ValueError("a weight is for an output that does not exist")
        self.n_terms, self.weights.n_outputs = last, len(bias)
        self.weights.stride = (len(bias) + FM_LANES - 1) // FM_LANES * FM_LANES
        # These rows take at most twice the memory of their entries.
        self.fill_rows(np.diff(starts) >= self.weights.stride // 8)

    cdef fill_rows(self, is_full):
        """Spread the marked terms' entries into full rows."""
        self.row_numbers = np.where(is_full, is_full.cumsum() - 1, -1).astype(np.int32)
        self.full_rows = np.full((is_full.sum(), self.weights.stride), 128, np.uint8)
        self.weights.row_numbers = &self.row_numbers[0]
        self.weights.full_rows = &self.full_rows[0, 0]
        cdef size_t term, place
        cdef uint32_t entry
        for term in range(self.n_terms):
            if self.row_numbers[term] >= 0:
                for place in range(self.weights.starts[term], self.weights.starts[term + 1]):
                    entry = self.weights.entries[place]
                    self.full_rows[self.row_numbers[term], entry >> 8] = <uint8_t>(entry + 128)

    def add_scores(self, out, starts, terms, values):
        """Add the scores of sparse rows to `out`, which has a column for each output."""
        cdef fm_linear_rows rows = checked_rows(starts, terms, values, self.n_terms)
        cdef size_t n_rows = len(starts) - 1
        cdef float *to = <float *>address(out, np.float32, (n_rows, self.weights.n_outputs), True)
        cdef float[::1] sums = np.empty(self.weights.stride, np.float32)
        cdef const kernel_table *table = <const kernel_table *>active_kernels()
        with nogil:
            table.linear.add_scores(to, &self.weights, rows, n_rows, &sums[0])
