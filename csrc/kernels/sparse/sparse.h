/* Products of a CSR matrix. Dense matrices are row-major, of the same type as its values. */
#ifndef FM_KERNELS_SPARSE_H
#define FM_KERNELS_SPARSE_H

#include <stddef.h>
#include <stdint.h>

/* A row's columns may come in any order, and may repeat. The kernels trust a matrix that has
 * passed csr_is_valid. */
typedef struct {
    size_t n_rows, n_columns, n_values;
    const int64_t *starts; /* (n_rows + 1): row i is at starts[i] .. starts[i+1]-1 */
    const void *columns;   /* int64 if `wide`, else int32 */
    const void *values;
    int wide;
} fm_csr;

typedef struct {
    /* out (n_rows, width) = matrix . dense (n_columns, width) */
    void (*multiply)(void *out, const fm_csr *matrix, const void *dense, size_t width);

    /* out (n_columns, width) += matrix^T . dense (n_rows, width), in rows first..last-1 of `out`
     * only, so that threads can share it. */
    void (*add_transposed)(void *out, const fm_csr *matrix, const void *dense, size_t width,
                           size_t first, size_t last);

    /* The same two at a width of 1, where a pass to check the matrix would cost half as much again.
     * They check the indices as they go, and return 0 if the matrix is broken. */
    int (*multiply_vector)(void *out, const fm_csr *matrix, const void *vector);
    int (*add_transposed_vector)(void *out, const fm_csr *matrix, const void *vector);

    /* The k largest entries in each row of queries . index, largest first, ties by column, as
     * (n_rows, k) columns and scores. A place that only NaN could fill gets the column -1.
     * `sums` is index->n_columns zeros, and is left so. */
    void (*top_k)(int64_t *columns, void *scores, size_t k, const fm_csr *queries,
                  const fm_csr *index, void *sums);
} fm_sparse_kernels;

#endif
