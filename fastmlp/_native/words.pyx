"""The word table, and the encoder that turns text or tokens into its ids."""

import operator
import os

import numpy as np

from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.string cimport memcpy


cdef extern from "text/ids.h" nogil:
    ctypedef struct fm_ids:
        fm_buffer buffer
        size_t count
    uint32_t FM_SENTENCE_END
    int fm_encode_tokens(fm_ids *ids, fm_words *words, const fm_tokens *tokens, bint ends)
    int fm_encode_lines(
        fm_ids *ids, fm_words *words, fm_tokenizer *tokenizer, const uint8_t *text, size_t size
    )


SENTENCE_END = FM_SENTENCE_END
NO_WORD = FM_NO_WORD

# An integer key is stored as this byte, which UTF-8 never uses, and then its eight bytes.
cdef uint8_t INTEGER_TAG = 0xFF


cdef object copy_to_array(const void *data, size_t count, dtype):
    array = np.empty(count, dtype)
    cdef uint8_t[::1] raw = array.view(np.uint8)
    if count:
        memcpy(&raw[0], data, raw.shape[0])
    return array


cdef class TokenList:
    """Python keys laid out as the tokenizer's output is."""

    def __dealloc__(self):
        fm_release(&self.text)
        fm_release(&self.edges)

    cdef int append(self, const void *word, size_t length) except -1:
        cdef size_t at = self.tokens.size, count = self.tokens.count
        if at + length > FM_MAX_TEXT_BYTES:
            raise ValueError("its tokens take more than 1 GiB")
        cdef uint8_t *text = <uint8_t *>fm_reserve(&self.text, at + length)
        cdef uint32_t *edges = <uint32_t *>fm_reserve(&self.edges, (count + 1) * 8)
        if not text or not edges:
            raise MemoryError
        memcpy(text + at, word, length)
        edges[2 * count] = <uint32_t>at
        edges[2 * count + 1] = <uint32_t>(at + length)
        self.tokens = fm_tokens(text, at + length, edges, count + 1)
        return 0

    cdef int append_integer(self, long long value) except -1:
        cdef uint8_t tagged[9]
        tagged[0] = INTEGER_TAG
        memcpy(&tagged[1], &value, 8)
        return self.append(tagged, 9)

    cdef int fill(self, keys) except -1:
        cdef Py_ssize_t length
        cdef const char *word
        self.tokens.size = self.tokens.count = 0
        for key in keys:
            if isinstance(key, str):
                word = PyUnicode_AsUTF8AndSize(key, &length)
                self.append(word, length)
                continue
            try:
                self.append_integer(operator.index(key))
            except (TypeError, OverflowError):
                raise TypeError(
                    f"a token must be a str or a 64-bit integer, not the {type(key).__name__} "
                    f"{key!r:.40}"
                ) from None
        return 0


cdef class WordTable:
    """Distinct words, numbered in order of arrival. Changed by one thread at a time."""

    def __cinit__(self):
        if fm_words_init(&self.table, int.from_bytes(os.urandom(8), "little")):
            raise MemoryError

    def __dealloc__(self):
        fm_words_free(&self.table)

    def __len__(self):
        return self.table.n_words

    def counts(self):
        """Return how often each word was added."""
        return copy_to_array(self.table.counts.data, self.table.n_words, np.int64)

    def keys(self, const uint32_t[::1] ids):
        """Return the str or int that each id stands for."""
        cdef size_t length
        cdef const uint8_t *word
        cdef long long value
        cdef Py_ssize_t i
        keys = []
        for i in range(ids.shape[0]):
            if ids[i] >= self.table.n_words:
                raise IndexError(f"no word has the id {ids[i]}")
            word = fm_word(&self.table, ids[i], &length)
            if length == 9 and word[0] == INTEGER_TAG:
                memcpy(&value, word + 1, 8)
                keys.append(value)
            else:
                keys.append(PyUnicode_DecodeUTF8(<const char *>word, length, "surrogatepass"))
        return keys

    def find(self, keys):
        """Return the id of each key, or NO_WORD."""
        cdef TokenList tokens = TokenList()
        tokens.fill(keys)
        ids = np.empty(tokens.tokens.count, np.uint32)
        cdef uint32_t[::1] out = ids
        if tokens.tokens.count:
            fm_words_find(&out[0], &self.table, &tokens.tokens)
        return ids

    def merge(self, WordTable other not None, size_t begin, size_t end):
        """Add another table's words begin..end-1 with their counts. Return their ids here."""
        if other is self or not begin <= end <= other.table.n_words:
            raise ValueError("the range is not in the other table")
        ids = np.empty(end - begin, np.uint32)
        cdef uint32_t[::1] out = ids
        if begin < end and fm_words_merge(&out[0], &self.table, &other.table, begin, end):
            raise MemoryError
        return ids


cdef class Encoder:
    """Counts words in its own table and gathers their ids. Used by one thread at a time."""

    cdef readonly WordTable words
    cdef fm_tokenizer tokenizer
    cdef TokenList tokens
    cdef fm_ids ids

    def __cinit__(self, bint tokenize):
        self.words = WordTable()
        self.tokens = TokenList()
        self.tokenizer.rule = FM_SPLIT_WORDS if tokenize else FM_SPLIT_SPACES
        self.tokenizer.lower = self.tokenizer.compose = tokenize

    def __dealloc__(self):
        fm_tokenizer_free(&self.tokenizer)
        fm_release(&self.ids.buffer)

    def __len__(self):
        return self.ids.count

    def add_lines(self, bytes text not None):
        """Encode UTF-8 text in which each line feed ends a sentence."""
        cdef const uint8_t *data = text
        cdef size_t size = len(text)
        cdef int failed
        with nogil:
            failed = fm_encode_lines(&self.ids, &self.words.table, &self.tokenizer, data, size)
        if failed:
            raise MemoryError

    def add_sentence(self, keys):
        """Encode one sentence of str or int tokens."""
        self.tokens.fill(keys)
        if fm_encode_tokens(&self.ids, &self.words.table, &self.tokens.tokens, True):
            raise MemoryError

    def take(self):
        """Return the ids gathered so far, and forget them."""
        ids = copy_to_array(self.ids.buffer.data, self.ids.count, np.uint32)
        self.ids.count = 0
        return ids
