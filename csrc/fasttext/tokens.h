/* How fastText splits a text and hashes its words, in training and in prediction alike. */
#ifndef FM_FASTTEXT_TOKENS_H
#define FM_FASTTEXT_TOKENS_H

#include <string.h>

#include "compiler.h"
#include "text/subwords.h"

/* A text is read in pieces of this many bytes, and the rest of their last token. */
#define FM_FT_PIECE 1024
#define FM_FT_PIECE_TOKENS (FM_FT_PIECE / 2 + 1)
#define FM_FT_END "</s>"
#define FM_LONGEST_WORD_NGRAM 255

static inline int fm_ft_is_end(const uint8_t *word, size_t size) {
    return size == strlen(FM_FT_END) && !memcmp(word, FM_FT_END, size);
}

static inline unsigned fm_ft_in_token(uint8_t byte) {
    return (byte != ' ') & (byte != 0) & ((uint8_t)(byte - '\t') > 4);
}

/* Finds the tokens of the piece that begins at `*next`, and moves that on. Returns how many. */
static inline size_t fm_ft_split_piece(uint32_t *edges, const uint8_t *text, size_t size, size_t *next) {
    size_t count = 0, at = *next;
    unsigned was_inside = 0;
    for (const size_t end = FM_MIN(at + FM_FT_PIECE, size); at < end; at++) {
        /* Written always and kept only at an edge: a branch there would be mispredicted. */
        const unsigned inside = fm_ft_in_token(text[at]);
        edges[count] = (uint32_t)at;
        count += inside ^ was_inside;
        was_inside = inside;
    }
    while (was_inside && at < size && fm_ft_in_token(text[at])) at++;
    edges[count] = (uint32_t)(*next = at);
    return (count + 1) / 2;
}

/* The hash is signed, since fastText widens it so. */
static inline int32_t fm_ft_word_hash(const uint8_t *word, size_t size) {
    uint32_t hash = FM_FASTTEXT_HASH_START;
    for (size_t at = 0; at < size; at++) hash = fm_fasttext_hash_byte(hash, word[at]);
    return (int32_t)hash;
}

/* The word n-grams that the next word may lengthen. `hashes[n]` is that of the last n + 1 words. */
typedef struct {
    uint32_t n_open;
    uint64_t hashes[FM_LONGEST_WORD_NGRAM];
} fm_ft_ngrams;

/* Writes the buckets of the n-grams of 2 to `longest` words that end in a word, and returns how many. */
static inline size_t fm_ft_end_ngrams(uint32_t *buckets, fm_ft_ngrams *ngrams, int32_t word_hash,
                                      uint32_t longest, uint32_t n_buckets) {
    const uint32_t count = ngrams->n_open;
    for (uint32_t n = count; n > 0; n--) {
        ngrams->hashes[n] = ngrams->hashes[n - 1] * 116049371 + (uint64_t)word_hash;
        *buckets++ = (uint32_t)(ngrams->hashes[n] % n_buckets);
    }
    ngrams->hashes[0] = (uint64_t)word_hash;
    ngrams->n_open = FM_MIN(count + 1, longest - 1);
    return count;
}

#endif
