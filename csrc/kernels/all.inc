/* Every kernel, compiled against the vector vocabulary that a target_*.c file included. */
#include "kernels/fasttext/centroids.inc"
#include "kernels/sparse/csr.inc"
#include "kernels/grams.inc"
#include "kernels/sparse/linear.inc"
#include "kernels/logistic.inc"
#include "kernels/network/long_vectors.inc"
#include "kernels/network/network.inc"
#include "kernels/word2vec/replicas.inc"
#include "kernels/row_parts.inc"
#include "kernels/fasttext/row_sums.inc"
#include "kernels/word2vec/subwords.inc"
#include "kernels/word2vec/word2vec.inc"

/* This uses the heads and the parts of rows above. */
#include "kernels/fasttext/bags.inc"

/* The sparse kernels are written for `real`, and compiled for each type. */
#define real float
#define rvec vec
#define RVEC_WIDTH VEC_WIDTH
#define RVEC(operation) vec_##operation
#define TYPED(name) name##32
#include "kernels/sparse/sparse.inc"
#include "kernels/sparse/top_k.inc"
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
#include "kernels/sparse/sparse.inc"
#include "kernels/sparse/top_k.inc"

#define SPARSE_KERNELS(bits) \
    {multiply##bits, add_transposed##bits, multiply_vector##bits, add_transposed_vector##bits, top_k##bits}
#define FM_KERNEL_TABLE(target)                                                \
    {                                                                          \
        .name = target, .w2v_steps = w2v_steps, .csr_is_valid = csr_is_valid,  \
        .sparse32 = SPARSE_KERNELS(32), .sparse64 = SPARSE_KERNELS(64),        \
        .network = {network_forward, network_loss, network_backward},          \
        .bags = {bag_mean, bag_spread, bag_step_all, bag_step_listed},         \
        .chain = {chain_posterior, chain_best_path},                           \
        .long_vectors = {add_dots, weighted_sum},                              \
        .replicas = {combine_rows, add_rows, pack_rows, join_packed, unpack},  \
        .rows = {sum_listed_rows, dot_each_row},                               \
        .nearest_centroids = nearest_centroids,                                \
        .subwords = {compose, spread},                                         \
        .grams = {character_keys, word_hashes, word_keys},                     \
        .linear = {linear_sweep, linear_score, linear_add_scores},             \
        .merge_rows = merge_rows,                                              \
    }
