/* Adasum (Maleki et al. 2021) joins two changes a and b as
 *
 *     (1 - d a.b / 2 a.a) a + (1 - d a.b / 2 b.b) b
 *
 * At a damping d of 1, that is their sum if they are orthogonal and their mean if they are parallel.
 * At 0 it is always their sum. */

FM_INLINE vec some_or_zeros(const float *row, size_t c, size_t dim) {
    return row ? load_some(row + c, dim - c) : vec_set(0);
}

FM_INLINE void combine_row(float *total, const float *value, const float *base, float damping, size_t dim) {
    vec aa = vec_set(0), ab = aa, bb = aa;
    for (size_t c = 0; c < dim; c += VEC_WIDTH) {
        const vec a = load_some(total + c, dim - c);
        const vec b = vec_sub(load_some(value + c, dim - c), some_or_zeros(base, c, dim));
        aa = vec_fma(a, a, aa), ab = vec_fma(a, b, ab), bb = vec_fma(b, b, bb);
    }
    const float old = vec_sum(aa), shared = damping * vec_sum(ab) / 2, fresh = vec_sum(bb);
    if (fresh == 0) return;
    const vec keep = vec_set(old == 0 ? 1 : 1 - shared / old), take = vec_set(1 - shared / fresh);
    for (size_t c = 0; c < dim; c += VEC_WIDTH) {
        const vec b = vec_sub(load_some(value + c, dim - c), some_or_zeros(base, c, dim));
        store_some(total + c, vec_fma(keep, load_some(total + c, dim - c), vec_mul(take, b)), dim - c);
    }
}

static void combine_rows(fm_chosen_rows totals, fm_chosen_rows values, fm_chosen_rows bases,
                         const float *damping, size_t n, size_t dim) {
    for (size_t i = 0; i < n; i++)
        combine_row(fm_chosen_row(totals, i), fm_chosen_row(values, i), fm_chosen_row(bases, i), damping[i], dim);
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

/* The byte that stands for zero. */
#define RECORD_ZERO 128
/* A row whose largest change is under this is recorded as zeros, so that no scale is denormal. */
#define LEAST_CHANGE 1e-30f

/* Returns the largest magnitude in value - base, or NaN if any is not finite. */
FM_INLINE float largest_change(const float *value, const float *base, size_t dim) {
    vec most = vec_set(0), sum = most;
    for (size_t c = 0; c < dim; c += VEC_WIDTH) {
        const vec change = vec_sub(load_some(value + c, dim - c), some_or_zeros(base, c, dim));
        most = vec_max(most, vec_max(change, vec_sub(vec_set(0), change)));
        sum = vec_add(sum, change);
    }
    float lanes[VEC_WIDTH];
    vec_store(lanes, most);
    FM_UNROLL for (int k = VEC_WIDTH - 1; k > 0; k--) lanes[(k - 1) / 2] = FM_MAX(lanes[(k - 1) / 2], lanes[k]);
    return isfinite(vec_sum(sum)) ? lanes[0] : NAN;
}

/* Writes the record of value - base, given its largest_change, and returns its scale. A scale of NaN
 * tells every rank that training has diverged. */
FM_INLINE float write_record(uint8_t *record, size_t place, const float *value, const float *base, float largest,
                             size_t dim) {
    const size_t size = fm_record_size(dim);
    fm_record_trailer trailer = {largest < LEAST_CHANGE ? 0 : largest / (RECORD_ZERO - 1), (uint32_t)place};
    if (trailer.scale > 0) {
        uint32_t bits;
        memcpy(&bits, &trailer.scale, sizeof bits);
        bits &= ~(uint32_t)0xFF;
        memcpy(&trailer.scale, &bits, sizeof bits);
        memset(record + size - 16, RECORD_ZERO, 16); /* This covers any padding. */
        const vec inverse = vec_set(1 / trailer.scale), rounding = vec_set(RECORD_ZERO + 0.5f);
        for (size_t c = 0; c < dim; c += VEC_WIDTH) {
            const vec change = vec_sub(load_some(value + c, dim - c), some_or_zeros(base, c, dim));
            vec_store_bytes(record + c, vec_fma(change, inverse, rounding));
        }
    } else {
        memset(record, RECORD_ZERO, size);
    }
    memcpy(record + size - sizeof trailer, &trailer, sizeof trailer);
    return trailer.scale;
}

/* A record as it is read. It has no bytes if the row has not changed. */
typedef struct {
    const uint8_t *bytes;
    float scale;
} row_record;

/* Takes a list's next record, if that is for this place. */
FM_INLINE row_record take_record(fm_records *list, size_t place, size_t dim) {
    if (!list->left) return (row_record){NULL, 0};
    const uint8_t *bytes = list->next, *end = bytes + fm_record_size(dim);
    fm_record_trailer trailer;
    memcpy(&trailer, end - sizeof trailer, sizeof trailer);
    if (trailer.place != place) return (row_record){NULL, 0};
    *list = (fm_records){end, list->left - 1};
    return (row_record){bytes, trailer.scale};
}

FM_INLINE vec recorded_change(row_record record, size_t c) {
    if (!record.bytes) return vec_set(0);
    return vec_mul(vec_sub(vec_from_bytes(record.bytes + c, 0, 255), vec_set(RECORD_ZERO)), vec_set(record.scale));
}

/* out = row + the recorded change, where `row` may be NULL. */
FM_INLINE void add_record(float *out, const float *row, row_record record, size_t dim) {
    for (size_t c = 0; c < dim; c += VEC_WIDTH)
        store_some(out + c, vec_add(some_or_zeros(row, c, dim), recorded_change(record, c)), dim - c);
}

static size_t pack_rows(uint8_t *out, fm_chosen_rows values, fm_chosen_rows bases, float *scales, size_t n,
                        size_t dim) {
    size_t count = 0;
    for (size_t i = 0; i < n; i++) {
        const float *value = fm_chosen_row(values, i), *base = fm_chosen_row(bases, i);
        const float largest = largest_change(value, base, dim);
        float *scale = scales + bases.rows[i];
        if (largest <= *scale) continue;
        *scale = write_record(out + count++ * fm_record_size(dim), i, value, base, largest, dim);
    }
    return count;
}

static size_t join_packed(uint8_t *out, fm_records *lists, size_t n_lists, const float *damping, float *scratch,
                          size_t n, size_t dim) {
    size_t count = 0;
    for (size_t i = 0; i < n; i++) {
        size_t found = 0;
        for (size_t k = 0; k < n_lists; k++) {
            const row_record record = take_record(&lists[k], i, dim);
            if (!record.bytes) continue;
            if (!found++) {
                add_record(scratch, NULL, record, dim);
            } else if (damping[i] == 0) { /* Most rows are only summed. */
                add_record(scratch, scratch, record, dim);
            } else {
                add_record(scratch + dim, NULL, record, dim);
                combine_row(scratch, scratch + dim, NULL, damping[i], dim);
            }
        }
        if (!found) continue;
        /* Changes that cancel keep their record, since each rank must still take its own back. */
        write_record(out + count++ * fm_record_size(dim), i, scratch, NULL, largest_change(scratch, NULL, dim), dim);
    }
    return count;
}

static void unpack(fm_chosen_rows values, fm_chosen_rows bases, fm_records joined, fm_records own, size_t n,
                   size_t dim) {
    for (size_t i = 0; i < n; i++) {
        const row_record all = take_record(&joined, i, dim), sent = take_record(&own, i, dim);
        if (!all.bytes) continue;
        float *value = fm_chosen_row(values, i), *base = fm_chosen_row(bases, i);
        for (size_t c = 0; c < dim; c += VEC_WIDTH) {
            const vec change = recorded_change(all, c), others = vec_sub(change, recorded_change(sent, c));
            if (base) store_some(base + c, vec_add(load_some(base + c, dim - c), change), dim - c);
            store_some(value + c, vec_add(load_some(value + c, dim - c), others), dim - c);
        }
    }
}
