/* The losses. Each returns one row's loss, and writes `factor` times its gradient to `delta`. */

/* log(1 + x) for 0 <= x <= 1, as 2 atanh(x / (2 + x)). */
FM_INLINE vec vec_log1p_small(vec x) {
    const vec s = vec_div(x, vec_add(x, vec_set(2))), square = vec_mul(s, s);
    vec series = vec_set(2.0f / 15);
    FM_UNROLL for (int power = 13; power > 0; power -= 2)
        series = vec_fma(series, square, vec_set(2.0f / (float)power));
    return vec_mul(series, s);
}

/* Targets are 0 or 1. */
static double sigmoid_loss(float *delta, const float *scores, const float *targets, size_t width,
                           const float *positive_weights, float factor) {
    const fm_layer row = {.width = width}, *layer = &row;
    const vec zero = vec_set(0), one = vec_set(1);
    vec losses = zero;
    EACH_VECTOR(c, layer) {
        const vec target = vec_load(targets + c);
        vec weight = lanes_inside(layer, c);
        if (positive_weights)
            weight = vec_if_greater(target, zero, load_some(positive_weights + c, layer->width - c), weight);
        /* The loss is softplus(wrong), where `wrong` is the score for the other answer. */
        const vec sign = vec_fma(target, vec_set(-2), one), wrong = vec_mul(sign, vec_load(scores + c));
        const vec positive_part = vec_max(zero, wrong);
        const vec small = vec_exp_negative(vec_fma(positive_part, vec_set(-2), wrong));
        losses = vec_fma(weight, vec_add(positive_part, vec_log1p_small(small)), losses);
        const vec slope = vec_div(vec_if_greater(wrong, zero, one, small), vec_add(one, small));
        vec_store(delta + c, vec_mul(vec_mul(slope, sign), vec_mul(weight, vec_set(factor))));
    }
    return vec_sum(losses);
}

static double squared_loss(float *delta, const float *scores, const float *targets, const fm_layer *layer,
                           float factor) {
    vec squares = vec_set(0);
    EACH_VECTOR(c, layer) {
        const vec error =
            vec_mul(vec_sub(vec_load(scores + c), vec_load(targets + c)), lanes_inside(layer, c));
        squares = vec_fma(error, error, squares);
        vec_store(delta + c, vec_mul(error, vec_set(factor)));
    }
    return 0.5 * vec_sum(squares);
}

/* Half the deviance, where a score is the logarithm of the expected count. */
static double poisson_loss(float *delta, const float *scores, const float *targets, size_t width, float factor) {
    double loss = 0;
    for (size_t c = 0; c < width; c++) {
        const double count = targets[c], error = exp((double)scores[c]) - count;
        loss += error + (count > 0 ? count * (log(count) - scores[c]) : 0);
        delta[c] = (float)(factor * error);
    }
    return loss;
}

static double network_loss(const fm_network *net, size_t rows, float scale) {
    if (net->head == FM_CRF) return chain_loss(net, rows, scale);
    const fm_layer *last = net->layers + net->n_layers - 1;
    double total = 0;
    for (size_t i = 0; i < rows; i++) {
        float *delta = last->delta + i * last->stride;
        const float *scores = last->out + i * last->stride, *targets = net->targets + i * last->stride;
        const float factor = scale * net->row_weights[i];
        double loss;
        switch (net->head) {
        case FM_SOFTMAX:
            loss = softmax_loss(delta, scores, last->width, (size_t)net->labels[i], factor);
            break;
        case FM_SIGMOID:
            loss = sigmoid_loss(delta, scores, targets, last->width, net->positive_weights, factor);
            break;
        case FM_SQUARED:
            loss = squared_loss(delta, scores, targets, last, factor);
            break;
        default:
            loss = poisson_loss(delta, scores, targets, last->width, factor);
        }
        total += net->row_weights[i] * loss;
    }
    return total;
}
