"""A fastText model's vectors and labels."""

import os

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from .buffers cimport address
from .dispatch cimport active_kernels, fm_kernels
from .words cimport (
    TokenList,
    fm_buffer,
    fm_release,
    fm_reserve,
    fm_tokens,
    fm_words,
    fm_words_add,
    fm_words_free,
    fm_words_init,
)


cdef extern from "fasttext/vectors.h" nogil:
    enum:
        FM_LONGEST_WORD_NGRAM
    ctypedef struct fm_key_index:
        pass
    int fm_index_build(fm_key_index *index, const uint32_t *keys, uint32_t count, uint32_t seed)
    void fm_index_free(fm_key_index *index)
    ctypedef struct fm_subword_rule:
        uint32_t min_n, max_n, n_buckets
    ctypedef struct fm_row_table:
        const void *values
        size_t dim
        const uint8_t *codes
        const float *norms
        size_t part_width
    ctypedef struct fm_ft_inputs:
        fm_words dictionary
        uint32_t n_words, n_rows, word_ngrams
        fm_subword_rule subwords
        fm_key_index kept
        bint absent_are_zero
        const char *label_prefix
        size_t prefix_size
        fm_row_table table
        size_t stride
    ctypedef struct fm_ft_reader:
        const fm_kernels *kernels
        uint64_t seed
    int64_t fm_ft_word_vector(
        float *out, fm_ft_reader *, const fm_ft_inputs *, const uint8_t *word, size_t size
    )
    int64_t fm_ft_text_vector(
        float *out, fm_ft_reader *, const fm_ft_inputs *, const uint8_t *text, size_t size
    )
    void fm_ft_reader_free(fm_ft_reader *reader)


cdef extern from "fasttext/labels.h" nogil:
    ctypedef enum fm_ft_head:
        FM_FT_SOFTMAX
        FM_FT_SIGMOIDS
        FM_FT_TREE
    ctypedef struct fm_ft_outputs:
        fm_ft_head head
        uint32_t n_labels
        const float *rows
        size_t stride
        const uint32_t *children
    ctypedef struct fm_ft_answer:
        float score
        uint32_t label
    void fm_ft_build_tree(uint32_t *children, uint64_t *weights, uint32_t n)
    int64_t fm_ft_best_labels(
        fm_ft_answer *best, void *scratch, const fm_kernels *, const fm_ft_outputs *,
        const float *vector, size_t k, float threshold,
    )


cdef dict HEADS = {
    "softmax": FM_FT_SOFTMAX, "ova": FM_FT_SIGMOIDS, "ns": FM_FT_SIGMOIDS, "hs": FM_FT_TREE
}
# Buffers that have held more text than this are given back, not kept for the next call.
cdef size_t KEPT_BYTES = 1 << 22
cdef object empty = np.empty


cdef uint64_t random_seed() except? 0:
    return int.from_bytes(os.urandom(8), "little")


cdef TokenList laid_out(TokenList laid, list texts):
    laid.tokens.size = laid.tokens.count = 0
    for text in texts:
        try:
            if isinstance(text, bytes):
                laid.append(<const char *>text, len(<bytes>text))
            else:
                laid.append_text(text)
        except ValueError:
            raise ValueError("a text takes more than 1 GiB, which is the limit") from None
    return laid


cdef object scores_of(const fm_ft_answer *answers, Py_ssize_t count, bint as_doubles):
    """Return an array. A typed view of it would take longer to make than a short text takes."""
    array = empty(count) if as_doubles else empty(count, np.float32)
    cdef Py_buffer view
    cdef Py_ssize_t i
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    for i in range(count):
        if as_doubles:
            (<double *>view.buf)[i] = answers[i].score
        else:
            (<float *>view.buf)[i] = answers[i].score
    PyBuffer_Release(&view)
    return array


cdef class _Scratch:
    """One thread's buffers."""

    cdef fm_ft_reader reader
    cdef TokenList texts
    cdef fm_buffer vector, scores, answers, ends

    def __cinit__(self):
        self.reader.seed, self.texts = random_seed(), TokenList()

    def __dealloc__(self):
        fm_ft_reader_free(&self.reader)
        fm_release(&self.vector)
        fm_release(&self.scores)
        fm_release(&self.answers)
        fm_release(&self.ends)


cdef void *reserved(fm_buffer *buffer, size_t size) except NULL nogil:
    cdef void *data = fm_reserve(buffer, size)
    if not data:
        with gil:
            raise MemoryError
    return data


cdef class Model:
    """What a `FastTextFile` holds, compiled. Threads may share it. Texts are str or bytes.

    `inputs` is its input matrix, dense, sparse or quantised, and `outputs` a classifier's dense
    one. `name` is for messages. An unknown token that begins with `label_prefix` is skipped.
    """

    cdef fm_ft_inputs inputs
    cdef fm_ft_outputs outputs
    cdef str name
    cdef bytes label_prefix
    cdef list arrays  # what the two point into
    cdef list idle  # scratch, which remembers the tokens that it has read

    def __cinit__(self, file, inputs, outputs, str name, bytes label_prefix=b"__label__"):
        self.name, self.arrays, self.idle, settings = name, [], [], file.arguments
        if not (settings.dim > 0 and settings.word_ngrams <= FM_LONGEST_WORD_NGRAM):
            raise ValueError("its settings are out of range")
        self.label_prefix = label_prefix
        self.inputs.label_prefix, self.inputs.prefix_size = self.label_prefix, len(label_prefix)
        self.inputs.table.dim = settings.dim
        self.inputs.stride = self.outputs.stride = -(-settings.dim // 16) * 16
        self.inputs.n_words, self.inputs.word_ngrams = len(file.words), 1
        self.set_dictionary(file.words + file.labels)
        if settings.bucket:
            self.inputs.subwords = fm_subword_rule(settings.minn, settings.maxn, settings.bucket)
            self.inputs.word_ngrams = max(settings.word_ngrams, 1)
        kept = file.pruned
        if hasattr(inputs, "buckets"):
            kept, inputs, self.inputs.absent_are_zero = inputs.buckets, inputs.rows, True
        n_buckets = settings.bucket if kept is None else len(kept)
        if kept is not None:
            self.set_kept(np.append(kept, [settings.bucket]).astype(np.uint32))
        self.inputs.n_rows = len(file.words) + n_buckets
        self.set_table(inputs, self.inputs.n_rows, settings.dim)
        if outputs is not None:
            self.set_outputs(outputs, HEADS[settings.loss], file.label_counts)

    def __dealloc__(self):
        fm_words_free(&self.inputs.dictionary)
        fm_index_free(&self.inputs.kept)

    cdef void *held(self, array, dtype, tuple shape) except? NULL:
        self.arrays.append(array)
        return address(array, dtype, shape)

    cdef set_dictionary(self, list entries):
        cdef TokenList laid = laid_out(TokenList(), entries)
        cdef uint32_t[::1] ids = np.empty(len(entries) + 1, np.uint32)
        cdef fm_words *words = &self.inputs.dictionary
        if fm_words_init(words, random_seed()) or fm_words_add(&ids[0], words, &laid.tokens):
            raise MemoryError
        for n in range(len(entries) if words.n_words != laid.tokens.count else 0):
            if ids[n] != n:
                raise ValueError(f"its dictionary has {entries[n]!r:.60} twice")

    cdef set_kept(self, const uint32_t[::1] kept):
        if fm_index_build(&self.inputs.kept, &kept[0], kept.shape[0], <uint32_t>random_seed()):
            raise MemoryError

    cdef set_table(self, matrix, n_rows, dim):
        cdef fm_row_table *table = &self.inputs.table
        if isinstance(matrix, np.ndarray):
            # As bytes, since a mapped matrix is seldom aligned.
            table.values = self.held(matrix.view(np.uint8), np.uint8, (n_rows, 4 * dim))
            return
        table.part_width, n_parts = matrix.width, -(-dim // matrix.width)
        table.values = self.held(matrix.centroids, np.float32, (256, dim))
        table.codes = <const uint8_t *>self.held(matrix.codes, np.uint8, (n_rows, n_parts))
        table.norms = <const float *>self.held(matrix.norms, np.float32, (n_rows,))

    cdef set_outputs(self, matrix, fm_ft_head head, counts):
        n, stride = len(counts), self.outputs.stride
        padded = np.zeros((n, stride), np.float32)
        padded[:, :self.inputs.table.dim] = matrix
        cdef uint64_t[::1] weights = np.tile(counts, 2).astype(np.uint64)
        self.outputs.head, self.outputs.n_labels = head, n
        self.outputs.rows = <const float *>self.held(padded, np.float32, (n, stride))
        cdef uint32_t *children
        if head == FM_FT_TREE and n:
            children = <uint32_t *>self.held(np.zeros((n, 2), np.uint32), np.uint32, (n, 2))
            fm_ft_build_tree(children, &weights[0], n)
            self.outputs.children = children

    cdef _Scratch borrow(self, list texts):
        """Return scratch that holds the texts, to put back unless an error leaves it unclean."""
        cdef _Scratch scratch = self.idle.pop() if self.idle else _Scratch()
        scratch.reader.kernels = active_kernels()
        laid_out(scratch.texts, texts)
        return scratch

    cdef put_back(self, _Scratch scratch):
        if scratch.texts.tokens.size <= KEPT_BYTES:
            self.idle.append(scratch)

    cdef int64_t write_vector(
        self, float *out, _Scratch scratch, size_t i, bint as_word
    ) except -1 nogil:
        cdef const fm_tokens *texts = &scratch.texts.tokens
        cdef const uint8_t *text = texts.text + texts.edges[2 * i]
        cdef size_t size = texts.edges[2 * i + 1] - texts.edges[2 * i]
        cdef int64_t n_rows
        if as_word:
            n_rows = fm_ft_word_vector(out, &scratch.reader, &self.inputs, text, size)
        else:
            n_rows = fm_ft_text_vector(out, &scratch.reader, &self.inputs, text, size)
        if n_rows < 0:
            with gil:
                raise MemoryError
        return n_rows

    def vectors(self, list texts not None, bint as_words):
        """Return the mean of each text's rows, or of each word's."""
        cdef _Scratch scratch = self.borrow(texts)
        cdef size_t i, count = scratch.texts.tokens.count
        cdef float[:, ::1] means = np.empty((count, self.inputs.stride), np.float32)
        with nogil:
            for i in range(count):
                self.write_vector(&means[i, 0], scratch, i, as_words)
        self.put_back(scratch)
        return np.ascontiguousarray(means.base[:, :self.inputs.table.dim])

    cdef int64_t find_labels(self, _Scratch scratch, size_t k, float threshold) except -1:
        """Fill the scratch's answers, and where each text's end. Return how many there are."""
        cdef size_t each = sizeof(fm_ft_answer), count = scratch.texts.tokens.count, i
        cdef float *vector = <float *>reserved(&scratch.vector, self.inputs.stride * sizeof(float))
        cdef void *scores = reserved(&scratch.scores, self.outputs.n_labels * each)
        cdef int64_t *ends = <int64_t *>reserved(&scratch.ends, count * sizeof(int64_t))
        cdef int64_t total = 0, found
        cdef fm_ft_answer *best
        k = min(k, self.outputs.n_labels)
        if not k:
            raise ValueError(f"{self.name} has no label to give")
        with nogil:
            for i in range(count):
                best = <fm_ft_answer *>reserved(&scratch.answers, (total + k + 1) * each) + total
                found = self.write_vector(vector, scratch, i, False) and fm_ft_best_labels(
                    best, scores, scratch.reader.kernels, &self.outputs, vector, k, threshold
                )
                if found < 0:
                    raise ValueError(f"{self.name} is damaged: its weights give nan or infinity")
                total = ends[i] = total + found
        return total

    @cython.boundscheck(True)
    cdef list named(self, _Scratch scratch, Py_ssize_t start, Py_ssize_t end, list names):
        cdef const fm_ft_answer *answers = <const fm_ft_answer *>scratch.answers.data
        return [names[answers[at].label] for at in range(start, end)]

    def predict(self, list texts not None, size_t k, float threshold, list names not None):
        """Return a list of each text's likeliest `names`, and an array of their probabilities."""
        cdef _Scratch scratch = self.borrow(texts)
        cdef int64_t total = self.find_labels(scratch, k, threshold), start = 0, end
        shares = scores_of(<fm_ft_answer *>scratch.answers.data, total, False)
        labels, parts = [], []
        cdef size_t i
        for i in range(scratch.texts.tokens.count):
            end = (<const int64_t *>scratch.ends.data)[i]
            labels.append(self.named(scratch, start, end, names))
            parts.append(shares[start:end])
            start = end
        self.put_back(scratch)
        return labels, parts

    def predict_one(self, text, size_t k, float threshold, list names not None):
        """Return a tuple of the likeliest `names`, and their probabilities in float64."""
        cdef _Scratch scratch = self.borrow([text])
        cdef int64_t total = self.find_labels(scratch, k, threshold)
        shares = scores_of(<fm_ft_answer *>scratch.answers.data, total, True)
        labels = tuple(self.named(scratch, 0, total, names))
        self.put_back(scratch)
        return labels, shares

    def tabulate(
        self, const uint8_t[::1] data not None, const int64_t[::1] starts not None, size_t k, least
    ):
        """Answer the texts ``data[starts[i]:starts[i + 1]]`` with arrays, a row for each text.

        They hold the numbers of the `k` likeliest labels, with -1 for none; their probabilities;
        and, unless `least` is None, every label's probability, with 0 for those below `least`.
        """
        cdef size_t n_labels = self.outputs.n_labels, each = sizeof(fm_ft_answer)
        cdef Py_ssize_t count = starts.shape[0] - 1, i, j
        if not 0 < k <= n_labels:
            raise ValueError(f"{self.name} has no label to give")
        sizes = np.diff(starts, prepend=0, append=data.shape[0])
        if count < 0 or sizes.min() < 0 or sizes[1:count + 1].max(initial=0) > 1 << 30:
            raise ValueError("the texts' bytes and starts do not agree, or one is over 1 GiB")
        cdef bint wants_all = least is not None
        cdef float threshold = least or 0
        cdef int64_t[:, ::1] labels = np.full((count, k), -1, np.int64)
        cdef double[:, ::1] tops = np.zeros((count, k))
        cdef double[:, ::1] table = np.zeros((count, n_labels * wants_all))
        cdef _Scratch scratch = self.borrow([])
        cdef fm_ft_reader *reader = &scratch.reader
        cdef float *vector = <float *>reserved(&scratch.vector, self.inputs.stride * sizeof(float))
        cdef void *scores = reserved(&scratch.scores, n_labels * each)
        cdef fm_ft_answer *best = <fm_ft_answer *>reserved(&scratch.answers, (n_labels + 1) * each)
        cdef int64_t found
        with nogil:
            for i in range(count):
                found = fm_ft_text_vector(
                    vector, reader, &self.inputs, &data[0] + starts[i], starts[i + 1] - starts[i]
                )
                if found < 0:
                    with gil:
                        raise MemoryError
                if found:
                    found = fm_ft_best_labels(
                        best, scores, reader.kernels, &self.outputs, vector, k, 0
                    )
                for j in range(found):
                    labels[i, j], tops[i, j] = best[j].label, best[j].score
                if found > 0 and wants_all:
                    found = fm_ft_best_labels(
                        best, scores, reader.kernels, &self.outputs, vector, n_labels, threshold
                    )
                    for j in range(found):
                        table[i, best[j].label] = best[j].score
                if found < 0:
                    raise ValueError(f"{self.name} is damaged: its weights give nan or infinity")
        if not count or sizes[1:count + 1].max() <= KEPT_BYTES:
            self.put_back(scratch)
        return labels.base, tops.base, table.base
