"""Drives the Word2Vec kernels. Every index that reaches them is checked here."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from .buffers cimport address
from .dispatch cimport active_kernels, fm_kernels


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
    ctypedef struct fm_w2v_model:
        float *inputs
        float *outputs
        float *nodes
        const float *update_scales
        size_t dim, stride, negatives, softmax_words
        fm_w2v_objective objective
        float power
        const float *powers
    ctypedef struct fm_w2v_step:
        uint32_t centre, begin, end
    ctypedef struct fm_w2v_paths:
        uint32_t *links
        uint32_t *lengths
        size_t room
    ctypedef struct fm_w2v_batch:
        const uint32_t *words
        size_t n_words
        const fm_w2v_step *steps
        size_t n_steps
        const uint32_t *negatives
        fm_w2v_paths paths
        uint32_t first_output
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
        uint32_t count, offset
        const uint32_t *patience
        float summed_uses, least_share
        uint32_t *uses
        uint32_t *due
        uint32_t n_due
    void fm_merge_first(fm_hot_rows *hot, uint32_t n)

    ctypedef struct fm_w2v_entry:
        pass
    ctypedef struct fm_w2v_settings:
        fm_w2v_model model
        const fm_w2v_entry *entries
        size_t n_entries
        const fm_alias *noise
        uint32_t n_noise_words
        const uint32_t *noise_rows
        const uint32_t *tree
        uint32_t tree_depth, n_rows, window
        bint shrink_windows
        uint32_t step_context
        size_t noise_uses, batch_steps
    ctypedef struct fm_w2v_slice:
        uint32_t *ids
        size_t n_ids, begin, end
        double first_rate, last_rate
        uint64_t seed
        fm_hot_rows hot_inputs, hot_outputs, hot_nodes
        uint8_t *drawn
    ctypedef struct fm_w2v_result:
        double loss
        uint64_t examples, words
    int fm_w2v_train_slice(
        fm_w2v_result *, const fm_kernels *, const fm_w2v_settings *, const fm_w2v_slice *
    )

cdef extern from "train/tree.h" nogil:
    void fm_tree_build(uint32_t *, const double *counts, const uint32_t *, double *, uint32_t n)
    int64_t fm_tree_depth(const uint32_t *tree, uint32_t *depths, uint32_t n)


LINE_FLOATS = FM_LINE_FLOATS
MAX_CONTEXT = FM_W2V_MAX_CONTEXT
MAX_BATCH = FM_W2V_MAX_BATCH
ALWAYS_KEEP = 1 << 31
# 64-bit counts give a Huffman tree of at most 91 levels.
MAX_TREE_DEPTH = 128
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


def build_tree(counts):
    """Return the links of the Huffman tree for these counts (see csrc/train/tree.h)."""
    cdef const double[::1] sizes = np.ascontiguousarray(counts, np.float64)
    cdef size_t n = sizes.shape[0]
    if not (0 < n < 1 << 31 and np.min(sizes) >= 1):
        raise ValueError("a tree needs words, each with a count of at least 1")
    cdef uint32_t[::1] order = np.argsort(sizes, kind="stable").astype(np.uint32)
    cdef uint32_t[::1] tree = np.empty(2 * n - 1, np.uint32)
    cdef double[::1] weights = np.empty(n)
    fm_tree_build(&tree[0], &sizes[0], &order[0], &weights[0], n)
    return np.asarray(tree)


def tree_depth(const uint32_t[::1] tree not None, size_t n_words):
    """Return the longest path of a tree over this many words, having checked that it is one."""
    cdef uint32_t[::1] depths = np.empty(n_words, np.uint32)
    cdef int64_t depth = -1
    if 0 < n_words < 1 << 31 and <size_t>tree.shape[0] == 2 * n_words - 1:
        depth = fm_tree_depth(&tree[0], &depths[0], n_words)
    if not 0 <= depth <= MAX_TREE_DEPTH:
        raise ValueError("the tree of hierarchical softmax does not fit the vocabulary")
    return depth


cdef class Model:
    """Padded rows, and the objective and losses that train them in place."""

    cdef object owners
    cdef size_t n_rows
    cdef fm_w2v_model model

    def __cinit__(
        self,
        inputs,
        outputs,
        size_t dim,
        uint32_t negatives,
        str objective,
        *,
        nodes=None,
        update_scales=None,
        size_t softmax_words=0,
        float power=0.5,
    ):
        self.n_rows, stride = shape = inputs.shape
        if not self.n_rows or stride % FM_LINE_FLOATS or not 0 < dim <= stride:
            raise ValueError(f"needs rows padded to {FM_LINE_FLOATS} floats")
        if not (negatives or softmax_words or nodes is not None) or softmax_words > self.n_rows:
            raise ValueError("needs a loss that fits the rows")
        powers = (np.arange(FM_W2V_POWERS) ** float(power)).astype(np.float32)
        self.owners = inputs, outputs, nodes, update_scales, powers
        self.model = fm_w2v_model(
            <float *>address(inputs, np.float32, shape, True), NULL, NULL, NULL,
            dim, stride, negatives, softmax_words, OBJECTIVES[objective],
            power, <float *>address(powers, np.float32, powers.shape),
        )
        if negatives or softmax_words:
            self.model.outputs = <float *>address(outputs, np.float32, shape, True)
        if nodes is not None:
            self.model.nodes = <float *>address(nodes, np.float32, shape, True)
        if update_scales is not None:
            self.model.update_scales = <float *>address(update_scales, np.float32, shape[:1])

    def take_steps(
        self,
        const uint32_t[::1] words not None,
        const uint32_t[:, ::1] steps not None,
        const uint32_t[:, ::1] negatives not None,
        float rate,
        paths=(),
    ):
        """Run the kernel on given (centre, begin, end) steps, and return the loss.

        Each step has a row of negatives, and with a tree a path of (node, turn).
        """
        if steps.shape[1] != 3 or np.shape(negatives) != (len(steps), self.model.negatives):
            raise ValueError("needs three positions and a row of negatives for each step")
        if self.model.nodes and len(paths) != len(steps):
            raise ValueError("needs a path for each step")
        cdef uint32_t[::1] lengths = np.array([*map(len, paths), 1], np.uint32)
        cdef uint32_t[:, ::1] links = np.zeros((len(lengths), np.max(lengths)), np.uint32)
        for row, path in zip(np.asarray(links), paths):
            row[:len(path)] = [2 * node + turn for node, turn in path]
        centre, begin, end = np.asarray(steps, np.int64).T
        sizes = end - begin - ((begin <= centre) & (centre < end))
        last_row = max(np.max(words), np.max(negatives, initial=0), np.max(links) // 2)
        if last_row >= (self.model.softmax_words or self.n_rows):
            raise ValueError("a word has no row")
        if max(centre.max() + 1, end.max()) > len(words) or sizes.min() < 1:
            raise ValueError("a step is empty or outside the words")
        if self.model.objective == FM_SKIP_GRAM and sizes.max() > FM_W2V_MAX_CONTEXT:
            raise ValueError("a step has too many context words")
        cdef uint8_t[::1] scratch = np.empty(fm_w2v_scratch_bytes(&self.model), np.uint8)
        cdef fm_w2v_batch batch = fm_w2v_batch(
            &words[0], words.shape[0], <const fm_w2v_step *>&steps[0, 0], steps.shape[0],
            &negatives[0, 0], fm_w2v_paths(&links[0, 0], &lengths[0], links.shape[1]), 0, rate,
        )
        return (<const w2v_kernels *>active_kernels()).w2v_steps(&self.model, &batch, &scratch[0])


cdef class Trainer:
    """Trains a model on slices of a corpus, each worker on its own thread.

    The first rows are hot, one for each number in `patience` (see csrc/train/hot_rows.h). After
    the vocabulary's rows, the model has each worker's copies of them, and their values when last
    merged. A model that holds only some words lists them in `words`, and they must include every
    noise word that is drawn.
    """

    cdef object owners
    cdef fm_w2v_settings settings
    cdef uint32_t hot_rows
    cdef float summed_uses
    cdef uint32_t[::1] patience
    cdef uint32_t[:, :, ::1] tallies

    def __cinit__(
        self,
        Model model not None,
        Noise noise not None,
        tree,
        rows,
        keep,
        *,
        uint32_t window,
        bint shrink_windows,
        uint32_t step_context,
        uint32_t noise_uses,
        uint32_t workers,
        patience,
        float summed_uses,
        size_t batch_steps,
        words=None,
    ):
        cdef uint32_t[:, ::1] entries = np.column_stack([rows, keep]).astype(np.uint32)
        cdef uint32_t hot_rows = len(patience)
        cdef size_t n_copies = 2 * <size_t>workers * hot_rows, n_rows = model.n_rows - n_copies
        cdef size_t n_words = noise.cells.shape[0] if words is None else len(words)
        if not n_words + n_copies <= model.n_rows < 1U << 31:
            raise ValueError("the model's rows do not fit the vocabulary and the workers")
        if np.max(entries[:, 0]) >= n_words or hot_rows > n_words:
            raise ValueError("a word has no row")
        if not (window and noise_uses and summed_uses > 0):
            raise ValueError("the window and the counts of uses must be positive")
        if not (0 < step_context <= FM_W2V_MAX_CONTEXT and 0 < batch_steps <= FM_W2V_MAX_BATCH):
            raise ValueError("a step or a batch is empty or too large")
        if model.model.softmax_words and (
            model.model.softmax_words != n_words or hot_rows % n_words
        ):
            raise ValueError("the full softmax spans every word, and has copies of all or none")
        cdef uint32_t[::1] links = np.array(tree if model.model.nodes else [0], np.uint32)
        cdef const uint32_t *noise_rows = NULL
        places = None
        if words is not None:
            places = np.zeros(noise.cells.shape[0], np.uint32)
            places[words] = np.arange(n_words)
            noise_rows = <uint32_t *>address(places, np.uint32, places.shape)
        self.owners = (model, noise, entries, links, places)
        self.hot_rows, self.summed_uses = hot_rows, summed_uses
        self.patience = np.append(patience, 0).astype(np.uint32)
        self.tallies = np.zeros((workers, 6, hot_rows + FM_LINE_FLOATS), np.uint32)
        self.settings = fm_w2v_settings(
            model.model, <fm_w2v_entry *>&entries[0, 0], entries.shape[0],
            <fm_alias *>&noise.cells[0, 0], noise.cells.shape[0], noise_rows, &links[0],
            tree_depth(links, n_rows) if model.model.nodes else 0,
            n_rows, window, shrink_windows, step_context, noise_uses, batch_steps,
        )

    cdef fm_hot_rows hot(self, size_t worker, float *matrix, size_t tally):
        return fm_hot_rows(
            matrix, self.settings.model.stride, self.hot_rows,
            self.settings.n_rows + 2 * worker * self.hot_rows,
            &self.patience[0], self.summed_uses, 1.0 / self.tallies.shape[0],
            &self.tallies[worker, tally, 0], &self.tallies[worker, tally + 1, 0], 0,
        )

    def merge_hot_rows(self):
        """Add every worker's changes to the shared rows, and renew its copies. None may be busy."""
        cdef fm_w2v_model *model = &self.settings.model
        cdef float **matrices = [model.inputs, model.outputs, model.nodes]
        cdef fm_hot_rows hot
        cdef size_t workers = self.tallies.shape[0], turn, k
        for turn in range(2 * workers - 1):  # the second round hands out what the first gathered
            for k in range(3):
                if matrices[k]:
                    hot = self.hot(turn % workers, matrices[k], 2 * k)
                    fm_merge_first(&hot, hot.count)

    def train(
        self,
        size_t worker,
        uint32_t[::1] ids not None,
        size_t begin,
        size_t end,
        double first_rate,
        double last_rate,
        uint64_t seed,
        drawn=None,
    ):
        """Train on ids[begin:end], overwriting `ids`. Return (loss, examples, words).

        Given `drawn`, a bool for each noise word, it only sets those that training would draw.
        """
        if not begin < end <= <size_t>ids.shape[0] < 0x7FFFFFFF:
            raise ValueError("the slice is empty, too long, or outside its ids")
        if worker >= <size_t>self.tallies.shape[0]:
            raise ValueError("no such worker")
        cdef fm_w2v_slice part = fm_w2v_slice(
            &ids[0], ids.shape[0], begin, end, first_rate, last_rate, seed,
            self.hot(worker, self.settings.model.inputs, 0),
            self.hot(worker, self.settings.model.outputs, 2),
            self.hot(worker, self.settings.model.nodes, 4), NULL,
        )
        if drawn is not None:
            part.drawn = <uint8_t *>address(drawn, np.bool_, (self.settings.n_noise_words,), True)
        cdef fm_w2v_result result
        cdef int failed
        with nogil:
            failed = fm_w2v_train_slice(&result, active_kernels(), &self.settings, &part)
        if failed:
            raise MemoryError
        return result.loss, result.examples, result.words
