#include "grams/sketches.h"

#include "compiler.h"

/* With fewer bytes than this beside its ids, a text's ids are what it says. */
#define LEAST_WORDING 24

static inline int is_digit(uint8_t byte) { return (uint8_t)(byte - '0') < 10; }

static inline int is_letter(uint8_t byte) { return (uint8_t)((byte | 32) - 'a') < 26; }

static inline int is_in_word(uint8_t byte) { return is_letter(byte) || is_digit(byte); }

/* Returns where the first id at or after `from` begins, or `size`, and writes where it ends. An id is
 * a run of ASCII letters and digits that has a digit. */
static inline size_t next_id(const uint8_t *text, size_t from, size_t size, size_t *end) {
    size_t start = from;
    while (start < size && !is_digit(text[start])) start++;
    *end = start;
    if (start == size) return size;
    while (*end < size && is_in_word(text[*end])) ++*end;
    while (start > from && is_in_word(text[start - 1])) start--;
    return start;
}

typedef struct {
    uint32_t least[FM_SKETCH_SIZE];
    uint64_t run; /* the last eight bytes that were taken */
    size_t taken;
} sketcher;

static inline void note(uint32_t *least, uint64_t run) {
    uint64_t hash = run * 0x9E3779B97F4A7C15u;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93u;
    uint32_t *slot = least + (hash >> 56) % FM_SKETCH_SIZE;
    *slot = FM_MIN(*slot, (uint32_t)(hash >> 24) >> 1);
}

/* A space leaves the run as it is. Noting it twice does no harm, and saves a branch that no CPU predicts. */
static inline void take(sketcher *own, const uint8_t *bytes, size_t count) {
    uint64_t run = own->run;
    size_t taken = own->taken;
    for (size_t at = 0; at < count; at++) {
        const unsigned byte = bytes[at], counts = byte > ' ';
        run = run << 8 * counts | ((byte | (unsigned)is_letter(bytes[at]) << 5) & -counts);
        taken += counts;
        if (taken >= sizeof run) note(own->least, run);
    }
    own->run = run, own->taken = taken;
}

void fm_sketch(uint16_t *sketch, const uint8_t *text, size_t size) {
    size_t id_bytes = 0;
    for (size_t at = 0, end; at < size; at = end) {
        const size_t start = next_id(text, at, size, &end);
        id_bytes += end - start;
    }
    const int masks_ids = id_bytes && size - id_bytes >= LEAST_WORDING && 2 * id_bytes < size;

    sketcher own = {.run = 0, .taken = 0};
    for (size_t k = 0; k < FM_SKETCH_SIZE; k++) own.least[k] = UINT32_MAX;
    for (size_t at = 0, end = size; at < size; at = end) {
        const size_t start = masks_ids ? next_id(text, at, size, &end) : size;
        take(&own, text + at, start - at);
        if (start < size) take(&own, (const uint8_t *)"0", 1);
    }
    if (own.taken < sizeof own.run) note(own.least, own.run);
    for (size_t k = 0; k < FM_SKETCH_SIZE; k++)
        sketch[k] = own.least[k] == UINT32_MAX ? 0 : (uint16_t)(own.least[k] | 1);
}
