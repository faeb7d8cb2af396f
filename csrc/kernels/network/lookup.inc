/* Sparse input. Both passes cost what the batch's entries cost, whatever the table's size. */

/* Rows that are read side by side, from end to end. */
#define STREAMS 4

/* Row p is at base + places[p] * step, and is weighted by values[p]. */
typedef struct {
    const float *base;
    size_t step, width;
    const uint32_t *places;
    const float *values;
    size_t total;
} weighted_rows;

FM_INLINE void add_streams(float *restrict out, weighted_rows from, size_t p, size_t count, int fresh,
                           int fetch) {
    const float *rows[STREAMS], *upcoming[STREAMS];
    vec values[STREAMS];
    FM_UNROLL for (size_t k = 0; k < count; k++) {
        rows[k] = from.base + from.places[p + k] * from.step;
        upcoming[k] = from.base + from.places[FM_MIN(p + k + 2 * STREAMS, from.total - 1)] * from.step;
        values[k] = vec_set(from.values[p + k]);
    }
    size_t c = 0;
    for (; c + FM_LINE_FLOATS <= from.width; c += FM_LINE_FLOATS) {
        FM_UNROLL for (size_t k = 0; k < count; k++) if (fetch) FM_PREFETCH(upcoming[k] + c);
        FM_UNROLL for (size_t at = 0; at < FM_LINE_FLOATS; at += VEC_WIDTH) {
            vec sum = fresh ? vec_set(0) : vec_load(out + c + at);
            FM_UNROLL for (size_t k = 0; k < count; k++)
                sum = vec_fma(values[k], vec_load(rows[k] + c + at), sum);
            vec_store(out + c + at, sum);
        }
    }
    FM_UNROLL for (size_t k = 0; k < count; k++) if (fetch) FM_PREFETCH(upcoming[k] + from.width - 1);
    for (; c < from.width; c += VEC_WIDTH) {
        vec sum = fresh ? vec_set(0) : vec_load(out + c);
        FM_UNROLL for (size_t k = 0; k < count; k++)
            sum = vec_fma(values[k], load_some(rows[k] + c, from.width - c), sum);
        vec_store(out + c, sum);
    }
}

/* out += rows p..end-1. Up to a vector past the width gets zero added. */
FM_INLINE void add_weighted_rows(float *out, weighted_rows from, size_t p, size_t end, int fetch) {
    if (from.width == 1) {
        float sum = *out;
        for (; p < end; p++) sum += from.values[p] * from.base[from.places[p] * from.step];
        *out = sum;
        return;
    }
    for (; p + STREAMS <= end; p += STREAMS) add_streams(out, from, p, STREAMS, 0, fetch);
    for (; p < end; p++) add_streams(out, from, p, 1, 0, fetch);
}

static void lookup_forward(const fm_lookup *lookup, const fm_layer *layer, size_t rows) {
    const weighted_rows from = {lookup->table.values, lookup->width, lookup->width,
                                lookup->ids, lookup->values, lookup->starts[rows * lookup->slots]};
    const uint32_t *start = lookup->starts;
    for (size_t i = 0; i < rows; i++)
        for (size_t slot = 0; slot < lookup->slots; slot++, start++)
            add_weighted_rows(layer->normed + i * layer->stride + lookup->offset + slot * lookup->width,
                              from, start[0], start[1], 1);
}

/* Sorts the batch's entries by table row, by counting, so that a row is updated once, by its whole
 * gradient. Group g (from 1) ends at group_ends[g]. Returns the number of groups. */
static size_t group_entries(const fm_lookup *lookup, size_t rows, size_t stride) {
    uint32_t *restrict group_of = lookup->group_of, *restrict ends = lookup->group_ends;
    const uint32_t *start = lookup->starts, total = start[rows * lookup->slots];
    uint32_t groups = 0;
    memset(ends, 0, (FM_MIN(total, lookup->n_rows) + 1) * sizeof *ends);
    for (uint32_t p = 0; p < total; p++) {
        FM_PREFETCH_TO_WRITE(group_of + lookup->ids[FM_MIN(p + 32, total - 1)]);
        /* No branch: whether a row is new cannot be predicted. */
        const uint32_t id = lookup->ids[p], known = group_of[id], is_new = !known;
        lookup->group_ids[groups + 1] = id;
        groups += is_new;
        ends[group_of[id] = known | (groups & -is_new)]++;
    }
    for (uint32_t g = 1, before = 0; g <= groups; g++) {
        const uint32_t size = ends[g];
        ends[g] = before;
        before += size;
    }
    for (size_t i = 0; i < rows; i++)
        for (size_t slot = 0; slot < lookup->slots; slot++, start++) {
            const uint32_t place = (uint32_t)(i * stride + slot * lookup->width), end = start[1];
            for (uint32_t p = start[0]; p < end; p++) {
                const uint32_t to = ends[group_of[lookup->ids[p]]]++;
                lookup->group_places[to] = place;
                lookup->group_values[to] = lookup->values[p];
            }
        }
    for (uint32_t g = 1; g <= groups; g++) group_of[lookup->group_ids[g]] = 0;
    return lookup->group_ids[0] = groups;
}

/* FM_ROW_ADAGRAD: a plain step at the row's own rate. Returns the row's penalty. */
FM_INLINE float step_at_row_rate(const fm_lookup *lookup, size_t id, size_t upcoming, const float *gradient,
                                 rule_terms terms) {
    const size_t width = lookup->width;
    vec squares = vec_set(0);
    for (size_t c = 0; c < width; c += VEC_WIDTH) {
        const vec g = load_some(gradient + c, width - c);
        squares = vec_fma(g, g, squares);
    }
    FM_PREFETCH_TO_WRITE(lookup->table.first + upcoming);
    terms.rate /= sqrtf(lookup->table.first[id] += vec_sum(squares) / (float)width) + terms.epsilon;
    if (terms.decay * terms.rate > 1) terms.decay = 1 / terms.rate; /* or it would carry weights past zero */
    return update_by(lookup->table, (update_block){id * width, 1, width, 0, gradient, 0, upcoming * width},
                     terms, FM_SGD);
}

/* Updates the table rows that the batch uses, and returns their penalty. */
static double lookup_update(const fm_lookup *lookup, const fm_layer *layer, size_t rows, float *gradient,
                            const fm_update *update) {
    const size_t groups = group_entries(lookup, rows, layer->stride), width = lookup->width;
    const weighted_rows from = {layer->delta + lookup->offset, 1, width,
                                lookup->group_places, lookup->group_values, lookup->group_ends[groups]};
    rule_terms terms = terms_for(update, &lookup->table);
    const int gaps_matter =
        terms.rule != FM_GRADIENT && (terms.rule == FM_ADAM || terms.beta1 > 0 || terms.decay > 0);
    if (gaps_matter) {
        const int64_t step = lookup->table.is_own ? update->own_step : update->step;
        prepare_for_gaps(&terms);
        for (size_t g = 1; g <= groups; g++) {
            int64_t *last = lookup->last_step + lookup->group_ids[g];
            const int64_t then = *last; /* another thread may have been here at a later step */
            lookup->group_gaps[g] = (float)FM_MAX(step - then, 1);
            *last = FM_MAX(step, then);
        }
    }
    /* Some hundreds of floats ahead, so that memory has time to answer. */
    const size_t ahead = FM_MIN(16, 1 + 512 / width);
    rule_terms row_terms = terms;
    double penalty = 0;
    for (size_t g = 1; g <= groups; g++) {
        const size_t first = lookup->group_ends[g - 1], end = lookup->group_ends[g];
        if (gaps_matter) after_gap(&row_terms, &terms, lookup->group_gaps[g]);
        add_streams(gradient, from, first, 1, 1, 0);
        add_weighted_rows(gradient, from, first + 1, end, 0);
        const size_t id = lookup->group_ids[g], upcoming = lookup->group_ids[FM_MIN(g + ahead, groups)];
        const update_block block = {id * width, 1, width, 0, gradient, 0, upcoming * width};
        if (terms.rule == FM_ROW_ADAGRAD) penalty += step_at_row_rate(lookup, id, upcoming, gradient, row_terms);
        else penalty += update_values(&lookup->table, &block, &row_terms);
    }
    return penalty;
}

#undef STREAMS
