/* bags.h says what these compute. */

/* Lines between asking for a row of the table and reading it. */
#define LINES_AHEAD 32
/* The backward pass takes this many floats of outputs at a time, which stay in the first-level cache. */
#define BLOCK_FLOATS 4096

/* Rows are fetched only to be read, since many steps do not write them, and cores can then share them.
 * One that is not a whole number of lines may reach into one more. */
FM_INLINE void fetch_columns(const float *row, int tile, size_t last) {
    FM_UNROLL for (int k = 0; k < tile * VEC_WIDTH; k += FM_LINE_FLOATS) FM_PREFETCH(row + k);
    if (last < VEC_WIDTH || tile * VEC_WIDTH % FM_LINE_FLOATS)
        FM_PREFETCH(row + (tile - 1) * VEC_WIDTH + last - 1);
}

FM_INLINE void mean_columns(float *out, const float *table, size_t dim, fm_bag bag, int tile, size_t last) {
    const size_t ahead = LINES_AHEAD * FM_LINE_FLOATS / (size_t)(tile * VEC_WIDTH);
    vec sums[8];
    FM_UNROLL for (int k = 0; k < tile; k++) sums[k] = vec_set(0);
    for (size_t p = 0; p < bag.count; p++) {
        fetch_columns(table + (size_t)bag.ids[FM_MIN(p + ahead, bag.count - 1)] * dim, tile, last);
        const float *row = table + (size_t)bag.ids[p] * dim;
        FM_UNROLL for (int k = 0; k < tile; k++)
            sums[k] = vec_add(sums[k], load_some(row + k * VEC_WIDTH, k + 1 < tile ? VEC_WIDTH : last));
    }
    const vec fraction = vec_set(1 / (float)FM_MAX(bag.count, 1));
    FM_UNROLL for (int k = 0; k < tile; k++) vec_store(out + k * VEC_WIDTH, vec_mul(sums[k], fraction));
}

static void bag_mean(float *out, const float *table, size_t dim, fm_bag bag) {
    FOR_TILES(dim, mean_columns(out + c, table + c, dim, bag, tile, last));
}

FM_INLINE void spread_columns(float *table, size_t dim, fm_bag bag, const float *change, fm_bag upcoming,
                              int tile, size_t last) {
    const vec fraction = vec_set(1 / (float)FM_MAX(bag.count, 1));
    vec parts[8];
    FM_UNROLL for (int k = 0; k < tile; k++) parts[k] = vec_mul(vec_load(change + k * VEC_WIDTH), fraction);
    for (size_t p = 0; p < bag.count; p++) {
        if (p < upcoming.count) fetch_columns(table + (size_t)upcoming.ids[p] * dim, tile, last);
        float *row = table + (size_t)bag.ids[p] * dim;
        FM_UNROLL for (int k = 0; k < tile; k++) {
            const size_t n = k + 1 < tile ? VEC_WIDTH : last;
            store_some(row + k * VEC_WIDTH, vec_add(load_some(row + k * VEC_WIDTH, n), parts[k]), n);
        }
    }
    for (size_t p = bag.count; p < FM_MIN(upcoming.count, LINES_AHEAD); p++)
        fetch_columns(table + (size_t)upcoming.ids[p] * dim, tile, last);
}

static void bag_spread(float *table, size_t dim, fm_bag bag, const float *change, fm_bag upcoming) {
    FOR_TILES(dim, spread_columns(table + c, dim, bag, change + c, upcoming, tile, last));
}

/* Writes the scores of four outputs for the first `rows` examples from `first` on. */
FM_INLINE void score_four(fm_bag_buffers b, const float *const outputs[4], size_t column, size_t first, int rows) {
    const float *hidden = b.hidden + first * b.stride;
    vec sums[3][4];
    FM_UNROLL for (int i = 0; i < rows; i++) FM_UNROLL for (int k = 0; k < 4; k++) sums[i][k] = vec_set(0);
    for (size_t c = 0; c < b.dim; c += VEC_WIDTH) {
        vec inputs[3];
        FM_UNROLL for (int i = 0; i < rows; i++) inputs[i] = vec_load_once(hidden + i * b.stride + c);
        FM_UNROLL for (int k = 0; k < 4; k++) {
            const vec weights = vec_load_once(outputs[k] + c);
            FM_UNROLL for (int i = 0; i < rows; i++) sums[i][k] = vec_fma(inputs[i], weights, sums[i][k]);
        }
    }
    FM_UNROLL for (int i = 0; i < rows; i++)
        vec_store_sums(b.scores + (first + i) * b.score_stride + column, sums[i][0], sums[i][1], sums[i][2],
                       sums[i][3]);
}

FM_INLINE void score_all(fm_bag_buffers b, const float *outputs, size_t n, int group) {
    _Static_assert(FM_BAG_GROUP == 2 * 3, "a group is scored in two tiles");
    for (size_t column = 0; column < n; column += 4) {
        const float *four[4];
        FM_UNROLL for (size_t k = 0; k < 4; k++) four[k] = outputs + FM_MIN(column + k, n - 1) * b.stride;
        if (group == 1) score_four(b, four, column, 0, 1);
        else for (size_t first = 0; first < FM_BAG_GROUP; first += 3) score_four(b, four, column, first, 3);
    }
}

/* Each output is loaded once, for both the examples' changes and its own. */
FM_INLINE void update_outputs(fm_bag_buffers b, float *outputs, size_t n, int group) {
    const size_t block = BLOCK_FLOATS / b.stride + 1;
    for (size_t first = 0; first < n; first += block)
        for (size_t c = 0; c < b.dim; c += VEC_WIDTH) {
            vec inputs[FM_BAG_GROUP], changes[FM_BAG_GROUP];
            FM_UNROLL for (int i = 0; i < group; i++) {
                inputs[i] = vec_mul(vec_load(b.hidden + i * b.stride + c), vec_set(b.damping[i]));
                changes[i] = first ? vec_load(b.change + i * b.stride + c) : vec_set(0);
            }
            for (size_t k = first, end = FM_MIN(first + block, n); k < end; k++) {
                const vec old = vec_load_once(outputs + k * b.stride + c);
                vec weights = old;
                FM_UNROLL for (int i = 0; i < group; i++) {
                    const vec multiple = vec_set(b.scores[i * b.score_stride + k]);
                    changes[i] = vec_fma(multiple, old, changes[i]);
                    weights = vec_fma(multiple, inputs[i], weights);
                }
                vec_store(outputs + k * b.stride + c, weights);
            }
            FM_UNROLL for (int i = 0; i < group; i++) vec_store(b.change + i * b.stride + c, changes[i]);
        }
}

/* Replaces an example's scores by `factor` times the gradient of its loss, and returns that loss. */
static double each_sigmoid_loss(float *scores, size_t n, fm_bag labels, float *targets, float factor) {
    for (size_t p = 0; p < labels.count; p++) targets[labels.ids[p]] = 1;
    const double loss = sigmoid_loss(scores, scores, targets, n, NULL, factor);
    for (size_t p = 0; p < labels.count; p++) targets[labels.ids[p]] = 0;
    return loss;
}

static double bag_step_all(const fm_bag_buffers *buffers, float *outputs, size_t n, int head, const fm_bag *labels,
                           size_t group, float rate) {
    const fm_bag_buffers b = *buffers;
    if (group == 1) score_all(b, outputs, n, 1);
    else score_all(b, outputs, n, FM_BAG_GROUP);
    double loss = 0;
    for (size_t i = 0; i < group; i++) {
        float *scores = b.scores + i * b.score_stride;
        if (!labels[i].count) memset(scores, 0, n * sizeof *scores);
        else if (head == FM_SOFTMAX) loss += softmax_loss(scores, scores, n, (size_t)labels[i].ids[0], -rate);
        else loss += each_sigmoid_loss(scores, n, labels[i], b.targets, -rate);
    }
    if (group == 1) update_outputs(b, outputs, n, 1);
    else update_outputs(b, outputs, n, FM_BAG_GROUP);
    return loss;
}

static double bag_step_listed(const fm_bag_buffers *buffers, float *const *outputs, size_t n, float rate) {
    const fm_bag_buffers b = *buffers;
    for (size_t column = 0; column < n; column += 4) {
        const float *four[4];
        FM_UNROLL for (size_t k = 0; k < 4; k++) four[k] = outputs[FM_MIN(column + k, n - 1)];
        score_four(b, four, column, 0, 1);
    }
    const double loss = sigmoid_loss(b.scores, b.scores, b.targets, n, NULL, -rate);
    for (size_t c = 0; c < b.dim; c += VEC_WIDTH) {
        const vec input = vec_mul(vec_load(b.hidden + c), vec_set(b.damping[0]));
        vec change = vec_set(0);
        /* In two passes, since an output may be listed twice. */
        for (size_t k = 0; k < n; k++) change = vec_fma(vec_set(b.scores[k]), vec_load(outputs[k] + c), change);
        for (size_t k = 0; k < n; k++)
            vec_store(outputs[k] + c, vec_fma(vec_set(b.scores[k]), input, vec_load(outputs[k] + c)));
        vec_store(b.change + c, change);
    }
    return loss;
}

#undef LINES_AHEAD
#undef BLOCK_FLOATS
