"""The two steps of k-means. Points are given as `columns`, with a row for each coordinate."""

import numpy as np

from libc.stdint cimport uint8_t

from .dispatch cimport active_kernels


cdef extern from "kernels/kernels.h" nogil:
    ctypedef struct fm_centroid_search:
        const float *columns
        size_t n_points, width
        const float *centroids
        size_t n_centroids, stride
    ctypedef struct kernel_table "fm_kernels":
        void (*nearest_centroids)(uint8_t *, float *, const fm_centroid_search *) noexcept nogil


def nearest(
    const float[:, ::1] columns not None, const float[:, ::1] centroids not None, size_t width
):
    """Return each point's nearest centroid, and the squared distance to it.

    Every `width` coordinates are a part that is searched by itself, and has a row in both results.
    """
    cdef size_t dim = columns.shape[0], count = columns.shape[1], part, first
    if not (0 < width <= dim == <size_t>centroids.shape[1] and 0 < centroids.shape[0] <= 256):
        raise ValueError("needs 1 to 256 centroids, as wide as the points and no less than a part")
    cdef size_t n_parts = (dim + width - 1) // width
    cdef uint8_t[:, ::1] codes = np.empty((n_parts, count), np.uint8)
    cdef float[:, ::1] distances = np.empty((n_parts, count), np.float32)
    cdef const kernel_table *table = <const kernel_table *>active_kernels()
    cdef fm_centroid_search search
    search.n_points, search.n_centroids, search.stride = count, centroids.shape[0], dim
    with nogil:
        for part in range(n_parts if count else 0):
            first = part * width
            search.columns, search.centroids = &columns[first, 0], &centroids[0, first]
            search.width = min(width, dim - first)
            table.nearest_centroids(&codes[part, 0], &distances[part, 0], &search)
    return np.asarray(codes), np.asarray(distances)


def totals(const float[:, ::1] columns not None, const uint8_t[::1] codes not None):
    """Return the sum of the points that have each of the 256 codes, and how many they are."""
    if codes.shape[0] != columns.shape[1]:
        raise ValueError("needs a code for each point")
    cdef double[:, ::1] sums = np.zeros((256, columns.shape[0]))
    cdef double[::1] counts = np.zeros(256)
    cdef Py_ssize_t i, c
    with nogil:
        for i in range(codes.shape[0]):
            counts[codes[i]] += 1
            for c in range(columns.shape[0]):
                sums[codes[i], c] += columns[c, i]
    return np.asarray(sums), np.asarray(counts)
