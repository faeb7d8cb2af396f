/* A thread's own copies of a matrix's most used rows.
 *
 * A row that several cores keep writing spends its time travelling between their caches. So each
 * thread trains a private copy, and after some uses adds its change to the shared row and takes
 * everyone else's. The copies are numbered as further rows of the matrix, so kernels need not know.
 *
 * After many uses, every thread has gone most of the way to the same place, and the sum of their
 * changes would overshoot it. A merge therefore adds only a share of such a change, down to the
 * share that makes the sum a mean. */
#ifndef FM_HOT_ROWS_H
#define FM_HOT_ROWS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    float *matrix, *copies; /* copies: (2 * count), the thread's rows and then their values when last merged */
    size_t dim, stride, copy_stride;
    uint32_t count;  /* rows 0..count-1 have copies */
    uint32_t offset; /* row r's copy has the number r + offset */
    const uint32_t *patience; /* (count + 1): the uses after which each row is merged, then 0 */
    float summed_uses;        /* the most that a change may have taken, and be added in full */
    float least_share;
    uint32_t *uses; /* (count + 1): the last entry takes the uses of all other rows */
    uint32_t *due;  /* (count + 1) */
    uint32_t n_due;
} fm_hot_rows;

/* The row that this thread trains in place of `row`. */
static inline uint32_t fm_own_row(const fm_hot_rows *hot, uint32_t row) {
    return row + (hot->offset & -(uint32_t)(row < hot->count));
}

static inline uint32_t fm_shared_row(const fm_hot_rows *hot, uint32_t own_row) {
    return own_row - (hot->offset & -(uint32_t)(own_row >= hot->offset));
}

/* Counts `each` uses of each row, given as fm_own_row returns it. */
void fm_count_uses(fm_hot_rows *hot, const uint32_t *own_rows, size_t n, uint32_t each);

/* Merges the rows that have been used enough. */
void fm_merge_due(fm_hot_rows *hot);

/* Merges the first n rows, however little they were used. */
void fm_merge_first(fm_hot_rows *hot, uint32_t n);

#endif
