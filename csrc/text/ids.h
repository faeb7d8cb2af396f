/* An encoded corpus is a stream of 32-bit word ids, with a marker after each sentence. */
#ifndef FM_IDS_H
#define FM_IDS_H

#include "text/words.h"

#define FM_SENTENCE_END 0xFFFFFFFFu

typedef struct {
    fm_buffer buffer;
    size_t count;
} fm_ids;

/* Both functions append to `ids`, count in `words`, and return 0, or -1 when out of memory.
 * A marker is not repeated, but one may come first: it ends the sentence of an earlier text. */

/* Encodes tokens, and a marker if they end their sentence. */
int fm_encode_tokens(fm_ids *ids, fm_words *words, const fm_tokens *tokens, int ends_sentence);

/* Encodes text in which each line feed ends a sentence. */
int fm_encode_lines(fm_ids *ids, fm_words *words, fm_tokenizer *tokenizer, const uint8_t *text,
                    size_t size);

#endif
