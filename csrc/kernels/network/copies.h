/* Merging a thread's copies of some rows of a matrix; network/copies.h says what they are for. */
#ifndef FM_KERNELS_COPIES_H
#define FM_KERNELS_COPIES_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    float *shared;
    float *own, *base;    /* (count, width): the copies, and their values when last merged */
    const uint32_t *rows; /* (count): the shared row of each copy */
    size_t count, width;
} fm_copied_rows;

/* For each of the n listed copies: shared = own = base = shared + (own - base). */
typedef void (*fm_merge_rows)(const fm_copied_rows *copied, const uint32_t *listed, size_t n);

#endif
