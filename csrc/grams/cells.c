#include "grams/cells.h"

#include <math.h>
#include <string.h>

#include "train/random.h"

static uint64_t mixed(uint64_t first, uint64_t second) {
    uint64_t state = fm_random(&first) ^ second;
    return fm_random(&state);
}

static uint64_t cell_bits(fm_row row, size_t column) {
    uint64_t bits;
    memcpy(&bits, row.cells + column * FM_CELL_BYTES, sizeof bits);
    return bits;
}

uint64_t fm_cells_hash(fm_row row) {
    uint64_t hash = 0;
    for (size_t column = 0; column < row.n_cells; column++) hash = mixed(hash, cell_bits(row, column));
    return hash;
}

static uint32_t key_of(size_t column, uint64_t which) { return (uint32_t)mixed(column, which) | FM_CELL_KEY_MARK; }

/* Returns where a number lies among the knots, from 0 to count - 1. */
static double place_among(const double *knots, size_t count, double number) {
    size_t low = 0, high = count - 1;
    if (number <= knots[low]) return 0;
    if (number >= knots[high]) return (double)high;
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        *(number < knots[middle] ? &high : &low) = middle;
    }
    /* Halves cannot overflow. Knots that are too close to tell apart give a NaN, which counts as 0. */
    const double fraction = (number / 2 - knots[low] / 2) / (knots[high] / 2 - knots[low] / 2);
    return (double)low + (fraction > 0 && fraction <= 1 ? fraction : 0);
}

size_t fm_cell_terms(fm_cell_term *terms, const fm_columns *columns, fm_row row, size_t column) {
    const uint64_t bits = cell_bits(row, column);
    const float *scales = columns->scales + column * FM_CELL_LEVELS;
    const float *crossed = columns->crossed + column * FM_CELL_LEVELS;
    const size_t n_knots = (size_t)(columns->starts[column + 1] - columns->starts[column]);
    double number;
    memcpy(&number, &bits, sizeof number);
    if (isnan(number)) {
        terms[0] = (fm_cell_term){key_of(column, bits), scales[0], crossed[0]};
        return bits != UINT64_MAX;
    }
    if (!n_knots) return 0;
    const double place = place_among(columns->knots + columns->starts[column], n_knots, number);
    size_t count = 0;
    for (size_t level = 1, spacing = 1; level < FM_CELL_LEVELS; level++, spacing *= 4) {
        const size_t before = (size_t)(place / (double)spacing);
        const float fraction = (float)(place / (double)spacing - (double)before);
        for (size_t side = 0; side < 2; side++) {
            const float part = side ? fraction : 1 - fraction;
            const uint32_t key = key_of(column, (before + side) * FM_CELL_LEVELS + level);
            terms[count] = (fm_cell_term){key, part * scales[level], part * crossed[level]};
            count += terms[count].value > 0;
        }
    }
    return count;
}
