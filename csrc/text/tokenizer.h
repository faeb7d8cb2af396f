/* Finds the tokens of UTF-8 text. */
#ifndef FM_TOKENIZER_H
#define FM_TOKENIZER_H

#include <stdint.h>

#include "text/buffer.h"

/* Token i is text[edges[2i] .. edges[2i+1]). */
typedef struct {
    const uint8_t *text;
    size_t size;
    uint32_t *edges;
    size_t count;
} fm_tokens;

typedef enum {
    FM_SPLIT_SPACES, /* as str.split() */
    FM_SPLIT_WORDS,  /* letters, numbers and underscores, with the marks that follow them */
} fm_split_rule;

/* Zero the buffers to begin with. One thread uses a tokenizer at a time. */
typedef struct {
    fm_split_rule rule;
    int lower, compose; /* done in this order, before splitting */
    fm_buffer lowered, composed, edges;
} fm_tokenizer;

/* Edges are 32 bits wide, and normalising can lengthen a text. */
#define FM_MAX_TEXT_BYTES ((size_t)1 << 30)

/* The tokens last until the next call. Returns 0, or -1 when out of memory. */
int fm_tokenize(fm_tokens *tokens, fm_tokenizer *tokenizer, const uint8_t *text, size_t size);

void fm_tokenizer_free(fm_tokenizer *tokenizer);

#endif
