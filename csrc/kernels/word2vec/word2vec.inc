/* Word2Vec's steps. Skip-gram's hidden rows are its input rows, and the other objectives' one
 * hidden row is their mean, their sum or their concatenation. */
#include "kernels/word2vec/blocks.inc"

#include "kernels/word2vec/inputs.inc"
#include "kernels/word2vec/losses.inc"

#include "kernels/word2vec/inference.inc"

/* Adds `scale * move` to an input row, times the row's update scale. */
static void move_partly(w2v_input input, const float *move, float scale, size_t n) {
    add_scaled(input.row, move, scale * input.update_scale, n);
}

static void skip_gram_steps(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch) {
    for (size_t s = 0; s < batch->n_steps; s++) {
        const fm_w2v_step step = batch->steps[s];
        const size_t m = count_inputs(step);
        for (size_t i = 0; i < m; i++) w->hidden_sources[i] = w->hidden_targets[i] = step_input(model, batch, step, i).row;
        for (size_t i = 0; model->update_scales && i < m; i++)
            w->hidden_targets[i] = memset(w->hidden_moves + i * w->stride, 0, w->width * sizeof(float));
        step_outputs(w, model, batch, s, batch->rate, m, 1);
        for (size_t i = 0; model->update_scales && i < m; i++)
            move_partly(step_input(model, batch, step, i), w->hidden_targets[i], 1, w->dim);
    }
}

/* Adds a tile of one input row to `held`, or `held` to the row. */
FM_INLINE void pool_tile(vec *held, float *row, int tile, size_t last, int forward) {
    FM_UNROLL for (int k = 0; k < tile; k++) {
        const size_t n = k + 1 < tile ? VEC_WIDTH : last;
        const vec sum = vec_add(held[k], load_part(row + k * VEC_WIDTH, n));
        if (forward) held[k] = sum;
        else store_part(row + k * VEC_WIDTH, sum, n);
    }
}

/* On `tile` vectors of columns from c on, the last with `last` of them. Forward: hidden = scale * the
 * sum of the input rows. Backward: each input row += scale * the hidden row's move. */
FM_INLINE void cbow_tile(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                         fm_w2v_step step, float scale, size_t c, int tile, size_t last, int forward) {
    float *hidden = w->hidden + c, *move = w->hidden_moves + c;
    vec held[8];
    FM_UNROLL for (int k = 0; k < tile; k++) {
        const size_t n = k + 1 < tile ? VEC_WIDTH : last;
        held[k] = forward ? vec_set(0) : vec_mul(vec_set(scale), load_part(move + k * VEC_WIDTH, n));
    }
    for (size_t i = 0; i < step.n_tags; i++)
        pool_tile(held, step_input(model, batch, step, i).row + c, tile, last, forward);
    float *const *rows = batch->inputs + step.begin;
    const size_t centre = (size_t)step.centre - step.begin; /* which wraps round if it lies before them */
    for (size_t i = 0, m = count_inputs(step) - step.n_tags; i < m; i++)
        pool_tile(held, rows[i + (i >= centre)] + c, tile, last, forward);
    if (!forward) return;
    FM_UNROLL for (int k = 0; k < tile; k++) {
        vec_store(hidden + k * VEC_WIDTH, vec_mul(vec_set(scale), held[k]));
        vec_store(move + k * VEC_WIDTH, vec_set(0));
    }
}

FM_INLINE void cbow_pass(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                         fm_w2v_step step, float scale, int forward) {
    const size_t dim = w->dim;
    FOR_TILES(dim, cbow_tile(w, model, batch, step, scale, c, tile, last, forward));
}

static void cbow_steps(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch) {
    w->hidden_targets[0] = w->hidden_moves;
    for (size_t s = 0; s < batch->n_steps; s++) {
        const fm_w2v_step step = batch->steps[s];
        const size_t m = count_inputs(step);
        const w2v_pooling pooling = pooling_of(model, m);
        cbow_pass(w, model, batch, step, pooling.hidden, 1);
        step_outputs(w, model, batch, s, batch->rate * pooling.rate, 1, 0);
        if (!model->update_scales) cbow_pass(w, model, batch, step, pooling.inputs, 0);
        for (size_t i = 0; model->update_scales && i < m; i++)
            move_partly(step_input(model, batch, step, i), w->hidden_moves, pooling.inputs, w->dim);
    }
}

static void concatenated_steps(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch) {
    const size_t dim = model->input_dim;
    w->hidden_targets[0] = w->hidden_moves;
    memset(w->hidden, 0, w->width * sizeof(float));
    for (size_t s = 0; s < batch->n_steps; s++) {
        join_inputs(w->hidden, model, batch, batch->steps[s]);
        memset(w->hidden_moves, 0, w->width * sizeof(float));
        step_outputs(w, model, batch, s, batch->rate, 1, 0);
        for (size_t k = 0; k * dim < model->dim; k++)
            move_partly(joined_input(model, batch, batch->steps[s], k), w->hidden_moves + k * dim, 1, dim);
    }
}

/* Takes the batch's steps in order. Returns the sum of their losses, each before its step. */
static double w2v_steps(const fm_w2v_model *model, const fm_w2v_batch *batch, void *scratch) {
    const size_t stride = fm_whole_lines(model->dim), n_outputs = fm_w2v_padded_outputs(model);
    w2v_work w = {.dim = model->dim, .stride = stride, .hidden = scratch, .loss = softplus_start()};
    w.width = (model->dim + VEC_WIDTH - 1) / VEC_WIDTH * VEC_WIDTH;
    w.hidden_moves = w.hidden + FM_W2V_MAX_CONTEXT * stride;
    w.blank = w.hidden_moves + FM_W2V_MAX_CONTEXT * stride;
    w.output_copies = w.blank + stride;
    w.n_outputs = n_outputs;
    w.all_scores = w.output_copies + n_outputs * stride;
    w.outputs = (float **)(w.all_scores + FM_W2V_MAX_CONTEXT * fm_w2v_padded_words(model));
    w.outputs[n_outputs - 1] = w.blank;

    if (model->frozen) inference_steps(&w, model, batch);
    else if (model->objective == FM_SKIP_GRAM) skip_gram_steps(&w, model, batch);
    else if (model->objective == FM_CONCATENATED) concatenated_steps(&w, model, batch);
    else cbow_steps(&w, model, batch);
    return softplus_total(&w.loss) - (double)w.blank_scores * log(2.0);
}

#undef BLOCK
