/* Steps that move only the one document, which stands for every tag. The other rows are read where
 * the model keeps them, so any number of threads can share one model. */

FM_INLINE void add_products(vec *sums, const w2v_work *w, float *const *outputs, size_t c, size_t n) {
    const vec hidden = vec_load(w->hidden + c);
    FM_UNROLL for (int j = 0; j < BLOCK; j++) sums[j] = vec_fma(hidden, load_some(outputs[j] + c, n), sums[j]);
}

FM_INLINE void add_moves(const w2v_work *w, const float *moves, float *const *outputs, size_t c, size_t n) {
    vec moved[2] = {vec_load(w->hidden_targets[0] + c), vec_set(0)};
    if (c % FM_LINE_FLOATS == 0) {
        FM_UNROLL for (int j = 0; j <= BLOCK; j++) FM_PREFETCH(w->upcoming[j] + c);
    }
    FM_UNROLL for (int j = 0; j < BLOCK; j++)
        moved[j % 2] = vec_fma(vec_set(moves[j]), load_some(outputs[j] + c, n), moved[j % 2]);
    vec_store(w->hidden_targets[0] + c, vec_add(moved[0], moved[1]));
}

/* Adds to the hidden row's target the move that a block of outputs asks of it. */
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
    return j && row == centre ? w->blank : fm_w2v_row(&model->outputs, row);
}

FM_INLINE float *path_node(const w2v_work *w, const fm_w2v_model *model, fm_w2v_paths paths, size_t s, size_t j) {
    return j < paths.lengths[s] ? fm_w2v_row(&model->nodes, paths.links[s * paths.room + j] / 2) : w->blank;
}

FM_INLINE void ask_outputs(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch, size_t s, float rate) {
    const size_t later = FM_MIN(s + OUTPUTS_AHEAD, batch->n_steps - 1);
    float *outputs[BLOCK];
    plan_next_input(w, batch, batch->steps[s].centre);
    for (size_t first = 0; model->negatives && first <= model->negatives; first += BLOCK) {
        FM_UNROLL for (size_t j = 0; j < BLOCK; j++) {
            outputs[j] = sampled_output(w, model, batch, s, first + j);
            w->upcoming[j] = sampled_output(w, model, batch, later, first + j);
            w->blank_scores -= outputs[j] != w->blank;
        }
        ask_block(w, outputs, !first, rate, model->dim);
    }
    const fm_w2v_paths paths = batch->paths;
    for (size_t first = 0; fm_w2v_has(&model->nodes) && first < paths.lengths[s]; first += BLOCK) {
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

/* hidden = scale * the sum of the step's rows. The document comes last, since the step before has
 * yet to move it, and the words can be added up meanwhile. */
FM_INLINE void pool_inputs(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch, fm_w2v_step step,
                           float scale) {
    const size_t dim = model->dim, whole = dim - dim % VEC_WIDTH;
    const float *sum = w->blank, *document = fm_w2v_row(&model->documents, 0);
    float *hidden = w->hidden;
    for (size_t i = step.n_tags, m = count_inputs(step); i < m; i++, sum = hidden) {
        const float *row = step_input(model, batch, step, i).row;
        for (size_t c = 0; c < whole; c += VEC_WIDTH) vec_store(hidden + c, vec_add(vec_load(sum + c), vec_load(row + c)));
        if (whole < dim)
            vec_store(hidden + whole, vec_add(vec_load(sum + whole), vec_load_first(row + whole, dim - whole)));
    }
    const vec per_word = vec_set(scale), per_document = vec_set(scale * (float)step.n_tags);
    for (size_t c = 0; c < dim; c += VEC_WIDTH)
        vec_store(hidden + c, vec_fma(per_document, vec_load(document + c), vec_mul(per_word, vec_load(sum + c))));
}

/* A skip-gram step has one tag and no context here, so it is a pool of one. */
static void inference_steps(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch) {
    const size_t dim = model->input_dim;
    const int joined = model->objective == FM_CONCATENATED;
    memset(w->blank, 0, w->width * sizeof(float));
    memset(w->hidden, 0, w->width * sizeof(float));
    float *document = fm_w2v_row(&model->documents, 0);
    w->hidden_targets[0] = joined ? w->hidden_moves : document;
    for (size_t s = 0; s < batch->n_steps; s++) {
        const fm_w2v_step step = batch->steps[s];
        float rate = batch->rate;
        if (joined) {
            join_inputs(w->hidden, model, batch, step);
            memset(w->hidden_moves, 0, w->width * sizeof(float));
        } else {
            const w2v_pooling pooling = pooling_of(model, count_inputs(step));
            pool_inputs(w, model, batch, step, pooling.hidden);
            rate *= pooling.rate * pooling.inputs * (float)step.n_tags;
        }
        ask_outputs(w, model, batch, s, rate);
        for (size_t i = 0; joined && i < step.n_tags; i++) add_scaled(document, w->hidden_moves + i * dim, 1, dim);
    }
}
