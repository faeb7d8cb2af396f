/* Every kernel, compiled against the vector vocabulary that a target_*.c file included. */
#include "kernels/csr.inc"
#include "kernels/grams.inc"
#include "kernels/logistic.inc"
#include "kernels/network.inc"
#include "kernels/replicas.inc"
#include "kernels/word2vec.inc"

/* The sparse kernels are written for `real`, and compiled for each type. */
#define real float
#define rvec vec
#define RVEC_WIDTH VEC_WIDTH
#define RVEC(operation) vec_##operation
#define TYPED(name) name##32
#include "kernels/sparse.inc"
#include "kernels/top_k.inc"
#undef real
#undef rvec
#undef RVEC_WIDTH
#undef RVEC
#undef TYPED

#define real double
#define rvec dvec
#define RVEC_WIDTH DVEC_WIDTH
#define RVEC(operation) dvec_##operation
#define TYPED(name) name##64
#include "kernels/sparse.inc"
#include "kernels/top_k.inc"

#define FM_KERNEL_TABLE(target)                                                \
    {                                                                          \
        .name = target, .w2v_steps = w2v_steps, .csr_is_valid = csr_is_valid,  \
        .sparse32 = {multiply32, add_transposed32, top_k32},                   \
        .sparse64 = {multiply64, add_transposed64, top_k64},                   \
        .network = {network_forward, network_loss, network_backward},          \
        .replicas = {combine_rows, add_rows},                                  \
        .character_keys = character_keys,                                      \
    }
