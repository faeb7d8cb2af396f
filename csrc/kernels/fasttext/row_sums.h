/* Sums and dot products of a table's rows, as a fastText model needs them. */
#ifndef FM_KERNELS_ROW_SUMS_H
#define FM_KERNELS_ROW_SUMS_H

#include <stddef.h>
#include <stdint.h>

/* Without `codes`, `values` are rows of `dim` floats, and need no alignment, so a file can be mapped.
 * With them, `values` are 256 rows of centroids, and column j of row i is
 * norms[i] * values[codes[i][j / part_width]][j]. */
typedef struct {
    const void *values;
    size_t dim;
    const uint8_t *codes;
    const float *norms;
    size_t part_width;
} fm_row_table;

typedef struct {
    /* Writes the sum of the listed rows. */
    void (*sum)(float *out, const fm_row_table *table, const uint32_t *rows, size_t count);
    /* Writes each row's product with `vector`. All are `stride` long, which is whole cache lines. */
    void (*dots)(float *out, const float *rows, size_t count, const float *vector, size_t stride);
} fm_row_kernels;

#endif
