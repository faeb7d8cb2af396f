/* The hashing of n-grams. csrc/grams/keys.h says what they are. */
#ifndef FM_KERNELS_GRAMS_H
#define FM_KERNELS_GRAMS_H

#include <stddef.h>
#include <stdint.h>

/* A text is held as code points, with one FM_GAP before, between and after its runs of other
 * characters. A bit above the code point says whether a word begins there. */
#define FM_GAP 32u
#define FM_BEGINS_WORD 0x80000000u

#define FM_LONGEST_GRAM 20
#define FM_PLACES_AT_ONCE 128
/* Room for the keys of so many places. */
#define FM_KEYS_AT_ONCE (FM_PLACES_AT_ONCE * FM_LONGEST_GRAM)

/* A key's lowest bit is its kind. For words, the next says whether there are several. */
typedef enum { FM_CHARACTERS, FM_WORDS } fm_gram_kind;

typedef struct {
    size_t shortest, longest; /* a `longest` of 0 gives no n-grams */
} fm_gram_lengths;

/* Dropout. It goes by the key, so all of a term's occurrences in a text go or stay together. */
typedef struct {
    uint32_t salt;      /* drawn for each text */
    uint32_t threshold; /* the chance of being dropped, times 2^32 */
} fm_key_filter;

#define FM_GRAM_SEED 0x811C9DC5u

static inline uint32_t fm_extend_hash(uint32_t hash, uint32_t part) {
    hash = (hash ^ part) * 0x9E3779B1u;
    return hash ^ hash >> 15;
}

static inline uint32_t fm_followed_by(uint32_t words, uint32_t word) {
    return fm_extend_hash(fm_extend_hash(words, FM_GAP), word);
}

static inline uint32_t fm_character_key(uint32_t hash) { return hash & ~1u; }
static inline uint32_t fm_word_key(uint32_t hash, size_t n) { return (hash & ~3u) | (n > 1 ? 3u : 1u); }

static inline uint32_t fm_passes(fm_key_filter filter, uint32_t key) {
    return (key ^ filter.salt) * 0x85EBCA6Bu >= filter.threshold;
}

/* A kernel may read this many elements past those that it is given, though it keeps nothing from there. */
#define FM_GRAM_OVERRUN (16 + FM_LONGEST_GRAM)

typedef struct {
    /* Writes the keys of the n-grams that begin in the first `count` places, at most FM_PLACES_AT_ONCE,
     * and returns how many. */
    size_t (*character_keys)(uint32_t *keys, const uint32_t *codes, size_t count, fm_gram_lengths lengths,
                             fm_key_filter filter);
    /* Writes the hash of each word of a whole text, and returns how many. `hashes` has room for `count`. */
    size_t (*word_hashes)(uint32_t *hashes, const uint32_t *codes, size_t count);
    /* As `character_keys`, for the n-grams that begin in the first FM_PLACES_AT_ONCE of `count` words. */
    size_t (*word_keys)(uint32_t *keys, const uint32_t *hashes, size_t count, fm_gram_lengths lengths,
                        fm_key_filter filter);
} fm_gram_kernels;

#endif
