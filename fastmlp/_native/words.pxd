from libc.stdint cimport uint8_t, uint32_t, uint64_t


cdef extern from "text/words.h" nogil:
    ctypedef struct fm_buffer:
        void *data
        size_t capacity
    void *fm_reserve(fm_buffer *buffer, size_t size)
    void fm_release(fm_buffer *buffer)

    ctypedef struct fm_tokens:
        const uint8_t *text
        size_t size
        uint32_t *edges
        size_t count
    ctypedef enum fm_split_rule:
        FM_SPLIT_SPACES
        FM_SPLIT_WORDS
        FM_SPLIT_JOINED
        FM_SPLIT_REGEX
    ctypedef enum fm_accents:
        FM_KEEP_ACCENTS
        FM_STRIP_MARKS
        FM_STRIP_TO_ASCII
    ctypedef struct fm_tokenizer:
        fm_split_rule rule
        bint lower
        fm_accents accents
        bint compose
    size_t FM_MAX_TEXT_BYTES
    void fm_tokenizer_free(fm_tokenizer *tokenizer)

    ctypedef struct fm_words:
        size_t n_words
        fm_buffer bytes, offsets, counts
    uint32_t FM_NO_WORD
    int fm_words_init(fm_words *words, uint64_t seed)
    void fm_words_free(fm_words *words)
    int fm_words_add(uint32_t *ids, fm_words *words, const fm_tokens *tokens)
    void fm_words_find(uint32_t *ids, const fm_words *words, const fm_tokens *tokens)
    int fm_words_merge(
        uint32_t *ids, fm_words *words, const fm_words *other, const uint32_t *chosen, size_t count
    )
    int fm_words_sort(uint32_t *ids, size_t count, const fm_words *words)
    const uint8_t *fm_word(const fm_words *words, size_t id, size_t *length)


cdef class TokenList:
    cdef fm_buffer text, edges
    cdef fm_tokens tokens
    cdef int append(self, const void *word, size_t length) except -1
    cdef int append_text(self, text) except -1
    cdef int extend(self, keys) except -1


cdef class WordTable:
    cdef fm_words table
    cdef int check_ids(self, const uint32_t[::1] ids) except -1


cdef object copy_to_array(const void *data, size_t count, dtype)
