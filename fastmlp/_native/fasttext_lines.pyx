"""Reads fastText's labelled lines for training, as csrc/fasttext/lines.h describes."""

import os

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcmp

from .buffers cimport address
from .words cimport fm_word, fm_words, fm_words_free, fm_words_init


cdef extern from "fasttext/lines.h" nogil:
    enum:
        FM_FT_DROPPED, FM_FT_SPARE_ROWS, FM_LONGEST_WORD_NGRAM
    ctypedef struct fm_subword_rule:
        uint32_t min_n, max_n, n_buckets
    ctypedef struct fm_ft_meaning:
        int32_t code, hash
    ctypedef struct fm_ft_encoding:
        const fm_ft_meaning *meanings
        uint32_t n_words, n_terms, word_ngrams, n_rows
        fm_subword_rule subwords
        uint32_t *row_after
        uint32_t *buckets
        bint is_pruned
        const int64_t *term_starts
        const int32_t *term_rows
    ctypedef struct fm_ft_lists:
        int64_t *starts
        int32_t *ids
    int32_t fm_ft_word_hash(const uint8_t *word, size_t size)
    int64_t fm_ft_number_tokens(uint32_t *numbers, fm_words *, const uint8_t *text, size_t size)
    int64_t fm_ft_term_rows(
        int32_t *rows, int64_t *ends, fm_ft_encoding *, const fm_words *, const uint32_t *, size_t n
    )
    size_t fm_ft_encode_line(int32_t *record, fm_ft_encoding *, const uint32_t *tokens, size_t n)
    int fm_ft_measure_records(
        size_t *sizes, const fm_ft_encoding *, const int32_t *records, size_t size
    )
    void fm_ft_unpack_records(
        fm_ft_lists rows, fm_ft_lists labels, const fm_ft_encoding *, const int32_t *, size_t size
    )


cdef int check_below(const uint32_t[::1] numbers, size_t bound) except -1:
    if numbers.shape[0] and np.asarray(numbers).max() >= bound:
        raise ValueError("the numbers are out of range")
    return 0


cdef class Tokens:
    """Distinct tokens, numbered in order of arrival, with counts. For one thread at a time."""

    cdef fm_words table

    def __cinit__(self):
        if fm_words_init(&self.table, int.from_bytes(os.urandom(8), "little")):
            raise MemoryError

    def __dealloc__(self):
        fm_words_free(&self.table)

    def __len__(self):
        return self.table.n_words

    def add(self, bytes text not None):
        """Count the text's tokens, and return their numbers."""
        cdef size_t size = len(text)
        if size > INT32_MAX:
            raise ValueError("the text is too long to add at once")
        cdef uint32_t[::1] numbers = np.empty(size // 2 + 1, np.uint32)
        cdef const uint8_t *data = text
        cdef int64_t count
        with nogil:
            count = fm_ft_number_tokens(&numbers[0], &self.table, data, size)
        if count < 0:
            raise MemoryError
        return numbers.base[:count]

    def counts(self):
        """Return how often each token was added."""
        if not self.table.n_words:
            return np.zeros(0, np.int64)
        return np.array(<int64_t[:self.table.n_words]><int64_t *>self.table.counts.data)

    def begin_with(self, bytes prefix not None):
        """Return whether each token does."""
        cdef uint8_t[::1] found = np.zeros(self.table.n_words, np.uint8)
        cdef size_t k, size, wanted = len(prefix)
        cdef const uint8_t *token
        for k in range(self.table.n_words):
            token = fm_word(&self.table, k, &size)
            found[k] = size >= wanted and not memcmp(token, <const char *>prefix, wanted)
        return found.base.view(bool)

    def spellings(self, const uint32_t[::1] numbers not None):
        """Return the bytes of the listed tokens."""
        check_below(numbers, self.table.n_words)
        cdef size_t k, size
        cdef const char *token
        found = []
        for k in range(<size_t>numbers.shape[0]):
            token = <const char *>fm_word(&self.table, numbers[k], &size)
            found.append(token[:size])
        return found


cdef class Encoder:
    """Makes records of lines, on one thread, and unpacks them, on any.

    `terms` and `labels` are numbers of `tokens`. The first `n_words` terms have rows. `settings`
    are a model's `Arguments`. If buckets are `kept`, only those have rows.
    """

    cdef fm_ft_encoding encoding
    cdef size_t n_tokens
    cdef object meanings, row_after, all_buckets, term_starts, term_rows

    def __cinit__(
        self, Tokens tokens not None, const uint32_t[::1] terms not None, size_t n_words,
        const uint32_t[::1] labels not None, settings, kept=None
    ):
        self.n_tokens, self.encoding.n_terms = tokens.table.n_words, terms.shape[0]
        check_below(terms, self.n_tokens)
        check_below(labels, self.n_tokens)
        n_buckets = settings.bucket
        if n_words > self.encoding.n_terms or n_words + n_buckets > INT32_MAX:
            raise ValueError(f"bucket={n_buckets:,} and the words make too many rows")
        if settings.word_ngrams > FM_LONGEST_WORD_NGRAM:
            raise ValueError("the word n-grams are too long")
        self.encoding.n_words = self.encoding.n_rows = n_words
        self.encoding.word_ngrams = max(settings.word_ngrams, 1) if n_buckets else 1
        self.encoding.subwords = fm_subword_rule(settings.minn, settings.maxn, n_buckets)
        self.set_meanings(tokens, terms, labels)
        self.set_buckets(n_buckets, kept)
        if n_buckets and settings.maxn and self.encoding.n_terms:
            self.set_term_rows(tokens, &terms[0])

    cdef set_meanings(self, Tokens tokens, terms, labels):
        self.meanings = np.full((self.n_tokens, 2), FM_FT_DROPPED, np.int32)
        self.meanings[terms, 0] = np.arange(len(terms))
        self.meanings[labels, 0] = -2 - np.arange(len(labels))
        cdef fm_ft_meaning *meanings = <fm_ft_meaning *>address(
            self.meanings, np.int32, (self.n_tokens, 2), True
        )
        cdef size_t k, size
        cdef const uint8_t *token
        for k in range(self.n_tokens if self.encoding.word_ngrams > 1 else 0):
            token = fm_word(&tokens.table, k, &size)
            meanings[k].hash = fm_ft_word_hash(token, size)
        self.encoding.meanings = meanings

    cdef set_buckets(self, size_t n_buckets, kept):
        # Pages take memory only once they are written.
        self.row_after, self.all_buckets = np.zeros(n_buckets, "u4"), np.zeros(n_buckets, "u4")
        self.encoding.row_after = <uint32_t *>address(self.row_after, "u4", (n_buckets,), True)
        self.encoding.buckets = <uint32_t *>address(self.all_buckets, "u4", (n_buckets,), True)
        if kept is not None:
            self.all_buckets[:len(kept)] = kept
            self.row_after[kept] = self.encoding.n_words + 1 + np.arange(len(kept))
            self.encoding.n_rows += len(kept)
            self.encoding.is_pruned = True

    cdef set_term_rows(self, Tokens tokens, const uint32_t *terms):
        cdef size_t n = self.encoding.n_terms
        cdef int64_t size = fm_ft_term_rows(NULL, NULL, &self.encoding, &tokens.table, terms, n)
        cdef int64_t[::1] starts = np.zeros(n + 1, np.int64)
        cdef int32_t[::1] rows = np.zeros(size + FM_FT_SPARE_ROWS, np.int32)
        with nogil:
            size = fm_ft_term_rows(&rows[0], &starts[1], &self.encoding, &tokens.table, terms, n)
        if size < 0:
            raise MemoryError
        self.term_starts, self.term_rows = starts.base, rows.base
        self.encoding.term_starts, self.encoding.term_rows = &starts[0], &rows[0]

    def buckets(self):
        """Return the bucket of each row after the words', so far."""
        return self.all_buckets[:self.encoding.n_rows - self.encoding.n_words].astype(np.int32)

    def encode(self, const uint32_t[::1] tokens not None, starts, stops):
        """Return the records of the lines ``tokens[start:stop]``, and where each begins and ends.

        A line with no label has an empty record.
        """
        check_below(tokens, self.n_tokens)
        cdef const int64_t[::1] first = starts, lengths = stops - starts
        cdef size_t k, n = first.shape[0]
        if not n or starts.min() < 0 or (stops <= starts).any() or stops.max() > len(tokens):
            raise ValueError("the lines are not among the tokens")
        if np.max(lengths) * self.encoding.word_ngrams > INT32_MAX:
            raise ValueError(f"a line has {np.max(lengths):,} words, which is too many")
        room = 2 * n + int(np.sum(lengths)) * self.encoding.word_ngrams
        cdef int32_t[::1] records = np.empty(room, np.int32)
        cdef int64_t[::1] edges = np.zeros(n + 1, np.int64)
        with nogil:
            for k in range(n):
                edges[k + 1] = edges[k] + fm_ft_encode_line(
                    &records[edges[k]], &self.encoding, &tokens[first[k]], lengths[k]
                )
        return records.base[:edges[n]], edges.base

    def unpack(self, const int32_t[::1] records not None):
        """Return the starts and ids of the records' rows, and those of their labels."""
        cdef size_t sizes[3]
        cdef size_t size = records.shape[0]
        cdef int broken
        with nogil:
            broken = not size or fm_ft_measure_records(sizes, &self.encoding, &records[0], size)
        if broken:
            raise ValueError("these are not records")
        cdef int64_t[:, ::1] starts = np.zeros((2, sizes[0] + 1), np.int64)
        cdef int32_t[::1] rows = np.empty(sizes[1] + FM_FT_SPARE_ROWS, np.int32)
        cdef int32_t[::1] labels = np.empty(sizes[2] + 1, np.int32)
        with nogil:
            fm_ft_unpack_records(
                fm_ft_lists(&starts[0, 0], &rows[0]), fm_ft_lists(&starts[1, 0], &labels[0]),
                &self.encoding, &records[0], size
            )
        return (starts.base[0], rows.base[:sizes[1]]), (starts.base[1], labels.base[:sizes[2]])
