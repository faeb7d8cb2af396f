/* Steps of Word2Vec and Doc2Vec. All random choices are inputs. */
#ifndef FM_KERNELS_WORD2VEC_H
#define FM_KERNELS_WORD2VEC_H

#include <stddef.h>
#include <stdint.h>

#include "compiler.h"

/* The most input rows in one skip-gram step. */
#define FM_W2V_MAX_CONTEXT 16
/* Output rows are worked on this many at a time: they and their gradients fill the registers. */
#define FM_W2V_BLOCK 6
/* CBOW's steps are looked up for windows with fewer context words than this. */
#define FM_W2V_POWERS 64

/* Doc2Vec's PV-DBOW is skip-gram, and PV-DM one of the others, with tags among the input rows. */
typedef enum { FM_SKIP_GRAM, FM_CBOW_MEAN, FM_CBOW_SUM, FM_CONCATENATED } fm_w2v_objective;

/* A matrix, whose rows need no padding, and then the threads' copies of its most used rows, which lie
 * elsewhere (see train/hot_rows.h). Row numbers run on from one part into the other. */
typedef struct {
    uintptr_t origins[2]; /* of each part: where row 0 would be. The first is 0 for no matrix. */
    size_t row_bytes[2];
    size_t n_rows; /* in the first part */
} fm_w2v_rows;

static inline fm_w2v_rows fm_w2v_rows_at(float *matrix, size_t n_rows, size_t stride, float *copies,
                                         size_t copy_stride) {
    const size_t bytes = stride * sizeof(float), copy_bytes = copy_stride * sizeof(float);
    return (fm_w2v_rows){{(uintptr_t)matrix, (uintptr_t)copies - n_rows * copy_bytes}, {bytes, copy_bytes}, n_rows};
}

static inline int fm_w2v_has(const fm_w2v_rows *rows) { return rows->origins[0] != 0; }

/* This looks the part up, since a branch on it would often be mispredicted. */
static inline float *fm_w2v_row(const fm_w2v_rows *rows, size_t row) {
    const size_t part = row >= rows->n_rows;
    return (float *)(rows->origins[part] + row * rows->row_bytes[part]);
}

/* The loss is the sum of those that are present: negative sampling, the tree's, the full softmax. */
typedef struct {
    fm_w2v_rows inputs, documents; /* (words or tags, input_dim) */
    fm_w2v_rows outputs, nodes;    /* (words, dim), or none for a loss that is absent */
    /* The share of its step that each input row takes. NULL for both means all of it. */
    const float *update_scales, *document_scales;
    size_t input_dim, dim; /* the same, unless the input rows are concatenated */
    size_t negatives;     /* per step, or 0 */
    size_t softmax_words; /* the output rows in the full softmax, or 0 */
    fm_w2v_objective objective;
    float power;         /* CBOW's p: see the batch's rate */
    const float *powers; /* (FM_W2V_POWERS): m to that power */
    uint32_t padding;    /* the input row that is concatenated where a sentence has no word */
    int frozen;          /* whether there is one document, which alone moves and is padded */
} fm_w2v_model;

/* Positions in `words`, and in `tags`. The context is begin..end-1 without the centre. A step has
 * a context word or a tag. */
typedef struct {
    uint32_t centre, begin, end;
    uint32_t first_tag, n_tags;
} fm_w2v_step;

/* Each step's way through the tree. A link is 2 * a node's row + its turn, and no node repeats. */
typedef struct {
    uint32_t *links; /* (n_steps, room) */
    uint32_t *lengths;
    size_t room; /* at least 1 */
} fm_w2v_paths;

typedef struct {
    const uint32_t *words; /* each position's row number */
    float **inputs;        /* each position's input row */
    size_t n_words;
    const uint32_t *tags; /* rows of the documents */
    const fm_w2v_step *steps;
    size_t n_steps;
    const uint32_t *negatives; /* (n_steps, model.negatives); the centre word itself is skipped */
    fm_w2v_paths paths;
    uint32_t first_output; /* of the full softmax's rows, which hold every centre word */
    /* Every row moves by -step times its gradient. Skip-gram's step is the rate. With m input
     * rows, CBOW's is the rate times these, so that one rate suits windows of any size:
     *
     *           outputs   inputs
     *     mean  m^p       m^(1-p)
     *     sum   m^-p      m^(p-1)
     *
     * With p = 1/2 all rows follow the gradient together, and p = 0 is word2vec.c's way. */
    float rate;
} fm_w2v_batch;

static inline size_t fm_whole_lines(size_t floats) {
    return (floats + FM_LINE_FLOATS - 1) / FM_LINE_FLOATS * FM_LINE_FLOATS;
}

static inline size_t fm_w2v_padded_outputs(const fm_w2v_model *model) {
    return (model->negatives + 2) / 2 * 2;
}

/* Room for whole blocks and whole vectors of scores. */
static inline size_t fm_w2v_padded_words(const fm_w2v_model *model) {
    return (model->softmax_words / FM_LINE_FLOATS + 2) * FM_LINE_FLOATS;
}

/* The scratch space that w2v_steps needs, best aligned to a cache line. */
static inline size_t fm_w2v_scratch_bytes(const fm_w2v_model *model) {
    size_t outputs = fm_w2v_padded_outputs(model);
    size_t rows = 2 * FM_W2V_MAX_CONTEXT + 1 + outputs;
    size_t floats = rows * fm_whole_lines(model->dim) + FM_W2V_MAX_CONTEXT * fm_w2v_padded_words(model);
    return floats * sizeof(float) + outputs * sizeof(float *);
}

#endif
