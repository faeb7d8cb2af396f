/* A row's numeric and categorical cells, which follow its text in the same bytes, and their terms.
 *
 * A row with cells is its text, eight bytes for each cell, two for their count, and the byte 0xFF,
 * which UTF-8 never has. A cell is a double. One that is not a number is a category, known by its
 * bits, and a missing value is one more category. The cell whose bits are all set has no term.
 *
 * A category is one term. A number lies between two of its column's knots, which are quantiles, and
 * is shared between the terms of those two by how near it is to each. The same is done with every
 * fourth knot and every sixteenth, so that near values also have terms in common. Beyond the knots, a
 * number counts as the first or the last.
 *
 * A column may also be crossed with the text: each of its terms then makes one more with each word. So
 * even a linear model can learn that an amount matters in a refund, and not in an outage.
 *
 * Saved models hold the terms' keys, so the rules here never change. */
#ifndef FM_GRAMS_CELLS_H
#define FM_GRAMS_CELLS_H

#include <stddef.h>
#include <stdint.h>

#define FM_CELL_BYTES 8
#define FM_MOST_CELLS 0xFFFF
#define FM_CELLS_END 0xFF
/* The count and the end mark. */
#define FM_CELLS_TRAILER 3
/* Level 0 is that of categories. In the others, knots have a spacing of 1, 4 and 16. */
#define FM_CELL_LEVELS 4
#define FM_MOST_CELL_TERMS (2 * (FM_CELL_LEVELS - 1))
/* Every cell's key has these bits set. */
#define FM_CELL_KEY_MARK 0xFFu

typedef struct {
    const uint8_t *text, *cells;
    size_t size, n_cells; /* the size is that of the text alone */
} fm_row;

/* Any bytes can be given. Those that do not end as cells do are all text. */
static inline fm_row fm_row_of(const uint8_t *bytes, size_t size) {
    if (size >= FM_CELLS_TRAILER && bytes[size - 1] == FM_CELLS_END) {
        const size_t count = bytes[size - 3] | (size_t)bytes[size - 2] << 8;
        const size_t taken = count * FM_CELL_BYTES + FM_CELLS_TRAILER;
        if (taken <= size) return (fm_row){bytes, bytes + size - taken, size - taken, count};
    }
    return (fm_row){bytes, bytes + size, size, 0};
}

/* Returns a hash of the row's cells, or 0 if it has none. */
uint64_t fm_cells_hash(fm_row row);

typedef struct {
    size_t count;
    const int64_t *starts; /* of each column's knots, and the end */
    const double *knots;
    const float *scales; /* of the terms' values: (count, FM_CELL_LEVELS) */
    const float *crossed; /* the same for their crosses with words, or 0 for none */
} fm_columns;

typedef struct {
    uint32_t key;
    float value, crossed; /* the second is the norm of its crosses with the words */
} fm_cell_term;

/* Writes the terms of the row's cell in a column, and returns how many. */
size_t fm_cell_terms(fm_cell_term *terms, const fm_columns *columns, fm_row row, size_t column);

/* Returns the key of a cell's term with a word. Its low bits are those of a phrase. */
static inline uint32_t fm_crossed_key(uint32_t cell, uint32_t word) {
    const uint64_t hash = ((uint64_t)cell << 32 | word) * 0x9E3779B97F4A7C15u;
    return (uint32_t)((hash ^ hash >> 32) * 0xD6E8FEB86659FD93u >> 32) | 3u;
}

#endif
