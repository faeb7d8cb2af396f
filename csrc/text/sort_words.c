/* A radix sort from the first byte on, with eight bytes of each word cached beside its id. */
#include <string.h>

#include "compiler.h"
#include "text/words.h"

#define FEW 24
/* Bounds the recursion. Words that agree this far are left to qsort. */
#define MAX_DEPTH 64

typedef struct {
    uint64_t key; /* big-endian, zero-padded */
    const uint8_t *bytes;
    uint32_t length, id;
} item;

static int compare(const void *left, const void *right) {
    const item *a = left, *b = right;
    const int order = memcmp(a->bytes, b->bytes, FM_MIN(a->length, b->length));
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

static void load_keys(item *items, size_t count, size_t depth) {
    for (item *it = items; it < items + count; it++) {
        uint64_t key = 0;
        if (depth + 8 <= it->length) memcpy(&key, it->bytes + depth, 8);
        else for (size_t at = depth; at < it->length; at++) key |= (uint64_t)it->bytes[at] << 8 * (at - depth);
        it->key = __builtin_bswap64(key);
    }
}

static void insertion_sort(item *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        const item next = items[i];
        item *at = items + i;
        for (; at > items && at[-1].key >= next.key; at--) {
            if (at[-1].key == next.key && compare(at - 1, &next) <= 0) break;
            *at = at[-1];
        }
        *at = next;
    }
}

/* The words agree on their first `depth` bytes. */
static void sort(item *items, item *spare, size_t count, size_t depth) {
    if (depth == MAX_DEPTH) {
        qsort(items, count, sizeof *items, compare);
        return;
    }
    if (depth % 8 == 0) load_keys(items, count, depth);
    if (count <= FEW) {
        insertion_sort(items, count);
        return;
    }
    const size_t shift = 56 - depth % 8 * 8;
    uint32_t ends[257] = {0};
    for (size_t i = 0; i < count; i++) ends[(items[i].key >> shift & 255) + 1]++;
    for (size_t byte = 1; byte < 256; byte++) ends[byte] += ends[byte - 1];
    for (size_t i = 0; i < count; i++) spare[ends[items[i].key >> shift & 255]++] = items[i];
    memcpy(items, spare, count * sizeof *items);
    for (size_t byte = 0, begin = 0; begin < count; begin = ends[byte++])
        if (ends[byte] - begin > 1) sort(items + begin, spare, ends[byte] - begin, depth + 1);
}

int fm_words_sort(uint32_t *ids, size_t count, const fm_words *words) {
    item *items = count <= FM_MAX_WORDS ? fm_zeros(2 * count * sizeof *items) : NULL;
    if (!items) return -1;
    for (size_t i = 0; i < count; i++) {
        size_t length;
        const uint8_t *bytes = fm_word(words, ids[i], &length);
        items[i] = (item){0, bytes, (uint32_t)length, ids[i]};
    }
    sort(items, items + count, count, 0);
    for (size_t i = 0; i < count; i++) ids[i] = items[i].id;
    free(items);
    return 0;
}
