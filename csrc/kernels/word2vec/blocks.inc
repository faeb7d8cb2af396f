/* A Word2Vec step's products, for m hidden rows and a block of output rows:
 *
 *     scores = hidden . outputs^T                (m, BLOCK)
 *     moves  = -rate * the loss's gradient by the scores
 *     hidden += moves . outputs;  outputs += moves^T . hidden
 *
 * Values are read from copies wherever a repeated word could change them in mid-step, so a step is
 * exactly one gradient step. */
#include <string.h>

#define BLOCK FM_W2V_BLOCK
#define MAX_SCORES (FM_W2V_MAX_CONTEXT * BLOCK)
#define SCORES_ROOM (MAX_SCORES + 2 * BLOCK + VEC_WIDTH)

typedef struct {
    size_t dim;
    size_t width, stride; /* of the rows here: dim rounded up to whole vectors, and to whole lines */
    float *hidden;        /* (FM_W2V_MAX_CONTEXT, stride) */
    const float *hidden_sources[FM_W2V_MAX_CONTEXT]; /* skip-gram's, until they are copied */
    float *hidden_targets[FM_W2V_MAX_CONTEXT]; /* where each hidden row's move is added */
    float *hidden_moves; /* (FM_W2V_MAX_CONTEXT, stride), for moves that must be scaled first */
    size_t n_outputs;    /* rounded up to an even number */
    float **outputs;
    float *blank; /* a zero row, in place of a skipped or padding output */
    float *output_copies;
    float *all_scores;                /* the full softmax's */
    const float *upcoming[BLOCK + 1]; /* rows to prefetch */
    softplus_sum loss;
    size_t blank_scores; /* zero scores that entered the loss only as padding */
} w2v_work;

/* Copies a row into one that is padded with zeros. */
FM_INLINE void copy_row(float *to, const float *from, size_t dim) {
    const size_t whole = dim - dim % VEC_WIDTH;
    _Pragma("GCC unroll 4") for (size_t c = 0; c < whole; c += VEC_WIDTH)
        vec_store(to + c, vec_load_once(from + c));
    WITH_REST(dim, vec_store(to + whole, vec_load_first(from + whole, rest)));
}

/* Adds the products of `n` columns from c on to score_tile's sums. */
FM_INLINE void score_columns(vec *sums, float *hidden, const float *const *sources, float *const *outputs,
                             size_t stride, int rows, int cols, size_t c, size_t n) {
    vec first = sources ? load_some(sources[0] + c, n) : vec_load_once(hidden + c), second = first;
    if (rows == 2) second = sources ? load_some(sources[1] + c, n) : vec_load_once(hidden + stride + c);
    if (sources) vec_store(hidden + c, first);
    if (sources && rows == 2) vec_store(hidden + stride + c, second);
    FM_UNROLL for (int j = 0; j < cols; j++) {
        vec output = rows == 2 && n == VEC_WIDTH ? vec_load_once(outputs[j] + c) : load_some(outputs[j] + c, n);
        sums[j] = vec_fma(first, output, sums[j]);
        if (rows == 2) sums[BLOCK + j] = vec_fma(second, output, sums[BLOCK + j]);
    }
}

/* scores (2, BLOCK) = `rows` (1 or 2) hidden rows . `cols` output rows, zero elsewhere. Given
 * `sources`, the hidden rows are copied from them on the way, which costs next to nothing here. */
FM_INLINE void score_tile(float *scores, float *hidden, const float *const *sources, float *const *outputs,
                          size_t dim, size_t stride, int rows, int cols) {
    const size_t whole = dim - dim % VEC_WIDTH;
    vec sums[2 * BLOCK];
    FM_UNROLL for (int k = 0; k < 2 * BLOCK; k++) sums[k] = vec_set(0);
    for (size_t c = 0; c < whole; c += VEC_WIDTH)
        score_columns(sums, hidden, sources, outputs, stride, rows, cols, c, VEC_WIDTH);
    WITH_REST(dim, score_columns(sums, hidden, sources, outputs, stride, rows, cols, whole, rest));
    FM_UNROLL for (int k = 0; k < 2 * BLOCK; k += 4)
        vec_store_sums(scores + k, sums[k], sums[k + 1], sums[k + 2], sums[k + 3]);
}

/* scores (m, BLOCK), and zeros up to a whole vector past them. */
FM_INLINE void score_block(float *scores, const w2v_work *w, float *const *outputs, size_t m, int cols, int copy) {
    const size_t dim = w->dim, stride = w->stride;
    size_t i = 0;
    for (; i + 2 <= m; i += 2) {
        const float *const sources[] = {w->hidden_sources[i], w->hidden_sources[i + 1]};
        score_tile(scores + i * BLOCK, w->hidden + i * stride, copy ? sources : NULL, outputs, dim, stride, 2, cols);
    }
    if (i < m) {
        const float *const sources[] = {w->hidden_sources[i], NULL};
        score_tile(scores + i * BLOCK, w->hidden + i * stride, copy ? sources : NULL, outputs, dim, stride, 1, cols);
    }
    vec_store(scores + (m + 1) / 2 * 2 * BLOCK, vec_set(0));
}

/* apply_moves on `tile` (1 or 2) vectors of `n` columns from c on. */
FM_INLINE void move_tile(const w2v_work *w, const float *moves, float *const *outputs, float *const *targets,
                         size_t m, int cols, size_t c, int tile, size_t n) {
    const size_t stride = w->stride;
    const float *const hidden_rows = w->hidden + c;
    vec output[2][BLOCK], output_move[2][BLOCK];
    FM_UNROLL for (int k = 0; k < tile; k++) {
        const size_t at = c + k * VEC_WIDTH;
        /* Spread over the columns: a burst of prefetches would stall on the miss buffers. */
        if (at % FM_LINE_FLOATS == 0) {
            FM_UNROLL for (int j = 0; j <= BLOCK; j++) FM_PREFETCH_TO_WRITE(w->upcoming[j] + at);
        }
        FM_UNROLL for (int j = 0; j < cols; j++) {
            output[k][j] = load_some(outputs[j] + at, n);
            output_move[k][j] = vec_set(0);
        }
    }
    for (size_t i = 0; i < m; i++) {
        float *target = w->hidden_targets[i] + c;
        vec hidden[2], moved[2];
        FM_UNROLL for (int k = 0; k < tile; k++) {
            hidden[k] = vec_load(hidden_rows + i * stride + k * VEC_WIDTH);
            moved[k] = load_some(target + k * VEC_WIDTH, n);
        }
        FM_UNROLL for (int j = 0; j < cols; j++) {
            const vec move = vec_set(moves[i * BLOCK + j]);
            FM_UNROLL for (int k = 0; k < tile; k++) {
                moved[k] = vec_fma(move, output[k][j], moved[k]);
                output_move[k][j] = vec_fma(move, hidden[k], output_move[k][j]);
            }
        }
        FM_UNROLL for (int k = 0; k < tile; k++) store_some(target + k * VEC_WIDTH, moved[k], n);
    }
    FM_UNROLL for (int j = 0; j < cols; j++) FM_UNROLL for (int k = 0; k < tile; k++) {
        float *target = targets[j] + c + k * VEC_WIDTH;
        store_some(target, vec_add(load_some(target, n), output_move[k][j]), n);
    }
}

/* The same for one hidden row, whose moves stay in registers. */
FM_INLINE void move_columns(const w2v_work *w, const vec *moves, const float *hidden_row, float *hidden_target,
                            float *const *outputs, float *const *targets, int cols, size_t c, size_t n) {
    if (c % FM_LINE_FLOATS == 0) {
        FM_UNROLL for (int j = 0; j <= BLOCK; j++) FM_PREFETCH_TO_WRITE(w->upcoming[j] + c);
    }
    const vec hidden = vec_load_once(hidden_row + c);
    vec moved = load_some(hidden_target + c, n);
    FM_UNROLL for (int j = 0; j < cols; j++) moved = vec_fma(moves[j], load_some(outputs[j] + c, n), moved);
    store_some(hidden_target + c, moved, n);
    FM_UNROLL for (int j = 0; j < cols; j++)
        store_some(targets[j] + c, vec_fma(moves[j], hidden, load_some(targets[j] + c, n)), n);
}

/* Both backward products in one pass over the columns. moves: (m, BLOCK). Outputs are read from
 * `outputs`, and their moves added to `targets`. */
FM_INLINE void apply_moves(const w2v_work *w, const float *moves, float *const *outputs,
                           float *const *targets, size_t m, int cols) {
    const size_t dim = w->dim;
    size_t c = 0;
    /* A row that begins inside a cache line may reach into one more. */
    FM_UNROLL for (int j = 0; j <= BLOCK; j++) FM_PREFETCH_TO_WRITE(w->upcoming[j] + dim - 1);
    if (__builtin_constant_p(m) && m == 1) {
        const float *const hidden = w->hidden;
        float *const target = w->hidden_targets[0];
        vec held[BLOCK];
        FM_UNROLL for (int j = 0; j < cols; j++) held[j] = vec_set(moves[j]);
        for (; c + VEC_WIDTH <= dim; c += VEC_WIDTH) move_columns(w, held, hidden, target, outputs, targets, cols, c, VEC_WIDTH);
        WITH_REST(dim, move_columns(w, held, hidden, target, outputs, targets, cols, c, rest));
        return;
    }
    /* A hidden row's sum is a chain of multiply-adds, and a second column runs in its pauses. */
    for (; VEC_REGISTERS == 32 && m > 1 && c + 2 * VEC_WIDTH <= dim; c += 2 * VEC_WIDTH)
        move_tile(w, moves, outputs, targets, m, cols, c, 2, VEC_WIDTH);
    for (; c + VEC_WIDTH <= dim; c += VEC_WIDTH) move_tile(w, moves, outputs, targets, m, cols, c, 1, VEC_WIDTH);
    WITH_REST(dim, move_tile(w, moves, outputs, targets, m, cols, c, 1, rest));
}

/* A row for each pattern of answers: -1 where the answer is yes, else 1. It repeats, so that any
 * vector of a block's scores finds its signs in one load. */
#define SIGN(answers, j) ((answers) >> (j) & 1 ? -1.0f : 1.0f)
#define SIGNS(a) SIGN(a, 0), SIGN(a, 1), SIGN(a, 2), SIGN(a, 3), SIGN(a, 4), SIGN(a, 5)
#define SIGNS_1(a) {SIGNS(a), SIGNS(a), SIGNS(a), SIGNS(a)}
#define SIGNS_4(a) SIGNS_1(a), SIGNS_1(a + 1), SIGNS_1(a + 2), SIGNS_1(a + 3)
#define SIGNS_16(a) SIGNS_4(a), SIGNS_4(a + 4), SIGNS_4(a + 8), SIGNS_4(a + 12)
static const float block_signs[1 << BLOCK][4 * BLOCK] = {SIGNS_16(0), SIGNS_16(16), SIGNS_16(32), SIGNS_16(48)};

/* Turns a block's scores into moves. Each output is a yes-or-no question, with the loss
 * softplus(sign * score), and bit j of `answers` is output j's. */
FM_INLINE void logistic_moves(float *scores, w2v_work *w, unsigned answers, float rate, size_t m) {
    if (w->loss.pending > SOFTPLUS_MAX_PENDING - MAX_SCORES / VEC_WIDTH) softplus_total(&w->loss);
    softplus_sum loss = w->loss;
    uint32_t k = 0;
    for (; k < m * BLOCK; k += VEC_WIDTH) {
        vec sign = vec_load(block_signs[answers] + k % BLOCK);
        vec slope = sigmoid_with_loss(&loss, vec_mul(sign, vec_load(scores + k)));
        vec_store(scores + k, vec_mul(vec_mul(sign, vec_set(-rate)), slope));
    }
    w->loss = loss;
    w->blank_scores += k;
}
