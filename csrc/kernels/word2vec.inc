/* One step scores m hidden rows against the output rows of the centre word and its negatives:
 *
 *     scores = hidden . outputs^T                (m, 1 + negatives)
 *     loss   = sum softplus(sign * scores)       sign: -1 for the centre word, else +1
 *     moves  = -rate * sign * sigmoid(sign * scores)
 *     hidden += moves . outputs;  outputs += moves^T . hidden
 *
 * Skip-gram's hidden rows are its context words' input rows; CBOW's one hidden row is their
 * mean. Values are read from copies wherever a repeated word could change them in mid-step, so
 * a step is exactly one gradient step. */
#include <string.h>

#define BLOCK FM_W2V_BLOCK
#define MAX_SCORES (FM_W2V_MAX_CONTEXT * BLOCK)
/* How many steps before their use rows are fetched into the cache. */
#define OUTPUTS_AHEAD 2
#define INPUTS_AHEAD 12

typedef struct {
    size_t width, stride; /* width: dim rounded up to whole vectors */
    float *hidden;        /* (FM_W2V_MAX_CONTEXT, stride) */
    float *hidden_targets[FM_W2V_MAX_CONTEXT]; /* where each hidden row's move is added */
    float *cbow_move;
    size_t n_outputs; /* rounded up to an even number */
    float **outputs;
    float *blank; /* a zero row, in place of a skipped or padding output */
    float *output_copies;
    const float *upcoming[BLOCK + 1]; /* rows to prefetch */
    float signs[2][MAX_SCORES];       /* for the centre word's block, and for the others */
    softplus_sum loss;
    size_t blank_scores; /* zero scores that entered the loss only as padding */
} w2v_work;

FM_INLINE void copy_row(float *to, const float *from, size_t width) {
    _Pragma("GCC unroll 4") for (size_t c = 0; c < width; c += VEC_WIDTH)
        vec_store(to + c, vec_load_once(from + c));
}

/* scores (2, BLOCK) = `rows` (1 or 2) hidden rows . `cols` output rows, zero elsewhere. */
FM_INLINE void score_tile(float *scores, const float *hidden, float *const *outputs, size_t width,
                          size_t stride, int rows, int cols) {
    vec sums[2 * BLOCK];
    FM_UNROLL for (int k = 0; k < 2 * BLOCK; k++) sums[k] = vec_set(0);
    for (size_t c = 0; c < width; c += VEC_WIDTH) {
        vec first = vec_load_once(hidden + c);
        vec second = rows == 2 ? vec_load_once(hidden + stride + c) : first;
        FM_UNROLL for (int j = 0; j < cols; j++) {
            vec output = rows == 2 ? vec_load_once(outputs[j] + c) : vec_load(outputs[j] + c);
            sums[j] = vec_fma(first, output, sums[j]);
            if (rows == 2) sums[BLOCK + j] = vec_fma(second, output, sums[BLOCK + j]);
        }
    }
    FM_UNROLL for (int k = 0; k < 2 * BLOCK; k += 4)
        vec_store_sums(scores + k, sums[k], sums[k + 1], sums[k + 2], sums[k + 3]);
}

/* Both backward products in one pass over the columns. moves: (m, BLOCK). */
FM_INLINE void apply_moves(const w2v_work *w, const float *moves, float *const *outputs,
                           float *const *targets, size_t m, int cols) {
    const size_t width = w->width, stride = w->stride;
    const float *const hidden_rows = w->hidden;
    for (size_t c = 0; c < width; c += VEC_WIDTH) {
        /* Spread over the loop: a burst of prefetches would stall on the miss buffers. */
        if (c % FM_LINE_FLOATS == 0) {
            FM_UNROLL for (int j = 0; j <= BLOCK; j++) FM_PREFETCH_TO_WRITE(w->upcoming[j] + c);
        }
        vec output[BLOCK], output_move[BLOCK];
        FM_UNROLL for (int j = 0; j < cols; j++) {
            output[j] = vec_load(outputs[j] + c);
            output_move[j] = vec_set(0);
        }
        for (size_t i = 0; i < m; i++) {
            float *target = w->hidden_targets[i] + c;
            vec hidden = vec_load(hidden_rows + i * stride + c), moved = vec_load(target);
            FM_UNROLL for (int j = 0; j < cols; j++) {
                vec move = vec_set(moves[i * BLOCK + j]);
                moved = vec_fma(move, output[j], moved);
                output_move[j] = vec_fma(move, hidden, output_move[j]);
            }
            vec_store(target, moved);
        }
        FM_UNROLL for (int j = 0; j < cols; j++)
            vec_store(targets[j] + c, vec_add(vec_load(targets[j] + c), output_move[j]));
    }
}

/* The step for m hidden rows and the `cols` outputs from `first` on. */
FM_INLINE void step_block(w2v_work *w, float rate, size_t first, size_t m, int cols) {
    float *outputs[BLOCK], *targets[BLOCK]; /* local, so that they can stay in registers */
    FM_UNROLL for (int j = 0; j < cols; j++) {
        targets[j] = w->outputs[first + j];
        outputs[j] = first ? w->output_copies + (first + j) * w->stride : targets[j];
    }
    float scores[MAX_SCORES + 2 * BLOCK + VEC_WIDTH];
    size_t i = 0;
    for (; i + 2 <= m; i += 2)
        score_tile(scores + i * BLOCK, w->hidden + i * w->stride, outputs, w->width, w->stride, 2, cols);
    if (i < m)
        score_tile(scores + i * BLOCK, w->hidden + i * w->stride, outputs, w->width, w->stride, 1, cols);
    vec_store(scores + (m + 1) / 2 * 2 * BLOCK, vec_set(0));

    if (w->loss.pending > SOFTPLUS_MAX_PENDING - MAX_SCORES / VEC_WIDTH) softplus_total(&w->loss);
    const float *signs = w->signs[first > 0];
    softplus_sum loss = w->loss;
    size_t k = 0;
    for (; k < m * BLOCK; k += VEC_WIDTH) {
        vec sign = vec_load(signs + k);
        vec slope = sigmoid_with_loss(&loss, vec_mul(sign, vec_load(scores + k)));
        vec_store(scores + k, vec_mul(vec_mul(sign, vec_set(-rate)), slope));
    }
    w->loss = loss;
    w->blank_scores += k;
    apply_moves(w, scores, outputs, targets, m, cols);
}

/* Points the work at step s's output rows. Returns how many of them are not blank. */
FM_INLINE size_t gather_outputs(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                                size_t s) {
    const size_t n = model->negatives, stride = w->stride;
    const uint32_t centre = batch->words[batch->steps[s].centre];
    const uint32_t *negatives = batch->negatives + s * n;
    float *matrix = model->outputs, **outputs = w->outputs;
    size_t real = 1 + n;
    outputs[0] = matrix + centre * stride;
    for (size_t j = 0; j < n; j++) {
        outputs[1 + j] = matrix + negatives[j] * stride;
        if (!FM_LIKELY(negatives[j] != centre)) {
            outputs[1 + j] = w->blank;
            real--;
        }
    }
    if (real != w->n_outputs) memset(w->blank, 0, w->width * sizeof(float));
    /* An earlier block may move a row that a later one reads. */
    for (size_t j = BLOCK; j < w->n_outputs; j++)
        copy_row(w->output_copies + j * stride, outputs[j], w->width);
    return real;
}

/* The step's block of outputs from `first` on, while the same block of a later step is fetched. */
FM_INLINE void step_and_prefetch(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                                 size_t s, float rate, size_t first, size_t m) {
    const size_t n = model->negatives, stride = w->stride;
    const size_t later = FM_MIN(s + OUTPUTS_AHEAD, batch->n_steps - 1);
    const size_t centre = batch->steps[later].centre;
    const uint32_t *negatives = batch->negatives + later * n;
    FM_UNROLL for (size_t j = 0; j < BLOCK; j++) {
        uint32_t row = first + j ? negatives[FM_MIN(first + j, n) - 1] : batch->words[centre];
        w->upcoming[j] = model->outputs + row * stride;
    }
    uint32_t input = batch->words[FM_MIN(centre + INPUTS_AHEAD, batch->n_words - 1)];
    w->upcoming[BLOCK] = model->inputs + input * stride;

    const size_t left = w->n_outputs - first;
    if (left >= BLOCK) step_block(w, rate, first, m, BLOCK);
    else if (left == 4) step_block(w, rate, first, m, 4);
    else step_block(w, rate, first, m, 2);
}

FM_INLINE void step_outputs(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                            size_t s, float rate, size_t m) {
    w->blank_scores -= m * gather_outputs(w, model, batch, s);
    step_and_prefetch(w, model, batch, s, rate, 0, m); /* apart, to be compiled without the copies */
    for (size_t first = BLOCK; first < w->n_outputs; first += BLOCK)
        step_and_prefetch(w, model, batch, s, rate, first, m);
}

/* The input row of a step's i-th context word. */
FM_INLINE float *context_row(const fm_w2v_model *model, const fm_w2v_batch *batch,
                             fm_w2v_step step, size_t i) {
    size_t position = step.begin + i;
    position += step.begin <= step.centre && position >= step.centre;
    return model->inputs + batch->words[position] * model->stride;
}

FM_INLINE size_t context_size(fm_w2v_step step) {
    return step.end - step.begin - (step.begin <= step.centre && step.centre < step.end);
}

static void skip_gram_steps(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch) {
    for (size_t s = 0; s < batch->n_steps; s++) {
        const fm_w2v_step step = batch->steps[s];
        const size_t m = context_size(step);
        for (size_t i = 0; i < m; i++) {
            w->hidden_targets[i] = context_row(model, batch, step, i);
            copy_row(w->hidden + i * w->stride, w->hidden_targets[i], w->width);
        }
        step_outputs(w, model, batch, s, batch->rate, m);
    }
}

/* On `tile` vectors of columns from c on. Forward: hidden = scale * the sum of the context rows.
 * Backward: each context row += scale * the hidden row's move. */
FM_INLINE void cbow_tile(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch,
                         fm_w2v_step step, float scale, size_t c, int tile, int forward) {
    const fm_w2v_model rows = *model; /* copies, which the stores below cannot alias */
    const fm_w2v_batch words = *batch;
    float *hidden = w->hidden + c, *move = w->cbow_move + c;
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
    for (; c + 4 * VEC_WIDTH <= width; c += 4 * VEC_WIDTH)
        cbow_tile(w, model, batch, step, scale, c, 4, forward);
    for (; c < width; c += VEC_WIDTH) cbow_tile(w, model, batch, step, scale, c, 1, forward);
}

static void cbow_steps(w2v_work *w, const fm_w2v_model *model, const fm_w2v_batch *batch) {
    w->hidden_targets[0] = w->cbow_move;
    for (size_t s = 0; s < batch->n_steps; s++) {
        const fm_w2v_step step = batch->steps[s];
        const float m = (float)context_size(step);
        const int mean = model->objective == FM_CBOW_MEAN;
        const float share = mean ? 1 / m : 1;
        cbow_pass(w, model, batch, step, share, 1);
        step_outputs(w, model, batch, s, batch->rate * sqrtf(mean ? m : 1 / m), 1);
        cbow_pass(w, model, batch, step, share, 0);
    }
}

/* Takes the batch's steps in order. Returns the sum of their losses, each before its step. */
static double w2v_steps(const fm_w2v_model *model, const fm_w2v_batch *batch, void *scratch) {
    const size_t stride = model->stride, n_outputs = fm_w2v_padded_outputs(model);
    w2v_work w = {.stride = stride, .hidden = scratch, .loss = softplus_start()};
    w.width = (model->dim + VEC_WIDTH - 1) / VEC_WIDTH * VEC_WIDTH;
    w.cbow_move = w.hidden + FM_W2V_MAX_CONTEXT * stride;
    w.blank = w.cbow_move + stride;
    w.output_copies = w.blank + stride;
    w.n_outputs = n_outputs;
    w.outputs = (float **)(w.output_copies + n_outputs * stride);
    w.outputs[n_outputs - 1] = w.blank;
    for (int k = 0; k < MAX_SCORES; k++) {
        w.signs[0][k] = k % BLOCK ? 1.0f : -1.0f;
        w.signs[1][k] = 1.0f;
    }

    if (model->objective == FM_SKIP_GRAM) skip_gram_steps(&w, model, batch);
    else cbow_steps(&w, model, batch);
    return softplus_total(&w.loss) - (double)w.blank_scores * log(2.0);
}

#undef BLOCK
