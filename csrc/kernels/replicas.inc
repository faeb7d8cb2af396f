/* Adasum (Maleki et al. 2021) joins two changes a and b as
 *
 *     (1 - d a.b / 2 a.a) a + (1 - d a.b / 2 b.b) b
 *
 * At a damping d of 1, that is their sum if they are orthogonal and their mean if they are parallel.
 * At 0 it is always their sum. */

FM_INLINE vec some_or_zeros(const float *row, size_t c, size_t dim) {
    return row ? load_some(row + c, dim - c) : vec_set(0);
}

static void combine_rows(fm_chosen_rows totals, fm_chosen_rows values, fm_chosen_rows bases,
                         const float *damping, size_t n, size_t dim) {
    for (size_t i = 0; i < n; i++) {
        float *total = fm_chosen_row(totals, i);
        const float *value = fm_chosen_row(values, i), *base = fm_chosen_row(bases, i);
        vec aa = vec_set(0), ab = aa, bb = aa;
        for (size_t c = 0; c < dim; c += VEC_WIDTH) {
            const vec a = load_some(total + c, dim - c);
            const vec b = vec_sub(load_some(value + c, dim - c), some_or_zeros(base, c, dim));
            aa = vec_fma(a, a, aa), ab = vec_fma(a, b, ab), bb = vec_fma(b, b, bb);
        }
        const float old = vec_sum(aa), shared = damping[i] * vec_sum(ab) / 2, fresh = vec_sum(bb);
        if (fresh == 0) continue;
        const vec keep = vec_set(old == 0 ? 1 : 1 - shared / old), take = vec_set(1 - shared / fresh);
        for (size_t c = 0; c < dim; c += VEC_WIDTH) {
            const vec b = vec_sub(load_some(value + c, dim - c), some_or_zeros(base, c, dim));
            store_some(total + c, vec_fma(keep, load_some(total + c, dim - c), vec_mul(take, b)), dim - c);
        }
    }
}

static void add_rows(fm_chosen_rows out, fm_chosen_rows a, fm_chosen_rows b, fm_chosen_rows less, size_t n,
                     size_t dim) {
    for (size_t i = 0; i < n; i++) {
        float *sum = fm_chosen_row(out, i);
        const float *first = fm_chosen_row(a, i), *second = fm_chosen_row(b, i), *third = fm_chosen_row(less, i);
        for (size_t c = 0; c < dim; c += VEC_WIDTH) {
            const vec change = vec_sub(some_or_zeros(second, c, dim), some_or_zeros(third, c, dim));
            store_some(sum + c, vec_add(load_some(first + c, dim - c), change), dim - c);
        }
    }
}
