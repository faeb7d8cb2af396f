/* Viterbi decoding of tags that mark spans. */
#ifndef FM_NETWORK_SPANS_H
#define FM_NETWORK_SPANS_H

#include <stddef.h>
#include <stdint.h>

/* State 0 is outside any span. State 1 + 4t + role is that role in a span of type t. */
enum { FM_BEGIN, FM_INSIDE, FM_END, FM_SINGLE };

/* Writes the valid sequence of n > 0 states whose scores add up to the most. `scores` is
 * (n, 1 + 4 * n_types), and is overwritten. */
void fm_decode_spans(int32_t *states, float *scores, size_t n, size_t n_types);

#endif
