/* The Huffman tree of hierarchical softmax.
 *
 * n words hang from n - 1 nodes. Node 0 is the root, and a node's number is above its parent's, so
 * the busiest come first. The tree is a link for each word and then for each node:
 * 2 * parent + the turn that the parent takes to reach it. */
#ifndef FM_TREE_H
#define FM_TREE_H

#include <stdint.h>

#define FM_NO_PARENT 0xFFFFFFFFu

/* Writes 2n - 1 links. `order` lists the words, rarest first. `weights` is scratch for n entries. */
void fm_tree_build(uint32_t *tree, const double *counts, const uint32_t *order, double *weights,
                   uint32_t n);

/* Returns the most nodes above any word, or -1 if this is no tree. `depths` is scratch for n. */
int64_t fm_tree_depth(const uint32_t *tree, uint32_t *depths, uint32_t n);

#endif
