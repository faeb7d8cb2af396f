/* A table of distinct byte strings, numbered in order of arrival, with a count for each.
 *
 * The words are three flat arrays (bytes, offsets, counts), apart from the hash index, and
 * tables merge a few words at a time. So a table can be set aside at any point, in memory or on
 * disk, and a fresh one started: the merged counts stay exact. */
#ifndef FM_WORDS_H
#define FM_WORDS_H

#include "text/tokenizer.h"

#define FM_NO_WORD 0xFFFFFFFFu
#define FM_MAX_WORDS 0x7FFFFFFFu

/* A word of up to 11 bytes is held whole in its slot, with its length in the last byte of `tail`,
 * so finding it reads one cache line. A longer word leaves its hash in `head`. */
typedef struct {
    uint64_t head;
    uint32_t tail;
    uint32_t id_after; /* id + 1; 0 in an empty slot */
} fm_word_slot;

typedef struct {
    size_t n_words;
    fm_buffer bytes;
    fm_buffer offsets; /* uint64: word i is bytes[offsets[i] .. offsets[i+1]) */
    fm_buffer counts;  /* uint64 */
    fm_word_slot *slots;
    size_t slot_mask;
    uint64_t seed; /* random, so no text can be prepared to collide; ids do not depend on it */
} fm_words;

/* Functions that return int give 0, or -1 when out of memory. */
int fm_words_init(fm_words *words, uint64_t seed);
void fm_words_free(fm_words *words);

/* Writes each token's id, adding the new ones, and counts each token. */
int fm_words_add(uint32_t *ids, fm_words *words, const fm_tokens *tokens);

/* Writes each token's id, or FM_NO_WORD. */
void fm_words_find(uint32_t *ids, const fm_words *words, const fm_tokens *tokens);

/* Adds the chosen words of another table with their counts, and writes their new ids. */
int fm_words_merge(uint32_t *ids, fm_words *words, const fm_words *other, const uint32_t *chosen,
                   size_t count);

/* Sorts ids by their words' bytes, which for UTF-8 is the order of Python's strings. */
int fm_words_sort(uint32_t *ids, size_t count, const fm_words *words);

static inline const uint8_t *fm_word(const fm_words *words, size_t id, size_t *length) {
    const uint64_t *offsets = (const uint64_t *)words->offsets.data;
    *length = (size_t)(offsets[id + 1] - offsets[id]);
    return (const uint8_t *)words->bytes.data + offsets[id];
}

/* How many bytes may be read from the start of a word. */
static inline size_t fm_words_bytes_from(const fm_words *words, size_t id) {
    const uint64_t *offsets = (const uint64_t *)words->offsets.data;
    return (size_t)(offsets[words->n_words] - offsets[id]);
}

#endif
