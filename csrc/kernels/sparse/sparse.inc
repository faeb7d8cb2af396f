/* CSR times dense, plain and transposed. all.inc includes this once for each type of `real`. */

/* Vectors of a dense row that are held in registers while a sparse row goes by. */
#define TILE 8
/* Dense rows longer than this many bytes are instead read from end to end, a few side by side,
 * which the caches deliver much faster than pieces of many. */
#define LONG_ROW 512
#define STREAMS 4

FM_INLINE int TYPED(gather_vector)(real *out, const fm_csr *matrix, const real *vector, int wide) {
    const real *values = matrix->values;
    const void *columns = matrix->columns;
    for (size_t i = 0, checked = 0; i < matrix->n_rows; i++) {
        size_t p = (size_t)matrix->starts[i];
        const size_t end = (size_t)matrix->starts[i + 1];
        if (!valid_up_to(matrix, end, &checked)) return 0;
        rvec sums = RVEC(set)(0);
        for (; p + RVEC_WIDTH <= end; p += RVEC_WIDTH) {
            size_t at[RVEC_WIDTH];
            fetch_entries(values, sizeof(real), columns, wide, p);
            FM_UNROLL for (size_t k = 0; k < RVEC_WIDTH; k += 2) two_columns(at + k, columns, p + k, wide);
            sums = RVEC(fma)(RVEC(load)(values + p), RVEC(gather)(vector, at), sums);
        }
        real sum = RVEC(sum)(sums);
        for (; p < end; p++) sum += values[p] * vector[column_at(columns, p, wide)];
        out[i] = sum;
    }
    return 1;
}

static int TYPED(multiply_vector)(void *out, const fm_csr *matrix, const void *vector) {
    if (!starts_are_valid(matrix)) return 0;
    return matrix->wide ? TYPED(gather_vector)(out, matrix, vector, 1)
                        : TYPED(gather_vector)(out, matrix, vector, 0);
}

FM_INLINE int TYPED(scatter_vector)(real *restrict out, const fm_csr *matrix, const real *vector, int wide) {
    const real *values = matrix->values;
    const void *columns = matrix->columns;
    for (size_t i = 0, checked = 0; i < matrix->n_rows; i++) {
        size_t p = (size_t)matrix->starts[i];
        const size_t end = (size_t)matrix->starts[i + 1];
        if (!valid_up_to(matrix, end, &checked)) return 0;
        const real factor = vector[i];
        for (; p + 8 <= end; p += 8) {
            fetch_entries(values, sizeof(real), columns, wide, p);
            FM_UNROLL for (size_t k = 0; k < 8; k++) out[column_at(columns, p + k, wide)] += values[p + k] * factor;
        }
        for (; p < end; p++) out[column_at(columns, p, wide)] += values[p] * factor;
    }
    return 1;
}

static int TYPED(add_transposed_vector)(void *out, const fm_csr *matrix, const void *vector) {
    if (!starts_are_valid(matrix)) return 0;
    return matrix->wide ? TYPED(scatter_vector)(out, matrix, vector, 1)
                        : TYPED(scatter_vector)(out, matrix, vector, 0);
}

/* `tile` vectors of row i of the product, from dense column c on. */
FM_INLINE void TYPED(multiply_tile)(real *out, const fm_csr *matrix, size_t i, const real *dense,
                                    size_t width, size_t c, int tile, int wide) {
    const real *values = matrix->values;
    rvec sums[TILE];
    FM_UNROLL for (int k = 0; k < tile; k++) sums[k] = RVEC(set)(0);
    for (size_t p = (size_t)matrix->starts[i]; p < (size_t)matrix->starts[i + 1]; p++) {
        const real *row = dense + column_at(matrix->columns, p, wide) * width + c;
        FM_UNROLL for (int k = 0; k < tile; k++)
            sums[k] = RVEC(fma)(RVEC(set)(values[p]), RVEC(load)(row + k * RVEC_WIDTH), sums[k]);
    }
    FM_UNROLL for (int k = 0; k < tile; k++) RVEC(store)(out + c + k * RVEC_WIDTH, sums[k]);
}

FM_INLINE void TYPED(multiply_matrix)(real *out, const fm_csr *matrix, const real *dense,
                                      size_t width, int wide) {
    const real *values = matrix->values;
    for (size_t i = 0; i < matrix->n_rows; i++, out += width) {
        size_t c = 0;
        for (; c + TILE * RVEC_WIDTH <= width; c += TILE * RVEC_WIDTH)
            TYPED(multiply_tile)(out, matrix, i, dense, width, c, TILE, wide);
        for (; c + 3 * RVEC_WIDTH <= width; c += 3 * RVEC_WIDTH)
            TYPED(multiply_tile)(out, matrix, i, dense, width, c, 3, wide);
        /* The last vector may overlap the one before it. */
        for (; c < width && width >= RVEC_WIDTH; c += RVEC_WIDTH)
            TYPED(multiply_tile)(out, matrix, i, dense, width, FM_MIN(c, width - RVEC_WIDTH), 1, wide);
        for (; c < width; c++) {
            real sum = 0;
            for (size_t p = (size_t)matrix->starts[i]; p < (size_t)matrix->starts[i + 1]; p++)
                sum += values[p] * dense[column_at(matrix->columns, p, wide) * width + c];
            out[c] = sum;
        }
    }
}

/* out += the `count` non-zeros from p on, times their dense rows. Fetches the next ones' rows. */
FM_INLINE void TYPED(add_rows)(real *restrict out, const fm_csr *matrix, size_t p, const real *dense,
                               size_t width, size_t count) {
    const real *rows[STREAMS], *upcoming[STREAMS];
    real values[STREAMS];
    FM_UNROLL for (size_t k = 0; k < count; k++) {
        const size_t later = FM_MIN(p + k + STREAMS, matrix->n_values - 1);
        rows[k] = dense + column_at(matrix->columns, p + k, matrix->wide) * width;
        upcoming[k] = dense + column_at(matrix->columns, later, matrix->wide) * width;
        values[k] = ((const real *)matrix->values)[p + k];
    }
    const size_t line = FM_LINE_FLOATS * sizeof(float) / sizeof(real);
    size_t c = 0;
    for (; c + line <= width; c += line) {
        FM_UNROLL for (size_t k = 0; k < count; k++) FM_PREFETCH(upcoming[k] + c);
        FM_UNROLL for (size_t at = 0; at < line; at += RVEC_WIDTH) {
            rvec sum = RVEC(load)(out + c + at);
            FM_UNROLL for (size_t k = 0; k < count; k++)
                sum = RVEC(fma)(RVEC(set)(values[k]), RVEC(load)(rows[k] + c + at), sum);
            RVEC(store)(out + c + at, sum);
        }
    }
    for (; c < width; c++)
        for (size_t k = 0; k < count; k++) out[c] += values[k] * rows[k][c];
}

static void TYPED(multiply_long_rows)(real *out, const fm_csr *matrix, const real *dense, size_t width) {
    for (size_t i = 0; i < matrix->n_rows; i++, out += width) {
        size_t p = (size_t)matrix->starts[i];
        const size_t end = (size_t)matrix->starts[i + 1];
        memset(out, 0, width * sizeof(real));
        for (; p + STREAMS <= end; p += STREAMS) TYPED(add_rows)(out, matrix, p, dense, width, STREAMS);
        for (; p < end; p++) TYPED(add_rows)(out, matrix, p, dense, width, 1);
    }
}

static void TYPED(multiply)(void *out, const fm_csr *matrix, const void *dense, size_t width) {
    if (width * sizeof(real) > LONG_ROW) TYPED(multiply_long_rows)(out, matrix, dense, width);
    else if (matrix->wide) TYPED(multiply_matrix)(out, matrix, dense, width, 1);
    else TYPED(multiply_matrix)(out, matrix, dense, width, 0);
}

static void TYPED(add_transposed)(void *result, const fm_csr *matrix, const void *operand, size_t width,
                                  size_t first, size_t last) {
    real *restrict out = result;
    const real *dense = operand, *values = matrix->values;
    const int wide = matrix->wide;
    const void *columns = matrix->columns;
    for (size_t i = 0; i < matrix->n_rows; i++, dense += width) {
        const size_t end = (size_t)matrix->starts[i + 1];
        for (size_t p = (size_t)matrix->starts[i]; p < end; p++) {
            const size_t column = column_at(columns, p, wide);
            if (column - first >= last - first) continue;
            real *row = out + column * width;
            const real value = values[p];
            /* Another thread's row must not be fetched away from it. */
            const size_t later = column_at(columns, FM_MIN(p + 2, matrix->n_values - 1), wide);
            const real *upcoming = later - first < last - first ? out + later * width : row;
            size_t c = 0;
            for (; c + RVEC_WIDTH <= width; c += RVEC_WIDTH) {
                FM_PREFETCH_TO_WRITE(upcoming + c);
                RVEC(store)(row + c,
                            RVEC(fma)(RVEC(set)(value), RVEC(load)(dense + c), RVEC(load)(row + c)));
            }
            for (; c < width; c++) row[c] += value * dense[c];
        }
    }
}

#undef TILE
#undef LONG_ROW
#undef STREAMS
