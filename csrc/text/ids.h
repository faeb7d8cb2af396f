/* An encoded corpus is a stream of 32-bit word ids, with a marker after each sentence. */
#ifndef FM_IDS_H
#define FM_IDS_H

#include "text/words.h"

#define FM_SENTENCE_END 0xFFFFFFFFu

typedef struct {
    fm_buffer buffer;
    size_t count;
} fm_ids;

/* The encoders append to `ids`, count in `words`, and return 0, or -1 when out of memory.
 * A marker is not repeated, but one may come first: it ends the sentence of an earlier text. */

/* Encodes tokens, and a marker if they end their sentence. */
int fm_encode_tokens(fm_ids *ids, fm_words *words, const fm_tokens *tokens, int ends_sentence);

/* Encodes text in which each line feed ends a sentence. */
int fm_encode_lines(fm_ids *ids, fm_words *words, fm_tokenizer *tokenizer, const uint8_t *text,
                    size_t size);

/* An integer's word is this tag, which UTF-8 never uses, then eight bytes that sort as numbers do. */
#define FM_INTEGER_TAG 0xFF
#define FM_INTEGER_BYTES 9

static inline void fm_integer_word(uint8_t *word, int64_t value) {
    const uint64_t bytes = __builtin_bswap64((uint64_t)value ^ (uint64_t)1 << 63);
    word[0] = FM_INTEGER_TAG;
    __builtin_memcpy(word + 1, &bytes, 8);
}

/* Encodes integers, and a marker if they end their sentence. */
int fm_encode_integers(fm_ids *ids, fm_words *words, const int64_t *values, size_t count,
                       int ends_sentence);

#endif
