/* The term counts of a batch of documents, on their way to being rows of a TF-IDF matrix. */
#ifndef FM_ROWS_H
#define FM_ROWS_H

#include <stdint.h>

#include "text/buffer.h"

typedef struct {
    uint32_t term, count; /* term: an id in a word table, and a column once sorted */
} fm_entry;

/* All zeros is an empty batch. */
typedef struct {
    fm_buffer entries;
    fm_buffer ends; /* int64: where each row's entries end */
    size_t n_entries, n_rows;
} fm_rows;

/* Replaces each id by columns[id], dropping those that are FM_NO_WORD or past n_ids. Then sorts
 * each row and adds up its repeats. Returns 0, or -1 when out of memory. */
int fm_rows_to_columns(fm_rows *rows, const uint32_t *columns, size_t n_ids);

typedef struct {
    const double *idf; /* by column, or NULL */
    int binary, sublinear;
    int norm;   /* 1 or 2 for that norm; 0 for none */
    int single; /* whether the values are float, not double */
} fm_weighting;

/* Writes the n_entries columns and values. Returns 0, or -1 when out of memory. */
int fm_rows_weigh(int32_t *columns, void *values, const fm_rows *rows, const fm_weighting *weighting);

/* Does the same to the counts of a CSR matrix, in place. `weights` has room for the longest row. */
void fm_weigh_counts(void *values, const int32_t *columns, const int64_t *starts, size_t n_rows,
                     double *weights, const fm_weighting *weighting);

void fm_rows_free(fm_rows *rows);

#endif
