"""Drives the network's fast path for bags. Every shape and index that reaches it is checked."""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t

from .buffers cimport address
from .dispatch cimport active_kernels, fm_kernels
from .network cimport FM_LINE_FLOATS, fm_copied_rows


cdef extern from "bags/steps.h" nogil:
    enum:
        FM_BAG_GROUP, FM_SOFTMAX, FM_SIGMOID, FM_TREE, FM_NEGATIVES
    ctypedef struct fm_alias:
        pass
    void fm_alias_build(fm_alias *cells, double *weights, uint32_t *stacks, uint32_t n)
    ctypedef struct fm_bags:
        const int64_t *starts
        const int32_t *ids
    ctypedef struct fm_bag_buffers:
        size_t dim, stride, score_stride
        float *hidden
        float *damping
        float *change
        float *scores
        float *targets
    ctypedef struct fm_bag_network:
        float *table
        float *outputs
        size_t n_outputs, group, n_negatives, n_listed, first_copied
        int head
        fm_bag_buffers buffers
        const uint32_t *parents
        const fm_alias *noise
        uint32_t *listed
        float **listed_rows
        fm_copied_rows copied
        float least_error, most_drift
        float *drift
        uint32_t *due
    ctypedef struct fm_bag_rates:
        double rate, change
        size_t interval, phase
    double fm_train_bags(
        const fm_kernels *, fm_bag_network *, fm_bags inputs, fm_bags labels, const int64_t *order,
        size_t n, fm_bag_rates rates, uint64_t seed
    )


cdef extern from "fasttext/labels.h" nogil:
    void fm_ft_build_tree(uint32_t *children, uint64_t *weights, uint32_t n)


GROUP = FM_BAG_GROUP
cdef dict HEADS = {
    "softmax": FM_SOFTMAX, "sigmoid": FM_SIGMOID, "tree": FM_TREE, "negatives": FM_NEGATIVES
}


cdef size_t whole_lines(size_t floats) noexcept:
    return (floats + FM_LINE_FLOATS - 1) // FM_LINE_FLOATS * FM_LINE_FLOATS


cdef fm_bags lists_of(entries) except *:
    starts, ids, values = entries
    if starts is None or values is not None:
        raise ValueError("a bag is a list of rows, with no values")
    return fm_bags(
        <int64_t *>address(starts, np.int64, starts.shape),
        <int32_t *>address(ids, np.int32, ids.shape),
    )


cdef class BagRunner:
    """One thread's view of a network with `label_rows`: shared parameters, and buffers of its own.

    It takes `group` examples at a time, which is 1 or, if the head scores all outputs, GROUP. It
    trains copies of the outputs in the range `copied`. csrc/bags/steps.h describes the rest.
    """

    cdef fm_bag_network net
    cdef const fm_kernels *kernels
    cdef list kept  # the arrays that `net` points to
    cdef size_t n_rows
    cdef bint busy

    def __cinit__(
        self, design, parameters, size_t group=1, copied=range(0), float most_drift=0,
        float least_error=0
    ):
        (table,), counts = design.lookups, design.label_rows.counts
        cdef size_t n = len(counts), dim = table.width, stride = whole_lines(dim)
        self.kernels, self.n_rows = active_kernels(), table.n_rows
        self.net.head = HEADS[design.head]
        cdef bint scores_all = self.net.head in (FM_SOFTMAX, FM_SIGMOID)
        cdef bint group_fits = group == 1 or (scores_all and group == FM_BAG_GROUP)
        if not (0 < 2 * n <= <size_t>INT32_MAX and dim and group_fits):
            raise ValueError("the labels, the width or the group do not suit a bag")
        self.kept = [parameters[table.name], parameters["outputs"]]
        self.net.table = <float *>address(self.kept[0], np.float32, (table.n_rows, dim), True)
        self.net.outputs = <float *>address(self.kept[1], np.float32, (n, stride), True)
        self.net.n_outputs, self.net.group, self.net.least_error = n, group, least_error
        cdef size_t n_scores = n
        if self.net.head == FM_TREE:
            self.build_tree(counts)
        if self.net.head == FM_NEGATIVES:
            n_scores = 1 + self.build_noise(counts, design.label_rows.n_negatives)
        if not scores_all:
            self.net.listed = <uint32_t *>self.zeros(n_scores, sizeof(uint32_t))
            self.net.listed_rows = <float **>self.zeros(n_scores, sizeof(float *))
        cdef fm_bag_buffers *buffers = &self.net.buffers
        buffers.dim, buffers.stride, buffers.score_stride = dim, stride, whole_lines(n_scores)
        buffers.hidden = <float *>self.zeros(group * stride, sizeof(float))
        buffers.damping = <float *>self.zeros(group, sizeof(float))
        buffers.change = <float *>self.zeros(group * stride, sizeof(float))
        buffers.scores = <float *>self.zeros(group * buffers.score_stride, sizeof(float))
        buffers.targets = <float *>self.zeros(buffers.score_stride, sizeof(float))
        if copied:
            if copied != range(n)[copied.start:copied.stop] or (scores_all and copied != range(n)):
                raise ValueError("the copied rows do not fit the outputs")
            self.make_copies(copied.start, len(copied), most_drift)

    cdef void *zeros(self, size_t count, size_t size) except NULL:
        """Return memory on cache lines that nothing else shares."""
        block = np.zeros(<object>count * size + 128, np.uint8)
        self.kept.append(block)
        cdef char *start = <char *>address(block, np.uint8, block.shape, True)
        return start + (64 - <size_t>start % 64)

    cdef int build_tree(self, counts) except -1:
        cdef size_t n = self.net.n_outputs, k
        cdef uint64_t[::1] weights = np.tile(counts, 2).astype(np.uint64)
        cdef uint32_t[::1] children = np.zeros(2 * n, np.uint32)
        cdef uint32_t *parents = <uint32_t *>self.zeros(2 * n, sizeof(uint32_t))
        fm_ft_build_tree(&children[0], &weights[0], n)
        for k in range(2 * n - 2):
            parents[children[k]] = 2 * n + k
        self.net.parents = parents
        return 0

    cdef Py_ssize_t build_noise(self, counts, int32_t n_negatives) except -1:
        """Draw negatives by the square root of their counts, as fastText does. Return how many."""
        if n_negatives < 0:
            raise ValueError("the number of negatives must not be negative")
        roots = np.sqrt(np.maximum(counts, 1), dtype=np.float64)
        cdef double[::1] weights = roots / roots.mean()
        cdef uint32_t[::1] stacks = np.zeros(len(roots), np.uint32)
        cdef fm_alias *cells = <fm_alias *>self.zeros(len(roots), sizeof(fm_alias))
        fm_alias_build(cells, &weights[0], &stacks[0], len(roots))
        self.net.noise, self.net.n_negatives = cells, n_negatives
        return n_negatives

    cdef int make_copies(self, size_t first, size_t count, float most_drift) except -1:
        cdef size_t stride = self.net.buffers.stride, k
        cdef uint32_t *rows = <uint32_t *>self.zeros(count, sizeof(uint32_t))
        cdef float *own = <float *>self.zeros(2 * count * stride, sizeof(float))
        for k in range(count):
            rows[k] = first + k
        self.net.copied = fm_copied_rows(
            self.net.outputs, own, own + count * stride, rows, count, stride
        )
        self.net.first_copied, self.net.most_drift = first, most_drift
        self.net.drift = <float *>self.zeros(count, sizeof(float))
        self.net.due = <uint32_t *>self.zeros(count, sizeof(uint32_t))
        return 0

    def train(
        self, examples, const int64_t[::1] order not None, *, double rate=0, double rate_change=0,
        size_t interval=1, size_t phase=0, uint64_t seed=0
    ):
        """Take a step for each listed example, and return the sum of losses; see fm_train_bags.

        The `Examples` have two entries: the bags, and the lists of labels.
        """
        cdef size_t n = order.shape[0], n_examples = examples.n_rows, i
        if [extent[0] for extent in examples.extents] != [1, 1] or not (
            examples.extents[0][1] <= self.n_rows and examples.extents[1][1] <= self.net.n_outputs
        ):
            raise ValueError("the examples do not fit the network")
        cdef fm_bags inputs = lists_of(examples.entries[0]), labels = lists_of(examples.entries[1])
        cdef bint outside = not n
        for i in range(n):
            outside |= <uint64_t>order[i] >= n_examples
        if outside:
            raise ValueError("the rows to use are not among the examples")
        if self.busy:
            raise RuntimeError("a runner serves one thread at a time")
        cdef fm_bag_rates rates = fm_bag_rates(rate, rate_change, interval or 1, phase)
        cdef double loss
        self.busy = True
        with nogil:
            loss = fm_train_bags(self.kernels, &self.net, inputs, labels, &order[0], n, rates, seed)
        self.busy = False
        return loss

    def listed(self):
        """Return the outputs that the last example was scored on, if the head chooses some."""
        return [self.net.listed[k] for k in range(self.net.n_listed)]
