/* The network's fast path for a bag of embeddings under a linear head, trained by plain SGD:
 *     hidden = the mean of some rows of a table
 *     scores = outputs . hidden
 * Such a step is linear in the gradient, so a bag's rows need no sorting, and an output has a row of
 * its own, so a head can score just a few. bags/steps.h feeds these kernels. */
#ifndef FM_KERNELS_BAGS_H
#define FM_KERNELS_BAGS_H

#include <stddef.h>
#include <stdint.h>

/* So many examples can share each pass over the outputs. Their vectors then fill 12 registers. */
#define FM_BAG_GROUP 6

/* Rows of a table, or labels. They may repeat. */
typedef struct {
    const int32_t *ids;
    size_t count;
} fm_bag;

/* One thread's buffers, with a row for each example of a group. Rows are padded with zeros to whole
 * cache lines: `stride` for vectors and outputs, and `score_stride` for the scores. */
typedef struct {
    size_t dim, stride, score_stride;
    float *hidden;
    float *damping; /* a factor on each example's change of the outputs */
    float *change;  /* a step's result: what it would add to `hidden` */
    float *scores;  /* a step leaves here -rate times the gradient of each score */
    float *targets; /* one row, which is all zeros between steps */
} fm_bag_buffers;

typedef struct {
    /* The table is not padded. `spread` gives each row its part of a change of the mean, and fetches
     * the rows of the `upcoming` bag meanwhile. */
    void (*mean)(float *out, const float *table, size_t dim, fm_bag bag);
    void (*spread)(float *table, size_t dim, fm_bag bag, const float *change, fm_bag upcoming);
    /* Each takes a step on the outputs, sets `change`, and returns the loss before the step.
     *
     * This scores all outputs, for a `group` of 1 or FM_BAG_GROUP examples, under FM_SOFTMAX or
     * FM_SIGMOID. A softmax takes an example's first label. An example with none is left out. */
    double (*step_all)(const fm_bag_buffers *buffers, float *outputs, size_t n_outputs, int head,
                       const fm_bag *labels, size_t group, float rate);
    /* This puts the listed outputs under sigmoids, for one example whose `targets` have been set. */
    double (*step_listed)(const fm_bag_buffers *buffers, float *const *outputs, size_t count, float rate);
} fm_bag_kernels;

#endif
