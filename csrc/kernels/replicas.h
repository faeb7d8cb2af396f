/* Merging the changes that replicas made to the same rows. */
#ifndef FM_KERNELS_REPLICAS_H
#define FM_KERNELS_REPLICAS_H

#include <stddef.h>
#include <stdint.h>

/* Some rows of a matrix. */
typedef struct {
    float *matrix;
    size_t stride;
    const uint32_t *rows;
} fm_chosen_rows;

static inline float *fm_chosen_row(fm_chosen_rows chosen, size_t i) {
    return chosen.matrix ? chosen.matrix + chosen.rows[i] * chosen.stride : NULL;
}

typedef struct {
    /* totals = adasum(totals, values - bases, damping), row by row. `bases` may have no matrix. */
    void (*combine)(fm_chosen_rows totals, fm_chosen_rows values, fm_chosen_rows bases,
                    const float *damping, size_t n, size_t dim);
    /* out = a + (b - less), where `b` and `less` may have no matrix. */
    void (*add)(fm_chosen_rows out, fm_chosen_rows a, fm_chosen_rows b, fm_chosen_rows less, size_t n,
                size_t dim);
} fm_replica_kernels;

#endif
