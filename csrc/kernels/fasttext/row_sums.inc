/* row_sums.h says what these compute. */

typedef float unaligned_float __attribute__((aligned(1)));

/* Sums `n` vectors' worth of columns in registers. */
FM_INLINE void sum_columns(float *out, const char *first, size_t row_bytes, const uint32_t *rows, size_t count,
                           int n) {
    vec sums[4] = {vec_set(0), vec_set(0), vec_set(0), vec_set(0)};
    for (size_t i = 0; i < count; i++)
        FM_UNROLL for (int k = 0; k < n; k++) {
            vec values;
            memcpy(&values, first + rows[i] * row_bytes + (size_t)k * sizeof values, sizeof values);
            sums[k] = vec_add(sums[k], values);
        }
    FM_UNROLL for (int k = 0; k < n; k++) vec_store(out + k * VEC_WIDTH, sums[k]);
}

static void sum_coded_rows(float *restrict out, const fm_row_table *table, const uint32_t *rows, size_t count) {
    const size_t dim = table->dim, width = table->part_width, n_parts = (dim + width - 1) / width;
    memset(out, 0, dim * sizeof *out);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *code = table->codes + rows[i] * n_parts;
        const float norm = table->norms[rows[i]];
        for (size_t c = 0; c < dim; code++) {
            const float *centroid = (const float *)table->values + *code * dim;
            for (const size_t end = FM_MIN(c + width, dim); c < end; c++) out[c] += norm * centroid[c];
        }
    }
}

static void sum_listed_rows(float *restrict out, const fm_row_table *table, const uint32_t *rows, size_t count) {
    if (table->codes) {
        sum_coded_rows(out, table, rows, count);
        return;
    }
    const size_t dim = table->dim, row_bytes = dim * sizeof(float);
    const char *values = table->values;
    size_t c = 0;
    for (; c + 4 * VEC_WIDTH <= dim; c += 4 * VEC_WIDTH)
        sum_columns(out + c, values + c * sizeof(float), row_bytes, rows, count, 4);
    for (; c + VEC_WIDTH <= dim; c += VEC_WIDTH)
        sum_columns(out + c, values + c * sizeof(float), row_bytes, rows, count, 1);
    if (c == dim) return;
    memset(out + c, 0, (dim - c) * sizeof *out);
    for (size_t i = 0; i < count; i++) {
        const unaligned_float *row = (const unaligned_float *)(values + rows[i] * row_bytes);
        for (size_t rest = c; rest < dim; rest++) out[rest] += row[rest];
    }
}

static void dot_each_row(float *out, const float *rows, size_t count, const float *vector, size_t stride) {
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        vec sums[4] = {vec_set(0), vec_set(0), vec_set(0), vec_set(0)};
        for (size_t c = 0; c < stride; c += VEC_WIDTH)
            FM_UNROLL for (size_t k = 0; k < 4; k++)
                sums[k] = vec_fma(vec_load(rows + (i + k) * stride + c), vec_load(vector + c), sums[k]);
        vec_store_sums(out + i, sums[0], sums[1], sums[2], sums[3]);
    }
    for (; i < count; i++) {
        vec sum = vec_set(0);
        for (size_t c = 0; c < stride; c += VEC_WIDTH)
            sum = vec_fma(vec_load(rows + i * stride + c), vec_load(vector + c), sum);
        out[i] = vec_sum(sum);
    }
}
