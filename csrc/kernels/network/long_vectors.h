/* Sums and products of vectors as long as all of a network's weights, for L-BFGS. They are stored as
 * floats, which halves the memory traffic, and computed in doubles. */
#ifndef FM_KERNELS_LONG_VECTORS_H
#define FM_KERNELS_LONG_VECTORS_H

#include <stddef.h>

typedef struct {
    const float *const *each;
    size_t count;
} fm_vectors;

typedef struct {
    /* out (left.count, right.count) += each left vector . each right one */
    void (*add_dots)(double *out, fm_vectors left, fm_vectors right, size_t length);
    /* out = the sum of each weight times its vector. `out` may be one of them. */
    void (*weighted_sum)(float *out, const double *weights, fm_vectors terms, size_t length);
} fm_long_vector_kernels;

#endif
