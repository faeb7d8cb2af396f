/* The CRF head, and its decoding. chain.h says what these compute. */

/* A vector of the sum over k < n of weights[k * step] times row k. */
FM_INLINE vec mix_rows(const float *rows, size_t stride, const float *weights, size_t step, size_t n) {
    vec even = vec_set(0), odd = vec_set(0); /* two sums, so that one need not wait for the other */
    size_t k = 0;
    for (; k + 2 <= n; k += 2) {
        even = vec_fma(vec_set(weights[k * step]), vec_load(rows + k * stride), even);
        odd = vec_fma(vec_set(weights[(k + 1) * step]), vec_load(rows + (k + 1) * stride), odd);
    }
    if (k < n) even = vec_fma(vec_set(weights[k * step]), vec_load(rows + k * stride), even);
    return vec_add(even, odd);
}

static void set_factors(const fm_chain *chain, const float *transitions) {
    const size_t width = chain->width, stride = chain->stride;
    float *factors = chain->factors, *transposed = factors + width * stride;
    memset(factors, 0, 2 * width * stride * sizeof *factors);
    for (size_t i = 0; i < width; i++)
        for (size_t j = 0; j < width; j++) {
            const float bounded = fminf(fmaxf(transitions[i * width + j], -FM_TRANSITION_LIMIT), FM_TRANSITION_LIMIT);
            factors[i * stride + j] = transposed[j * stride + i] = expf(bounded);
        }
}

/* Fills row t of the emissions and of the forward pass. Returns the logarithm of their scale. */
static double step_forward(const fm_chain *chain, const float *scores, size_t t, int continues) {
    const size_t width = chain->width, stride = chain->stride;
    float *emissions = chain->emissions + t * stride, *forward = chain->forward + t * stride;
    const float top = largest(scores, width);
    vec sums = vec_set(0);
    EACH_VECTOR(c, chain) {
        vec_store(emissions + c, vec_set(0));
        store_some(emissions + c, vec_exp_negative(vec_sub(load_some(scores + c, width - c), vec_set(top))), width - c);
        vec reached = vec_load(emissions + c);
        if (continues) reached = vec_mul(reached, mix_rows(chain->factors + c, stride, forward - stride, 1, width));
        vec_store(forward + c, reached);
        sums = vec_add(sums, reached);
    }
    const float total = vec_sum(sums);
    EACH_VECTOR(c, chain) {
        vec_store(emissions + c, vec_mul(vec_load(emissions + c), vec_set(1 / total)));
        vec_store(forward + c, vec_mul(vec_load(forward + c), vec_set(1 / total)));
    }
    return (double)logf(total) + top;
}

static double chain_posterior(const fm_chain *chain, const float *scores, size_t step, const float *transitions,
                              const uint8_t *follows, size_t n) {
    const size_t width = chain->width, stride = chain->stride;
    const float *transposed = chain->factors + width * stride;
    double log_total = 0;
    set_factors(chain, transitions);
    for (size_t t = 0; t < n; t++) log_total += step_forward(chain, scores + t * step, t, t && follows[t]);
    for (size_t t = n; t-- > 0;) {
        float *backward = chain->backward + t * stride;
        const int is_last = t + 1 == n || !follows[t + 1];
        EACH_VECTOR(c, chain) {
            vec sum = vec_set(is_last ? 1 : 0);
            for (size_t j = 0; j < width && !is_last; j++) {
                const float onward = chain->emissions[(t + 1) * stride + j] * backward[stride + j];
                sum = vec_fma(vec_set(onward), vec_load(transposed + j * stride + c), sum);
            }
            vec_store(backward + c, sum);
        }
    }
    return log_total;
}

/* Returns minus the log-probability of the batch's labels, and sets the last layer's delta. */
static double chain_loss(const fm_network *net, size_t rows, float scale) {
    const fm_layer *last = net->layers + net->n_layers - 1;
    const fm_chain *chain = &net->chain;
    const float *transitions = net->transitions.values;
    double loss = chain_posterior(chain, last->out, last->stride, transitions, net->follows, rows);
    for (size_t t = 0; t < rows; t++) {
        const size_t row = t * last->stride, label = (size_t)net->labels[t];
        EACH_VECTOR(c, chain) {
            const vec marginal = vec_mul(vec_load(chain->forward + row + c), vec_load(chain->backward + row + c));
            vec_store(last->delta + row + c, vec_mul(marginal, vec_set(scale)));
        }
        last->delta[row + label] -= scale;
        loss -= last->out[row + label];
        if (net->follows[t]) loss -= transitions[(size_t)net->labels[t - 1] * chain->width + label];
    }
    return loss;
}

/* After chain_loss. A transition's gradient is its expected count, less its count in the labels. */
static double update_transitions(const fm_network *net, size_t rows, const fm_update *update) {
    const fm_chain *chain = &net->chain;
    const size_t width = chain->width, stride = chain->stride;
    /* Neither the emissions nor the transposed factors are needed again. */
    float *onward = chain->emissions, *gradient = chain->factors + width * stride;
    for (size_t t = 1; t < rows; t++) EACH_VECTOR(c, chain) {
        const vec both = vec_mul(vec_load(onward + t * stride + c), vec_load(chain->backward + t * stride + c));
        vec_store(onward + t * stride + c, vec_mul(both, vec_set(net->follows[t] ? update->scale : 0)));
    }
    for (size_t i = 0; i < width; i++) EACH_VECTOR(c, chain) {
        const vec pairs = mix_rows(onward + stride + c, stride, chain->forward + i, stride, rows - 1);
        vec_store(gradient + i * stride + c, vec_mul(pairs, vec_load(chain->factors + i * stride + c)));
    }
    for (size_t t = 1; t < rows; t++)
        if (net->follows[t]) gradient[(size_t)net->labels[t - 1] * stride + (size_t)net->labels[t]] -= update->scale;
    const rule_terms terms = terms_for(update, &net->transitions);
    return update_values(&net->transitions, &(update_block){0, width, width, width, gradient, stride, 0}, &terms);
}

static void chain_best_path(int32_t *states, float *scores, size_t width, const float *transitions,
                            const uint8_t *follows, size_t n) {
    for (size_t t = 1; t < n; t++) {
        if (!follows[t]) continue;
        float *totals = scores + t * width;
        const float *before = totals - width;
        /* Totals are kept relative to the best one, so long sentences lose no precision. */
        const vec top = vec_set(largest(before, width));
        for (size_t c = 0; c < width; c += VEC_WIDTH) {
            vec best = vec_set(-INFINITY);
            for (size_t i = 0; i < width; i++)
                best = vec_max(best, vec_add(vec_set(before[i]), load_some(transitions + i * width + c, width - c)));
            store_some(totals + c, vec_add(load_some(totals + c, width - c), vec_sub(best, top)), width - c);
        }
    }
    for (size_t t = n; t-- > 0;) {
        const int is_last = t + 1 == n || !follows[t + 1];
        float best = -INFINITY;
        states[t] = 0;
        for (size_t i = 0; i < width; i++) {
            const float total = scores[t * width + i] + (is_last ? 0 : transitions[i * width + (size_t)states[t + 1]]);
            if (total > best) {
                best = total;
                states[t] = (int32_t)i;
            }
        }
    }
}
