/* fastText's hash, and the buckets of a word's character n-grams. */
#ifndef FM_SUBWORDS_H
#define FM_SUBWORDS_H

#include <stddef.h>
#include <stdint.h>

#define FM_FASTTEXT_HASH_START 2166136261u

/* A step of FNV-1a, but fastText's bytes are signed, so one above 127 also flips the high bits. */
static inline uint32_t fm_fasttext_hash_byte(uint32_t hash, uint8_t byte) {
    return (hash ^ (uint32_t)(int8_t)byte) * 16777619u;
}

typedef struct {
    uint32_t min_n, max_n; /* in code points */
    uint32_t n_buckets;    /* at least 1 */
} fm_subword_rule;

/* Returns how many subwords `word` has, and writes their buckets unless `buckets` is NULL. The
 * word comes between its "<" and ">", neither of which is a subword on its own. */
static inline size_t fm_subwords(uint32_t *buckets, const uint8_t *word, size_t size, fm_subword_rule rule) {
    size_t count = 0;
    for (size_t start = 0; start < size; start++) {
        if ((word[start] & 0xC0) == 0x80) continue;
        uint32_t hash = FM_FASTTEXT_HASH_START;
        size_t end = start;
        for (uint32_t n = 1; n <= rule.max_n && end < size; n++) {
            do hash = fm_fasttext_hash_byte(hash, word[end++]);
            while (end < size && (word[end] & 0xC0) == 0x80);
            if (n < rule.min_n || (n == 1 && (start == 0 || end == size))) continue;
            if (buckets) buckets[count] = hash % rule.n_buckets;
            count++;
        }
    }
    return count;
}

#endif
