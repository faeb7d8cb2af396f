#include "tfidf/counter.h"

#include <string.h>

#include "compiler.h"

typedef struct {
    fm_counter *counter;
    fm_rows *rows;
} destination;

static int count_terms(void *context, const fm_tokens *terms) {
    fm_counter *counter = ((destination *)context)->counter;
    fm_rows *rows = ((destination *)context)->rows;
    size_t n_entries = rows->n_entries;
    uint32_t *ids = fm_reserve(&counter->ids, terms->count * sizeof(uint32_t));
    fm_entry *entries = fm_reserve(&rows->entries, (n_entries + terms->count) * sizeof(fm_entry));
    if (!ids || !entries) return -1;

    if (counter->learning) {
        if (fm_words_add(ids, counter->terms, terms)) return -1;
        const size_t n_terms = counter->terms->n_words;
        fm_term_tally *tallies = fm_reserve(&counter->tallies, n_terms * sizeof *tallies);
        if (!tallies) return -1;
        memset(tallies + counter->n_tallies, 0, (n_terms - counter->n_tallies) * sizeof *tallies);
        counter->n_tallies = n_terms;
        for (size_t i = 0; i < terms->count; i++) FM_PREFETCH_TO_WRITE(&tallies[ids[i]]);
        for (size_t i = 0; i < terms->count; i++) {
            entries[n_entries].term = ids[i];
            n_entries += tallies[ids[i]].in_this_one++ == 0;
        }
    } else {
        fm_words_find(ids, counter->terms, terms);
        for (size_t i = 0; i < terms->count; i++) {
            entries[n_entries] = (fm_entry){ids[i], 1};
            n_entries += ids[i] != FM_NO_WORD;
        }
    }
    rows->n_entries = n_entries;
    return 0;
}

static void close_tallies(fm_counter *counter, fm_rows *rows, size_t begin) {
    fm_entry *entries = rows->entries.data;
    fm_term_tally *tallies = counter->tallies.data;
    for (size_t i = begin; i < rows->n_entries; i++) {
        fm_term_tally *tally = &tallies[entries[i].term];
        entries[i].count = tally->in_this_one;
        *tally = (fm_term_tally){tally->documents + 1, 0};
    }
}

int fm_count_documents(fm_rows *rows, fm_counter *counter, const fm_tokens *items,
                       const size_t *token_ends, size_t n_documents) {
    int64_t *ends = fm_reserve(&rows->ends, (rows->n_rows + n_documents) * sizeof(int64_t));
    if (!ends) return -1;
    destination to = {counter, rows};
    for (size_t i = 0; i < n_documents; i++) {
        const size_t begin = rows->n_entries;
        if (token_ends) {
            const size_t first = i ? token_ends[i - 1] : 0, count = token_ends[i] - first;
            if (count) {
                const fm_tokens tokens = {items->text, items->size, items->edges + 2 * first, count};
                if (fm_analyze_tokens(&counter->analyzer, tokens, count_terms, &to)) return -1;
            }
        } else {
            const uint32_t *edges = items->edges + 2 * i;
            if (fm_analyze_text(&counter->analyzer, items->text + edges[0], edges[1] - edges[0],
                                count_terms, &to))
                return -1;
        }
        if (counter->learning) close_tallies(counter, rows, begin);
        ends[rows->n_rows++] = (int64_t)rows->n_entries;
    }
    fm_shrink(&rows->entries, rows->n_entries * sizeof(fm_entry));
    return 0;
}

void fm_counter_free(fm_counter *counter) {
    fm_analyzer_free(&counter->analyzer);
    fm_release(&counter->tallies);
    fm_release(&counter->ids);
}
