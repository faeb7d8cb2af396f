/* A training thread's own copies of the dense layers and of the tables' most used rows.
 *
 * A row that several cores keep writing spends its time travelling between their caches. So, as
 * in Word2Vec, each thread trains a copy, and after some uses adds its change to the shared row and
 * takes everyone else's. The copied rows of a table form a second, smaller table, to which a
 * batch's entries for those rows are moved, so the kernels only see one more lookup. */
#ifndef FM_NETWORK_COPIES_H
#define FM_NETWORK_COPIES_H

#include "kernels/kernels.h"

/* Some rows of one array: of weights, or of Adagrad's sums. */
typedef struct {
    fm_copied_rows copied;
    const fm_lookup *lookup; /* which uses the copies; NULL if every step uses them all */
    uint32_t patience;       /* the uses after which a row is merged */
    int64_t longest_absence; /* after more steps than this by other threads, every row is */
    uint32_t *uses, *due;    /* (count) each; `due` is scratch */
} fm_copy;

typedef struct {
    size_t count;
    fm_copy *each;
    int64_t steps;     /* those before the copies were made, and this thread's since */
    int64_t last_step; /* this thread's latest, among all threads' */
} fm_copies;

/* Comes before a step, once its batch is drawn. Sets `own_step`. */
void fm_use_copies(const fm_kernels *kernels, fm_copies *copies, const fm_network *net, size_t rows,
                   fm_update *update);

/* Comes after the backward pass. Merges the rows that have been used enough. */
void fm_merge_used(const fm_kernels *kernels, const fm_copies *copies);

/* Merges every row, beginning this fraction of the way through each array. Threads that merge at
 * once begin at different places, or one would overwrite what another adds. */
void fm_merge_all(const fm_kernels *kernels, const fm_copies *copies, double start);

#endif
