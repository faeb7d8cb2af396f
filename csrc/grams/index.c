#include "grams/index.h"

#include <string.h>

#include "compiler.h"
#include "text/buffer.h"

/* With this many keys to a bucket on average, about one bucket in a hundred is full. */
#define LOAD 3
/* Keys between asking for a bucket and reading it. */
#define AHEAD 24

typedef uint32_t four __attribute__((vector_size(16)));

static inline uint32_t first_bucket(const fm_key_index *index, uint32_t key) {
    return (uint32_t)((uint64_t)(key * index->multiplier) * index->n_buckets >> 32);
}

/* Returns the key's place + 1, or 0 and the bucket that has room for it. */
FM_INLINE uint32_t search(const fm_key_index *index, uint32_t key, uint32_t *bucket) {
    for (uint32_t at = first_bucket(index, key);; at = at + 1 < index->n_buckets ? at + 1 : 0) {
        four parts[4];
        memcpy(parts, index->buckets + at, sizeof parts);
        const four matches = ((four)(parts[0] == key) & parts[2]) | ((four)(parts[1] == key) & parts[3]);
        uint64_t halves[2];
        memcpy(halves, &matches, sizeof halves);
        const uint64_t both = halves[0] | halves[1];
        const uint32_t found = (uint32_t)(both | both >> 32);
        *bucket = at;
        if (FM_LIKELY(!index->buckets[at].place_after[FM_BUCKET_KEYS - 1]) || found) return found;
    }
}

int fm_index_build(fm_key_index *index, const uint32_t *keys, uint32_t count, uint32_t seed) {
    *index = (fm_key_index){.n_buckets = count / LOAD + 1, .multiplier = seed | 1};
    char *memory = index->memory = fm_zeros(((size_t)index->n_buckets + 1) * sizeof(fm_bucket));
    if (!memory) return -1;
    index->buckets = (fm_bucket *)(memory + -(uintptr_t)memory % sizeof(fm_bucket));
    for (uint32_t place = 0, at; place < count; place++) {
        FM_PREFETCH_TO_WRITE(index->buckets + first_bucket(index, keys[FM_MIN(place + AHEAD, count - 1)]));
        if (search(index, keys[place], &at)) continue;
        fm_bucket *bucket = index->buckets + at;
        size_t slot = 0;
        for (size_t k = 0; k < FM_BUCKET_KEYS; k++) slot += bucket->place_after[k] != 0;
        bucket->keys[slot] = keys[place];
        bucket->place_after[slot] = place + 1;
    }
    return 0;
}

size_t fm_index_find(uint32_t *places, const fm_key_index *shared, const uint32_t *keys, size_t count) {
    const fm_key_index index = *shared; /* a copy, which the stores below cannot change */
    size_t kept = 0;
    for (size_t i = 0; i < FM_MIN(count, AHEAD); i++) FM_PREFETCH(index.buckets + first_bucket(&index, keys[i]));
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count) FM_PREFETCH(index.buckets + first_bucket(&index, keys[i + AHEAD]));
        uint32_t bucket;
        const uint32_t found = search(&index, keys[i], &bucket);
        places[kept] = found - 1;
        kept += found != 0;
    }
    return kept;
}

void fm_index_free(fm_key_index *index) {
    free(index->memory);
    index->memory = NULL;
}
