/* Both kernels wait on memory, so they work on blocks that stay in the first-level cache, and fetch
 * the next vector's block meanwhile. */

#define BLOCK 1024
#define LANES FM_LINE_FLOATS

/* Returns where the block after that of vector i at `first` begins. */
FM_INLINE const float *next_block(fm_vectors vectors, size_t i, size_t first, size_t length) {
    if (i + 1 < vectors.count) return vectors.each[i + 1] + first;
    return vectors.each[0] + (first + 2 * BLOCK <= length ? first + BLOCK : first);
}

FM_INLINE double dot_in_doubles(const float *a, const float *b, size_t n, const float *upcoming) {
    dvec sums[LANES / DVEC_WIDTH];
    FM_UNROLL for (size_t k = 0; k < LANES / DVEC_WIDTH; k++) sums[k] = dvec_set(0);
    size_t c = 0;
    for (; c + LANES <= n; c += LANES) {
        FM_PREFETCH(upcoming + c);
        FM_UNROLL for (size_t k = 0; k < LANES / DVEC_WIDTH; k++) {
            const size_t at = c + k * DVEC_WIDTH;
            sums[k] = dvec_fma(dvec_from_floats(a + at), dvec_from_floats(b + at), sums[k]);
        }
    }
    double sum = 0;
    FM_UNROLL for (size_t k = 0; k < LANES / DVEC_WIDTH; k++) sum += dvec_sum(sums[k]);
    for (; c < n; c++) sum += (double)a[c] * b[c];
    return sum;
}

static void add_dots(double *out, fm_vectors left, fm_vectors right, size_t length) {
    for (size_t first = 0; first < length; first += BLOCK)
        for (size_t i = 0; i < left.count; i++)
            for (size_t j = 0; j < right.count; j++)
                out[i * right.count + j] +=
                    dot_in_doubles(left.each[i] + first, right.each[j] + first, FM_MIN(BLOCK, length - first),
                                   next_block(left, i, first, length));
}

static void weighted_sum(float *out, const double *weights, fm_vectors terms, size_t length) {
    double sums[BLOCK];
    for (size_t first = 0; first < length; first += BLOCK) {
        const size_t n = FM_MIN(BLOCK, length - first);
        memset(sums, 0, n * sizeof *sums);
        for (size_t i = 0; i < terms.count; i++) {
            const float *term = terms.each[i] + first, *upcoming = next_block(terms, i, first, length);
            const dvec weight = dvec_set(weights[i]);
            size_t c = 0;
            for (; c + LANES <= n; c += LANES) {
                FM_PREFETCH(upcoming + c);
                FM_UNROLL for (size_t k = 0; k < LANES; k += DVEC_WIDTH)
                    dvec_store(sums + c + k, dvec_fma(weight, dvec_from_floats(term + c + k), dvec_load(sums + c + k)));
            }
            for (; c < n; c++) sums[c] += weights[i] * term[c];
        }
        for (size_t c = 0; c < n; c++) out[first + c] = (float)sums[c];
    }
}

#undef BLOCK
#undef LANES
