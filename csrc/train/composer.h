/* Trains words that have subwords with the kernels that train plain words.
 *
 * Each distinct word of a batch is composed once, into a row of the thread's own. The kernel trains
 * those rows, and then each one's change goes to its parts. So a word's many rows are visited twice
 * in a batch, however many windows it is in. */
#ifndef FM_COMPOSER_H
#define FM_COMPOSER_H

#include "kernels/kernels.h"
#include "text/buffer.h"
#include "train/hot_rows.h"

typedef struct {
    fm_w2v_rows rows;       /* none if words have no subwords */
    const int64_t *offsets; /* (words + 1): word w's rows are members[offsets[w]..offsets[w + 1]) */
    const uint32_t *members;
} fm_subword_rows;

/* One thread's memory, which starts as zeros. */
typedef struct {
    uint32_t *slots; /* for each word, 1 + its place among the batch's words, or 0 */
    fm_buffer words, ends, parts, means;
} fm_composer;

/* Makes room for a vocabulary. This and the next return 0, or -1 when out of memory. */
int fm_composer_start(fm_composer *composer, size_t n_words);

/* Does as w2v_steps does, and adds to `loss`. The batch has the words' rows as `hot` numbers them.
 * Its `inputs` are overwritten. */
int fm_composed_steps(double *loss, fm_composer *composer, const fm_kernels *kernels, const fm_w2v_model *model,
                      const fm_subword_rows *subwords, const fm_hot_rows *hot, const fm_w2v_batch *batch,
                      void *scratch);

void fm_composer_free(fm_composer *composer);

#endif
