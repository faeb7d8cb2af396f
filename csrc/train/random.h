/* A small random stream, and constant-time draws from a fixed distribution. */
#ifndef FM_RANDOM_H
#define FM_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* SplitMix64. Any state is a good seed. */
static inline uint64_t fm_random(uint64_t *state) {
    uint64_t z = *state += 0x9E3779B97F4A7C15u;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
    return z ^ (z >> 31);
}

/* Uniform in 0..n-1, from the high half of `bits`. */
static inline uint32_t fm_below(uint64_t bits, uint32_t n) {
    return (uint32_t)((bits >> 32) * n >> 32);
}

/* Writes the vector that row `number` of a model starts with: numbers uniform in +-1/dim. */
void fm_random_row(float *row, size_t dim, uint64_t seed, uint64_t number);

/* Returns whether the row holds exactly that vector. */
int fm_is_random_row(const float *row, size_t dim, uint64_t seed, uint64_t number);

/* Walker's alias method: a uniformly chosen cell gives its own index or its alias. */
typedef struct {
    uint32_t threshold, alias;
} fm_alias;

void fm_alias_draw(uint32_t *draws, size_t count, const fm_alias *cells, uint32_t n, uint64_t *state);

/* `weights` have mean 1, and are overwritten. `stacks` is scratch space for n entries. */
void fm_alias_build(fm_alias *cells, double *weights, uint32_t *stacks, uint32_t n);

#endif
