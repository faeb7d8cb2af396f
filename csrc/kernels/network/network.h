/* A network as one thread sees it: weights that all threads share, and buffers of its own.
 *
 * A layer computes
 *     sum = previous . weights + lookups
 *     out = mask * activation(gain * normalise(sum) + bias) + previous
 * where every part is optional. Parameters are row-major and unpadded, so a user's arrays serve
 * as they are. Buffers have a row for each example, padded to `stride`. */
#ifndef FM_KERNELS_NETWORK_H
#define FM_KERNELS_NETWORK_H

#include <stddef.h>
#include <stdint.h>

#include "kernels/network/chain.h"

/* The threshold units have a derivative of 1, which makes squared error the perceptron's rule. */
enum { FM_IDENTITY, FM_LOGISTIC, FM_TANH, FM_RELU, FM_STEP, FM_SIGN };
enum { FM_PLAIN, FM_BATCH_NORM, FM_LAYER_NORM };
/* The last two heads score a few outputs, so only a bag of embeddings has them; see bags.h. */
enum { FM_SOFTMAX, FM_SIGMOID, FM_SQUARED, FM_POISSON, FM_CRF, FM_TREE, FM_NEGATIVES };
/* FM_GRADIENT leaves the values alone, and adds the gradient to `first`. FM_ROW_ADAGRAD is Adagrad
 * with one sum of mean squared gradients for each row of a table, which halves the memory it moves. */
enum { FM_GRADIENT, FM_SGD, FM_MOMENTUM, FM_NESTEROV, FM_ADAGRAD, FM_ADAM, FM_ROW_ADAGRAD };

/* The most columns that any target packs into a panel of a dense product. */
#define FM_MAX_PANEL 32

typedef struct {
    float *values;         /* NULL if the layer lacks this part */
    float *first, *second; /* the rule's state, as far as it has any */
    float rate, decay;     /* factors on the step's; a rate of 0 freezes the values */
    int is_own;            /* whether it is this thread's copy; see network/copies.h */
} fm_tensor;

typedef struct {
    size_t width;
    fm_tensor weights, bias, gain;
    float *mean, *variance; /* batch normalisation's running statistics */
    int activation, normalization, residual;
    float slope, dropout;

    size_t stride;
    float *normed, *active, *out; /* the same buffer, where the step between them is absent */
    float *mask, *delta;
    float *shrink; /* 1 / standard deviation, of each column or row */
} fm_layer;

/* Adds weighted rows of a table to a layer's sum. An example has `slots` bags of rows, whose sums
 * lie side by side from column `offset` on. One slot makes a sparse layer or a bag of embeddings;
 * a slot for each position makes a window.
 *
 * A quantised table has `codes` in place of `table`, and only predicts. Each row is a little-endian
 * bfloat16 scale, then a code of 8 or 4 `bits` for each weight, which stands for
 * scale * (code - (2^bits - 1) / 2). At 4 bits, the bytes' low halves hold the first half of the row. */
#define FM_SCALE_BYTES 2
typedef struct {
    fm_tensor table;
    const uint8_t *codes;
    int bits;
    size_t n_rows, width, slots, layer, offset;
    int64_t *last_step; /* (n_rows): when each row was last updated */
    float dropout;
    /* For a thread's copies of rows of lookups[source]: each such row's place here from 1, or 0. */
    size_t source;
    const uint16_t *places;

    size_t max_entries;
    uint32_t *starts, *ids; /* the batch, as a CSR matrix with a row for each slot */
    float *values, *mask;
    /* Its transpose, over the table rows that it uses. `group_of` is all zeros between steps.
     * Groups count from 1, and group_ids[0] is their number. */
    uint32_t *group_of, *group_ids, *group_ends, *group_places;
    float *group_values, *group_gaps;
} fm_lookup;

/* The outputs that a training batch is scored on; see network/candidates.h. */
typedef struct {
    const float *corrections; /* for each output; NULL if all outputs are scored */
    float chance;

    size_t count;
    uint32_t *chosen, *places; /* the candidates, and each output's place among them */
    float *spare;              /* their weights */
    fm_layer whole;            /* this and the next are set aside during a step */
    const float *positive_weights;
} fm_candidates;

typedef struct {
    size_t n_layers, n_lookups;
    size_t n_own_lookups; /* of copied rows; they follow the others in `lookups` */
    fm_layer *layers; /* layers[0] only holds the dense input, and may have no width */
    fm_lookup *lookups;
    int head;
    const float *positive_weights; /* FM_SIGMOID: each output's weight where it is 1, or NULL */
    fm_candidates candidates;
    fm_tensor transitions; /* FM_CRF, which takes no row weights; see chain.h */

    size_t max_rows, widest;
    int32_t *labels;
    uint8_t *follows;
    fm_chain chain;
    float *targets, *row_weights; /* targets have the last layer's stride */
    float *panel, *vectors;       /* scratch; `vectors` is FM_VECTORS rows of `widest` */
} fm_network;

#define FM_VECTORS 4

typedef struct {
    int rule;
    int64_t step; /* from 1 */
    float rate, decay, beta1, beta2, epsilon;
    float scale; /* the gradient is that of scale * (the weighted sum of the rows' losses) */
    /* A thread's copies see only its own steps, so these replace `step` and `rate` for them. */
    int64_t own_step;
    float own_rate;
} fm_update;

typedef struct {
    double loss;    /* the weighted sum over the rows */
    double penalty; /* the L2 term of the step's objective */
} fm_losses;

typedef struct {
    /* Leaves the scores in the last layer's `out`. Masks apply, and batch statistics are used and
     * tracked, only if `update` is given. */
    void (*forward)(const fm_network *net, size_t rows, const fm_update *update);
    /* After forward: returns the weighted sum of losses, and sets the last layer's delta. */
    double (*loss)(const fm_network *net, size_t rows, float scale);
    /* After loss: finds each gradient and applies the rule to it. Returns the penalty. */
    double (*backward)(const fm_network *net, size_t rows, const fm_update *update);
} fm_network_kernels;

#endif
