"""Drives the Word2Vec kernels. Every index that reaches them is checked here."""

import numpy as np

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from .dispatch cimport active_kernels, fm_kernels


cdef extern from "train/word2vec_slice.h" nogil:
    enum:
        FM_LINE_FLOATS
        FM_W2V_MAX_BATCH
        FM_W2V_MAX_CONTEXT
    ctypedef enum fm_w2v_objective:
        FM_SKIP_GRAM
        FM_CBOW_MEAN
        FM_CBOW_SUM
    ctypedef struct fm_w2v_model:
        float *inputs
        float *outputs
        size_t dim, stride, negatives
        fm_w2v_objective objective
    ctypedef struct fm_w2v_step:
        uint32_t centre, begin, end
    ctypedef struct fm_w2v_batch:
        const uint32_t *words
        size_t n_words
        const fm_w2v_step *steps
        size_t n_steps
        const uint32_t *negatives
        float rate
    size_t fm_w2v_scratch_bytes(const fm_w2v_model *model)
    ctypedef struct w2v_kernels "fm_kernels":
        double (*w2v_steps)(const fm_w2v_model *, const fm_w2v_batch *, void *) noexcept nogil

    ctypedef struct fm_alias:
        pass
    void fm_alias_build(fm_alias *cells, double *weights, uint32_t *stacks, uint32_t n)
    void fm_alias_draw(uint32_t *draws, size_t count, const fm_alias *, uint32_t n, uint64_t *)

    ctypedef struct fm_hot_rows:
        float *matrix
        size_t stride
        uint32_t count, offset, uses_per_merge
        uint32_t *uses
        uint32_t *due
        uint32_t n_due

    ctypedef struct fm_w2v_entry:
        pass
    ctypedef struct fm_w2v_settings:
        fm_w2v_model model
        const fm_w2v_entry *entries
        size_t n_entries
        const fm_alias *noise
        uint32_t n_rows, window
        bint shrink_windows
        uint32_t step_context
        size_t noise_uses, batch_steps
    ctypedef struct fm_w2v_slice:
        uint32_t *ids
        size_t n_ids, begin, end
        double first_rate, last_rate
        uint64_t seed
        fm_hot_rows hot_inputs, hot_outputs
    ctypedef struct fm_w2v_result:
        double loss
        uint64_t examples, words
    int fm_w2v_train_slice(
        fm_w2v_result *, const fm_kernels *, const fm_w2v_settings *, const fm_w2v_slice *
    )


LINE_FLOATS = FM_LINE_FLOATS
MAX_CONTEXT = FM_W2V_MAX_CONTEXT
MAX_BATCH = FM_W2V_MAX_BATCH
ALWAYS_KEEP = 1 << 31
OBJECTIVES = {"skip_gram": FM_SKIP_GRAM, "cbow_mean": FM_CBOW_MEAN, "cbow_sum": FM_CBOW_SUM}


cdef class Noise:
    """The distribution that negatives are drawn from."""

    cdef uint32_t[:, ::1] cells

    def __cinit__(self, weights):
        weights = np.asarray(weights, np.float64)
        total = weights.sum()
        if not (0 < len(weights) < 1 << 31 and 0 < total < np.inf and weights.min() >= 0):
            raise ValueError("noise weights must be finite, not negative and not all zero")
        cdef double[::1] scaled = weights / total * len(weights)
        cdef uint32_t[::1] stacks = np.empty(len(weights), np.uint32)
        self.cells = np.empty((len(weights), 2), np.uint32)
        fm_alias_build(<fm_alias *>&self.cells[0, 0], &scaled[0], &stacks[0], len(weights))

    def draw(self, size_t count, uint64_t seed):
        """Return `count` rows, drawn as training draws them."""
        cdef uint32_t[::1] draws = np.empty(count, np.uint32)
        fm_alias_draw(&draws[0], count, <fm_alias *>&self.cells[0, 0], self.cells.shape[0], &seed)
        return np.asarray(draws)


cdef class Model:
    """Padded input and output rows, and the objective that trains them in place."""

    cdef float[:, ::1] inputs, outputs
    cdef fm_w2v_model model

    def __cinit__(
        self,
        float[:, ::1] inputs not None,
        float[:, ::1] outputs not None,
        size_t dim,
        uint32_t negatives,
        str objective,
    ):
        cdef size_t stride = inputs.shape[1]
        if inputs.shape[0] != outputs.shape[0] or inputs.shape[1] != outputs.shape[1]:
            raise ValueError("input and output rows differ in shape")
        if not inputs.shape[0] or stride % FM_LINE_FLOATS or not 0 < dim <= stride or not negatives:
            raise ValueError(f"needs a negative, and rows padded to {FM_LINE_FLOATS} floats")
        self.inputs, self.outputs = inputs, outputs
        self.model = fm_w2v_model(
            &inputs[0, 0], &outputs[0, 0], dim, stride, negatives, OBJECTIVES[objective]
        )

    def take_steps(
        self,
        const uint32_t[::1] words not None,
        const uint32_t[:, ::1] steps not None,
        const uint32_t[:, ::1] negatives not None,
        float rate,
    ):
        """Run the kernel on given (centre, begin, end) steps and negatives. Return the loss."""
        if steps.shape[1] != 3 or np.shape(negatives) != (len(steps), self.model.negatives):
            raise ValueError("needs three positions and a row of negatives for each step")
        centre, begin, end = np.asarray(steps, np.int64).T
        sizes = end - begin - ((begin <= centre) & (centre < end))
        if max(np.max(words), np.max(negatives)) >= self.inputs.shape[0]:
            raise ValueError("a word has no row")
        if max(centre.max() + 1, end.max()) > len(words) or sizes.min() < 1:
            raise ValueError("a step is empty or outside the words")
        if self.model.objective == FM_SKIP_GRAM and sizes.max() > FM_W2V_MAX_CONTEXT:
            raise ValueError("a step has too many context words")
        cdef uint8_t[::1] scratch = np.empty(fm_w2v_scratch_bytes(&self.model), np.uint8)
        cdef fm_w2v_batch batch = fm_w2v_batch(
            &words[0], words.shape[0], <const fm_w2v_step *>&steps[0, 0], steps.shape[0],
            &negatives[0, 0], rate,
        )
        return (<const w2v_kernels *>active_kernels()).w2v_steps(&self.model, &batch, &scratch[0])


cdef class Trainer:
    """Trains a model on slices of a corpus, each worker on its own thread.

    After the vocabulary's rows, the model has ``2 * hot_rows`` more for each worker: its copies
    of the first rows, and their values when last merged.
    """

    cdef object owners
    cdef fm_w2v_settings settings
    cdef uint32_t hot_rows, uses_per_merge
    cdef uint32_t[:, :, ::1] tallies

    def __cinit__(
        self,
        Model model not None,
        Noise noise not None,
        rows,
        keep,
        *,
        uint32_t window,
        bint shrink_windows,
        uint32_t step_context,
        uint32_t noise_uses,
        uint32_t workers,
        uint32_t hot_rows,
        uint32_t uses_per_merge,
        size_t batch_steps,
    ):
        cdef uint32_t[:, ::1] entries = np.column_stack([rows, keep]).astype(np.uint32)
        cdef size_t n_rows = noise.cells.shape[0], n_copies = 2 * <size_t>workers * hot_rows
        if not n_rows + n_copies == <size_t>model.inputs.shape[0] < 0xFFFFFFFFU:
            raise ValueError("the model's rows do not fit the vocabulary and the workers")
        if np.max(entries[:, 0]) >= n_rows or hot_rows > n_rows:
            raise ValueError("a word has no row")
        if not (window and noise_uses and uses_per_merge):
            raise ValueError("the window and the counts of uses must be positive")
        if not (0 < step_context <= FM_W2V_MAX_CONTEXT and 0 < batch_steps <= FM_W2V_MAX_BATCH):
            raise ValueError("a step or a batch is empty or too large")
        self.owners = (model, noise, entries)
        self.hot_rows, self.uses_per_merge = hot_rows, uses_per_merge
        self.tallies = np.zeros((workers, 4, hot_rows + FM_LINE_FLOATS), np.uint32)
        self.settings = fm_w2v_settings(
            model.model, <fm_w2v_entry *>&entries[0, 0], entries.shape[0],
            <fm_alias *>&noise.cells[0, 0], n_rows, window, shrink_windows, step_context,
            noise_uses, batch_steps,
        )

    cdef fm_hot_rows hot(self, size_t worker, float *matrix, size_t tally):
        return fm_hot_rows(
            matrix, self.settings.model.stride, self.hot_rows,
            self.settings.n_rows + 2 * worker * self.hot_rows, self.uses_per_merge,
            &self.tallies[worker, tally, 0], &self.tallies[worker, tally + 1, 0], 0,
        )

    def train(
        self,
        size_t worker,
        uint32_t[::1] ids not None,
        size_t begin,
        size_t end,
        double first_rate,
        double last_rate,
        uint64_t seed,
    ):
        """Train on ids[begin:end], overwriting `ids`. Return (loss, examples, words)."""
        if not begin < end <= <size_t>ids.shape[0] < 0x7FFFFFFF:
            raise ValueError("the slice is empty, too long, or outside its ids")
        if worker >= <size_t>self.tallies.shape[0]:
            raise ValueError("no such worker")
        cdef fm_w2v_slice part = fm_w2v_slice(
            &ids[0], ids.shape[0], begin, end, first_rate, last_rate, seed,
            self.hot(worker, self.settings.model.inputs, 0),
            self.hot(worker, self.settings.model.outputs, 2),
        )
        cdef fm_w2v_result result
        cdef int failed
        with nogil:
            failed = fm_w2v_train_slice(&result, active_kernels(), &self.settings, &part)
        if failed:
            raise MemoryError
        return result.loss, result.examples, result.words
