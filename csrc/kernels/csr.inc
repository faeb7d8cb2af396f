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

/* Asks for the entries well after p. The hardware's own prefetching stops at each page's end. */
FM_INLINE void fetch_entries(const fm_csr *matrix, size_t p, size_t value_bytes, int wide) {
    enum { AHEAD = 256 };
    FM_PREFETCH((const void *)((uintptr_t)matrix->values + (p + AHEAD) * value_bytes));
    FM_PREFETCH((const void *)((uintptr_t)matrix->columns + (p + AHEAD) * (wide ? 8 : 4)));
}

/* A valid column_at is below this. A negative narrow index reads as one above INT32_MAX. */
FM_INLINE size_t column_limit(const fm_csr *matrix) {
    return matrix->wide ? matrix->n_columns : FM_MIN(matrix->n_columns, (size_t)INT32_MAX + 1);
}

/* These two have no early exits, so that the compiler vectorises the loops. */
static int starts_are_valid(const fm_csr *matrix) {
    const int64_t *starts = matrix->starts;
    int broken = starts[0] < 0 || (uint64_t)starts[matrix->n_rows] > matrix->n_values;
    for (size_t i = 0; i < matrix->n_rows; i++) broken |= starts[i] > starts[i + 1];
    return !broken;
}

static int csr_is_valid(const fm_csr *matrix) {
    int broken = !starts_are_valid(matrix);
    if (matrix->wide) {
        const uint64_t *columns = matrix->columns;
        for (size_t p = 0; p < matrix->n_values; p++) broken |= columns[p] >= matrix->n_columns;
    } else if (matrix->n_values) {
        const uint32_t *columns = matrix->columns;
        uint32_t largest = 0;
        for (size_t p = 0; p < matrix->n_values; p++) largest = FM_MAX(largest, columns[p]);
        broken |= largest >= column_limit(matrix);
    }
    return !broken;
}
