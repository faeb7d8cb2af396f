/* Word2Vec's steps. Skip-gram's hidden rows are its context words' input rows, and CBOW's one hidden
 * row is their mean or sum. */
#include "kernels/word2vec_blocks.inc"

#include "kernels/word2vec_losses.inc"

/* A step's i-th context word. */
FM_INLINE uint32_t context_word(const fm_w2v_batch *batch, fm_w2v_step step, size_t i) {
    size_t position = step.begin + i;
    return batch->words[position + (step.begin <= step.centre && position >= step.centre)];
}

FM_INLINE float *context_row(const fm_w2v_model *model, const fm_w2v_batch *batch,
                             fm_w2v_step step, size_t i) {
    return model->inputs + context_word(batch, step, i) * model->stride;
}

FM_INLINE size_t context_size(fm_w2v_step step) {
    return step.end - step.begin - (step.begin <= step.centre && step.centre < step.end);
}

/* Adds to the i-th context word's row `scale * move`, times the row's update scale. */
static void move_partly(const w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                        fm_w2v_step step, size_t i, const float *move, float scale) {
    const vec share = vec_set(scale * model->update_scales[context_word(batch, step, i)]);
    float *row = context_row(model, batch, step, i);
    for (size_t c = 0; c < w->width; c += VEC_WIDTH)
        vec_store(row + c, vec_fma(share, vec_load(move + c), vec_load(row + c)));
}

static void skip_gram_steps(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch) {
    for (size_t s = 0; s < batch->n_steps; s++) {
        const fm_w2v_step step = batch->steps[s];
        const size_t m = context_size(step);
        for (size_t i = 0; i < m; i++) {
            w->hidden_targets[i] = context_row(model, batch, step, i);
            copy_row(w->hidden + i * w->stride, w->hidden_targets[i], w->width);
        }
        for (size_t i = 0; model->update_scales && i < m; i++)
            w->hidden_targets[i] = memset(w->hidden_moves + i * w->stride, 0, w->width * sizeof(float));
        step_outputs(w, model, batch, s, batch->rate, m);
        for (size_t i = 0; model->update_scales && i < m; i++)
            move_partly(w, model, batch, step, i, w->hidden_targets[i], 1);
    }
}

/* On `tile` vectors of columns from c on. Forward: hidden = scale * the sum of the context rows.
 * Backward: each context row += scale * the hidden row's move. */
FM_INLINE void cbow_tile(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                         fm_w2v_step step, float scale, size_t c, int tile, int forward) {
    const fm_w2v_model rows = *model; /* copies, which the stores below cannot alias */
    const fm_w2v_batch words = *batch;
    float *hidden = w->hidden + c, *move = w->hidden_moves + c;
    vec held[8];
    FM_UNROLL for (int k = 0; k < tile; k++)
        held[k] = forward ? vec_set(0) : vec_mul(vec_set(scale), vec_load(move + k * VEC_WIDTH));
    for (size_t i = 0, m = context_size(step); i < m; i++) {
        float *row = context_row(&rows, &words, step, i) + c;
        FM_UNROLL for (int k = 0; k < tile; k++) {
            vec sum = vec_add(held[k], vec_load(row + k * VEC_WIDTH));
            if (forward) held[k] = sum;
            else vec_store(row + k * VEC_WIDTH, sum);
        }
    }
    if (!forward) return;
    FM_UNROLL for (int k = 0; k < tile; k++) {
        vec_store(hidden + k * VEC_WIDTH, vec_mul(vec_set(scale), held[k]));
        vec_store(move + k * VEC_WIDTH, vec_set(0));
    }
}

FM_INLINE void cbow_pass(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                         fm_w2v_step step, float scale, int forward) {
    const size_t width = w->width;
    size_t c = 0;
    for (; c + 8 * VEC_WIDTH <= width; c += 8 * VEC_WIDTH)
        cbow_tile(w, model, batch, step, scale, c, 8, forward);
    /* One pass for the rest: each ends in a branch that the window's random size defeats. */
#define REST(n) case n: cbow_tile(w, model, batch, step, scale, c, n, forward); break;
    switch ((width - c) / VEC_WIDTH) { REST(1) REST(2) REST(3) REST(4) REST(5) REST(6) REST(7) }
#undef REST
}

static void cbow_steps(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch) {
    w->hidden_targets[0] = w->hidden_moves;
    for (size_t s = 0; s < batch->n_steps; s++) {
        const fm_w2v_step step = batch->steps[s];
        const size_t m = context_size(step);
        const int mean = model->objective == FM_CBOW_MEAN;
        const float power = m < FM_W2V_POWERS ? model->powers[m] : powf((float)m, model->power);
        cbow_pass(w, model, batch, step, mean ? 1 / (float)m : 1, 1);
        step_outputs(w, model, batch, s, mean ? batch->rate * power : batch->rate / power, 1);
        /* The hidden row's move has the outputs' step in it. */
        const float share = mean ? 1 / (power * power) : power * power / (float)m;
        if (!model->update_scales) cbow_pass(w, model, batch, step, share, 0);
        for (size_t i = 0; model->update_scales && i < m; i++)
            move_partly(w, model, batch, step, i, w->hidden_moves, share);
    }
}

/* Takes the batch's steps in order. Returns the sum of their losses, each before its step. */
static double w2v_steps(const fm_w2v_model *model, const fm_w2v_batch *batch, void *scratch) {
    const size_t stride = model->stride, n_outputs = fm_w2v_padded_outputs(model);
    w2v_work w = {.stride = stride, .hidden = scratch, .loss = softplus_start()};
    w.width = (model->dim + VEC_WIDTH - 1) / VEC_WIDTH * VEC_WIDTH;
    w.hidden_moves = w.hidden + FM_W2V_MAX_CONTEXT * stride;
    w.blank = w.hidden_moves + FM_W2V_MAX_CONTEXT * stride;
    w.output_copies = w.blank + stride;
    w.n_outputs = n_outputs;
    w.all_scores = w.output_copies + n_outputs * stride;
    w.outputs = (float **)(w.all_scores + FM_W2V_MAX_CONTEXT * fm_w2v_padded_words(model));
    w.outputs[n_outputs - 1] = w.blank;

    if (model->objective == FM_SKIP_GRAM) skip_gram_steps(&w, model, batch);
    else cbow_steps(&w, model, batch);
    return softplus_total(&w.loss) - (double)w.blank_scores * log(2.0);
}

#undef BLOCK
