/* Feeds the kernels of kernels/fasttext/bags.h: takes examples in turn, and chooses the outputs that
 * each is scored on. */
#ifndef FM_BAGS_STEPS_H
#define FM_BAGS_STEPS_H

#include "kernels/kernels.h"
#include "train/random.h"

/* A list for each example. */
typedef struct {
    const int64_t *starts;
    const int32_t *ids;
} fm_bags;

/* A network as one thread sees it.
 *
 * Every head but FM_SIGMOID draws one of an example's labels for a step. FM_TREE scores the inner nodes
 * above that label, and FM_NEGATIVES scores it against some other labels.
 *
 * Each layer's step grows with the other's weights, so at a high rate, short texts make plain SGD
 * overshoot and then run away. So a step that would overshoot far is shortened, by the rule in
 * fastmlp/reference/_bags.py.
 *
 * Most examples are soon nearly right, and their tiny steps would cost as much to write as any. So if an
 * example's error, the length of its scores' gradient, is a fraction f of `least_error`, its step on the
 * table is taken with the chance f, and is 1 / f times as long. On average that is the same step.
 *
 * Every step writes the outputs, or the most used ones, so with several threads each trains `copied`
 * rows, as in network/copies.h. A row is merged once the thread's change of it could move a score by
 * `most_drift`. A rare label's row then seldom travels between cores, and no row can overshoot far.
 * The table's rows are not copied: telling the most used ones apart costs more than it saves. */
typedef struct {
    float *table, *outputs;
    size_t n_outputs, group;
    int head;
    float least_error;
    fm_bag_buffers buffers;
    float reach[FM_BAG_GROUP]; /* how far a score moves for each unit of its step */

    const uint32_t *parents; /* FM_TREE: twice each node's parent, plus 1 if it is the right child */
    const fm_alias *noise;   /* FM_NEGATIVES: the distribution that the other labels come from */
    size_t n_negatives;
    uint32_t *listed; /* the outputs of the last step of either head */
    float **listed_rows;
    size_t n_listed;

    fm_copied_rows copied; /* consecutive rows from `first_copied` on; all, if the head scores all */
    size_t first_copied;
    float most_drift, *drift;
    uint32_t *due;
} fm_bag_network;

/* The rate falls in steps. Example i has rate + change * (i - (i + phase) % interval). */
typedef struct {
    double rate, change;
    size_t interval, phase;
} fm_bag_rates;

/* Trains on the n examples listed in `order`, and returns the sum of their losses. One with no rows or
 * no labels is passed over. The outputs are copied at the start and merged at the end. */
double fm_train_bags(const fm_kernels *kernels, fm_bag_network *net, fm_bags inputs, fm_bags labels,
                     const int64_t *order, size_t n, fm_bag_rates rates, uint64_t seed);

#endif
