/* Finds the input rows of a Word2Vec step: its tags' and then its context words'. */

typedef struct {
    float *row;
    float update_scale;
} w2v_input;

FM_INLINE size_t count_inputs(fm_w2v_step step) {
    return step.n_tags + step.end - step.begin - (step.begin <= step.centre && step.centre < step.end);
}

FM_INLINE w2v_input input_in(const fm_w2v_rows *rows, const float *update_scales, uint32_t row) {
    return (w2v_input){fm_w2v_row(rows, row), update_scales ? update_scales[row] : 1};
}

FM_INLINE w2v_input step_input(const fm_w2v_model *model, const fm_w2v_batch *batch, fm_w2v_step step, size_t i) {
    if (!FM_LIKELY(i >= step.n_tags))
        return input_in(&model->documents, model->document_scales, batch->tags[step.first_tag + i]);
    size_t position = step.begin + i - step.n_tags;
    position += step.begin <= step.centre && position >= step.centre;
    return (w2v_input){batch->inputs[position], model->update_scales ? model->update_scales[batch->words[position]] : 1};
}

/* The k-th of the rows that are laid end to end. Padding fills the places beyond the sentence. */
FM_INLINE w2v_input joined_input(const fm_w2v_model *model, const fm_w2v_batch *batch, fm_w2v_step step, size_t k) {
    if (k < step.n_tags) return step_input(model, batch, step, k);
    const size_t radius = (model->dim / model->input_dim - step.n_tags) / 2;
    const size_t missing = radius - (step.centre - step.begin);
    if (k >= step.n_tags + missing && k - missing < count_inputs(step))
        return step_input(model, batch, step, k - missing);
    return input_in(&model->inputs, model->update_scales, model->padding);
}

static void join_inputs(float *hidden, const fm_w2v_model *model, const fm_w2v_batch *batch, fm_w2v_step step) {
    const size_t dim = model->input_dim;
    for (size_t k = 0; k * dim < model->dim; k++)
        memcpy(hidden + k * dim, joined_input(model, batch, step, k).row, dim * sizeof(float));
}

/* row += scale * move, where neither need be padded. */
FM_INLINE void add_scaled(float *row, const float *move, float scale, size_t n) {
    const vec share = vec_set(scale);
    size_t c = 0;
    for (; c + VEC_WIDTH <= n; c += VEC_WIDTH)
        vec_store(row + c, vec_fma(share, vec_load(move + c), vec_load(row + c)));
    if (c < n)
        vec_store_first(row + c, vec_fma(share, vec_load_first(move + c, n - c), vec_load_first(row + c, n - c)), n - c);
}

/* The factors of a step that pools m rows (see the batch's rate). */
typedef struct {
    float hidden; /* of their sum */
    float rate;
    float inputs; /* of the hidden row's move, which has the outputs' rate in it */
} w2v_pooling;

FM_INLINE w2v_pooling pooling_of(const fm_w2v_model *model, size_t m) {
    const float power = m < FM_W2V_POWERS ? model->powers[m] : powf((float)m, model->power);
    if (model->objective == FM_CBOW_MEAN) return (w2v_pooling){1 / (float)m, power, 1 / (power * power)};
    return (w2v_pooling){1, 1 / power, power * power / (float)m};
}
