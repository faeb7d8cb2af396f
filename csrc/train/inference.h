/* Finds a new document's vector, by training it alone against a model that stays as it is. */
#ifndef FM_INFERENCE_H
#define FM_INFERENCE_H

#include "train/word2vec_slice.h"

typedef struct {
    uint32_t begin, end, epochs; /* this call does epochs begin..end-1, and epoch 0 draws the vector */
    double first_rate, last_rate; /* of all the epochs */
    uint64_t seed;
} fm_inference;

/* The document is the settings' entries first..first+n-1, and their model is frozen. The result
 * depends on the seed and on the words alone. Returns 0, or -1 when out of memory. */
int fm_w2v_infer(float *vector, const fm_kernels *kernels, const fm_w2v_settings *settings, uint32_t first,
                 uint32_t n, uint32_t n_tags, const fm_inference *run);

#endif
