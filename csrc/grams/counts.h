/* Counts keys in fixed memory. A new key takes the place of the rarest of its bucket's. */
#ifndef FM_GRAMS_COUNTS_H
#define FM_GRAMS_COUNTS_H

#include <stddef.h>
#include <stdint.h>

#define FM_COUNTED_KEYS 8

/* One cache line. An empty slot has a count of 0. */
typedef struct {
    uint32_t keys[FM_COUNTED_KEYS], counts[FM_COUNTED_KEYS];
} fm_count_bucket;

void fm_count_keys(fm_count_bucket *buckets, size_t n_buckets, const uint32_t *keys, size_t count);

#endif
