/* Dual coordinate descent for regularised linear models of sparse rows (Hsieh et al. 2008).
 *
 * FM_LANES models of the same rows are solved at once, each in one lane of a vector. Each minimises
 *     (|weights|^2 + bias^2) / 2 + the sum over rows of cost * error^2.
 * A row's error is its target less its score. With `hinge`, targets run from -1 for a no to 1 for a
 * yes, and a score beyond a sure target has no error. An unsure one has errors on both sides, as the
 * mean of the hinge losses of its yes and its no has. A cost of 0 hides a row from that lane, so lanes
 * can be the folds of a cross-validation as well as classes.
 * fastmlp/reference/_linear.py says the same in NumPy. */
#ifndef FM_KERNELS_LINEAR_H
#define FM_KERNELS_LINEAR_H

#include <stddef.h>
#include <stdint.h>

#define FM_LANES 16
/* A target of more than this size is sure: the other answer has a probability under 0.05. */
#define FM_SURE_TARGET 0.9f

typedef struct {
    const int64_t *starts;
    const int32_t *terms; /* no row has a term twice */
    const float *values;
} fm_linear_rows;

typedef struct {
    fm_linear_rows rows;
    const float *squares;         /* each row's sum of squared values */
    const float *targets, *costs; /* (rows, FM_LANES) */
    float *duals;                 /* (rows, FM_LANES): the weights are the sum of each row times these */
    float *weights, *bias;        /* (terms, FM_LANES) and (FM_LANES) */
    int hinge;
} fm_linear_problem;

/* A fitted model with many outputs, of which most terms have weights for only a few.
 *
 * An entry holds an output's number above its low eight bits, and in those a signed multiple of that
 * output's scale. Saved models hold entries, so this never changes. A term with many entries also has
 * them as a full row, which is quicker to add: a byte for each output, 128 more than its multiple. */
typedef struct {
    const uint32_t *starts; /* of each term's entries */
    const uint32_t *entries;
    const int32_t *row_numbers; /* each term's full row, or -1 */
    const uint8_t *full_rows;
    const float *scales, *bias;
    size_t n_outputs, stride; /* the stride of the full rows is a multiple of FM_LANES */
} fm_sparse_weights;

typedef struct {
    /* Steps once on each listed row, and adds the rise of each lane's dual objective to `gains`. The
     * rows that have a dual other than 0 are moved to the front of the list. Returns how many do. */
    size_t (*sweep)(const fm_linear_problem *problem, int32_t *order, size_t count, double *gains);
    /* out (count, FM_LANES) = the scores of the listed rows */
    void (*score)(float *out, const fm_linear_problem *problem, const int32_t *order, size_t count);
    /* out (count, n_outputs) += the scores of the rows. `sums` is scratch space for `stride` floats. */
    void (*add_scores)(float *out, const fm_sparse_weights *weights, fm_linear_rows rows, size_t count, float *sums);
} fm_linear_kernels;

#endif
