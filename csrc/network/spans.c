#include "network/spans.h"

#include <math.h>

/* The best state that leaves no span open. */
static size_t best_closed(const float *totals, size_t n_types) {
    size_t best = 0;
    for (size_t first = 1; first < 1 + 4 * n_types; first += 4) {
        if (totals[first + FM_END] > totals[best]) best = first + FM_END;
        if (totals[first + FM_SINGLE] > totals[best]) best = first + FM_SINGLE;
    }
    return best;
}

/* The best state that leaves a span open, of the type whose states begin at `first`. */
static size_t best_open(const float *totals, size_t first) {
    return first + (totals[first + FM_INSIDE] > totals[first + FM_BEGIN] ? FM_INSIDE : FM_BEGIN);
}

/* A state follows either any closed state or an open one of its own type, so a token costs time
 * in proportion to the states, not to their square. */
void fm_decode_spans(int32_t *states, float *scores, size_t n, size_t n_types) {
    const size_t width = 1 + 4 * n_types;
    for (size_t i = 0; i < n; i++) {
        float *totals = scores + i * width;
        const float *before = i ? totals - width : NULL;
        /* Totals are kept relative to the best closed one, so long sentences lose no precision. */
        const float closed = before ? before[best_closed(before, n_types)] : 0;
        for (size_t first = 1; first < width; first += 4) {
            const float open = before ? before[best_open(before, first)] - closed : -INFINITY;
            totals[first + FM_INSIDE] += open;
            totals[first + FM_END] += open;
        }
    }
    size_t state = 0;
    for (size_t i = n; i-- > 0;) {
        const size_t role = state ? (state - 1) % 4 : FM_SINGLE;
        const float *totals = scores + i * width;
        state = role == FM_INSIDE || role == FM_END ? best_open(totals, state - role)
                                                    : best_closed(totals, n_types);
        states[i] = (int32_t)state;
    }
}
