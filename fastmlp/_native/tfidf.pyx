"""Drives the counting and weighting of terms."""

import numpy as np

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from .words cimport (
    FM_SPLIT_REGEX,
    FM_SPLIT_SPACES,
    FM_SPLIT_WORDS,
    FM_KEEP_ACCENTS,
    FM_STRIP_MARKS,
    FM_STRIP_TO_ASCII,
    TokenList,
    WordTable,
    copy_to_array,
    fm_buffer,
    fm_release,
    fm_reserve,
    fm_tokenizer,
    fm_tokenizer_free,
    fm_tokens,
    fm_words,
)


cdef extern from "tfidf/counter.h" nogil:
    int fm_normalize(fm_tokenizer *tokenizer, const uint8_t **text, size_t *size)
    int fm_tokenize(fm_tokens *tokens, fm_tokenizer *tokenizer, const uint8_t *text, size_t size)
    void fm_drop_short_tokens(fm_tokens *tokens)

    ctypedef enum fm_grams:
        FM_WORD_GRAMS
        FM_CHAR_GRAMS
        FM_CHAR_GRAMS_IN_WORDS
    ctypedef struct fm_analyzer:
        fm_grams grams
        size_t min_n, max_n
        const fm_words *stop_words
        fm_tokenizer tokenizer

    ctypedef struct fm_entry:
        uint32_t term
    ctypedef struct fm_rows:
        fm_buffer entries, ends
        size_t n_entries, n_rows
    ctypedef struct fm_weighting:
        const double *idf
        bint binary, sublinear
        int norm
        bint single
    int fm_rows_to_columns(fm_rows *rows, const uint32_t *columns, size_t n_ids)
    int fm_rows_weigh(int32_t *columns, void *values, const fm_rows *, const fm_weighting *)
    void fm_weigh_counts(
        void *values, const int32_t *, const int64_t *, size_t, double *, const fm_weighting *
    )
    void fm_rows_free(fm_rows *rows)

    ctypedef struct fm_term_tally:
        uint64_t documents
    ctypedef struct fm_counter:
        fm_analyzer analyzer
        fm_words *terms
        bint learning
        fm_buffer tallies
        size_t n_tallies
    int fm_count_documents(fm_rows *, fm_counter *, const fm_tokens *, const size_t *, size_t)
    void fm_counter_free(fm_counter *counter)


GRAMS = {"word": FM_WORD_GRAMS, "char": FM_CHAR_GRAMS, "char_wb": FM_CHAR_GRAMS_IN_WORDS}
ACCENTS = {None: FM_KEEP_ACCENTS, "unicode": FM_STRIP_MARKS, "ascii": FM_STRIP_TO_ASCII}
NORMS = {None: 0, "l1": 1, "l2": 2}


cdef class Splitter:
    """The compiled tokenizer, for Python code that wants a step of it."""

    cdef fm_tokenizer tokenizer

    def __dealloc__(self):
        fm_tokenizer_free(&self.tokenizer)

    def compose(self, text):
        """Return the text in normalisation form C."""
        cdef bytes encoded = str.encode(text, "utf-8", "surrogatepass")
        cdef const uint8_t *data = encoded
        cdef size_t size = len(encoded)
        self.tokenizer.compose = True
        if fm_normalize(&self.tokenizer, &data, &size):
            raise MemoryError
        return PyUnicode_DecodeUTF8(<const char *>data, size, "surrogatepass")

    def split(self, text):
        """Return the words of two or more characters."""
        cdef bytes encoded = str.encode(text, "utf-8", "surrogatepass")
        cdef fm_tokens words
        self.tokenizer.compose, self.tokenizer.rule = False, FM_SPLIT_WORDS
        if fm_tokenize(&words, &self.tokenizer, encoded, len(encoded)):
            raise MemoryError
        fm_drop_short_tokens(&words)
        return [
            encoded[words.edges[2 * i]:words.edges[2 * i + 1]].decode() for i in range(words.count)
        ]


cdef class Documents:
    """A batch of documents, copied out of Python's reach. It can be counted once."""

    cdef TokenList items
    cdef fm_buffer token_ends
    cdef bint tokenized
    cdef size_t count

    def __cinit__(self, bint tokenized):
        self.items, self.tokenized = TokenList(), tokenized

    def __dealloc__(self):
        fm_release(&self.token_ends)

    def __len__(self):
        return self.count

    def fill(self, documents, prepare, bint always_prepare, size_t size):
        """Take documents from an iterator until they hold `size` bytes, or it ends.

        `prepare` makes a document a str, or its tokens if the batch is `tokenized`.
        """
        cdef size_t *ends
        for document in documents:
            if always_prepare or not isinstance(document, str):
                document = prepare(document)
            if self.tokenized:
                self.items.extend(document)
                ends = <size_t *>fm_reserve(&self.token_ends, (self.count + 1) * sizeof(size_t))
                if not ends:
                    raise MemoryError
                ends[self.count] = self.items.tokens.count
            elif isinstance(document, str):
                self.items.append_text(document)
            else:
                raise TypeError(f"the preprocessor returned {type(document).__name__}, not str")
            self.count += 1
            if self.items.tokens.size + 8 * (self.count + self.items.tokens.count) >= size:
                return


cdef class Rows:
    """The term counts of a batch of documents. Used by one thread at a time."""

    cdef fm_rows rows
    cdef Py_ssize_t n_columns  # -1 while the terms are still ids

    def __cinit__(self):
        self.n_columns = -1

    def __dealloc__(self):
        fm_rows_free(&self.rows)

    def __len__(self):
        return self.rows.n_rows

    @property
    def n_entries(self):
        return self.rows.n_entries

    def ends(self):
        """Return where each row's entries end."""
        return copy_to_array(self.rows.ends.data, self.rows.n_rows, np.int64)

    def to_columns(self, ColumnMap columns not None):
        """Turn ids into columns, in order and once each in a row."""
        cdef int failed
        with nogil:
            failed = fm_rows_to_columns(&self.rows, &columns.columns[0], columns.columns.shape[0])
        if failed:
            raise MemoryError
        self.n_columns = columns.n_columns

    def add_frequencies(self, int64_t[::1] frequencies not None):
        """Add one to a column's frequency for each row that holds it."""
        cdef const fm_entry *entries = <const fm_entry *>self.rows.entries.data
        cdef size_t i
        if frequencies.shape[0] != self.n_columns:
            raise ValueError("the frequencies do not fit the columns")
        for i in range(self.rows.n_entries):
            frequencies[entries[i].term] += 1

    def weigh(
        self,
        int32_t[::1] columns not None,
        values,
        const double[::1] idf,
        bint binary,
        bint sublinear,
        norm,
    ):
        """Write the columns and their TF-IDF values, and free the counts."""
        cdef uint8_t[::1] raw = values.view(np.uint8)
        cdef const double *weights = NULL
        if idf is not None:
            weights = &idf[0]
        cdef fm_weighting weighting = fm_weighting(
            weights, binary, sublinear, NORMS[norm], values.itemsize == 4
        )
        cdef int failed
        if values.dtype.char not in "fd" or not len(columns) == values.size == self.n_entries:
            raise ValueError("the output does not fit the rows")
        if self.n_columns < 0 or (idf is not None and idf.shape[0] != self.n_columns):
            raise ValueError("idf_ does not have a weight for each term")
        with nogil:
            failed = fm_rows_weigh(&columns[0], &raw[0], &self.rows, &weighting)
            fm_rows_free(&self.rows)
        if failed:
            raise MemoryError


def weigh_counts(
    const int64_t[::1] starts not None,
    const int32_t[::1] columns not None,
    values,
    const double[::1] idf,
    bint sublinear,
    norm,
):
    """Replace the counts in some rows of a CSR matrix by their TF-IDF values."""
    cdef uint8_t[::1] raw = values.view(np.uint8)
    cdef Py_ssize_t n_rows = starts.shape[0] - 1
    sizes = np.diff(starts)
    if values.dtype.char not in "fd" or len(columns) != values.size or n_rows < 0:
        raise ValueError("the matrix's indices and data do not agree")
    if starts[0] < 0 or starts[n_rows] > len(columns) or sizes.min(initial=0) < 0:
        raise ValueError("the matrix's indptr decreases, or runs past its data")
    cdef fm_weighting weighting = fm_weighting(
        NULL, False, sublinear, NORMS[norm], values.itemsize == 4
    )
    if idf is not None:
        weighting.idf, own = &idf[0], np.asarray(columns)[starts[0]:starts[n_rows]]
        if len(own) and own.view(np.uint32).max() >= idf.shape[0]:
            raise ValueError("the matrix has a column that idf_ has no weight for")
    cdef double[::1] scratch = np.empty(sizes.max(initial=1))
    with nogil:
        fm_weigh_counts(&raw[0], &columns[0], &starts[0], n_rows, &scratch[0], &weighting)


cdef class ColumnMap:
    """The column of each id in a word table, or NO_WORD."""

    cdef uint32_t[::1] columns
    cdef Py_ssize_t n_columns

    def __cinit__(self, columns, Py_ssize_t n_columns):
        own = np.array(columns, np.uint32)
        if not 0 < n_columns < 1 << 31 or (own + np.uint32(1)).max(initial=0) > n_columns:
            raise ValueError("a column is out of range")
        self.columns, self.n_columns = own, n_columns


cdef class Counter:
    """Counts terms: in its own growing table, or in a given one that it only reads.

    Used by one thread at a time.
    """

    cdef readonly WordTable terms
    cdef WordTable stop_words
    cdef fm_counter counter

    def __cinit__(
        self,
        WordTable terms,
        *,
        str grams,
        size_t min_n,
        size_t max_n,
        WordTable stop_words,
        bint lower,
        accents,
        bint compose,
        bint whole_words,
    ):
        if not min_n:
            raise ValueError("an n-gram has at least one unit")
        cdef fm_analyzer *analyzer = &self.counter.analyzer
        self.terms, self.stop_words = WordTable() if terms is None else terms, stop_words
        self.counter.terms, self.counter.learning = &self.terms.table, terms is None
        analyzer.grams, analyzer.min_n, analyzer.max_n = GRAMS[grams], min_n, max_n
        analyzer.stop_words = NULL if stop_words is None else &stop_words.table
        analyzer.tokenizer.lower, analyzer.tokenizer.compose = lower, compose
        analyzer.tokenizer.accents = ACCENTS[accents]
        if grams == "word":
            analyzer.tokenizer.rule = FM_SPLIT_WORDS if whole_words else FM_SPLIT_REGEX
        else:
            analyzer.tokenizer.rule = FM_SPLIT_SPACES

    def __dealloc__(self):
        fm_counter_free(&self.counter)

    def count(self, Documents documents not None):
        """Return the documents' rows."""
        cdef Rows rows = Rows()
        cdef size_t count = documents.count
        cdef int failed
        documents.count = 0
        with nogil:
            failed = fm_count_documents(
                &rows.rows, &self.counter, &documents.items.tokens,
                <const size_t *>documents.token_ends.data, count,
            )
        if failed:
            raise MemoryError
        return rows

    def frequencies(self):
        """Return how many documents held each term."""
        cdef const fm_term_tally *tallies = <const fm_term_tally *>self.counter.tallies.data
        cdef int64_t[::1] frequencies = np.empty(self.counter.n_tallies, np.int64)
        cdef size_t i
        for i in range(self.counter.n_tallies):
            frequencies[i] = tallies[i].documents
        return np.asarray(frequencies)
