/* Sampled outputs, for a step whose cost does not grow with the number of classes.
 *
 * A batch's candidates are its own labels, and each other output with a small chance. Their columns
 * of the last layer are copied out, so the kernels train an ordinary, narrower layer. Adding
 * -log(the chance of being a candidate) to each score makes up for the outputs left out, under a
 * softmax (Jean et al. 2015) and under sigmoids (Prentice and Pyke 1979). */
#ifndef FM_NETWORK_CANDIDATES_H
#define FM_NETWORK_CANDIDATES_H

#include "kernels/network/network.h"

/* Chooses candidates for the batch that has been gathered, and narrows the last layer, the labels
 * and the targets to them. */
void fm_narrow_outputs(fm_network *net, size_t rows, uint64_t seed);

/* Adds what the step changed to the whole layer, and puts that back. */
void fm_widen_outputs(fm_network *net);

#endif
