/* The kernels of one target (instruction set), and the list of targets. */
#ifndef FM_KERNELS_H
#define FM_KERNELS_H

#include "kernels/fasttext/centroids.h"
#include "kernels/fasttext/bags.h"
#include "kernels/compact.h"
#include "kernels/network/copies.h"
#include "kernels/grams.h"
#include "kernels/sparse/linear.h"
#include "kernels/network/long_vectors.h"
#include "kernels/network/network.h"
#include "kernels/word2vec/replicas.h"
#include "kernels/fasttext/row_sums.h"
#include "kernels/sparse/sparse.h"
#include "kernels/word2vec/subwords.h"
#include "kernels/word2vec/word2vec.h"

typedef struct {
    const char *name;
    double (*w2v_steps)(const fm_w2v_model *model, const fm_w2v_batch *batch, void *scratch);
    int (*csr_is_valid)(const fm_csr *matrix);
    fm_sparse_kernels sparse32, sparse64; /* for float and for double */
    fm_network_kernels network;
    fm_bag_kernels bags;
    fm_chain_kernels chain;
    fm_long_vector_kernels long_vectors;
    fm_replica_kernels replicas;
    fm_row_kernels rows;
    fm_nearest_centroids nearest_centroids;
    fm_subword_kernels subwords;
    fm_gram_kernels grams;
    fm_linear_kernels linear;
    fm_merge_rows merge_rows;
} fm_kernels;

#define FM_MAX_TARGETS 3

/* Lists the targets that this CPU and OS can run, slowest first. Returns how many. */
size_t fm_usable_targets(const fm_kernels *targets[FM_MAX_TARGETS]);

#endif
