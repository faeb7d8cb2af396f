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
    FM_SPLIT_JOINED, /* the same, with a zero-width joiner or non-joiner between two of those */
    FM_SPLIT_REGEX,  /* words without marks, as the regular expression \w+ */
} fm_split_rule;

typedef enum { FM_KEEP_ACCENTS, FM_STRIP_MARKS, FM_STRIP_TO_ASCII } fm_accents;

/* Zero the buffers to begin with. One thread uses a tokenizer at a time. */
typedef struct {
    fm_split_rule rule;
    int lower;
    fm_accents accents; /* stripping follows lowering, and takes the place of composing */
    int compose;
    fm_buffer lowered, normalized, edges;
} fm_tokenizer;

/* Edges are 32 bits wide, and normalising can lengthen a text. */
#define FM_MAX_TEXT_BYTES ((size_t)1 << 30)

/* Results last until the next call. Both functions return 0, or -1 when out of memory. */

/* Replaces the text with its lowered, stripped or composed form. */
int fm_normalize(fm_tokenizer *tokenizer, const uint8_t **text, size_t *size);

/* Normalises, then splits. */
int fm_tokenize(fm_tokens *tokens, fm_tokenizer *tokenizer, const uint8_t *text, size_t size);

void fm_tokenizer_free(fm_tokenizer *tokenizer);

#endif
