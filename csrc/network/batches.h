/* Feeds the network's kernels: gathers examples into batches and draws their dropout masks. */
#ifndef FM_NETWORK_BATCHES_H
#define FM_NETWORK_BATCHES_H

#include "kernels/kernels.h"
#include "network/copies.h"

/* One lookup's entries for all examples: a CSR matrix with a row for each slot. */
typedef struct {
    const int64_t *starts; /* NULL: one entry in each slot */
    const int32_t *ids;
    const float *values; /* NULL: all ones */
} fm_entries;

typedef struct {
    const float *dense;
    const fm_entries *entries; /* one for each lookup */
    const int32_t *labels;     /* for FM_SOFTMAX and FM_CRF */
    const float *targets;      /* for the other heads, or FM_SOFTMAX's distributions; both NULL in prediction */
    const float *weights;      /* NULL: all ones */
    const uint8_t *follows;    /* whether an example continues the chain of the one before */
} fm_examples;

typedef struct {
    fm_update update;  /* `rate` is the first batch's; `step` and `scale` are set for each batch */
    float rate_change; /* from one batch to the next */
    float row_scale;   /* a batch's scale is this, over its rows if `mean` */
    int mean;
    uint64_t seed;  /* batch k's masks come from seed + k */
    int64_t *steps; /* the steps taken so far, by all threads */
    fm_copies *copies; /* NULL if this thread has none */
} fm_training;

/* Takes a step for each net->max_rows of the n examples listed in `order`. The penalty returned is
 * each step's times its rows. */
fm_losses fm_train_rows(const fm_kernels *kernels, fm_network *net, const fm_examples *examples,
                        const int64_t *order, size_t n, const fm_training *training);

/* Writes `scores` (n, outputs) if given, and returns the weighted sum of losses, if there are targets. */
double fm_score_rows(const fm_kernels *kernels, const fm_network *net, const fm_examples *examples,
                     const int64_t *order, size_t n, float *scores);

#endif
