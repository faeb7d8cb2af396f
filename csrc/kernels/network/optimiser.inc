/* The update rules. They are applied to each piece of a gradient as soon as it is known, so no
 * gradient is ever stored whole. */

typedef struct {
    int rule;
    float rate, decay, beta1, beta2, epsilon, log_beta1, log_beta2, most_decay;
    /* For a row that stands for several steps; see after_gap. */
    float reach, carry, fade;
} rule_terms;

static rule_terms terms_for(const fm_update *update, const fm_tensor *tensor) {
    const float rate = tensor->is_own ? update->own_rate : update->rate;
    rule_terms terms = {.rule = update->rule, .rate = rate * tensor->rate,
                        .decay = update->decay * tensor->decay, .beta1 = update->beta1,
                        .beta2 = update->beta2, .epsilon = update->epsilon,
                        .reach = 1, .carry = 1, .fade = update->beta2};
    return terms;
}

static void prepare_for_gaps(rule_terms *terms) {
    terms->log_beta1 = terms->beta1 > 0 ? logf(terms->beta1) : -100;
    terms->log_beta2 = terms->beta2 > 0 ? logf(terms->beta2) : -100;
    /* Without this bound, the decay of a long gap could carry a weight past zero. */
    const int scale_free = terms->rule == FM_ADAGRAD || terms->rule == FM_ROW_ADAGRAD || terms->rule == FM_ADAM;
    terms->most_decay = scale_free ? INFINITY : FM_MAX(terms->decay, (1 - terms->beta1) / terms->rate);
}

FM_INLINE float exp_negative(float x) { return vec_first(vec_exp_negative(vec_set(x))); }

/* Sets the terms for a table row last updated `gap` steps ago. It takes that many steps' weight
 * decay, and moves as far as its momentum would carry it in that many steps. */
FM_INLINE void after_gap(rule_terms *row, const rule_terms *step, float gap) {
    row->decay = FM_MIN(step->decay * gap, step->most_decay);
    if (step->beta1 > 0) {
        row->carry = exp_negative((gap - 1) * step->log_beta1);
        row->reach = step->beta1 < 1 ? 1 + step->beta1 * (1 - row->carry) / (1 - step->beta1) : gap;
    }
    if (step->rule == FM_ADAM) row->fade = step->beta2 * exp_negative((gap - 1) * step->log_beta2);
}

FM_INLINE vec load_some(const float *p, size_t n) {
    return n < VEC_WIDTH ? vec_load_first(p, n) : vec_load(p);
}

FM_INLINE void store_some(float *p, vec v, size_t n) {
    if (n < VEC_WIDTH) vec_store_first(p, v, n);
    else vec_store(p, v);
}

/* Updates n <= VEC_WIDTH values, and returns them as they were. */
FM_INLINE vec update_vector(fm_tensor t, size_t at, size_t n, vec gradient, rule_terms terms, int rule) {
    if (rule == FM_GRADIENT) {
        store_some(t.first + at, vec_add(load_some(t.first + at, n), gradient), n);
        return vec_set(0);
    }
    const vec old = load_some(t.values + at, n);
    const vec g = vec_fma(vec_set(terms.decay), old, gradient);
    vec change = vec_mul(vec_set(-terms.rate), g);
    if (rule == FM_MOMENTUM || rule == FM_NESTEROV) {
        const vec velocity = vec_fma(vec_set(terms.beta1), load_some(t.first + at, n), change);
        store_some(t.first + at, vec_mul(velocity, vec_set(terms.carry)), n);
        change = rule == FM_MOMENTUM ? vec_mul(vec_set(terms.reach), velocity)
                                     : vec_fma(vec_set(terms.reach * terms.beta1), velocity, change);
    } else if (rule == FM_ADAGRAD) {
        const vec squares = vec_fma(g, g, load_some(t.first + at, n));
        store_some(t.first + at, squares, n);
        change = vec_div(change, vec_add(vec_sqrt(squares), vec_set(terms.epsilon)));
    } else if (rule == FM_ADAM) {
        const vec mean = vec_fma(vec_set(terms.beta1), load_some(t.first + at, n),
                                 vec_mul(vec_set(1 - terms.beta1), g));
        const vec squares = vec_fma(vec_set(terms.fade), load_some(t.second + at, n),
                                    vec_mul(vec_set(1 - terms.beta2), vec_mul(g, g)));
        store_some(t.first + at, vec_mul(mean, vec_set(terms.carry)), n);
        store_some(t.second + at, squares, n);
        change = vec_div(vec_mul(vec_set(-terms.rate * terms.reach), mean),
                         vec_add(vec_sqrt(squares), vec_set(terms.epsilon)));
    }
    store_some(t.values + at, vec_add(old, change), n);
    return old;
}

FM_INLINE void fetch_to_update(fm_tensor t, size_t at, int rule) {
    if (rule != FM_GRADIENT) FM_PREFETCH_TO_WRITE(t.values + at);
    if (rule != FM_SGD) FM_PREFETCH_TO_WRITE(t.first + at);
    if (rule == FM_ADAM) FM_PREFETCH_TO_WRITE(t.second + at);
}

/* A block of a tensor and its gradient, whose rows are padded to whole vectors. */
typedef struct {
    size_t at, rows, columns, stride;
    const float *gradient;
    size_t gradient_stride;
    size_t upcoming; /* where a later block begins, to be fetched meanwhile */
} update_block;

FM_INLINE float update_by(fm_tensor t, update_block block, rule_terms terms, int rule) {
    vec squares = vec_set(0), old;
    for (size_t i = 0; i < block.rows; i++) {
        const size_t at = block.at + i * block.stride, upcoming = block.upcoming + i * block.stride;
        const float *gradient = block.gradient + i * block.gradient_stride;
        size_t c = 0;
        for (; c + FM_LINE_FLOATS <= block.columns; c += FM_LINE_FLOATS) {
            fetch_to_update(t, upcoming + c, rule);
            FM_UNROLL for (size_t k = 0; k < FM_LINE_FLOATS; k += VEC_WIDTH) {
                old = update_vector(t, at + c + k, VEC_WIDTH, vec_load(gradient + c + k), terms, rule);
                squares = vec_fma(old, old, squares);
            }
        }
        if (c < block.columns) fetch_to_update(t, upcoming + c, rule);
        for (; c < block.columns; c += VEC_WIDTH) {
            old = update_vector(t, at + c, block.columns - c, vec_load(gradient + c), terms, rule);
            squares = vec_fma(old, old, squares);
        }
    }
    return terms.decay > 0 ? 0.5f * terms.decay * vec_sum(squares) : 0;
}

/* Returns the block's L2 penalty before the update. */
static float update_values(const fm_tensor *t, const update_block *block, const rule_terms *terms) {
    switch (terms->rule) {
    case FM_GRADIENT: return update_by(*t, *block, *terms, FM_GRADIENT);
    case FM_SGD: return update_by(*t, *block, *terms, FM_SGD);
    case FM_MOMENTUM: return update_by(*t, *block, *terms, FM_MOMENTUM);
    case FM_NESTEROV: return update_by(*t, *block, *terms, FM_NESTEROV);
    case FM_ROW_ADAGRAD: /* on a dense layer; lookup.inc has the rule for tables */
    case FM_ADAGRAD: return update_by(*t, *block, *terms, FM_ADAGRAD);
    default: return update_by(*t, *block, *terms, FM_ADAM);
    }
}

/* Updates a whole tensor of n values, if it is there and not frozen. */
static float update_all(const fm_tensor *t, const float *gradient, size_t n, const fm_update *update) {
    if (!t->values || t->rate == 0) return 0;
    const rule_terms terms = terms_for(update, t);
    return update_values(t, &(update_block){.rows = 1, .columns = n, .gradient = gradient}, &terms);
}
