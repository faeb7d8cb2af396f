/* Counts the terms of documents into rows. */
#ifndef FM_COUNTER_H
#define FM_COUNTER_H

#include "tfidf/analyzer.h"
#include "tfidf/rows.h"

typedef struct {
    uint64_t documents; /* that hold the term */
    uint32_t in_this_one;
} fm_term_tally;

/* One thread uses a counter at a time. */
typedef struct {
    fm_analyzer analyzer;
    fm_words *terms;
    /* A learning counter adds to `terms`, tallies them, and writes a term once in each row. Any
     * other only reads `terms`, which threads may then share, and writes every occurrence. */
    int learning;
    fm_buffer tallies; /* fm_term_tally, by id */
    size_t n_tallies;
    fm_buffer ids;
} fm_counter;

/* Appends a row for each document. Each item is one document's text; or, if `token_ends` is
 * given, document i is the items before token_ends[i] that no earlier one took.
 * Returns 0, or -1 when out of memory. */
int fm_count_documents(fm_rows *rows, fm_counter *counter, const fm_tokens *items,
                       const size_t *token_ends, size_t n_documents);

void fm_counter_free(fm_counter *counter);

#endif
