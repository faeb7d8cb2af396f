/* Words whose input row is the mean of several parts: a row of their own, and their subwords'. */
#ifndef FM_KERNELS_SUBWORDS_H
#define FM_KERNELS_SUBWORDS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    float *const *parts; /* of every word in turn, and at least one of each */
    const size_t *ends;  /* (n_words): where each word's parts end */
    size_t n_words, dim, stride;
    float *means, *first_means; /* (n_words, stride), in whole vectors */
} fm_composition;

typedef struct {
    /* Sets `means` and `first_means`. */
    void (*compose)(const fm_composition *words);
    /* Moves each part as far as its word's mean has moved since, as fastText does. The gradient
     * would be divided among the parts, which would leave long words the slowest to learn. */
    void (*spread)(const fm_composition *words);
} fm_subword_kernels;

#endif
