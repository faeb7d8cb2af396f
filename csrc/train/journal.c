#include "train/journal.h"

#include <string.h>

#include "compiler.h"
#include "train/random.h"

/* Rows are looked up this many at a time. */
#define GROUP 256
/* How many rows before its turn one is fetched into the cache. */
#define ROWS_AHEAD 3

/* Returns the bits of the largest magnitude, and sets `any` unless every bit is zero. */
FM_INLINE uint32_t largest_in(const float *row, size_t dim, int32_t *any) {
    int32_t largest = 0, all = 0;
    for (size_t c = 0; c < dim; c++) {
        int32_t bits;
        memcpy(&bits, row + c, sizeof bits);
        all |= bits;
        largest = FM_MAX(largest, bits & INT32_MAX);
    }
    *any = all;
    return (uint32_t)largest;
}

static void note_row(fm_journal *journal, fm_journal_writer *writer, uint32_t number) {
    const size_t dim = journal->dim;
    if (!dim) {
        __atomic_store_n(journal->states + number, FM_WAS_OTHER, __ATOMIC_RELAXED);
        return;
    }
    float *row = journal->matrix + number * dim, zero = 0, seen = 0;
    /* This changes nothing, but counts as a write. Where the first access to fresh memory is a read,
     * Linux before 6.13 gives small pages. */
    __atomic_compare_exchange(row, &seen, &zero, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    int32_t any;
    const uint32_t largest = largest_in(row, dim, &any);
    uint8_t state = FM_WAS_OTHER, unset = FM_NOT_NOTED;
    if (!any) state = FM_WAS_ZERO;
    else if (fm_is_random_row(row, dim, journal->seed, journal->first_row + number)) state = FM_WAS_RANDOM;

    const int copies = state == FM_WAS_OTHER && journal->copies;
    if (copies) {
        /* The place stays this thread's even if another notes the row first. */
        if (!writer->left) {
            writer->next = __atomic_fetch_add(&journal->n_claimed, FM_JOURNAL_CLAIM, __ATOMIC_RELAXED);
            writer->left = FM_JOURNAL_CLAIM;
        }
        memcpy(journal->copies + writer->next * dim, row, dim * sizeof(float));
    }
    if (!__atomic_compare_exchange_n(journal->states + number, &unset, state, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return;
    __atomic_store_n(&writer->largest, FM_MAX(writer->largest, largest), __ATOMIC_RELAXED);
    if (copies) {
        journal->copied[writer->next++] = number + 1;
        writer->left--;
    }
}

void fm_journal_note(fm_journal *journal, size_t writer, const uint32_t *rows, size_t n, size_t limit) {
    if (!journal || !limit) return;
    const uint8_t *states = journal->states;
    const size_t dim = journal->dim;
    for (size_t first = 0; first < n; first += GROUP) {
        uint32_t fresh[GROUP];
        size_t n_fresh = 0;
        for (size_t i = first; i < FM_MIN(n, first + GROUP); i++) {
            /* Masks, since a branch on whether a row is hot is often mispredicted. */
            const uint32_t row = fresh[n_fresh] = rows[i], within = row < limit;
            n_fresh += within & !__atomic_load_n(states + (row & -within), __ATOMIC_RELAXED);
        }
        for (size_t i = 0; i < n_fresh; i++) {
            const size_t later = fresh[FM_MIN(i + ROWS_AHEAD, n_fresh - 1)];
            for (size_t c = 0; c < dim; c += FM_LINE_FLOATS) FM_PREFETCH_TO_WRITE(journal->matrix + later * dim + c);
            if (!__atomic_load_n(states + fresh[i], __ATOMIC_RELAXED))
                note_row(journal, journal->writers + writer, fresh[i]);
        }
    }
    /* Training must not write to a row before the thread that noted it has read it. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

uint32_t fm_journal_largest(const fm_journal *journal, size_t begin, size_t end) {
    const size_t dim = journal->dim;
    uint32_t largest = 0;
    for (size_t first = begin; first < end; first += GROUP) {
        size_t noted[GROUP], n = 0;
        for (size_t eight = first; eight < FM_MIN(end, first + GROUP); eight += 8) {
            /* After a small call, most states are still zero. */
            if (eight + 8 <= end && !memcmp(journal->states + eight, (uint8_t[8]){0}, 8)) continue;
            for (size_t row = eight; row < FM_MIN(end, eight + 8); row++) {
                noted[n] = row;
                n += journal->states[row] != FM_NOT_NOTED;
            }
        }
        for (size_t i = 0; i < n; i++) {
            const float *later = journal->matrix + noted[FM_MIN(i + ROWS_AHEAD, n - 1)] * dim;
            for (size_t c = 0; c < dim; c += FM_LINE_FLOATS) FM_PREFETCH(later + c);
            int32_t any;
            const uint32_t own = largest_in(journal->matrix + noted[i] * dim, dim, &any);
            largest = FM_MAX(largest, own);
        }
    }
    return largest;
}

void fm_journal_undo(const fm_journal *journal) {
    const size_t dim = journal->dim, bytes = dim * sizeof(float);
    for (size_t row = 0; row < journal->n_rows; row++) {
        if (journal->states[row] == FM_WAS_ZERO) memset(journal->matrix + row * dim, 0, bytes);
        if (journal->states[row] == FM_WAS_RANDOM)
            fm_random_row(journal->matrix + row * dim, dim, journal->seed, journal->first_row + row);
    }
    for (size_t k = 0; k < journal->n_claimed; k++)
        if (journal->copied[k]) memcpy(journal->matrix + (journal->copied[k] - 1) * dim, journal->copies + k * dim, bytes);
}
