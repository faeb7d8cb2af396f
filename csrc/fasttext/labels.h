/* The labels that a fastText classifier gives a text's vector.
 * fastmlp/reference/_fasttext.py has the formulas. */
#ifndef FM_FASTTEXT_LABELS_H
#define FM_FASTTEXT_LABELS_H

#include "kernels/kernels.h"

typedef enum { FM_FT_SOFTMAX, FM_FT_SIGMOIDS, FM_FT_TREE } fm_ft_head;

typedef struct {
    fm_ft_head head;
    uint32_t n_labels;
    const float *rows; /* `stride` floats for each label; a tree's node n_labels + i has row i */
    size_t stride;
    const uint32_t *children; /* of a tree's inner nodes: left and right */
} fm_ft_outputs;

typedef struct {
    float score;
    uint32_t label;
} fm_ft_answer;

/* Writes the children of the n - 1 inner nodes. `weights` begins with the labels' counts, and has
 * room for 2n. Unlike train/tree.h, a tie goes to the inner node, as it does in fastText. */
void fm_ft_build_tree(uint32_t *children, uint64_t *weights, uint32_t n);

/* Writes at most k answers, the likeliest first, with probabilities as their scores. Returns how many,
 * or -1 if a score is not finite. `best` has room for k + 1, and `scratch` for n_labels. */
int64_t fm_ft_best_labels(fm_ft_answer *best, void *scratch, const fm_kernels *kernels,
                          const fm_ft_outputs *outputs, const float *vector, size_t k, float threshold);

#endif
