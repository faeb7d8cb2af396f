/* Steps that move only the tags' rows, to find the vector of a new document. Every other row is
 * read where the model keeps it, unpadded, so any number of threads can share one model. */

/* The `n` floats from p on, where n is VEC_WIDTH but for a row's last vector. */
FM_INLINE vec load_part(const float *p, size_t n) {
    return n == VEC_WIDTH ? vec_load(p) : vec_load_first(p, n);
}

FM_INLINE void add_products(vec *sums, const w2v_work *w, float *const *outputs, size_t c, size_t n) {
    const vec hidden = vec_load(w->hidden + c);
    FM_UNROLL for (int j = 0; j < BLOCK; j++) sums[j] = vec_fma(hidden, load_part(outputs[j] + c, n), sums[j]);
}

FM_INLINE void add_moves(const w2v_work *w, const float *moves, float *const *outputs, size_t c, size_t n) {
    vec moved = vec_load(w->hidden_moves + c);
    FM_UNROLL for (int j = 0; j < BLOCK; j++) {
        if (c % FM_LINE_FLOATS == 0) FM_PREFETCH(w->upcoming[j] + c);
        moved = vec_fma(vec_set(moves[j]), load_part(outputs[j] + c, n), moved);
    }
    vec_store(w->hidden_moves + c, moved);
}

/* Adds to the hidden row's move what a block of outputs asks of it. */
FM_INLINE void ask_block(w2v_work *w, float *const *outputs, unsigned answers, float rate, size_t dim) {
    const size_t whole = dim - dim % VEC_WIDTH;
    float scores[SCORES_ROOM];
    vec sums[8];
    FM_UNROLL for (int j = 0; j < 8; j++) sums[j] = vec_set(0);
    for (size_t c = 0; c < whole; c += VEC_WIDTH) add_products(sums, w, outputs, c, VEC_WIDTH);
    if (whole < dim) add_products(sums, w, outputs, whole, dim - whole);
    vec_store(scores + 8, vec_set(0));
    vec_store_sums(scores, sums[0], sums[1], sums[2], sums[3]);
    vec_store_sums(scores + 4, sums[4], sums[5], sums[6], sums[7]);
    logistic_moves(scores, w, answers, rate, 1);
    for (size_t c = 0; c < whole; c += VEC_WIDTH) add_moves(w, scores, outputs, c, VEC_WIDTH);
    if (whole < dim) add_moves(w, scores, outputs, whole, dim - whole);
}

/* Step s's j-th output row under negative sampling, or the blank row. */
FM_INLINE float *sampled_output(const w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                                size_t s, size_t j) {
    const uint32_t centre = batch->words[batch->steps[s].centre];
    if (j > model->negatives) return w->blank;
    const uint32_t row = j ? batch->negatives[s * model->negatives + j - 1] : centre;
    return j && row == centre ? w->blank : model->outputs + row * model->stride;
}

FM_INLINE float *path_node(const w2v_work *w, const fm_w2v_model *model, fm_w2v_paths paths, size_t s, size_t j) {
    return j < paths.lengths[s] ? model->nodes + paths.links[s * paths.room + j] / 2 * model->stride : w->blank;
}

FM_INLINE void ask_outputs(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch, size_t s, float rate) {
    const size_t later = FM_MIN(s + OUTPUTS_AHEAD, batch->n_steps - 1);
    float *outputs[BLOCK];
    for (size_t first = 0; model->negatives && first <= model->negatives; first += BLOCK) {
        FM_UNROLL for (size_t j = 0; j < BLOCK; j++) {
            outputs[j] = sampled_output(w, model, batch, s, first + j);
            w->upcoming[j] = sampled_output(w, model, batch, later, first + j);
            w->blank_scores -= outputs[j] != w->blank;
        }
        ask_block(w, outputs, !first, rate, model->dim);
    }
    const fm_w2v_paths paths = batch->paths;
    for (size_t first = 0; model->nodes && first < paths.lengths[s]; first += BLOCK) {
        unsigned turns = 0;
        FM_UNROLL for (size_t j = 0; j < BLOCK; j++) {
            outputs[j] = path_node(w, model, paths, s, first + j);
            w->upcoming[j] = path_node(w, model, paths, later, first + j);
            if (outputs[j] == w->blank) continue;
            turns |= paths.links[s * paths.room + first + j] % 2 << j;
            w->blank_scores--;
        }
        ask_block(w, outputs, turns, rate, model->dim);
    }
}

FM_INLINE void pool_columns(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch, fm_w2v_step step,
                            float scale, size_t c, size_t n) {
    vec sum = vec_set(0);
    for (size_t i = 0, m = count_inputs(step); i < m; i++)
        sum = vec_add(sum, load_part(step_input(model, batch, step, i).row + c, n));
    vec_store(w->hidden + c, vec_mul(vec_set(scale), sum));
}

/* A skip-gram step has one tag and no context here, so it is a pool of one. */
static void inference_steps(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch) {
    const size_t dim = model->input_dim, whole = dim - dim % VEC_WIDTH;
    const int joined = model->objective == FM_CONCATENATED;
    memset(w->blank, 0, w->width * sizeof(float));
    memset(w->hidden, 0, w->width * sizeof(float));
    for (size_t s = 0; s < batch->n_steps; s++) {
        const fm_w2v_step step = batch->steps[s];
        const w2v_pooling pooling = pooling_of(model, joined ? 1 : count_inputs(step));
        if (joined) {
            join_inputs(w->hidden, model, batch, step);
        } else {
            for (size_t c = 0; c < whole; c += VEC_WIDTH) pool_columns(w, model, batch, step, pooling.hidden, c, VEC_WIDTH);
            if (whole < dim) pool_columns(w, model, batch, step, pooling.hidden, whole, dim - whole);
        }
        memset(w->hidden_moves, 0, w->width * sizeof(float));
        ask_outputs(w, model, batch, s, batch->rate * pooling.rate);
        for (size_t i = 0; i < step.n_tags; i++)
            add_scaled(step_input(model, batch, step, i).row, w->hidden_moves + joined * i * dim, pooling.inputs, dim);
    }
}
