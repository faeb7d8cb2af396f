/* The vector that a fastText model gives a word or a text: the mean of some input rows.
 * fastmlp/reference/_fasttext.py says which rows. */
#ifndef FM_FASTTEXT_VECTORS_H
#define FM_FASTTEXT_VECTORS_H

#include "fasttext/tokens.h"
#include "grams/index.h"
#include "kernels/kernels.h"
#include "text/words.h"

/* Threads share it. */
typedef struct {
    fm_words dictionary; /* the words, then the labels */
    uint32_t n_words, n_rows;
    fm_subword_rule subwords;
    uint32_t word_ngrams; /* the most words in one, and at least 1 */
    fm_key_index kept;    /* unless all buckets have rows: those that do, and then the number n_buckets */
    int absent_are_zero;  /* whether the other buckets count in a mean, unlike those that were pruned */
    const char *label_prefix;
    size_t prefix_size;
    fm_row_table table;
    size_t stride; /* the dimension, rounded up to whole cache lines */
} fm_ft_inputs;

/* One thread's buffers, for one model. Zero it, and set `kernels` and `seed`.
 *
 * It keeps the sum of each token's rows, so a token met before costs one row, not one a subword. A
 * sum is the same whenever it is made, so results do not depend on what was read before. */
typedef struct {
    const fm_kernels *kernels;
    uint64_t seed;
    fm_words seen;
    float *sums; /* of each token seen, on cache lines within `sum_memory` */
    fm_buffer facts, sum_memory, bracketed, rows, total;
} fm_ft_reader;

/* Each writes `stride` floats, and returns how many rows they are the mean of, or -1 when out of
 * memory. A line feed is a space like any other. */
int64_t fm_ft_word_vector(float *out, fm_ft_reader *reader, const fm_ft_inputs *inputs, const uint8_t *word,
                          size_t size);
int64_t fm_ft_text_vector(float *out, fm_ft_reader *reader, const fm_ft_inputs *inputs, const uint8_t *text,
                          size_t size);

void fm_ft_reader_free(fm_ft_reader *reader);

#endif
