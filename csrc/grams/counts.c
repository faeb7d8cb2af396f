#include "grams/counts.h"

#include "compiler.h"

/* Keys ahead whose buckets are fetched, so that memory has time to answer. */
#define AHEAD 24

/* The keys are hashes already, so their top bits choose well enough. */
static inline size_t bucket_of(uint32_t key, size_t n_buckets) { return (size_t)((uint64_t)key * n_buckets >> 32); }

void fm_count_keys(fm_count_bucket *buckets, size_t n_buckets, const uint32_t *keys, size_t count) {
    for (size_t i = 0; i < count; i++) {
        FM_PREFETCH_TO_WRITE(buckets + bucket_of(keys[FM_MIN(i + AHEAD, count - 1)], n_buckets));
        const uint32_t key = keys[i];
        fm_count_bucket *bucket = buckets + bucket_of(key, n_buckets);
        /* No branch for each slot, since where a key lies cannot be predicted. */
        uint32_t found = 0;
#pragma GCC unroll 1
        for (size_t k = 0; k < FM_COUNTED_KEYS; k++) {
            const uint32_t is_here = -(uint32_t)(bucket->keys[k] == key) & -(uint32_t)(bucket->counts[k] != 0);
            bucket->counts[k] -= is_here;
            found |= is_here;
        }
        if (found) continue;
        size_t rarest = 0;
        for (size_t k = 1; k < FM_COUNTED_KEYS; k++) rarest = bucket->counts[k] < bucket->counts[rarest] ? k : rarest;
        bucket->keys[rarest] = key;
        bucket->counts[rarest] = 1;
    }
}
