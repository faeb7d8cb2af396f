#include "grams/sketches.h"

#include "compiler.h"

/* With fewer bytes than this beside its ids, a text's ids are what it says. */
#define LEAST_WORDING 24

static inline int is_digit(uint8_t byte) { return (uint8_t)(byte - '0') < 10; }

static inline int is_letter(uint8_t byte) { return (uint8_t)((byte | 32) - 'a') < 26; }

/* Return the length of the word that begins at `start`, or 1 for any other byte. A word is a run of
 * ASCII letters and digits, and it is an id if it has a digit. */
static inline size_t word_at(const uint8_t *text, size_t start, size_t size, int *is_id) {
    size_t end = start;
    *is_id = 0;
    while (end < size && (is_letter(text[end]) || is_digit(text[end]))) *is_id |= is_digit(text[end++]);
    return end > start ? end - start : 1;
}

static inline void note(uint32_t *least, uint64_t run) {
    uint64_t hash = run * 0x9E3779B97F4A7C15u;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93u;
    uint32_t *slot = least + (hash >> 56) % FM_SKETCH_SIZE;
    *slot = FM_MIN(*slot, (uint32_t)(hash >> 24) >> 1);
}

void fm_sketch(uint16_t *sketch, const uint8_t *text, size_t size) {
    size_t id_bytes = 0, taken = 0;
    int is_id;
    for (size_t at = 0, length; at < size; at += length) {
        length = word_at(text, at, size, &is_id);
        if (is_id) id_bytes += length;
    }
    const int masks_ids = size - id_bytes >= LEAST_WORDING && 2 * id_bytes < size;

    uint32_t least[FM_SKETCH_SIZE];
    for (size_t k = 0; k < FM_SKETCH_SIZE; k++) least[k] = UINT32_MAX;
    uint64_t run = 0;
    for (size_t at = 0, length; at < size; at += length) {
        length = word_at(text, at, size, &is_id);
        if (text[at] <= ' ') continue;
        const int is_masked = masks_ids && is_id;
        for (size_t k = at; k < at + (is_masked ? 1 : length); k++) {
            run = run << 8 | (uint8_t)(is_masked ? '0' : is_letter(text[k]) ? text[k] | 32 : text[k]);
            if (++taken >= sizeof run) note(least, run);
        }
    }
    if (taken < sizeof run) note(least, run);
    for (size_t k = 0; k < FM_SKETCH_SIZE; k++) sketch[k] = least[k] == UINT32_MAX ? 0 : (uint16_t)(least[k] | 1);
}
