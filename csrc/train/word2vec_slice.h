/* Trains Word2Vec on one slice of an encoded corpus: subsamples it, forms windows, draws
 * negatives, looks up paths in the tree, and hands the steps to a kernel in batches. */
#ifndef FM_WORD2VEC_SLICE_H
#define FM_WORD2VEC_SLICE_H

#include "kernels/kernels.h"
#include "train/composer.h"
#include "train/hot_rows.h"
#include "train/journal.h"
#include "train/random.h"

#define FM_W2V_MAX_BATCH 512

/* A corpus id's row, and the chance out of 2^31 that it survives subsampling (0: no row). */
typedef struct {
    uint32_t row, keep;
} fm_w2v_entry;

typedef struct {
    fm_w2v_model model;
    fm_subword_rows subwords;
    const fm_w2v_entry *entries; /* ids past the last entry have no row */
    size_t n_entries;
    const fm_alias *noise;
    uint32_t n_noise_words;
    const uint32_t *tree; /* see tree.h */
    uint32_t tree_depth;
    uint32_t n_rows;
    uint32_t window;
    int shrink_windows;
    uint32_t step_context; /* the most input rows in a skip-gram step */
    size_t noise_uses;     /* steps that each set of negatives serves */
    size_t batch_steps; /* hot rows are merged between batches */
    /* Each is told of a row before training writes to it, or is NULL. The extra rows are the subwords
     * or the documents. The caller notes the hot rows, the padding row and the full softmax's rows. */
    fm_journal *input_journal, *output_journal, *node_journal, *extra_journal;
} fm_w2v_settings;

/* Sentence s of a slice has the documents' rows[offsets[s]..offsets[s + 1]), if s < n_sentences. */
typedef struct {
    const int64_t *offsets;
    const uint32_t *rows;
    size_t n_sentences;
} fm_w2v_tags;

typedef struct {
    uint32_t *ids; /* overwritten */
    size_t n_ids;
    size_t begin, end; /* the centre words; the ids on either side serve only as context */
    fm_w2v_tags tags;
    double first_rate, last_rate;
    uint64_t seed;
    /* The thread's own, alike in count and offset. The full softmax has none or every row. */
    fm_hot_rows hot_inputs, hot_outputs, hot_nodes;
    size_t worker;  /* which writer of the journals the thread is */
    int rehearsal; /* whether nothing trains, and the journals only note what would */
} fm_w2v_slice;

typedef struct {
    double loss;
    uint64_t examples; /* skip-gram: pairs; CBOW: centre words that had a context */
    uint64_t words;    /* centre words that survived subsampling */
} fm_w2v_result;

/* Returns 0, or -1 when out of memory. */
int fm_w2v_train_slice(fm_w2v_result *result, const fm_kernels *kernels,
                       const fm_w2v_settings *settings, const fm_w2v_slice *slice);

#endif
