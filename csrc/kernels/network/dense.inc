/* A dense layer's three products. Each copies a narrow panel of its right operand to where it
 * stays in the first-level cache, and sweeps the left operand past it a tile of rows at a time. */

/* Three quarters of the registers hold sums, two for each row. The rest hold the operands. */
#define TILE_ROWS (VEC_REGISTERS * 3 / 8)
#define PANEL (2 * VEC_WIDTH)
_Static_assert(PANEL <= FM_MAX_PANEL, "the scratch panel is too narrow");

/* Element (i, p) is at[i * row_step + p * depth_step], so a transpose needs no copy. */
typedef struct {
    const float *at;
    size_t row_step, depth_step;
} left_operand;

FM_INLINE void tile_of(float *out, size_t stride, left_operand a, const float *panel, size_t depth,
                       int add, int rows, int vectors) {
    vec sums[TILE_ROWS][2];
    FM_UNROLL for (int i = 0; i < rows; i++)
        FM_UNROLL for (int k = 0; k < vectors; k++)
            sums[i][k] = add ? vec_load(out + i * stride + k * VEC_WIDTH) : vec_set(0);
    for (const float *end = panel + depth * PANEL; panel < end; panel += PANEL, a.at += a.depth_step) {
        vec right[2];
        FM_UNROLL for (int k = 0; k < vectors; k++) right[k] = vec_load_once(panel + k * VEC_WIDTH);
        FM_UNROLL for (int i = 0; i < rows; i++) {
            const vec left = vec_set(a.at[i * a.row_step]);
            FM_UNROLL for (int k = 0; k < vectors; k++) sums[i][k] = vec_fma(left, right[k], sums[i][k]);
        }
    }
    FM_UNROLL for (int i = 0; i < rows; i++)
        FM_UNROLL for (int k = 0; k < vectors; k++) vec_store(out + i * stride + k * VEC_WIDTH, sums[i][k]);
}

/* out (rows <= TILE_ROWS, columns <= PANEL, in whole vectors) = or += a . panel */
static void tile(float *out, size_t stride, left_operand a, const float *panel, size_t depth, int add,
                 size_t rows, size_t columns) {
#define TILE_CASE(n)                                                          \
    case n:                                                                   \
        if (columns > VEC_WIDTH) tile_of(out, stride, a, panel, depth, add, n, 2); \
        else tile_of(out, stride, a, panel, depth, add, n, 1);                \
        break;
    switch (rows) {
        TILE_CASE(1) TILE_CASE(2) TILE_CASE(3) TILE_CASE(4) TILE_CASE(5) TILE_CASE(6)
#if TILE_ROWS == 12
        TILE_CASE(7) TILE_CASE(8) TILE_CASE(9) TILE_CASE(10) TILE_CASE(11) TILE_CASE(12)
#endif
    }
#undef TILE_CASE
}

/* panel (depth, PANEL) = b (depth, columns), then zeros */
static void pack(float *panel, const float *b, size_t stride, size_t depth, size_t columns) {
    for (size_t p = 0; p < depth; p++, b += stride, panel += PANEL) {
        vec_store(panel, load_some(b, columns));
        if (columns > VEC_WIDTH)
            vec_store(panel + VEC_WIDTH, load_some(b + VEC_WIDTH, columns - VEC_WIDTH));
    }
}

/* panel (depth, PANEL) = the transpose of b (columns, depth), then zeros */
static void pack_transposed(float *panel, const float *b, size_t depth, size_t columns) {
    for (size_t c = 0; c < columns; c += VEC_WIDTH) {
        size_t p = 0;
        for (; c + VEC_WIDTH <= columns && p + VEC_WIDTH <= depth; p += VEC_WIDTH) {
            vec square[VEC_WIDTH];
            FM_UNROLL for (size_t k = 0; k < VEC_WIDTH; k++) square[k] = vec_load(b + (c + k) * depth + p);
            vec_transpose(square);
            FM_UNROLL for (size_t k = 0; k < VEC_WIDTH; k++)
                vec_store(panel + (p + k) * PANEL + c, square[k]);
        }
        for (; p < depth; p++)
            for (size_t k = c; k < c + VEC_WIDTH; k++)
                panel[p * PANEL + k] = k < columns ? b[k * depth + p] : 0;
    }
}

static float dot(const float *a, const float *b, size_t n) {
    vec even = vec_set(0), odd = vec_set(0);
    size_t c = 0;
    for (; c + 2 * VEC_WIDTH <= n; c += 2 * VEC_WIDTH) {
        even = vec_fma(vec_load(a + c), vec_load(b + c), even);
        odd = vec_fma(vec_load(a + c + VEC_WIDTH), vec_load(b + c + VEC_WIDTH), odd);
    }
    for (; c < n; c += VEC_WIDTH) even = vec_fma(load_some(a + c, n - c), load_some(b + c, n - c), even);
    return vec_sum(vec_add(even, odd));
}

/* layer->normed = previous->out . weights */
static void dense_forward(const fm_layer *layer, const fm_layer *previous, size_t rows, float *panel) {
    const size_t depth = previous->width, width = layer->width;
    const float *weights = layer->weights.values;
    if (width == 1) { /* a panel would be nearly all padding */
        for (size_t i = 0; i < rows; i++) {
            vec_store(layer->normed + i * layer->stride, vec_set(0));
            layer->normed[i * layer->stride] = dot(previous->out + i * previous->stride, weights, depth);
        }
        return;
    }
    for (size_t c = 0; c < width; c += PANEL) {
        pack(panel, weights + c, width, depth, FM_MIN(PANEL, width - c));
        /* Another core may have just written the next panel, so it is fetched a little at a time. */
        const size_t share = c + PANEL < width ? depth * TILE_ROWS / rows + 1 : 0;
        for (size_t i = 0, fetched = 0; i < rows; i += TILE_ROWS) {
            for (const size_t end = FM_MIN(fetched + share, depth); fetched < end; fetched++)
                FM_PREFETCH(weights + fetched * width + c + PANEL);
            tile(layer->normed + i * layer->stride + c, layer->stride,
                 (left_operand){previous->out + i * previous->stride, previous->stride, 1}, panel, depth, 0,
                 FM_MIN(TILE_ROWS, rows - i), width - c);
        }
    }
}

/* previous->delta = or += layer->delta . weights^T */
static void dense_backward(const fm_layer *layer, const fm_layer *previous, size_t rows, float *panel,
                           int add) {
    const size_t depth = layer->width, width = previous->width;
    for (size_t c = 0; c < width; c += PANEL) {
        pack_transposed(panel, layer->weights.values + c * depth, depth, FM_MIN(PANEL, width - c));
        for (size_t i = 0; i < rows; i += TILE_ROWS)
            tile(previous->delta + i * previous->stride + c, previous->stride,
                 (left_operand){layer->delta + i * layer->stride, layer->stride, 1}, panel, depth, add,
                 FM_MIN(TILE_ROWS, rows - i), width - c);
    }
}

/* Updates the weights by previous->out^T . layer->delta, and returns their penalty. */
static double dense_update(const fm_layer *layer, const fm_layer *previous, size_t rows, float *panel,
                           const fm_update *update) {
    const size_t inputs = previous->width, width = layer->width;
    if (width == 1) {
        for (size_t i = 0; i < rows; i++) {
            const vec delta = vec_set(layer->delta[i * layer->stride]);
            const float *input = previous->out + i * previous->stride;
            for (size_t c = 0; c < inputs; c += VEC_WIDTH)
                vec_store(panel + c, vec_fma(delta, vec_load(input + c), i ? vec_load(panel + c) : vec_set(0)));
        }
        return update_all(&layer->weights, panel, inputs, update);
    }
    const rule_terms terms = terms_for(update, &layer->weights);
    float gradient[TILE_ROWS * PANEL];
    double penalty = 0;
    for (size_t c = 0; c < width; c += PANEL) {
        const size_t columns = FM_MIN(PANEL, width - c);
        pack(panel, layer->delta + c, layer->stride, rows, columns);
        for (size_t i = 0; i < inputs; i += TILE_ROWS) {
            const size_t height = FM_MIN(TILE_ROWS, inputs - i);
            tile(gradient, PANEL, (left_operand){previous->out + i, 1, previous->stride}, panel, rows, 0,
                 height, columns);
            const size_t later = FM_MIN(i + 2 * TILE_ROWS, inputs - height);
            const update_block block = {i * width + c, height, columns, width, gradient, PANEL,
                                        later * width + c};
            penalty += update_values(&layer->weights, &block, &terms);
        }
    }
    return penalty;
}

#undef TILE_ROWS
#undef PANEL
