#include "tfidf/rows.h"

#include <math.h>
#include <string.h>

#include "compiler.h"
#include "text/words.h"

#define SHORT_ROW 96
#define DIGIT_BITS 8

/* Each entry's place is the number of entries before it in order. That is quadratic, but it
 * vectorises and has no branch to mispredict. */
static void rank_sort(fm_entry *sorted, const fm_entry *entries, size_t count) {
    int32_t terms[SHORT_ROW + 8];
    uint8_t repeats[SHORT_ROW] = {0};
    for (size_t i = 0; i < count; i++) terms[i] = (int32_t)entries[i].term;
    for (size_t i = 0; i < 8; i++) terms[count + i] = INT32_MAX;
    const size_t padded = (count + 7) / 8 * 8;
    for (size_t i = 0; i < count; i++) {
        int32_t rank = 0;
        for (size_t j = 0; j < padded; j++) rank += terms[j] < terms[i];
        sorted[rank + repeats[rank]++] = entries[i];
    }
}

/* Sorts with the help of `spare`, and returns whichever of the two holds the result. */
static const fm_entry *sort(fm_entry *entries, fm_entry *spare, size_t count, uint32_t term_bits) {
    if (count <= SHORT_ROW) {
        rank_sort(spare, entries, count);
        return spare;
    }
    const uint32_t mask = (1u << DIGIT_BITS) - 1;
    for (unsigned shift = 0; shift < 32 && term_bits >> shift; shift += DIGIT_BITS) {
        size_t starts[(1 << DIGIT_BITS) + 1] = {0};
        for (size_t i = 0; i < count; i++) starts[(entries[i].term >> shift & mask) + 1]++;
        for (size_t digit = 1; digit <= mask; digit++) starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++) spare[starts[entries[i].term >> shift & mask]++] = entries[i];
        fm_entry *swap = entries;
        entries = spare, spare = swap;
    }
    return entries;
}

int fm_rows_to_columns(fm_rows *rows, const uint32_t *columns, size_t n_ids) {
    fm_entry *entries = rows->entries.data;
    int64_t *ends = rows->ends.data;
    fm_buffer scratch = {0};
    size_t begin = 0, written = 0;
    for (size_t row = 0; row < rows->n_rows; row++) {
        const size_t end = (size_t)ends[row];
        fm_entry *kept = fm_reserve(&scratch, 2 * (end - begin) * sizeof(fm_entry));
        if (!kept) {
            fm_release(&scratch);
            fm_rows_free(rows);
            return -1;
        }
        size_t count = 0;
        uint32_t term_bits = 0;
        for (size_t i = begin; i < end; i++) {
            const uint32_t column = entries[i].term < n_ids ? columns[entries[i].term] : FM_NO_WORD;
            kept[count] = (fm_entry){column, entries[i].count};
            count += column != FM_NO_WORD;
            term_bits |= column != FM_NO_WORD ? column : 0;
        }
        const fm_entry *sorted = sort(kept, kept + count, count, term_bits);
        uint32_t previous = FM_NO_WORD, total = 0;
        for (size_t i = 0; i < count; previous = sorted[i++].term) {
            const uint32_t repeat = sorted[i].term == previous;
            total = (total & -repeat) + sorted[i].count;
            written -= repeat;
            entries[written++] = (fm_entry){sorted[i].term, total};
        }
        ends[row] = (int64_t)written;
        begin = end;
    }
    rows->n_entries = written;
    fm_release(&scratch);
    fm_shrink(&rows->entries, written * sizeof(fm_entry));
    return 0;
}

static double term_frequency(const fm_weighting *weighting, double count) {
    return weighting->binary ? 1 : weighting->sublinear ? 1 + log(count) : count;
}

/* Scales a row's weights to the norm, and writes them from values[begin] on. */
static inline void write_row(void *values, size_t begin, const double *weights, size_t count, fm_weighting w) {
    double norm = 0;
    for (size_t i = 0; i < count; i++) norm += w.norm == 2 ? weights[i] * weights[i] : fabs(weights[i]);
    norm = w.norm == 0 || norm == 0 ? 1 : w.norm == 2 ? sqrt(norm) : norm;
    if (w.single)
        for (size_t i = 0; i < count; i++) ((float *)values)[begin + i] = (float)(weights[i] / norm);
    else
        for (size_t i = 0; i < count; i++) ((double *)values)[begin + i] = weights[i] / norm;
}

int fm_rows_weigh(int32_t *columns, void *values, const fm_rows *rows, const fm_weighting *weighting) {
    const fm_weighting w = *weighting;
    const fm_entry *entries = rows->entries.data;
    const int64_t *ends = rows->ends.data;
    double small[32]; /* the weights of the commonest counts */
    for (uint32_t n = 1; n < 32; n++) small[n] = term_frequency(&w, n);
    fm_buffer scratch = {0};
    for (size_t row = 0, begin = 0; row < rows->n_rows; begin = (size_t)ends[row++]) {
        const size_t count = (size_t)ends[row] - begin;
        double *weights = fm_reserve(&scratch, count * sizeof(double));
        if (!weights) {
            fm_release(&scratch);
            return -1;
        }
        for (size_t i = 0; i < count; i++) {
            const fm_entry entry = entries[begin + i];
            double weight = entry.count < 32 ? small[entry.count] : term_frequency(&w, entry.count);
            if (w.idf) weight *= w.idf[entry.term];
            weights[i] = weight;
            columns[begin + i] = (int32_t)entry.term;
        }
        write_row(values, begin, weights, count, w);
    }
    fm_release(&scratch);
    return 0;
}

void fm_weigh_counts(void *values, const int32_t *columns, const int64_t *starts, size_t n_rows,
                     double *weights, const fm_weighting *weighting) {
    const fm_weighting w = *weighting;
    for (size_t row = 0; row < n_rows; row++) {
        const size_t begin = (size_t)starts[row], count = (size_t)starts[row + 1] - begin;
        for (size_t i = 0; i < count; i++) {
            const double given = w.single ? ((float *)values)[begin + i] : ((double *)values)[begin + i];
            /* A zero that the matrix stores is no count, and has no logarithm. */
            weights[i] = given == 0 || given == 1 ? given : term_frequency(&w, given);
            if (w.idf) weights[i] *= w.idf[columns[begin + i]];
        }
        write_row(values, begin, weights, count, w);
    }
}

void fm_rows_free(fm_rows *rows) {
    fm_release(&rows->entries);
    fm_release(&rows->ends);
    rows->n_entries = rows->n_rows = 0;
}
