/* Lays a thread's buffers out in one block, so that a step allocates nothing. */
#ifndef FM_NETWORK_BUFFERS_H
#define FM_NETWORK_BUFFERS_H

#include "kernels/network/network.h"

/* Sets the strides, and returns the bytes needed for net->max_rows examples. If `block` is given,
 * that many zero bytes, also points every buffer into it. */
size_t fm_place_buffers(fm_network *net, int training, char *block);

#endif
