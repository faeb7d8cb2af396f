/* Finds a key's place in a fixed list of keys. Threads share it. */
#ifndef FM_GRAMS_INDEX_H
#define FM_GRAMS_INDEX_H

#include <stddef.h>
#include <stdint.h>

#define FM_BUCKET_KEYS 8

/* One cache line, which is searched whole and so without a branch to mispredict. */
typedef struct {
    uint32_t keys[FM_BUCKET_KEYS];
    uint32_t place_after[FM_BUCKET_KEYS]; /* the place + 1; 0 in an empty slot */
} fm_bucket;

typedef struct {
    fm_bucket *buckets;
    uint32_t n_buckets;
    uint32_t multiplier; /* odd and random, so no keys can be prepared to collide */
    void *memory;
} fm_key_index;

/* Of equal keys, the first is found. Returns 0, or -1 when out of memory. */
int fm_index_build(fm_key_index *index, const uint32_t *keys, uint32_t count, uint32_t seed);

/* Writes the places of the keys that are there, and returns how many. */
size_t fm_index_find(uint32_t *places, const fm_key_index *index, const uint32_t *keys, size_t count);

void fm_index_free(fm_key_index *index);

#endif
