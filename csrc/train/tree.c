#include "train/tree.h"

#include <stddef.h>

#include "compiler.h"

void fm_tree_build(uint32_t *tree, const double *counts, const uint32_t *order, double *weights,
                   uint32_t n) {
    /* Nodes are made lightest first, so the two lightest are at the heads of two sorted queues. */
    uint32_t next_word = 0, next_node = n - 2;
    for (uint32_t node = n - 1; node-- > 0;) {
        weights[node] = 0;
        for (uint32_t turn = 0; turn < 2; turn++) {
            const int take_word =
                next_node == node || (next_word < n && counts[order[next_word]] <= weights[next_node]);
            const size_t child = take_word ? order[next_word++] : (size_t)n + next_node--;
            weights[node] += take_word ? counts[child] : weights[child - n];
            tree[child] = 2 * node + turn;
        }
    }
    tree[n > 1 ? n : 0] = FM_NO_PARENT;
}

int64_t fm_tree_depth(const uint32_t *tree, uint32_t *depths, uint32_t n) {
    if (tree[n > 1 ? n : 0] != FM_NO_PARENT) return -1;
    uint32_t deepest = 0;
    depths[0] = 1;
    for (uint32_t node = 1; node + 1 < n; node++) {
        const uint32_t parent = tree[(size_t)n + node] / 2;
        if (parent >= node) return -1;
        depths[node] = depths[parent] + 1;
    }
    for (uint32_t word = 0; n > 1 && word < n; word++) {
        if (tree[word] / 2 >= n - 1) return -1;
        deepest = FM_MAX(deepest, depths[tree[word] / 2]);
    }
    return deepest;
}
