from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from .dispatch cimport fm_kernels


cdef extern from "train/word2vec_slice.h" nogil:
    enum:
        FM_LINE_FLOATS
        FM_W2V_MAX_BATCH
        FM_W2V_MAX_CONTEXT
        FM_W2V_POWERS
    ctypedef enum fm_w2v_objective:
        FM_SKIP_GRAM
        FM_CBOW_MEAN
        FM_CBOW_SUM
        FM_CONCATENATED
    ctypedef struct fm_w2v_rows:
        void *origins[2]  # never read here; as integers, Cython would write an unused converter
        size_t row_bytes[2]
        size_t n_rows
    fm_w2v_rows fm_w2v_rows_at(float *, size_t n_rows, size_t stride, float *copies, size_t)
    bint fm_w2v_has(const fm_w2v_rows *)
    float *fm_w2v_row(const fm_w2v_rows *, size_t row)
    size_t fm_whole_lines(size_t floats)
    ctypedef struct fm_w2v_model:
        fm_w2v_rows inputs, documents, outputs, nodes
        const float *update_scales
        const float *document_scales
        size_t input_dim, dim, negatives, softmax_words
        fm_w2v_objective objective
        float power
        const float *powers
        uint32_t padding
        bint frozen
    ctypedef struct fm_w2v_step:
        uint32_t centre, begin, end, first_tag, n_tags
    ctypedef struct fm_w2v_paths:
        uint32_t *links
        uint32_t *lengths
        size_t room
    ctypedef struct fm_w2v_batch:
        const uint32_t *words
        float **inputs
        size_t n_words
        const uint32_t *tags
        const fm_w2v_step *steps
        size_t n_steps
        const uint32_t *negatives
        fm_w2v_paths paths
        uint32_t first_output
        float rate
    size_t fm_w2v_scratch_bytes(const fm_w2v_model *model)
    ctypedef struct w2v_kernels "fm_kernels":
        double (*w2v_steps)(const fm_w2v_model *, const fm_w2v_batch *, void *) noexcept nogil

    void fm_random_row(float *row, size_t dim, uint64_t seed, uint64_t number)
    enum:
        FM_JOURNAL_CLAIM
        FM_JOURNAL_WRITER_WORDS
    ctypedef struct fm_journal_writer:
        uint32_t largest
    ctypedef struct fm_journal:
        float *matrix
        size_t n_rows, dim
        uint64_t seed, first_row
        uint8_t *states
        float *copies
        uint32_t *copied
        uint32_t n_claimed
        fm_journal_writer *writers
    void fm_journal_note(fm_journal *, size_t writer, const uint32_t *rows, size_t n, size_t limit)
    uint32_t fm_journal_largest(const fm_journal *, size_t begin, size_t end)
    void fm_journal_undo(const fm_journal *)

    ctypedef struct fm_alias:
        pass
    void fm_alias_build(fm_alias *cells, double *weights, uint32_t *stacks, uint32_t n)
    void fm_alias_draw(uint32_t *draws, size_t count, const fm_alias *, uint32_t n, uint64_t *)

    ctypedef struct fm_hot_rows:
        float *matrix
        float *copies
        size_t dim, stride, copy_stride
        uint32_t count, offset
        const uint32_t *patience
        float summed_uses, least_share
        uint32_t *uses
        uint32_t *due
        uint32_t n_due
    void fm_merge_first(fm_hot_rows *hot, uint32_t n)

    ctypedef struct fm_subword_rows:
        fm_w2v_rows rows
        const int64_t *offsets
        const uint32_t *members
    ctypedef struct fm_composer:
        pass
    int fm_composer_start(fm_composer *, size_t n_words)
    int fm_composed_steps(
        double *loss, fm_composer *, const fm_kernels *, const fm_w2v_model *,
        const fm_subword_rows *, const fm_hot_rows *, const fm_w2v_batch *, void *scratch
    )
    void fm_composer_free(fm_composer *)

    ctypedef struct fm_w2v_entry:
        pass
    ctypedef struct fm_w2v_settings:
        fm_w2v_model model
        fm_subword_rows subwords
        const fm_w2v_entry *entries
        size_t n_entries
        const fm_alias *noise
        uint32_t n_noise_words
        const uint32_t *tree
        uint32_t tree_depth, n_rows, window
        bint shrink_windows
        uint32_t step_context
        size_t noise_uses, batch_steps
        fm_journal *input_journal
        fm_journal *output_journal
        fm_journal *node_journal
        fm_journal *extra_journal
    ctypedef struct fm_w2v_tags:
        const int64_t *offsets
        const uint32_t *rows
        size_t n_sentences
    ctypedef struct fm_w2v_slice:
        uint32_t *ids
        size_t n_ids, begin, end
        fm_w2v_tags tags
        double first_rate, last_rate
        uint64_t seed
        fm_hot_rows hot_inputs, hot_outputs, hot_nodes
        size_t worker
        bint rehearsal
    ctypedef struct fm_w2v_result:
        double loss
        uint64_t examples, words
    int fm_w2v_train_slice(
        fm_w2v_result *, const fm_kernels *, const fm_w2v_settings *, const fm_w2v_slice *
    )

cdef extern from "train/inference.h" nogil:
    ctypedef struct fm_inference:
        uint32_t begin, end, epochs
        double first_rate, last_rate
        uint64_t seed
    int fm_w2v_infer(
        float *vector, const fm_kernels *, const fm_w2v_settings *,
        uint32_t first, uint32_t n, uint32_t n_tags, const fm_inference *
    )

cdef extern from "train/tree.h" nogil:
    void fm_tree_build(uint32_t *, const double *counts, const uint32_t *, double *, uint32_t n)
    int64_t fm_tree_depth(const uint32_t *tree, uint32_t *depths, uint32_t n)
