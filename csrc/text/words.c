#include "text/words.h"

#include <string.h>

#include "compiler.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "fastmlp needs a little-endian processor"
#endif

#define FIRST_SLOTS 256
/* Words are hashed and their slots prefetched a group at a time, so cache misses overlap. */
#define GROUP 32
#define MAX_INLINE 11
#define LONG_WORD_TAIL UINT32_MAX
#define CACHED_WORDS 4096

typedef struct {
    const uint8_t *bytes;
    uint64_t head, hash;
    uint32_t tail, length;
} query;

static inline uint64_t mix(uint64_t a, uint64_t b) {
    __extension__ unsigned __int128 product = (unsigned __int128)a * (b ^ 0x9E3779B97F4A7C15u);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t load8(const uint8_t *bytes) {
    uint64_t x;
    memcpy(&x, bytes, 8);
    return x;
}

static inline uint64_t slot_hash(const fm_words *words, uint64_t head, uint32_t tail) {
    return mix(mix(head ^ words->seed, tail), 0);
}

/* `readable` bytes may be read from `bytes` on, which is at least `length`. */
FM_INLINE query prepare(const fm_words *words, const uint8_t *bytes, uint32_t length,
                        size_t readable) {
    /* Read from the right place, this masks off what follows a word, without a branch. */
    static const uint8_t masks[32] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    query q = {.bytes = bytes, .length = length};
    if (FM_LIKELY(length <= MAX_INLINE)) {
        uint8_t padded[16];
        if (!FM_LIKELY(readable >= 16)) bytes = memcpy(memset(padded, 0, 16), bytes, length);
        const uint8_t *mask = masks + MAX_INLINE - length;
        q.head = load8(bytes) & load8(mask);
        q.tail = (uint32_t)(load8(bytes + 8) & load8(mask + 8)) | length << 24;
    } else {
        q.head = words->seed;
        for (size_t at = 0; at + 8 < length; at += 8) q.head = mix(q.head ^ load8(bytes + at), length);
        q.head ^= load8(bytes + length - 8);
        q.tail = LONG_WORD_TAIL;
    }
    q.hash = slot_hash(words, q.head, q.tail);
    FM_PREFETCH(&words->slots[q.hash & words->slot_mask]);
    return q;
}

FM_INLINE size_t prepare_group(query *group, const fm_words *words, const fm_tokens *tokens,
                               size_t first) {
    const size_t count = FM_MIN(GROUP, tokens->count - first);
    const uint32_t *edges = tokens->edges + 2 * first;
    for (size_t i = 0; i < count; i++, edges += 2)
        group[i] = prepare(words, tokens->text + edges[0], edges[1] - edges[0],
                           tokens->size - edges[0]);
    return count;
}

/* The word's slot, or the empty one where it belongs. */
FM_INLINE fm_word_slot *probe(const fm_words *words, const query *q) {
    for (size_t at = q->hash;; at++) {
        fm_word_slot *slot = &words->slots[at & words->slot_mask];
        if (!slot->id_after) return slot;
        if (slot->head != q->head || slot->tail != q->tail) continue;
        if (FM_LIKELY(q->length <= MAX_INLINE)) return slot;
        size_t length;
        const uint8_t *bytes = fm_word(words, slot->id_after - 1, &length);
        if (length == q->length && !memcmp(bytes, q->bytes, length)) return slot;
    }
}

/* The slots have arrived by now: this asks for the count and the bytes that each leads to. */
FM_INLINE void prefetch_words(const fm_words *words, const query *group, size_t count) {
    if (words->n_words < CACHED_WORDS) return;
    const uint64_t *offsets = words->offsets.data, *counts = words->counts.data;
    for (size_t i = 0; i < count; i++) {
        const uint32_t id_after = words->slots[group[i].hash & words->slot_mask].id_after;
        const uint32_t id = id_after - (id_after != 0), is_long = group[i].length > MAX_INLINE;
        FM_PREFETCH(counts + id);
        FM_PREFETCH((const uint8_t *)words->bytes.data + offsets[id & -is_long]);
    }
}

static int grow_index(fm_words *words) {
    const size_t mask = 2 * words->slot_mask + 1;
    fm_word_slot *slots = fm_zeros((mask + 1) * sizeof *slots);
    if (!slots) return -1;
    for (size_t i = 0; i <= words->slot_mask; i++) {
        const fm_word_slot slot = words->slots[i];
        if (!slot.id_after) continue;
        size_t at = slot_hash(words, slot.head, slot.tail) & mask;
        while (slots[at].id_after) at = (at + 1) & mask;
        slots[at] = slot;
    }
    free(words->slots);
    words->slots = slots;
    words->slot_mask = mask;
    return 0;
}

static uint32_t insert(fm_words *words, const query *q) {
    const size_t id = words->n_words;
    if (id == FM_MAX_WORDS || (3 * id > 2 * words->slot_mask && grow_index(words))) return FM_NO_WORD;
    uint64_t *offsets = fm_reserve(&words->offsets, (id + 2) * sizeof(uint64_t));
    uint64_t *counts = fm_reserve(&words->counts, (id + 1) * sizeof(uint64_t));
    uint8_t *bytes = offsets ? fm_reserve(&words->bytes, offsets[id] + q->length) : NULL;
    if (!counts || !bytes) return FM_NO_WORD;
    memcpy(bytes + offsets[id], q->bytes, q->length);
    offsets[id + 1] = offsets[id] + q->length;
    counts[id] = 0;
    *probe(words, q) = (fm_word_slot){q->head, q->tail, (uint32_t)id + 1};
    return (uint32_t)words->n_words++;
}

/* `amounts` holds what each word adds to its count, or is NULL for one each. */
FM_INLINE int add_group(uint32_t *ids, fm_words *words, const query *group, size_t count,
                        const uint64_t *amounts) {
    prefetch_words(words, group, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t id = probe(words, &group[i])->id_after - 1;
        if (id == FM_NO_WORD && (id = insert(words, &group[i])) == FM_NO_WORD) return -1;
        ((uint64_t *)words->counts.data)[id] += amounts ? amounts[i] : 1;
        ids[i] = id;
    }
    return 0;
}

int fm_words_add(uint32_t *ids, fm_words *words, const fm_tokens *tokens) {
    query group[GROUP];
    for (size_t first = 0; first < tokens->count; first += GROUP)
        if (add_group(ids + first, words, group, prepare_group(group, words, tokens, first), NULL))
            return -1;
    return 0;
}

void fm_words_find(uint32_t *ids, const fm_words *words, const fm_tokens *tokens) {
    query group[GROUP];
    for (size_t first = 0; first < tokens->count; first += GROUP) {
        const size_t count = prepare_group(group, words, tokens, first);
        for (size_t i = 0; i < count; i++) ids[first + i] = probe(words, &group[i])->id_after - 1;
    }
}

int fm_words_merge(uint32_t *ids, fm_words *words, const fm_words *other, const uint32_t *chosen,
                   size_t count) {
    query group[GROUP];
    uint64_t amounts[GROUP];
    for (size_t first = 0; first < count; first += GROUP) {
        const size_t size = FM_MIN(GROUP, count - first);
        for (size_t i = 0; i < size; i++) {
            size_t length;
            const uint8_t *bytes = fm_word(other, chosen[first + i], &length);
            group[i] = prepare(words, bytes, (uint32_t)length, fm_words_bytes_from(other, chosen[first + i]));
            amounts[i] = ((const uint64_t *)other->counts.data)[chosen[first + i]];
        }
        if (add_group(ids + first, words, group, size, amounts)) return -1;
    }
    return 0;
}

int fm_words_init(fm_words *words, uint64_t seed) {
    *words = (fm_words){.seed = seed, .slot_mask = FIRST_SLOTS - 1};
    words->slots = fm_zeros(FIRST_SLOTS * sizeof(fm_word_slot));
    uint64_t *offsets = fm_reserve(&words->offsets, sizeof(uint64_t));
    if (!words->slots || !offsets) return -1;
    offsets[0] = 0;
    return 0;
}

void fm_words_free(fm_words *words) {
    fm_release(&words->bytes);
    fm_release(&words->offsets);
    fm_release(&words->counts);
    free(words->slots);
    words->slots = NULL;
}
