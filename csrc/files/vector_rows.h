/* The rows of word2vec's text and binary formats. */
#ifndef FM_VECTOR_ROWS_H
#define FM_VECTOR_ROWS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t dim, most_rows;
    /* The caller provides these. */
    float *numbers; /* (most_rows, dim) */
    uint8_t *keys;  /* as large as the text: each key, and then a separator */
    uint32_t *lines; /* (most_rows) text only: the line of each row, from 0 */
    /* The results, which begin at zero. */
    size_t n_rows, key_bytes, n_lines;
    size_t used; /* bytes before the first row that was not read */
} fm_vector_rows;

/* Reads lines until one is not a key and `dim` numbers. The text ends in a line feed, which also
 * separates the keys. A key may hold spaces, so a line with too many fields is for the caller to
 * notice. */
void fm_read_text_rows(fm_vector_rows *rows, const uint8_t *text, size_t size);

/* Reads whole rows. A space separates the keys. */
void fm_read_binary_rows(fm_vector_rows *rows, const uint8_t *data, size_t size);

#endif
