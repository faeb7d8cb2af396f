/* A linear-chain CRF (Lafferty, McCallum and Pereira 2001). A sequence of states scores
 *     sum over t of scores[t][state t] + transitions[state t-1][state t].
 * Chains lie end to end, and follows[t] says whether row t continues row t-1's. Row 0 never does. */
#ifndef FM_KERNELS_CHAIN_H
#define FM_KERNELS_CHAIN_H

#include <stddef.h>
#include <stdint.h>

/* The sums take transitions within plus and minus this, so that no probability underflows. */
#define FM_TRANSITION_LIMIT 30

/* Room for the forward-backward algorithm. Every row is `stride` long, which is whole cache lines. */
typedef struct {
    size_t width, stride;
    float *factors; /* (2 * width): exp(transitions), and then its transpose */
    /* A row for each token, scaled so that a run of states from token a to token b has probability
     *     forward[a] * (product over a < t <= b of the factor into t and emissions[t]) * backward[b]. */
    float *emissions, *forward, *backward;
} fm_chain;

typedef struct {
    /* Fills the chain's rows from n rows of scores, `step` apart. Returns the logarithm of the sum
     * of exp(score) over all sequences. */
    double (*posterior)(const fm_chain *chain, const float *scores, size_t step, const float *transitions,
                        const uint8_t *follows, size_t n);
    /* Viterbi decoding. `scores` is (n, width), and is overwritten. Minus infinity forbids. */
    void (*best_path)(int32_t *states, float *scores, size_t width, const float *transitions,
                      const uint8_t *follows, size_t n);
} fm_chain_kernels;

#endif
