/* Word2Vec's three losses. Each takes step s for m hidden rows. */

/* How many steps before their use rows are fetched into the cache. */
#define OUTPUTS_AHEAD 2
#define INPUTS_AHEAD 12

FM_INLINE void plan_next_input(w2v_work *w, const fm_w2v_batch *batch, size_t centre) {
    w->upcoming[BLOCK] = batch->inputs[FM_MIN(centre + INPUTS_AHEAD, batch->n_words - 1)];
}

/* Points the work at step s's output rows. Returns how many of them are not blank. */
FM_INLINE size_t gather_outputs(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                                size_t s) {
    const size_t n = model->negatives, stride = w->stride;
    const uint32_t centre = batch->words[batch->steps[s].centre];
    const uint32_t *negatives = batch->negatives + s * n;
    float **outputs = w->outputs;
    size_t real = 1 + n;
    outputs[0] = fm_w2v_row(&model->outputs, centre);
    for (size_t j = 0; j < n; j++) {
        outputs[1 + j] = fm_w2v_row(&model->outputs, negatives[j]);
        if (!FM_LIKELY(negatives[j] != centre)) {
            outputs[1 + j] = w->blank;
            real--;
        }
    }
    if (real != w->n_outputs) memset(w->blank, 0, w->width * sizeof(float));
    /* An earlier block may move a row that a later one reads. */
    for (size_t j = BLOCK; j < w->n_outputs; j++)
        copy_row(w->output_copies + j * stride, outputs[j], w->dim);
    return real;
}

FM_INLINE void sampled_columns(w2v_work *w, float rate, size_t first, size_t m, int cols, int copy) {
    float *outputs[BLOCK], *targets[BLOCK]; /* local, so that they can stay in registers */
    FM_UNROLL for (int j = 0; j < cols; j++) {
        targets[j] = w->outputs[first + j];
        outputs[j] = first ? w->output_copies + (first + j) * w->stride : targets[j];
    }
    float scores[SCORES_ROOM];
    score_block(scores, w, outputs, m, cols, copy);
    logistic_moves(scores, w, !first, rate, m);
    apply_moves(w, scores, outputs, targets, m, cols);
}

/* The step's block of outputs from `first` on, while the same block of a later step is fetched. */
FM_INLINE void sampled_block(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                             size_t s, float rate, size_t first, size_t m, int copy) {
    const size_t n = model->negatives;
    const size_t later = FM_MIN(s + OUTPUTS_AHEAD, batch->n_steps - 1);
    const size_t centre = batch->steps[later].centre;
    const uint32_t *negatives = batch->negatives + later * n;
    FM_UNROLL for (size_t j = 0; j < BLOCK; j++) {
        uint32_t row = first + j ? negatives[FM_MIN(first + j, n) - 1] : batch->words[centre];
        w->upcoming[j] = fm_w2v_row(&model->outputs, row);
    }
    plan_next_input(w, batch, centre);

    const size_t left = w->n_outputs - first;
    if (left >= BLOCK) sampled_columns(w, rate, first, m, BLOCK, copy);
    else if (left == 4) sampled_columns(w, rate, first, m, 4, copy);
    else sampled_columns(w, rate, first, m, 2, copy);
}

/* Negative sampling: yes for the centre word, and no for each noise word. */
FM_INLINE void sampled_loss(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                            size_t s, float rate, size_t m, int copy) {
    w->blank_scores -= m * gather_outputs(w, model, batch, s);
    sampled_block(w, model, batch, s, rate, 0, m, copy); /* apart, to be compiled without the copies */
    for (size_t first = BLOCK; first < w->n_outputs; first += BLOCK)
        sampled_block(w, model, batch, s, rate, first, m, 0);
}

/* Hierarchical softmax: each node between the root and the centre word asks which way to turn.
 * Several blocks go through each stage together, since one alone mostly waits for its results. */
FM_INLINE void tree_loss(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch, size_t s,
                         float rate, size_t m) {
    enum { BLOCKS = 4 };
    const fm_w2v_paths paths = batch->paths;
    const size_t later = FM_MIN(s + OUTPUTS_AHEAD, batch->n_steps - 1);
    const uint32_t *path = paths.links + s * paths.room, *later_path = paths.links + later * paths.room;
    const size_t last_ahead = FM_MAX(paths.lengths[later], 1) - 1;
    w->blank_scores -= m * paths.lengths[s];
    plan_next_input(w, batch, batch->steps[s].centre);
    for (size_t first = 0; first < paths.lengths[s]; first += BLOCKS * BLOCK) {
        const size_t n = FM_MIN(paths.lengths[s] - first, BLOCKS * BLOCK), blocks = (n + BLOCK - 1) / BLOCK;
        float *nodes[BLOCKS * BLOCK + BLOCK], scores[BLOCKS][SCORES_ROOM];
        unsigned turns = 0;
        for (size_t j = 0; j < n; j++) {
            nodes[j] = fm_w2v_row(&model->nodes, path[first + j] / 2);
            turns |= path[first + j] % 2 << j;
        }
        FM_UNROLL for (size_t j = 0; j < BLOCK; j++) nodes[n + j] = w->blank;
        memset(w->blank, 0, w->width * sizeof(float));
        for (size_t b = 0; b < blocks; b++) score_block(scores[b], w, nodes + b * BLOCK, m, BLOCK, 0);
        for (size_t b = 0; b < blocks; b++)
            logistic_moves(scores[b], w, turns >> b * BLOCK & ((1 << BLOCK) - 1), rate, m);
        for (size_t b = 0; b < blocks; b++) {
            float *block[BLOCK]; /* local, so that they can stay in registers */
            FM_UNROLL for (size_t j = 0; j < BLOCK; j++) {
                block[j] = nodes[b * BLOCK + j];
                w->upcoming[j] = fm_w2v_row(&model->nodes, later_path[FM_MIN(first + b * BLOCK + j, last_ahead)] / 2);
            }
            if (n - b * BLOCK > 4) apply_moves(w, scores[b], block, block, m, BLOCK);
            else if (n - b * BLOCK > 2) apply_moves(w, scores[b], block, block, m, 4);
            else apply_moves(w, scores[b], block, block, m, 2);
        }
    }
}

FM_INLINE void point_at_block(float **outputs, w2v_work *w, float *matrix, size_t stride, size_t first, size_t n) {
    FM_UNROLL for (size_t j = 0; j < BLOCK; j++)
        w->upcoming[j] = outputs[j] = first + j < n ? matrix + (first + j) * stride : w->blank;
}

/* The full softmax. Every score is needed before any move, so the outputs are swept twice. */
static void full_loss(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch, size_t s,
                      float rate, size_t m) {
    const size_t n = model->softmax_words, row = fm_w2v_padded_words(model);
    const size_t label = batch->words[batch->steps[s].centre] - batch->first_output;
    float *matrix = fm_w2v_row(&model->outputs, batch->first_output);
    const size_t stride = model->outputs.row_bytes[batch->first_output != 0] / sizeof(float);
    float *outputs[BLOCK], block[SCORES_ROOM];
    memset(w->blank, 0, w->width * sizeof(float));
    plan_next_input(w, batch, batch->steps[s].centre);
    for (size_t first = 0; first < n; first += BLOCK) {
        point_at_block(outputs, w, matrix, stride, first, n);
        score_block(block, w, outputs, m, BLOCK, 0);
        for (size_t i = 0; i < m; i++)
            memcpy(w->all_scores + i * row + first, block + i * BLOCK, BLOCK * sizeof(float));
    }
    for (float *scores = w->all_scores; scores < w->all_scores + m * row; scores += row)
        w->loss.total += softmax_loss(scores, scores, n, label, -rate);
    for (size_t first = 0; first < n; first += BLOCK) {
        point_at_block(outputs, w, matrix, stride, first, n);
        for (size_t i = 0; i < m; i++)
            memcpy(block + i * BLOCK, w->all_scores + i * row + first, BLOCK * sizeof(float));
        apply_moves(w, block, outputs, outputs, m, BLOCK);
    }
}

/* With `copy`, the hidden rows are still in their sources. */
FM_INLINE void step_outputs(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                            size_t s, float rate, size_t m, int copy) {
    if (model->negatives) sampled_loss(w, model, batch, s, rate, m, copy);
    else for (size_t i = 0; copy && i < m; i++) copy_row(w->hidden + i * w->stride, w->hidden_sources[i], w->dim);
    if (fm_w2v_has(&model->nodes)) tree_loss(w, model, batch, s, rate, m);
    if (model->softmax_words) full_loss(w, model, batch, s, rate, m);
}
