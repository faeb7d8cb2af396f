"""BERT's tokenizer for ASCII text: cuts at spaces and punctuation, and then into word pieces."""

import string

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from .words cimport FM_MAX_TEXT_BYTES, FM_NO_WORD, WordTable, fm_tokens, fm_words_find


cdef enum:
    OTHER, SPACE, LETTER, PUNCTUATION


@cython.final
cdef class _Vocabulary:
    """Pieces and their numbers."""

    cdef WordTable table
    cdef const int32_t[::1] numbers
    cdef size_t longest

    def __cinit__(self, dict numbers not None):
        self.table, self.numbers = WordTable(), np.fromiter(numbers.values(), np.int32)
        self.table.add(numbers)
        self.longest = max(map(len, numbers), default=0)

    cdef size_t match(self, fm_tokens *text, size_t start, size_t end, int32_t *out) noexcept nogil:
        """Find the longest piece from `start` on. Return its end, or `start` if there is none."""
        cdef uint32_t found = FM_NO_WORD
        text.edges[0], end = start, min(end, start + self.longest)
        while end > start:
            text.edges[1] = end
            fm_words_find(&found, &self.table.table, text)
            if found != FM_NO_WORD:
                out[0] = self.numbers[found]
                break
            end -= 1
        return end


@cython.final
cdef class WordPieces:
    """Knows the pieces that start a word, and those that continue one. Threads may share it.

    A word of over `longest_word` letters, or one that no pieces make up, is `unknown`. A run
    between spaces is left to the caller if it has a `reserved` byte, or any but printable ASCII.
    """

    cdef _Vocabulary first, later
    cdef int32_t unknown
    cdef size_t longest_word
    cdef bint lower
    cdef uint8_t kinds[256]

    def __cinit__(
        self, first, later, int32_t unknown, size_t longest_word, bint lower, bytes reserved
    ):
        self.first, self.later = _Vocabulary(first), _Vocabulary(later)
        self.unknown, self.longest_word, self.lower = unknown, longest_word, lower
        for kind, characters in (
            (LETTER, (string.ascii_letters + string.digits).encode()),
            (PUNCTUATION, string.punctuation.encode()),
            (OTHER, reserved),
            (SPACE, b" \t\n\r"),
        ):
            for byte in characters:
                self.kinds[<uint8_t>byte] = kind

    cdef size_t cut_word(self, fm_tokens *text, size_t at, size_t end, int32_t *out) noexcept nogil:
        """Write a word's pieces, and return how many there are."""
        cdef size_t n = 0, after
        if end - at <= self.longest_word:
            after = self.first.match(text, at, end, out)
            while at < after < end:
                at, n = after, n + 1
                after = self.later.match(text, at, end, out + n)
            if after == end:
                return n + 1
        out[0] = self.unknown
        return 1

    cdef size_t cut_run(self, fm_tokens *text, size_t at, size_t end, int32_t *out) noexcept nogil:
        """Do so for a run of letters and punctuation."""
        cdef size_t n = 0, after
        while at < end:
            after = at + 1
            if self.kinds[text.text[at]] == LETTER:
                while after < end and self.kinds[text.text[after]] == LETTER:
                    after += 1
            n += self.cut_word(text, at, after, out + n)
            at = after
        return n

    def cut(self, list texts not None):
        """Return where each text's pieces start, the pieces, and the runs that are left.

        Among the pieces, -1 stands for each of those runs.
        """
        cdef list encoded = [str.encode(one, "utf-8", "replace") for one in texts]
        cdef bytes given = b" ".join(encoded) + b" "
        cdef bytes data = given.lower() if self.lower else given
        cdef size_t size = len(data), n_texts = len(encoded)
        if size > FM_MAX_TEXT_BYTES:
            raise ValueError(f"the text takes {size:,} bytes, and the limit is 1 GiB")
        cdef int64_t[::1] starts = np.empty(n_texts + 1, np.int64)
        cdef int32_t[::1] pieces = np.empty(size, np.int32)
        cdef uint32_t[::1] left = np.empty(size + 1, np.uint32)  # each run's two edges
        cdef size_t i, end, stop = 0, at = 0, n = 0, n_left = 0
        cdef uint32_t edges[2]
        cdef fm_tokens text  # with one token, the piece that is being tried
        cdef bint is_plain
        text.text, text.size, text.edges, text.count = data, size, &edges[0], 1
        starts[0] = 0
        for i in range(n_texts):
            starts[i + 1] = len(<bytes>encoded[i])
        with nogil:
            for i in range(n_texts):
                stop += starts[i + 1] + 1
                while at < stop:
                    end, is_plain = at, True
                    while self.kinds[text.text[end]] != SPACE:
                        is_plain &= self.kinds[text.text[end]] != OTHER
                        end += 1
                    if is_plain:
                        n += self.cut_run(&text, at, end, &pieces[n])
                    else:
                        pieces[n], left[n_left], left[n_left + 1] = -1, at, end
                        n, n_left = n + 1, n_left + 2
                    at = end + 1
                starts[i + 1] = n
        runs = [given[left[i]:left[i + 1]].decode() for i in range(0, n_left, 2)]
        return np.asarray(starts), np.asarray(pieces)[:n], runs
