"""Drives the Word2Vec kernels. Every index that reaches them is checked here."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memset

from .buffers cimport address
from .dispatch cimport active_kernels

LINE_FLOATS = FM_LINE_FLOATS
MAX_CONTEXT = FM_W2V_MAX_CONTEXT
MAX_BATCH = FM_W2V_MAX_BATCH
JOURNAL_CLAIM = FM_JOURNAL_CLAIM
ALWAYS_KEEP = 1 << 31
# 64-bit counts give a Huffman tree of at most 91 levels.
MAX_TREE_DEPTH = 128
HUGE_PAGE_BYTES = 1 << 21
OBJECTIVES = {
    "skip_gram": FM_SKIP_GRAM,
    "cbow_mean": FM_CBOW_MEAN,
    "cbow_sum": FM_CBOW_SUM,
    "concatenated": FM_CONCATENATED,
}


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


cdef int check_lists(offsets, members, size_t n_rows) except -1:
    """Check lists of rows, where list i is ``members[offsets[i]:offsets[i + 1]]``."""
    if offsets[0] != 0 or np.any(np.diff(offsets) < 0) or offsets[len(offsets) - 1] > len(members):
        raise ValueError("the offsets do not fit the lists of rows")
    if len(members) and np.max(members) >= n_rows:
        raise ValueError("a subword or a tag has no row")
    return 0


cdef float *floats_at(array, tuple shape, bint to_write=False) except? NULL:
    return NULL if array is None else <float *>address(array, np.float32, shape, to_write)


cdef fm_w2v_rows rows_of(matrix, size_t n_rows, size_t dim, bint to_write) except *:
    """Check a matrix, whose rows may be padded. None gives no rows."""
    if matrix is None:
        return fm_w2v_rows_at(NULL, 0, 0, NULL, 0)
    stride = max(dim, matrix.shape[len(matrix.shape) - 1])
    return fm_w2v_rows_at(floats_at(matrix, (n_rows, stride), to_write), n_rows, stride, NULL, 0)


def draw_rows(float[:, ::1] rows not None, uint64_t seed, uint64_t first_row):
    """Fill rows with the random vectors that a model's rows from `first_row` on start with."""
    cdef Py_ssize_t k
    with nogil:
        for k in range(rows.shape[0]):
            fm_random_row(&rows[k, 0], rows.shape[1], seed, first_row + k)


cdef float as_magnitude(uint32_t bits):
    return np.uint32(bits).view(np.float32)


cdef class Journal:
    """What a matrix's rows held when they were first noted (see csrc/train/journal.h).

    `copies` has `JOURNAL_CLAIM` more rows than the matrix for each writer. Without it, nothing can
    be undone. `seed` and `first_row` are those that the matrix was drawn with, if it was.
    """

    cdef object owners
    cdef fm_journal journal
    cdef size_t n_writers

    def __cinit__(self, matrix, copies, size_t writers, uint64_t seed=0, uint64_t first_row=0):
        n_rows, dim = matrix.shape
        room = n_rows + FM_JOURNAL_CLAIM * <object>writers
        if not writers or room >= 1 << 32:
            raise ValueError("a journal needs a writer, and fewer rows")
        cdef uint8_t[::1] states = np.zeros(n_rows + 1, np.uint8)
        cdef uint32_t[::1] copied = np.zeros(1 if copies is None else room, np.uint32)
        cdef uint32_t[:, ::1] parts = np.zeros((writers, FM_JOURNAL_WRITER_WORDS), np.uint32)
        self.owners, self.n_writers = (states, matrix, copies, copied, parts), writers
        self.journal = fm_journal(
            floats_at(matrix, (n_rows, dim), True), n_rows, dim, seed, first_row, &states[0],
            floats_at(copies, (room, dim), True), &copied[0], 0, <fm_journal_writer *>&parts[0, 0],
        )

    def note(self, size_t writer, rows):
        """Note rows before they are written. Each thread that does so is another writer."""
        cdef const uint32_t[::1] numbers = np.ascontiguousarray(rows, np.uint32)
        if writer >= self.n_writers:
            raise ValueError("no such writer")
        with nogil:
            fm_journal_note(
                &self.journal, writer, &numbers[0], numbers.shape[0], self.journal.n_rows
            )

    def noted(self):
        """Return the rows that were noted."""
        return np.flatnonzero(np.asarray(self.owners[0]) != 0)

    def largest_before(self):
        """Return the largest magnitude that a row had when it was noted, or NaN if one had that."""
        cdef uint32_t bits = 0
        cdef size_t k
        for k in range(self.n_writers):
            bits = max(bits, self.journal.writers[k].largest)
        return as_magnitude(bits)

    def largest_now(self, size_t begin, size_t end):
        """Return the same for what the noted rows in a range now hold."""
        cdef uint32_t bits
        with nogil:
            bits = fm_journal_largest(&self.journal, begin, min(end, self.journal.n_rows))
        return as_magnitude(bits)

    def undo(self):
        """Put back what the noted rows held. No thread may be training."""
        if not self.journal.copies:
            raise ValueError("this journal keeps no copies")
        with nogil:
            fm_journal_undo(&self.journal)


cdef fm_journal *journal_for(Journal journal, const fm_w2v_rows *rows, size_t workers) except? NULL:
    if journal is None or not fm_w2v_has(rows):
        return NULL
    if journal.journal.n_rows < rows.n_rows or journal.n_writers < workers:
        raise ValueError("a journal does not fit its matrix, or the workers")
    return &journal.journal


cdef class Model:
    """Rows, and the objective and losses that train them in place.

    csrc/kernels/word2vec/word2vec.h defines the steps.

    `subwords` is a matrix, with the offsets and members of each word's list of its rows. The
    objective "concatenated" joins so many `pieces`: tags, and then a whole window.
    """

    cdef object owners, update_scales
    cdef size_t n_rows, n_documents, n_composed
    cdef fm_w2v_model model
    cdef fm_subword_rows subwords

    def __cinit__(
        self,
        inputs,
        outputs,
        uint32_t dim,
        uint32_t negatives,
        str objective,
        *,
        nodes=None,
        update_scales=None,
        size_t softmax_words=0,
        float power=0.5,
        subwords=None,
        documents=None,
        document_scales=None,
        uint32_t pieces=1,
        uint32_t padding=0,
        bint frozen=False,
    ):
        self.n_rows, self.n_documents = len(inputs), 0 if documents is None else len(documents)
        width = int(pieces) * int(dim)
        if not (self.n_rows > padding and dim):
            raise ValueError("needs rows, and a dimension")
        if not (negatives or softmax_words or nodes is not None) or softmax_words > self.n_rows:
            raise ValueError("needs a loss that fits the rows")
        if (pieces != 1 and objective != "concatenated") or not pieces:
            raise ValueError("only concatenation has several pieces")
        if update_scales is None and document_scales is not None:
            update_scales = np.ones(self.n_rows, np.float32)
        powers = (np.arange(FM_W2V_POWERS) ** float(power)).astype(np.float32)
        self.owners = [inputs, outputs, nodes, documents, document_scales, powers]
        if not (negatives or softmax_words):
            outputs = None
        n_documents = 1 if frozen else self.n_documents
        document_width = fm_whole_lines(dim) if frozen else dim
        self.model = fm_w2v_model(
            rows_of(inputs, self.n_rows, dim, not frozen),
            rows_of(documents, n_documents, document_width, True),
            rows_of(outputs, self.n_rows, width, not frozen),
            rows_of(nodes, self.n_rows, width, not frozen),
            floats_at(update_scales, (self.n_rows,)),
            floats_at(document_scales, (self.n_documents,)),
            dim, width, negatives, softmax_words, OBJECTIVES[objective],
            power, floats_at(powers, powers.shape), padding, frozen,
        )
        self.update_scales = update_scales
        if (negatives or softmax_words) and outputs is None:
            raise ValueError("a matrix is missing")
        if subwords is not None:
            if frozen or documents is not None or update_scales is not None or pieces != 1:
                raise ValueError("words with subwords train freely, and without tags")
            self.take_subwords(subwords[0], np.array(subwords[1]), np.array(subwords[2]))

    cdef int take_subwords(self, matrix, offsets, members) except -1:
        check_lists(offsets, members, len(matrix))
        self.owners += [matrix, offsets, members]
        self.n_composed = len(offsets) - 1
        self.subwords = fm_subword_rows(
            rows_of(matrix, len(matrix), self.model.input_dim, True),
            <int64_t *>address(offsets, np.int64, (len(offsets),)),
            <uint32_t *>address(members, np.uint32, (len(members),)),
        )
        return 0

    cdef int check_windows(self, radius, n_tags) except -1:
        """Check that so many tags, and words up to this far away, fit the hidden row."""
        pieces = self.model.dim // self.model.input_dim
        if self.model.objective == FM_CONCATENATED and np.any(
            (n_tags + 2 * radius > pieces) | ((pieces - n_tags) % 2 != 0)
        ):
            raise ValueError("the tags and the window do not fit the concatenation")
        return 0

    def take_steps(
        self,
        const uint32_t[::1] words not None,
        const uint32_t[:, ::1] steps not None,
        const uint32_t[:, ::1] negatives not None,
        float rate,
        paths=(),
        tags=(),
    ):
        """Run the kernel on given (centre, begin, end) steps, and return the loss.

        Each step has the same `tags`, a row of negatives, and with a tree a path of (node, turn).
        """
        if steps.shape[1] != 3 or np.shape(negatives) != (len(steps), self.model.negatives):
            raise ValueError("needs three positions and a row of negatives for each step")
        if fm_w2v_has(&self.model.nodes) and len(paths) != len(steps):
            raise ValueError("needs a path for each step")
        cdef uint32_t[::1] lengths = np.array([*map(len, paths), 1], np.uint32)
        cdef uint32_t[:, ::1] links = np.zeros((len(lengths), np.max(lengths)), np.uint32)
        for row, path in zip(np.asarray(links), paths):
            row[:len(path)] = [2 * node + turn for node, turn in path]
        centre, begin, end = np.asarray(steps, np.int64).T
        sizes = len(tags) + end - begin - ((begin <= centre) & (centre < end))
        last_row = max(np.max(words), np.max(negatives, initial=0), np.max(links) // 2)
        if last_row >= min(self.model.softmax_words or self.n_rows, self.n_composed or self.n_rows):
            raise ValueError("a word has no row")
        if max(centre.max() + 1, end.max()) > len(words) or sizes.min() < 1 or any(end < begin):
            raise ValueError("a step is empty or outside the words")
        if self.model.objective == FM_SKIP_GRAM and sizes.max() > FM_W2V_MAX_CONTEXT:
            raise ValueError("a step has too many context words")
        if self.model.frozen and not len(tags):
            raise ValueError("a frozen model needs its document")
        self.check_windows(np.maximum(centre - begin, end - centre - 1), len(tags))
        cdef uint32_t[::1] tag_rows = np.array(tags, np.uint32)
        check_lists([0], tag_rows, self.n_documents)
        cdef uint32_t[:, ::1] whole = np.column_stack(
            [steps, np.tile(np.uint32([0, len(tags)]), (len(steps), 1))]
        )
        cdef uint8_t[::1] scratch = np.empty(fm_w2v_scratch_bytes(&self.model), np.uint8)
        cdef uintptr_t[::1] inputs = np.empty(len(words), np.uintp)
        cdef Py_ssize_t k
        for k in range(words.shape[0]):
            inputs[k] = <uintptr_t>fm_w2v_row(&self.model.inputs, words[k])
        cdef fm_w2v_batch batch = fm_w2v_batch(
            &words[0], <float **>&inputs[0], words.shape[0], &tag_rows[0],
            <const fm_w2v_step *>&whole[0, 0], steps.shape[0], &negatives[0, 0],
            fm_w2v_paths(&links[0, 0], &lengths[0], links.shape[1]), 0, rate,
        )
        if fm_w2v_has(&self.subwords.rows):
            return self.take_composed_steps(&batch, &scratch[0])
        return (<const w2v_kernels *>active_kernels()).w2v_steps(&self.model, &batch, &scratch[0])

    cdef object take_composed_steps(self, const fm_w2v_batch *batch, void *scratch):
        cdef fm_composer composer
        cdef fm_hot_rows no_hot_rows
        cdef double loss = 0
        memset(&composer, 0, sizeof(composer))
        memset(&no_hot_rows, 0, sizeof(no_hot_rows))
        failed = fm_composer_start(&composer, self.n_rows) or fm_composed_steps(
            &loss, &composer, active_kernels(), &self.model, &self.subwords, &no_hot_rows, batch,
            scratch,
        )
        fm_composer_free(&composer)
        if failed:
            raise MemoryError
        return loss


cdef class Trainer:
    """Trains a model on slices of a corpus, each worker on its own thread.

    The first rows are hot, one for each number in `patience` (see csrc/train/hot_rows.h).
    `journals` are told of each row before it is written. They are named for their matrices:
    "inputs", "outputs", "nodes", and "subwords" or "documents".
    """

    cdef object owners
    cdef Model model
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
        journals=None,
    ):
        cdef uint32_t[:, ::1] entries = np.column_stack([rows, keep]).astype(np.uint32)
        cdef uint32_t hot_rows = len(patience)
        cdef size_t n_words = noise.cells.shape[0], n_copies = 2 * <size_t>workers * hot_rows
        if not workers or n_words != model.n_rows or n_words + n_copies >= 1U << 31:
            raise ValueError("the model's rows do not fit the vocabulary and the workers")
        if model.model.frozen and (hot_rows or journals):
            raise ValueError("a frozen model has neither hot rows nor journals")
        if np.max(entries[:, 0]) >= n_words or hot_rows > n_words:
            raise ValueError("a word has no row")
        if fm_w2v_has(&model.subwords.rows) and model.n_composed < n_words:
            raise ValueError("a word has no list of subwords")
        if not (noise_uses and summed_uses > 0):
            raise ValueError("the counts of uses must be positive")
        if not (0 < step_context <= FM_W2V_MAX_CONTEXT and 0 < batch_steps <= FM_W2V_MAX_BATCH):
            raise ValueError("a step or a batch is empty or too large")
        if model.model.softmax_words and (
            model.model.softmax_words != n_words or hot_rows % n_words
        ):
            raise ValueError("the full softmax spans every word, and has copies of all or none")
        has_tree = fm_w2v_has(&model.model.nodes)
        cdef uint32_t[::1] links = np.array(tree if has_tree else [0], np.uint32)
        self.model, self.owners = model, [noise, entries, links]
        self.hot_rows, self.summed_uses = hot_rows, summed_uses
        self.patience = np.append(patience, [0]).astype(np.uint32)
        self.tallies = np.zeros((workers, 6, hot_rows + FM_LINE_FLOATS), np.uint32)
        self.settings = fm_w2v_settings(
            model.model, model.subwords, <fm_w2v_entry *>&entries[0, 0], entries.shape[0],
            <fm_alias *>&noise.cells[0, 0], n_words, &links[0],
            tree_depth(links, n_words) if has_tree else 0,
            n_words, window, shrink_windows, step_context, noise_uses, batch_steps,
            NULL, NULL, NULL, NULL,
        )
        if journals:
            self.take_journals(dict(journals), workers)
        if hot_rows:
            self.copy_hot_rows(n_copies)

    cdef int take_journals(self, dict journals, size_t workers) except -1:
        """Also note the rows that slices write without noting them."""
        cdef fm_w2v_settings *settings = &self.settings
        cdef fm_w2v_model *model = &settings.model
        self.owners.append(journals)
        settings.input_journal = journal_for(journals.get("inputs"), &model.inputs, workers)
        settings.output_journal = journal_for(journals.get("outputs"), &model.outputs, workers)
        settings.node_journal = journal_for(journals.get("nodes"), &model.nodes, workers)
        if fm_w2v_has(&settings.subwords.rows):
            extra = journals.get("subwords")
            settings.extra_journal = journal_for(extra, &settings.subwords.rows, workers)
        else:
            extra = journals.get("documents")
            settings.extra_journal = journal_for(extra, &model.documents, workers)
        cdef size_t n_outputs = max(self.hot_rows, model.softmax_words), n_rows = settings.n_rows
        cdef uint32_t[::1] first = np.arange(n_outputs + 1, dtype=np.uint32)
        fm_journal_note(settings.input_journal, 0, &first[0], self.hot_rows, n_rows)
        fm_journal_note(settings.output_journal, 0, &first[0], n_outputs, n_rows)
        fm_journal_note(settings.node_journal, 0, &first[0], self.hot_rows, n_rows)
        if model.objective == FM_CONCATENATED:
            fm_journal_note(settings.input_journal, 0, &model.padding, 1, n_rows)
        return 0

    cdef int copy_hot_rows(self, size_t n_copies) except -1:
        """Make each worker's copies of the hot rows, and of their values when last merged."""
        cdef fm_w2v_model *model = &self.settings.model
        cdef fm_w2v_rows **matrices = [&model.inputs, &model.outputs, &model.nodes]
        cdef size_t k, stride = fm_whole_lines(model.dim)
        # NumPy asks for huge pages for an array that is this large.
        block = np.zeros(3 * n_copies * stride * sizeof(float) + 2 * HUGE_PAGE_BYTES, np.uint8)
        cdef uint8_t[::1] room = block[-block.ctypes.data % HUGE_PAGE_BYTES:]
        cdef float *copies = <float *>&room[0]
        for k in range(3):
            if fm_w2v_has(matrices[k]):
                stride = fm_whole_lines(model.dim if k else model.input_dim)
                matrices[k][0] = fm_w2v_rows_at(
                    fm_w2v_row(matrices[k], 0), matrices[k].n_rows,
                    matrices[k].row_bytes[0] // sizeof(float), copies, stride,
                )
                copies += n_copies * stride
        if (scales := self.model.update_scales) is not None:
            scales = np.append(scales, np.resize(scales[:self.hot_rows], n_copies))
            model.update_scales = floats_at(scales, scales.shape)
        self.owners += [block, scales]
        self.merge_hot_rows()
        return 0

    cdef fm_hot_rows hot(self, size_t worker, const fm_w2v_rows *rows, size_t tally):
        cdef const fm_w2v_model *model = &self.settings.model
        cdef size_t offset = self.settings.n_rows + 2 * worker * self.hot_rows
        return fm_hot_rows(
            fm_w2v_row(rows, 0), fm_w2v_row(rows, offset), model.dim if tally else model.input_dim,
            rows.row_bytes[0] // sizeof(float), rows.row_bytes[1] // sizeof(float),
            self.hot_rows, offset,
            &self.patience[0], self.summed_uses, 1.0 / self.tallies.shape[0],
            &self.tallies[worker, tally, 0], &self.tallies[worker, tally + 1, 0], 0,
        )

    def merge_hot_rows(self):
        """Add every worker's changes to the shared rows, and renew its copies. None may be busy."""
        cdef fm_w2v_model *model = &self.settings.model
        cdef fm_w2v_rows **matrices = [&model.inputs, &model.outputs, &model.nodes]
        cdef fm_hot_rows hot
        cdef size_t workers = self.tallies.shape[0], turn, k
        for turn in range(2 * workers - 1):  # the second round hands out what the first gathered
            for k in range(3):
                if fm_w2v_has(matrices[k]):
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
        tags=None,
        bint rehearsal=False,
    ):
        """Train on ids[begin:end], overwriting `ids`. Return (loss, examples, words).

        `tags` has the offsets and members of each sentence's list of documents' rows.
        A `rehearsal` trains nothing, and only tells the journals which rows training would write.
        """
        if not begin < end <= <size_t>ids.shape[0] < 0x7FFFFFFF:
            raise ValueError("the slice is empty, too long, or outside its ids")
        if worker >= <size_t>self.tallies.shape[0]:
            raise ValueError("no such worker")
        if self.settings.model.frozen:
            raise ValueError("a frozen model only infers")
        cdef fm_w2v_tags lists = fm_w2v_tags(NULL, NULL, 0)
        cdef const int64_t[::1] offsets
        cdef const uint32_t[::1] members
        if tags is not None:
            offsets, members = tags
            check_lists(offsets, members, self.model.n_documents)
            self.model.check_windows(self.settings.window, np.diff(offsets))
            lists = fm_w2v_tags(&offsets[0], &members[0], offsets.shape[0] - 1)
        cdef fm_w2v_slice part = fm_w2v_slice(
            &ids[0], ids.shape[0], begin, end, lists, first_rate, last_rate, seed,
            self.hot(worker, &self.settings.model.inputs, 0),
            self.hot(worker, &self.settings.model.outputs, 2),
            self.hot(worker, &self.settings.model.nodes, 4), worker, rehearsal,
        )
        cdef fm_w2v_result result
        cdef int failed
        with nogil:
            failed = fm_w2v_train_slice(&result, active_kernels(), &self.settings, &part)
        if failed:
            raise MemoryError
        return result.loss, result.examples, result.words

    def infer(
        self,
        float[:, ::1] vectors not None,
        const int64_t[::1] offsets not None,
        uint32_t n_tags,
        epochs,
        rates,
        uint64_t seed,
    ):
        """Train each vector on the ids between two offsets. Any number of threads may call this.

        `epochs` is (begin, end, all), and `rates` the first and last of them all.
        """
        cdef fm_inference run = fm_inference(
            epochs[0], epochs[1], epochs[2], rates[0], rates[1], seed
        )
        if not self.settings.model.frozen or not n_tags:
            raise ValueError("inference needs a frozen model, and a tag")
        if np.shape(vectors) != (len(offsets) - 1, self.settings.model.input_dim):
            raise ValueError("needs a vector for each document")
        if np.any(np.diff(offsets, prepend=0, append=self.settings.n_entries) < 0):
            raise ValueError("the offsets must rise, and lie among the ids")
        self.model.check_windows(self.settings.window, n_tags)
        cdef Py_ssize_t k
        cdef int failed = 0
        with nogil:
            for k in range(vectors.shape[0]):
                failed |= fm_w2v_infer(
                    &vectors[k, 0], active_kernels(), &self.settings,
                    offsets[k], offsets[k + 1] - offsets[k], n_tags, &run,
                )
        if failed:
            raise MemoryError
