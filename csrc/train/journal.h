/* What a matrix's rows held before training first wrote to them, so that a failed call can be undone.
 *
 * A thread notes the rows of a batch before it trains them. It copies a row that is not yet noted,
 * and then tries to set the row's state. No thread writes to a row until its state is set, so the
 * copy of the thread that succeeds is true, and none ever waits for another.
 *
 * A row that is zero, or that still holds its random start, needs no copy. */
#ifndef FM_JOURNAL_H
#define FM_JOURNAL_H

#include <stddef.h>
#include <stdint.h>

/* A thread claims room for this many copies at a time. */
#define FM_JOURNAL_CLAIM 64

/* The 32-bit words in a writer. */
#define FM_JOURNAL_WRITER_WORDS 16

enum { FM_NOT_NOTED, FM_WAS_ZERO, FM_WAS_RANDOM, FM_WAS_OTHER };

/* One thread's part, which starts as zeros and fills a cache line. */
typedef struct {
    uint32_t next, left; /* the place for its next copy, and how many of its claim are free */
    uint32_t largest;    /* the bits of the largest magnitude that it noted. NaN's are above all. */
    uint32_t unused[FM_JOURNAL_WRITER_WORDS - 3];
} fm_journal_writer;

typedef struct {
    float *matrix; /* (n_rows, dim). With a dim of 0, only the states are kept. */
    size_t n_rows, dim;
    uint64_t seed, first_row; /* of the random start: see fm_random_row */
    uint8_t *states;          /* (n_rows) */
    float *copies;            /* (n_rows + FM_JOURNAL_CLAIM for each writer, dim), or NULL to keep none */
    uint32_t *copied;         /* for each copy, 1 + its row, or 0 */
    uint32_t n_claimed;
    fm_journal_writer *writers;
} fm_journal;

/* Notes those of the rows that are below `limit`. Does nothing if the journal is NULL. */
void fm_journal_note(fm_journal *journal, size_t writer, const uint32_t *rows, size_t n, size_t limit);

/* Returns the bits of the largest magnitude that the noted rows from `begin` to `end` now hold. */
uint32_t fm_journal_largest(const fm_journal *journal, size_t begin, size_t end);

/* Puts back what the noted rows held. No thread may be training. */
void fm_journal_undo(const fm_journal *journal);

#endif
