"""The word table, and the encoder that turns text or tokens into its ids."""

import operator
import os

import numpy as np

from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memcpy


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)


cdef extern from "text/ids.h" nogil:
    ctypedef struct fm_ids:
        fm_buffer buffer
        size_t count
    uint32_t FM_SENTENCE_END
    enum:
        FM_INTEGER_TAG
        FM_INTEGER_BYTES
    void fm_integer_word(uint8_t *word, int64_t value)
    int fm_encode_integers(fm_ids *, fm_words *, const int64_t *values, size_t count, bint ends)
    int fm_encode_tokens(fm_ids *ids, fm_words *words, const fm_tokens *tokens, bint ends)
    int fm_encode_lines(
        fm_ids *ids, fm_words *words, fm_tokenizer *tokenizer, const uint8_t *text, size_t size
    )


SENTENCE_END = FM_SENTENCE_END
NO_WORD = FM_NO_WORD

cdef uint64_t SIGN_BIT = 1ULL << 63


cdef object copy_to_array(const void *data, size_t count, dtype):
    array = np.empty(count, dtype)
    cdef uint8_t[::1] raw = array.view(np.uint8)
    if count:
        memcpy(&raw[0], data, raw.shape[0])
    return array


cdef str _conversion(token):
    """Return how to turn a token of another type into one that can be stored."""
    if isinstance(token, bytes):
        return "decode each one with token.decode()"
    if isinstance(token, tuple):
        return "join each one into a str, as in '_'.join(map(str, token))"
    if isinstance(token, float):
        return "drop missing values, and convert the rest with int(token) or str(token)"
    return "convert each one with str(token)"


cdef class TokenList:
    """Python keys laid out as the tokenizer's output is."""

    def __dealloc__(self):
        fm_release(&self.text)
        fm_release(&self.edges)

    cdef int append(self, const void *word, size_t length) except -1:
        cdef size_t at = self.tokens.size, count = self.tokens.count
        if at + length > FM_MAX_TEXT_BYTES:
            raise ValueError("it takes more than 1 GiB")
        cdef uint8_t *text = <uint8_t *>fm_reserve(&self.text, at + length)
        cdef uint32_t *edges = <uint32_t *>fm_reserve(&self.edges, (count + 1) * 8)
        if not text or not edges:
            raise MemoryError
        memcpy(text + at, word, length)
        edges[2 * count] = <uint32_t>at
        edges[2 * count + 1] = <uint32_t>(at + length)
        self.tokens = fm_tokens(text, at + length, edges, count + 1)
        return 0

    cdef int append_text(self, text) except -1:
        cdef Py_ssize_t length
        cdef const char *data
        if PyUnicode_IS_ASCII(text):
            data = PyUnicode_AsUTF8AndSize(text, &length)
            return self.append(data, length)
        # The call above would leave a UTF-8 copy inside the caller's string for good.
        cdef bytes encoded = str.encode(text, "utf-8", "surrogatepass")
        return self.append(<const char *>encoded, len(encoded))

    cdef int extend(self, keys) except -1:
        cdef uint8_t tagged[FM_INTEGER_BYTES]
        cdef int64_t value
        for key in keys:
            if isinstance(key, str):
                self.append_text(key)
                continue
            try:
                value = operator.index(key)
            except (TypeError, OverflowError):
                raise TypeError(
                    f"a token must be a str or a 64-bit integer, not the {type(key).__name__} "
                    f"{key!r:.40}; {_conversion(key)}"
                ) from None
            fm_integer_word(tagged, value)
            self.append(tagged, FM_INTEGER_BYTES)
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

    @property
    def nbytes(self):
        """About how much memory the table takes."""
        return 56 * self.table.n_words + (<uint64_t *>self.table.offsets.data)[self.table.n_words]

    def to_arrays(self, const uint32_t[::1] ids=None):
        """Return the words' bytes, the offset of each and of their end, and their counts."""
        offsets = copy_to_array(self.table.offsets.data, self.table.n_words + 1, np.int64)
        if ids is None:
            text = copy_to_array(self.table.bytes.data, offsets[self.table.n_words], np.uint8)
            return text, offsets, self.counts()
        self.check_ids(ids)
        cdef int64_t[::1] starts = np.append(0, np.cumsum(np.diff(offsets)[ids]))
        cdef uint8_t[::1] gathered = np.empty(starts[ids.shape[0]] + 1, np.uint8)
        cdef const uint8_t *word
        cdef size_t length
        cdef Py_ssize_t i
        for i in range(ids.shape[0]):
            word = fm_word(&self.table, ids[i], &length)
            memcpy(&gathered[starts[i]], word, length)
        return np.asarray(gathered)[:starts[ids.shape[0]]], np.asarray(starts), self.counts()[ids]

    def hashes(self):
        """Return a 16-bit hash of each word that is the same in every table and process."""
        cdef uint16_t[::1] hashes = np.empty(self.table.n_words, np.uint16)
        cdef const uint8_t *word
        cdef size_t length, i, k
        cdef uint64_t mixed
        for i in range(self.table.n_words):
            word = fm_word(&self.table, i, &length)
            mixed = length
            for k in range(length):
                mixed = (mixed ^ mixed >> 32 ^ word[k]) * 0x9E3779B97F4A7C15ULL
            hashes[i] = mixed >> 48
        return np.asarray(hashes)

    def find_arrays(self, const uint8_t[::1] text not None, const int64_t[::1] offsets not None):
        """Return the id of each word that `to_arrays` gave, or NO_WORD."""
        if not 0 <= np.min(offsets) <= np.max(offsets) <= text.shape[0] < 1LL << 32:
            raise ValueError("the words' bytes and offsets do not agree")
        if np.any(np.diff(offsets) < 0):
            raise ValueError("the words' offsets fall")
        cdef uint32_t[::1] edges = np.repeat(np.asarray(offsets).astype(np.uint32), 2)
        cdef uint32_t[::1] ids = np.empty(offsets.shape[0] - 1, np.uint32)
        cdef fm_tokens tokens = fm_tokens(&text[0], text.shape[0], &edges[1], ids.shape[0])
        with nogil:
            fm_words_find(&ids[0], &self.table, &tokens)
        return np.asarray(ids)

    def add_arrays(
        self,
        const uint8_t[::1] text not None,
        const int64_t[::1] offsets not None,
        const int64_t[::1] counts not None,
    ):
        """Add the words and counts that `to_arrays` gave. Return their ids."""
        cdef size_t n = counts.shape[0]
        lengths = np.diff(offsets)
        if not (
            <size_t>offsets.shape[0] == n + 1 and offsets[0] == 0 and offsets[n] == text.shape[0]
            and np.min(offsets) == 0 and np.min(counts, initial=0) >= 0
            and 0 <= lengths.min(initial=0) <= lengths.max(initial=0) <= FM_MAX_TEXT_BYTES
        ):
            raise ValueError("the words' bytes, offsets and counts do not agree")
        cdef fm_words other
        other.n_words = n
        other.bytes.data, other.offsets.data = <void *>&text[0], <void *>&offsets[0]
        other.counts.data = <void *>&counts[0]
        cdef uint32_t[::1] ids = np.empty(n, np.uint32), everyone = np.arange(n, dtype=np.uint32)
        if n and fm_words_merge(&ids[0], &self.table, &other, &everyone[0], n):
            raise MemoryError
        return np.asarray(ids)

    def count_of(self, key):
        """Return how often one key was added."""
        cdef uint32_t found = self.find([key])[0]
        return 0 if found == FM_NO_WORD else (<uint64_t *>self.table.counts.data)[found]

    def keys(self, const uint32_t[::1] ids not None):
        """Return the str or int that each id stands for."""
        cdef size_t length
        cdef const uint8_t *word
        cdef uint64_t bits
        cdef Py_ssize_t i, k
        self.check_ids(ids)
        keys = []
        for i in range(ids.shape[0]):
            word = fm_word(&self.table, ids[i], &length)
            if length == FM_INTEGER_BYTES and word[0] == FM_INTEGER_TAG:
                bits = 0
                for k in range(1, FM_INTEGER_BYTES):
                    bits = bits << 8 | word[k]
                keys.append(<long long>(bits ^ SIGN_BIT))
            else:
                keys.append(PyUnicode_DecodeUTF8(<const char *>word, length, "surrogatepass"))
        return keys

    def find(self, keys):
        """Return the id of each key, or NO_WORD."""
        cdef TokenList tokens = TokenList()
        tokens.extend(keys)
        ids = np.empty(tokens.tokens.count, np.uint32)
        cdef uint32_t[::1] out = ids
        if tokens.tokens.count:
            fm_words_find(&out[0], &self.table, &tokens.tokens)
        return ids

    def add(self, keys):
        """Add and count keys. Return their ids."""
        cdef TokenList tokens = TokenList()
        tokens.extend(keys)
        ids = np.empty(tokens.tokens.count, np.uint32)
        cdef uint32_t[::1] out = ids
        if tokens.tokens.count and fm_words_add(&out[0], &self.table, &tokens.tokens):
            raise MemoryError
        return ids

    def merge(self, WordTable other not None, const uint32_t[::1] chosen not None):
        """Add the chosen words of another table with their counts. Return their ids here."""
        if other is self:
            raise ValueError("a table cannot be merged with itself")
        other.check_ids(chosen)
        ids = np.empty(len(chosen), np.uint32)
        cdef uint32_t[::1] out = ids
        if len(ids) and fm_words_merge(&out[0], &self.table, &other.table, &chosen[0], len(ids)):
            raise MemoryError
        return ids

    def sort(self, uint32_t[::1] ids not None):
        """Put ids in the order of their keys, in place."""
        cdef int failed
        self.check_ids(ids)
        with nogil:
            failed = ids.shape[0] and fm_words_sort(&ids[0], ids.shape[0], &self.table)
        if failed:
            raise MemoryError

    def prefixes(self, const uint32_t[::1] ids not None):
        """Return each word's first two bytes as a number that sorts as they do."""
        cdef uint32_t[::1] prefixes = np.empty(ids.shape[0], np.uint32)
        cdef const uint8_t *word
        cdef size_t length
        cdef Py_ssize_t i
        self.check_ids(ids)
        for i in range(ids.shape[0]):
            word = fm_word(&self.table, ids[i], &length)
            prefixes[i] = (word[0] << 8 if length else 0) | (word[1] if length > 1 else 0)
        return np.asarray(prefixes)

    cdef int check_ids(self, const uint32_t[::1] ids) except -1:
        if len(ids) and np.max(ids) >= self.table.n_words:
            raise IndexError(f"no word has the id {np.max(ids)}")
        return 0


cdef class Sentences:
    """A batch of sentences, each raw text or tokens, copied out of Python's reach."""

    cdef TokenList items
    cdef fm_buffer ends  # for each sentence, twice the items so far, plus one if it is raw text
    cdef size_t count

    def __cinit__(self):
        self.items = TokenList()

    def __dealloc__(self):
        fm_release(&self.ends)

    def add(self, sentence):
        """Add UTF-8 text in which each line feed ends a sentence, or str and int tokens.

        Return about how many bytes the batch then holds.
        """
        cdef bint is_text = type(sentence) is bytes
        if is_text:
            self.items.append(<const char *>sentence, len(sentence))
        else:
            self.items.extend(sentence)
        cdef size_t *ends = <size_t *>fm_reserve(&self.ends, (self.count + 1) * sizeof(size_t))
        if not ends:
            raise MemoryError
        ends[self.count] = 2 * self.items.tokens.count + is_text
        self.count += 1
        return self.items.tokens.size + self.items.tokens.count + self.count


cdef class Encoder:
    """Counts words in its own table and gathers their ids. Used by one thread at a time."""

    cdef readonly WordTable words
    cdef fm_tokenizer tokenizer
    cdef fm_ids ids

    def __cinit__(self, bint tokenize, bint keep_joiners=True):
        self.words = WordTable()
        self.tokenizer.rule = FM_SPLIT_SPACES
        if tokenize:
            self.tokenizer.rule = FM_SPLIT_JOINED if keep_joiners else FM_SPLIT_WORDS
        self.tokenizer.lower = self.tokenizer.compose = tokenize

    def __dealloc__(self):
        fm_tokenizer_free(&self.tokenizer)
        fm_release(&self.ids.buffer)

    def add_lines(self, bytes text not None):
        """Encode UTF-8 text in which each line feed ends a sentence."""
        cdef const uint8_t *data = text
        cdef size_t size = len(text)
        cdef int failed
        with nogil:
            failed = fm_encode_lines(&self.ids, &self.words.table, &self.tokenizer, data, size)
        if failed:
            raise MemoryError

    def add_sentences(self, Sentences batch not None):
        """Encode a batch, which must not grow meanwhile."""
        cdef const size_t *ends = <const size_t *>batch.ends.data
        cdef fm_tokens part = batch.items.tokens
        cdef size_t i, done = 0
        cdef int failed = 0
        with nogil:
            for i in range(batch.count):
                part.edges, part.count = batch.items.tokens.edges + 2 * done, ends[i] // 2 - done
                done += part.count
                if ends[i] % 2:
                    failed |= fm_encode_lines(
                        &self.ids, &self.words.table, &self.tokenizer,
                        part.text + part.edges[0], part.edges[1] - part.edges[0],
                    )
                else:
                    failed |= fm_encode_tokens(&self.ids, &self.words.table, &part, True)
        if failed:
            raise MemoryError

    def add_integers(self, const int64_t[::1] values not None, const int64_t[::1] ends not None):
        """Encode integers, ending a sentence before each of the positions in `ends`."""
        cdef Py_ssize_t k, at = 0, stop, n_ends = ends.shape[0]
        cdef int failed = 0
        if np.any(np.diff(ends, prepend=0, append=len(values)) < 0):
            raise ValueError("the ends must rise, and lie among the values")
        with nogil:
            for k in range(n_ends + 1):
                stop = ends[k] if k < n_ends else values.shape[0]
                failed |= fm_encode_integers(
                    &self.ids, &self.words.table, &values[at], stop - at, k < n_ends
                )
                at = stop
        if failed:
            raise MemoryError

    def take(self):
        """Return the ids gathered so far, and forget them."""
        ids = copy_to_array(self.ids.buffer.data, self.ids.count, np.uint32)
        self.ids.count = 0
        return ids
