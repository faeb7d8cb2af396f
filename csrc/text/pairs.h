/* Counts the pairs that could be phrases: two neighbouring words that are not connectors, with any
 * connectors between them. A pair is counted as its words joined by a delimiter. */
#ifndef FM_PAIRS_H
#define FM_PAIRS_H

#include "text/words.h"

/* Longer pairs are not counted. */
#define FM_MAX_PHRASE_BYTES 1000

typedef struct {
    const fm_words *words;       /* what the ids stand for */
    const uint8_t *is_connector; /* for each of them */
    const uint8_t *delimiter;
    size_t delimiter_size; /* at most FM_MAX_PHRASE_BYTES */
} fm_pair_rule;

/* Returns 0, or -1 when out of memory. `ids` may hold sentence markers. `count` is under 2^20. */
int fm_count_pairs(fm_words *pairs, const fm_pair_rule *rule, const uint32_t *ids, size_t count);

#endif
