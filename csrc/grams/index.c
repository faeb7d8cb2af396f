#include "grams/index.h"

#include <string.h>

#include "compiler.h"
#include "kernels/compact.h"
#include "text/buffer.h"

/* With this many keys to a bucket on average, about one bucket in a hundred is full. */
#define LOAD 3
/* Keys between asking for a bucket and reading it. */
#define AHEAD 24
/* This many keys are searched for before the missing ones are dropped. */
#define AT_ONCE 256

typedef uint32_t four __attribute__((vector_size(16)));

static inline four load(const uint32_t *from) {
    four loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

static inline uint32_t first_bucket(const fm_key_index *index, uint32_t key) {
    return (uint32_t)((uint64_t)(key * index->multiplier) * index->n_buckets >> 32);
}

/* Starts at the key's first bucket. Returns its place + 1, or 0 and the bucket that has room for it. */
FM_INLINE uint32_t search(const fm_key_index *index, uint32_t key, uint32_t *bucket) {
    for (uint32_t at = *bucket;; at = at + 1 < index->n_buckets ? at + 1 : 0) {
        const uint32_t *keys = index->buckets[at].keys, *places = index->buckets[at].place_after;
        const four matches = ((four)(load(keys) == key) & load(places)) |
                             ((four)(load(keys + 4) == key) & load(places + 4));
        uint64_t halves[2];
        memcpy(halves, &matches, sizeof halves);
        const uint64_t both = halves[0] | halves[1];
        const uint32_t found = (uint32_t)(both | both >> 32);
        *bucket = at;
        if (FM_LIKELY(!places[FM_BUCKET_KEYS - 1]) || found) return found;
    }
}

int fm_index_build(fm_key_index *index, const uint32_t *keys, uint32_t count, uint32_t seed) {
    *index = (fm_key_index){.n_buckets = count / LOAD + 1, .multiplier = seed | 1};
    char *memory = index->memory = fm_zeros(((size_t)index->n_buckets + 1) * sizeof(fm_bucket));
    if (!memory) return -1;
    index->buckets = (fm_bucket *)(memory + -(uintptr_t)memory % sizeof(fm_bucket));
    for (uint32_t place = 0; place < count; place++) {
        FM_PREFETCH_TO_WRITE(index->buckets + first_bucket(index, keys[FM_MIN(place + AHEAD, count - 1)]));
        uint32_t at = first_bucket(index, keys[place]);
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
    for (size_t first = 0; first < count; first += AT_ONCE) {
        const size_t size = FM_MIN(AT_ONCE, count - first);
        uint32_t buckets[AT_ONCE + AHEAD], found[AT_ONCE];
        uint8_t is_there[AT_ONCE];
        const size_t known = FM_MIN(size + AHEAD, count - first);
        for (size_t i = 0; i < known; i++) buckets[i] = first_bucket(&index, keys[first + i]);
        memset(buckets + known, 0, (size + AHEAD - known) * sizeof *buckets);
        for (size_t i = 0; i < size; i++) {
            FM_PREFETCH(index.buckets + buckets[i + AHEAD]);
            uint32_t bucket = buckets[i];
            found[i] = search(&index, keys[first + i], &bucket) - 1;
        }
        for (size_t i = 0; i < size; i++) is_there[i] = found[i] != UINT32_MAX;
        kept += fm_compact(places + kept, found, is_there, size);
    }
    return kept;
}

void fm_index_free(fm_key_index *index) {
    free(index->memory);
    index->memory = NULL;
}
