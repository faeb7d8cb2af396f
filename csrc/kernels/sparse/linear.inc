/* A term's weights in all lanes fill one cache line, so a row costs one line for each of its terms. */

#define LANE_VECTORS (FM_LANES / VEC_WIDTH)
#define EACH_VECTOR FM_UNROLL for (size_t k = 0; k < LANE_VECTORS; k++)

FM_INLINE void score_lanes(float *out, const fm_linear_problem *problem, size_t row) {
    const int32_t *terms = problem->rows.terms;
    const float *values = problem->rows.values, *weights = problem->weights;
    const int64_t end = problem->rows.starts[row + 1];
    /* With two sums, an addition need not wait for the one before. */
    vec even[LANE_VECTORS], odd[LANE_VECTORS];
    EACH_VECTOR {
        even[k] = vec_load(problem->bias + k * VEC_WIDTH);
        odd[k] = vec_set(0);
    }
    int64_t p = problem->rows.starts[row];
    for (; p + 1 < end; p += 2) {
        const float *first = weights + (size_t)terms[p] * FM_LANES, *second = weights + (size_t)terms[p + 1] * FM_LANES;
        EACH_VECTOR {
            even[k] = vec_fma(vec_set(values[p]), vec_load(first + k * VEC_WIDTH), even[k]);
            odd[k] = vec_fma(vec_set(values[p + 1]), vec_load(second + k * VEC_WIDTH), odd[k]);
        }
    }
    if (p < end) {
        const float *last = weights + (size_t)terms[p] * FM_LANES;
        EACH_VECTOR even[k] = vec_fma(vec_set(values[p]), vec_load(last + k * VEC_WIDTH), even[k]);
    }
    EACH_VECTOR vec_store(out + k * VEC_WIDTH, vec_add(even[k], odd[k]));
}

FM_INLINE void add_row_to_lanes(const fm_linear_problem *problem, size_t row, const vec *steps) {
    const int32_t *terms = problem->rows.terms;
    const float *values = problem->rows.values;
    float *weights = problem->weights, *bias = problem->bias;
    const int64_t end = problem->rows.starts[row + 1];
    for (int64_t p = problem->rows.starts[row]; p < end; p++) {
        float *own = weights + (size_t)terms[p] * FM_LANES;
        const vec value = vec_set(values[p]);
        EACH_VECTOR vec_store(own + k * VEC_WIDTH, vec_fma(value, steps[k], vec_load(own + k * VEC_WIDTH)));
    }
    EACH_VECTOR vec_store(bias + k * VEC_WIDTH, vec_add(steps[k], vec_load(bias + k * VEC_WIDTH)));
}

/* Rows come in a random order, which the processor cannot foresee. */
FM_INLINE void fetch_linear_row(const fm_linear_problem *problem, size_t row) {
    const int64_t start = problem->rows.starts[row], end = FM_MIN(problem->rows.starts[row + 1], start + 128);
    for (int64_t p = start; p < end; p += FM_LINE_FLOATS) {
        FM_PREFETCH(problem->rows.terms + p);
        FM_PREFETCH(problem->rows.values + p);
    }
    FM_PREFETCH(problem->targets + row * FM_LANES);
    FM_PREFETCH(problem->costs + row * FM_LANES);
    FM_PREFETCH_TO_WRITE(problem->duals + row * FM_LANES);
}

static size_t linear_sweep(const fm_linear_problem *problem, int32_t *order, size_t count, double *gains) {
    const vec zero = vec_set(0), one = vec_set(1), half = vec_set(0.5f);
    size_t n_active = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t row = (size_t)order[i];
        if (i + 1 < count) fetch_linear_row(problem, (size_t)order[i + 1]);
        float scores[FM_LANES], gained[FM_LANES];
        score_lanes(scores, problem, row);
        const vec square = vec_set(problem->squares[row] + 1); /* the bias is a term of value 1 */
        vec steps[LANE_VECTORS], step_sizes = zero, dual_sizes = zero;
        EACH_VECTOR {
            const size_t at = row * FM_LANES + k * VEC_WIDTH;
            const vec target = vec_load(problem->targets + at), dual = vec_load(problem->duals + at);
            const vec cost = vec_load(problem->costs + at), twice = vec_add(cost, cost);
            const vec error = vec_sub(target, vec_load(scores + k * VEC_WIDTH));
            /* The dual objective's slope and curvature, times twice the cost, which may be 0. */
            const vec slope = vec_sub(vec_mul(twice, error), dual), curvature = vec_fma(twice, square, one);
            vec next = vec_add(dual, vec_div(slope, curvature));
            if (problem->hinge) {
                const vec one_sided = vec_if_greater(vec_mul(next, target), zero, next, zero);
                next = vec_if_greater(vec_mul(target, target), vec_set(FM_SURE_TARGET * FM_SURE_TARGET), one_sided, next);
            }
            vec_store(problem->duals + at, next);
            const vec step = steps[k] = vec_sub(next, dual);
            const vec gain = vec_mul(step, vec_sub(slope, vec_mul(half, vec_mul(curvature, step))));
            vec_store(gained + k * VEC_WIDTH, vec_div(gain, vec_if_greater(twice, zero, twice, one)));
            step_sizes = vec_fma(step, step, step_sizes);
            dual_sizes = vec_fma(next, next, dual_sizes);
        }
        if (vec_sum(step_sizes) > 0) {
            add_row_to_lanes(problem, row, steps);
            for (size_t lane = 0; lane < FM_LANES; lane++) gains[lane] += gained[lane];
        }
        if (vec_sum(dual_sizes) > 0) {
            order[i] = order[n_active];
            order[n_active++] = (int32_t)row;
        }
    }
    return n_active;
}

static void linear_score(float *out, const fm_linear_problem *problem, const int32_t *order, size_t count) {
    for (size_t i = 0; i < count; i++) score_lanes(out + i * FM_LANES, problem, (size_t)order[i]);
}

static void linear_add_scores(float *out, const fm_sparse_weights *weights, fm_linear_rows rows, size_t count,
                              float *restrict sums) {
    const uint32_t *starts = weights->starts, *entries = weights->entries;
    const size_t width = weights->n_outputs, stride = weights->stride;
    for (size_t row = 0; row < count; row++, out += width) {
        const int64_t begin = rows.starts[row], end = rows.starts[row + 1];
        memset(sums, 0, stride * sizeof *sums);
        /* Full rows go first, because a vector load stalls after a single float has been stored. */
        for (int64_t p = begin; p < end; p++) {
            const int32_t number = weights->row_numbers[rows.terms[p]];
            if (number < 0) {
                FM_PREFETCH(entries + starts[rows.terms[p]]);
                continue;
            }
            const uint8_t *bytes = weights->full_rows + (size_t)number * stride;
            const vec value = vec_set(rows.values[p]);
            for (size_t k = 0; k < stride; k += VEC_WIDTH) {
                const vec multiples = vec_sub(vec_from_bytes(bytes + k, 0, 255), vec_set(128));
                vec_store(sums + k, vec_fma(value, multiples, vec_load(sums + k)));
            }
        }
        for (int64_t p = begin; p < end; p++) {
            const int32_t term = rows.terms[p];
            if (weights->row_numbers[term] >= 0) continue;
            const float value = rows.values[p];
            for (uint32_t e = starts[term]; e < starts[term + 1]; e++)
                sums[entries[e] >> 8] += value * (float)(int8_t)(entries[e] & 255);
        }
        for (size_t k = 0; k < width; k++) out[k] += sums[k] * weights->scales[k] + weights->bias[k];
    }
}

#undef EACH_VECTOR
#undef LANE_VECTORS
