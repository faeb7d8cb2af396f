#include "train/random.h"

#include <string.h>

#include "compiler.h"

#define GROUP 64

static uint64_t row_stream(uint64_t seed, uint64_t number) {
    seed = fm_random(&seed) + number;
    return fm_random(&seed);
}

/* Sixteen bits for each number are plenty, and faster to draw. */
FM_INLINE void draw_four(float *numbers, uint64_t *stream, float unit) {
    const uint64_t bits = fm_random(stream);
    FM_UNROLL for (int k = 0; k < 4; k++) numbers[k] = (float)(int16_t)(bits >> 16 * k) * unit;
}

void fm_random_row(float *row, size_t dim, uint64_t seed, uint64_t number) {
    const float unit = 1 / (32768 * (float)dim);
    uint64_t stream = row_stream(seed, number);
    float last[4];
    for (; dim >= 4; dim -= 4, row += 4) draw_four(row, &stream, unit);
    draw_four(last, &stream, unit);
    memcpy(row, last, dim * sizeof(float));
}

int fm_is_random_row(const float *row, size_t dim, uint64_t seed, uint64_t number) {
    const float unit = 1 / (32768 * (float)dim);
    uint64_t stream = row_stream(seed, number);
    float four[4];
    for (;; dim -= 4, row += 4) {
        draw_four(four, &stream, unit);
        if (dim <= 4) return !memcmp(row, four, dim * sizeof(float));
        if (memcmp(row, four, sizeof four)) return 0;
    }
}

void fm_alias_draw(uint32_t *draws, size_t count, const fm_alias *cells, uint32_t n, uint64_t *state) {
    uint64_t random = *state;
    for (size_t first = 0; first < count; first += GROUP, draws += GROUP) {
        /* Two passes, so that the cache misses of a group overlap. */
        const size_t size = FM_MIN(GROUP, count - first);
        uint32_t coins[GROUP];
        for (size_t i = 0; i < size; i++) {
            const uint64_t bits = fm_random(&random);
            coins[i] = (uint32_t)bits;
            draws[i] = fm_below(bits, n);
            FM_PREFETCH(&cells[draws[i]]);
        }
        for (size_t i = 0; i < size; i++) {
            /* A mask, since a branch on random bits is often mispredicted. */
            const fm_alias cell = cells[draws[i]];
            const uint32_t own = -(uint32_t)(coins[i] < cell.threshold);
            draws[i] = (draws[i] & own) | (cell.alias & ~own);
        }
    }
    *state = random;
}

void fm_alias_build(fm_alias *cells, double *weights, uint32_t *stacks, uint32_t n) {
    /* Light cells stack up from the front, heavy ones down from the back. */
    uint32_t light = 0, heavy = n;
    for (uint32_t i = 0; i < n; i++) {
        cells[i] = (fm_alias){UINT32_MAX, i};
        stacks[weights[i] < 1 ? light++ : --heavy] = i;
    }
    while (light > 0 && heavy < n) {
        uint32_t small = stacks[--light], large = stacks[heavy];
        cells[small] = (fm_alias){(uint32_t)(weights[small] * 4294967296.0), large};
        weights[large] = (weights[large] - 1) + weights[small];
        if (weights[large] < 1) {
            heavy++;
            stacks[light++] = large;
        }
    }
}
