/* Batch and layer normalisation, in place, before the gain and bias. */

#define NORM_EPSILON 1e-5f
/* The weight of a full batch in the running statistics. */
#define NORM_MOMENTUM 0.1f

#define EACH_VECTOR(c, layer) for (size_t c = 0; c < (layer)->width; c += VEC_WIDTH)

/* 1 in the lanes of the vector at column c that lie inside the layer, else 0. */
FM_INLINE vec lanes_inside(const fm_layer *layer, size_t c) {
    static const float ones[FM_LINE_FLOATS] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    return load_some(ones, layer->width - c);
}

/* One row has no spread, so it is normalised as in prediction, by the running statistics. */
FM_INLINE int uses_own_statistics(const fm_update *update, size_t rows) { return update && rows > 1; }

static void batch_norm_forward(const fm_layer *layer, size_t rows, size_t full_rows,
                               const fm_update *update) {
    float *x = layer->normed;
    const size_t stride = layer->stride;
    EACH_VECTOR(c, layer) {
        const size_t n = layer->width - c;
        vec mean = load_some(layer->mean + c, n), variance = load_some(layer->variance + c, n);
        if (uses_own_statistics(update, rows)) {
            const vec old_mean = mean, old_variance = variance, share = vec_set(1.0f / (float)rows);
            mean = variance = vec_set(0);
            for (size_t i = 0; i < rows; i++) mean = vec_add(mean, vec_load(x + i * stride + c));
            mean = vec_mul(mean, share);
            for (size_t i = 0; i < rows; i++) {
                const vec centred = vec_sub(vec_load(x + i * stride + c), mean);
                variance = vec_fma(centred, centred, variance);
            }
            const vec unbiased = vec_div(variance, vec_set((float)rows - 1));
            variance = vec_mul(variance, share);
            /* The first steps count for more, so that the starting values are soon forgotten. */
            const float momentum = FM_MAX(NORM_MOMENTUM, 1.0f / (float)update->step);
            const vec weight = vec_set(momentum * (float)rows / (float)full_rows);
            if (update->rule != FM_GRADIENT) {
                store_some(layer->mean + c, vec_fma(weight, vec_sub(mean, old_mean), old_mean), n);
                store_some(layer->variance + c,
                           vec_fma(weight, vec_sub(unbiased, old_variance), old_variance), n);
            }
        }
        const vec shrink = vec_div(vec_set(1), vec_sqrt(vec_add(variance, vec_set(NORM_EPSILON))));
        vec_store(layer->shrink + c, shrink);
        for (size_t i = 0; i < rows; i++)
            vec_store(x + i * stride + c, vec_mul(vec_sub(vec_load(x + i * stride + c), mean), shrink));
    }
}

/* With d the gradient at the normalised values n, the gradient before them is
 * shrink * (d - mean(d) - n * mean(d * n)). */
FM_INLINE void unnormalise(float *delta, const float *normed, vec shrink, vec mean, vec mean_product) {
    const vec explained = vec_fma(vec_load(normed), mean_product, mean);
    vec_store(delta, vec_mul(shrink, vec_sub(vec_load(delta), explained)));
}

static void batch_norm_backward(const fm_layer *layer, size_t rows, const fm_update *update) {
    const vec share = vec_set(uses_own_statistics(update, rows) ? 1.0f / (float)rows : 0);
    const size_t stride = layer->stride;
    EACH_VECTOR(c, layer) {
        vec sum = vec_set(0), products = vec_set(0);
        for (size_t at = c; at < rows * stride; at += stride) {
            sum = vec_add(sum, vec_load(layer->delta + at));
            products = vec_fma(vec_load(layer->delta + at), vec_load(layer->normed + at), products);
        }
        for (size_t at = c; at < rows * stride; at += stride)
            unnormalise(layer->delta + at, layer->normed + at, vec_load(layer->shrink + c),
                        vec_mul(sum, share), vec_mul(products, share));
    }
}

/* These two rely on zeros in the padding of the sums and of the incoming gradient. */
static void layer_norm_forward(const fm_layer *layer, size_t rows) {
    for (size_t i = 0; i < rows; i++) {
        float *x = layer->normed + i * layer->stride;
        vec sum = vec_set(0), squares = vec_set(0);
        EACH_VECTOR(c, layer) sum = vec_add(sum, vec_load(x + c));
        const vec mean = vec_set(vec_sum(sum) / (float)layer->width);
        EACH_VECTOR(c, layer) {
            const vec centred = vec_mul(vec_sub(vec_load(x + c), mean), lanes_inside(layer, c));
            vec_store(x + c, centred);
            squares = vec_fma(centred, centred, squares);
        }
        const float shrink = layer->shrink[i] =
            1 / sqrtf(vec_sum(squares) / (float)layer->width + NORM_EPSILON);
        EACH_VECTOR(c, layer) vec_store(x + c, vec_mul(vec_load(x + c), vec_set(shrink)));
    }
}

static void layer_norm_backward(const fm_layer *layer, size_t rows) {
    for (size_t i = 0; i < rows; i++) {
        float *delta = layer->delta + i * layer->stride;
        const float *normed = layer->normed + i * layer->stride;
        vec sum = vec_set(0);
        EACH_VECTOR(c, layer) sum = vec_add(sum, vec_load(delta + c));
        const vec mean = vec_set(vec_sum(sum) / (float)layer->width);
        const vec mean_product = vec_set(dot(delta, normed, layer->width) / (float)layer->width);
        EACH_VECTOR(c, layer)
            unnormalise(delta + c, normed + c, vec_set(layer->shrink[i]), mean, mean_product);
    }
}

#undef NORM_EPSILON
#undef NORM_MOMENTUM
