/* The losses. Each returns one row's loss, and writes `factor` times its gradient to `delta`. */

/* log(1 + x) for 0 <= x <= 1, as 2 atanh(x / (2 + x)). */
FM_INLINE vec vec_log1p_small(vec x) {
    const vec s = vec_div(x, vec_add(x, vec_set(2))), square = vec_mul(s, s);
    vec series = vec_set(2.0f / 15);
    FM_UNROLL for (int power = 13; power > 0; power -= 2)
        series = vec_fma(series, square, vec_set(2.0f / (float)power));
    return vec_mul(series, s);
}

/* A target is the probability of a yes. */
static double sigmoid_loss(float *delta, const float *scores, const float *targets, size_t width,
                           const float *positive_weights, float factor) {
    const fm_layer row = {.width = width}, *layer = &row;
    const vec zero = vec_set(0), one = vec_set(1);
    vec losses = zero;
    EACH_VECTOR(c, layer) {
        const vec target = vec_load(targets + c), inside = lanes_inside(layer, c);
        const vec yes = vec_mul(target, positive_weights ? load_some(positive_weights + c, layer->width - c) : inside);
        const vec no = vec_mul(vec_sub(one, target), inside);
        /* A no costs softplus(score), and a yes softplus(-score). Neither is found from the other, so
         * a small loss or slope keeps its precision. */
        const vec score = vec_load(scores + c), above = vec_max(zero, score), below = vec_sub(above, score);
        const vec small = vec_exp_negative(vec_fma(above, vec_set(-2), score)), tail = vec_log1p_small(small);
        losses = vec_fma(yes, vec_add(below, tail), vec_fma(no, vec_add(above, tail), losses));
        const vec larger = vec_div(one, vec_add(one, small)), smaller = vec_div(small, vec_add(one, small));
        const vec up = vec_mul(vec_if_greater(score, zero, larger, smaller), vec_mul(no, vec_set(factor)));
        const vec down = vec_mul(vec_if_greater(score, zero, smaller, larger), vec_mul(yes, vec_set(factor)));
        vec_store(delta + c, vec_sub(up, down));
    }
    return vec_sum(losses);
}

/* The softmax's loss against a distribution, which must sum to 1. It is the loss of the class with the
 * top score, and then each class's probability times how far its score falls short of that. */
static double distribution_loss(float *delta, const float *scores, const float *targets, const fm_layer *layer,
                                float factor) {
    size_t top = 0;
    for (size_t c = 1; c < layer->width; c++) top = scores[c] > scores[top] ? c : top;
    const double loss = softmax_loss(delta, scores, layer->width, top, factor);
    const float of_top = delta[top];
    vec shortfalls = vec_set(0);
    EACH_VECTOR(c, layer) {
        const vec target = vec_mul(vec_load(targets + c), lanes_inside(layer, c));
        shortfalls = vec_fma(target, vec_sub(vec_set(scores[top]), vec_load(scores + c)), shortfalls);
        vec_store(delta + c, vec_fma(target, vec_set(-factor), vec_load(delta + c)));
    }
    delta[top] = of_top + factor * (1 - targets[top]);
    return loss + vec_sum(shortfalls);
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
            /* A row without a label has a distribution. */
            loss = net->labels[i] < 0 ? distribution_loss(delta, scores, targets, last, factor)
                                      : softmax_loss(delta, scores, last->width, (size_t)net->labels[i], factor);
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
