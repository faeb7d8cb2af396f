/* Turns a text, and any cells beside it, into a bag of known terms, each with its value. */
#ifndef FM_GRAMS_BAGS_H
#define FM_GRAMS_BAGS_H

#include "grams/cells.h"
#include "grams/index.h"
#include "grams/keys.h"

/* What threads share. */
typedef struct {
    fm_key_index index;
    const float *weights;       /* of each term */
    fm_gram_lengths lengths[2]; /* by kind */
    int verbatim;               /* whether character n-grams keep case and line breaks */
    int sublinear;              /* whether a count becomes 1 + log(count) */
    int norm;                   /* 1 or 2 gives each kind that norm of 1; 0 leaves it */
    fm_columns columns;         /* a row has a cell for each; with no columns, its cells are not read */
} fm_terms;

/* One thread's bags, end to end. Zero it to begin with, and give it `counts`. */
typedef struct {
    fm_gram_reader reader;
    uint32_t *counts; /* one for each term, and all zero between texts */
    /* A term is left out with the chance `dropout`. A text of over `long_text` bytes keeps only as
     * many as one of that length would. */
    float dropout, long_text;
    uint64_t random;
    fm_buffer ids, values;
    size_t n_entries;
} fm_bags;

/* Both return 0, or -1 when out of memory. */

/* Appends a text's entries. Dropped terms are never looked up, so they cost little, and the norm is
 * estimated from the others. A cell's term has neither a weight nor a part in any norm. Its crosses
 * with the words are weighed as one more kind of n-gram is. */
int fm_add_bag(fm_bags *bags, const fm_terms *terms, fm_row row);

/* Appends to `ids` the key of each n-gram and of each cell's terms, known or not, as often as it occurs. */
int fm_add_keys(fm_bags *bags, const fm_terms *terms, fm_row row);

void fm_bags_free(fm_bags *bags);

#endif
