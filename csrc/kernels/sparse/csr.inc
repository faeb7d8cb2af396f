/* Reading and checking a CSR matrix's structure. */
#include <string.h>

/* `wide` is passed apart from the matrix, so that a constant can remove the branch. */
FM_INLINE size_t column_at(const void *columns, size_t at, int wide) {
    return wide ? (size_t)((const uint64_t *)columns)[at] : ((const uint32_t *)columns)[at];
}

/* Two narrow indices come in one load, and loads are what a gather waits for. */
FM_INLINE void two_columns(size_t *out, const void *columns, size_t at, int wide) {
    uint64_t both = 0;
    if (!wide) memcpy(&both, (const uint32_t *)columns + at, sizeof both);
    out[0] = wide ? column_at(columns, at, 1) : (uint32_t)both;
    out[1] = wide ? column_at(columns, at + 1, 1) : (size_t)(both >> 32);
}

/* The checks have no early exits, so that the compiler vectorises their loops. */
static int starts_are_valid(const fm_csr *matrix) {
    const int64_t *starts = matrix->starts;
    int broken = starts[0] < 0 || (uint64_t)starts[matrix->n_rows] > matrix->n_values;
    for (size_t i = 0; i < matrix->n_rows; i++) broken |= starts[i] > starts[i + 1];
    return !broken;
}

static int columns_are_valid(const fm_csr *matrix, size_t first, size_t last) {
    int broken = 0;
    if (matrix->wide) {
        const uint64_t *columns = matrix->columns;
        for (size_t p = first; p < last; p++) broken |= columns[p] >= matrix->n_columns;
    } else if (first < last) {
        const uint32_t *columns = matrix->columns;
        uint32_t largest = 0; /* a negative index is above INT32_MAX */
        for (size_t p = first; p < last; p++) largest = FM_MAX(largest, columns[p]);
        broken = largest > INT32_MAX || largest >= matrix->n_columns;
    }
    return !broken;
}

static int csr_is_valid(const fm_csr *matrix) {
    return starts_are_valid(matrix) && columns_are_valid(matrix, 0, matrix->n_values);
}

/* A vector product checks this many indices at a time, just before it uses them. They then come from
 * memory once, and its inner loop has no branches. */
enum { CHECKED_AHEAD = 512 };

/* Returns whether the entries before `end` are valid, given that those before *checked are. */
FM_INLINE int valid_up_to(const fm_csr *matrix, size_t end, size_t *checked) {
    if (end <= *checked) return 1;
    const size_t first = *checked;
    *checked = FM_MIN((end / CHECKED_AHEAD + 1) * CHECKED_AHEAD, matrix->n_values);
    return columns_are_valid(matrix, first, *checked);
}

/* Asks for the entries well after p. The hardware's own prefetching stops at each page's end. */
FM_INLINE void fetch_entries(const void *values, size_t value_bytes, const void *columns, int wide, size_t p) {
    FM_PREFETCH((const void *)((uintptr_t)values + (p + CHECKED_AHEAD / 2) * value_bytes));
    FM_PREFETCH((const void *)((uintptr_t)columns + (p + 2 * CHECKED_AHEAD) * (wide ? 8 : 4)));
}
