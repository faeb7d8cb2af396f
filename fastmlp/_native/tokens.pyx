"""Where a text's words are, and keys for a token's word, shapes and affixes.

Saved models depend on these rules, so they never change.
"""

import unicodedata

import numpy as np

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "Python.h":
    bint Py_UNICODE_ISSPACE(uint32_t)
    bint Py_UNICODE_ISALNUM(uint32_t)
    bint Py_UNICODE_ISUPPER(uint32_t)
    bint Py_UNICODE_ISLOWER(uint32_t)
    bint Py_UNICODE_ISALPHA(uint32_t)
    bint Py_UNICODE_ISDIGIT(uint32_t)
    bint Py_UNICODE_ISDECIMAL(uint32_t)
    uint32_t PyUnicode_READ_CHAR(object, Py_ssize_t)


cdef extern from "text/unicode.h":
    enum:
        FM_SPACE, FM_WORD, FM_MARK, FM_UPPER, FM_LOWER, FM_LETTER, FM_DIGIT, FM_DECIMAL
        FM_MAX_GROWTH
    ctypedef struct fm_char_kind:
        uint16_t flags
    const fm_char_kind *fm_kind(uint32_t code)
    size_t fm_lower(uint8_t *out, const uint8_t *text, size_t size)


cdef enum:
    KEYS = 10
    CAPITAL = 88  # X
    LETTER = 120  # x
    DIGIT = 48  # 0

N_KEYS = KEYS

cdef enum Role:
    SPACE
    IN_WORD
    ALONE


cdef class Characters:
    """The source of characters' properties, and the rules that read them.

    `tables` is "fixed" for those of csrc/text, or "python" for the running Python's. The second
    serves models saved before the first was used, and depends on Python's Unicode version.
    """

    cdef readonly str tables
    cdef bint fixed

    def __init__(self, str tables):
        self.tables, self.fixed = tables, tables == "fixed"

    cdef inline bint has(self, uint32_t c, int flag) noexcept:
        if self.fixed:
            return fm_kind(c).flags & flag != 0
        if flag == FM_UPPER:
            return Py_UNICODE_ISUPPER(c)
        if flag == FM_LOWER:
            return Py_UNICODE_ISLOWER(c)
        if flag == FM_LETTER:
            return Py_UNICODE_ISALPHA(c)
        if flag == FM_DIGIT:
            return Py_UNICODE_ISDIGIT(c)
        if flag == FM_DECIMAL:
            return Py_UNICODE_ISDECIMAL(c)
        if flag == FM_SPACE:
            return Py_UNICODE_ISSPACE(c)
        return Py_UNICODE_ISALNUM(c) or c == ord("_")

    cdef int is_mark(self, uint32_t c) except -1:
        if self.fixed:
            return self.has(c, FM_MARK)
        return c >= 0x300 and unicodedata.category(chr(c)).startswith("M")

    cdef inline bint is_space(self, uint32_t c) noexcept:
        """The byte-order mark and the zero-width space count too."""
        return self.has(c, FM_SPACE) or c == 0xFEFF or c == 0x200B

    cdef int role_of(self, uint32_t c) except -1:
        """Punctuation, symbols, kana and ideographs stand alone. Joiners stay in their word."""
        if self.is_space(c):
            return SPACE
        if 0x3040 <= c <= 0x9FFF:
            return ALONE
        if self.has(c, FM_WORD) or c == 0x200C or c == 0x200D or self.is_mark(c):
            return IN_WORD
        return ALONE

    cdef inline uint32_t shape_of(self, uint32_t c) noexcept:
        """Return X for a capital, x for another letter, 0 for a digit, or else the character."""
        if c < 128:
            return CAPITAL if 65 <= c <= 90 else LETTER if 97 <= c <= 122 else (
                DIGIT if 48 <= c <= 57 else c
            )
        if self.has(c, FM_UPPER):
            return CAPITAL
        if self.has(c, FM_LETTER):
            return LETTER
        return DIGIT if self.has(c, FM_DIGIT) else c

    def stands_alone(self, Py_UCS4 character):
        return self.role_of(character) == ALONE

    def is_lower(self, Py_UCS4 character):
        return self.has(character, FM_LOWER)

    def is_digit(self, Py_UCS4 character):
        return self.has(character, FM_DIGIT)

    def spaces(self):
        """Return every character that parts words and is in none."""
        cdef uint32_t c
        return "".join([chr(c) for c in range(0x10000) if self.is_space(c)])

    def decimals(self):
        """Return every decimal digit."""
        cdef uint32_t c
        return "".join([chr(c) for c in range(0x110000) if self.has(c, FM_DECIMAL)])

    cpdef str lower(self, text):
        """Return the text in lower case."""
        if not self.fixed or text.isascii():
            return str.lower(text)
        cdef bytes encoded = str.encode(text, "utf-8", "surrogatepass")
        cdef uint8_t *lowered = <uint8_t *>PyMem_Malloc(FM_MAX_GROWTH * len(encoded))
        if not lowered:
            raise MemoryError
        cdef size_t size = fm_lower(lowered, encoded, len(encoded))
        try:
            return PyUnicode_DecodeUTF8(<const char *>lowered, size, "surrogatepass")
        finally:
            PyMem_Free(lowered)

    def words(self, text):
        """Return where each word, and each character that stands alone, begins and ends."""
        cdef str plain = str.__str__(text)
        cdef list found = []
        cdef Py_ssize_t at, start = 0, size = len(plain)
        cdef int role, before = SPACE
        for at in range(size + 1):
            role = self.role_of(PyUnicode_READ_CHAR(plain, at)) if at < size else SPACE
            if role == IN_WORD and before == IN_WORD:
                continue
            if before != SPACE:
                found.append((start, at))
            start, before = at, role
        return found


FIXED = Characters("fixed")
CHARACTERS = {"fixed": FIXED, "python": Characters("python")}


cdef inline uint64_t extend(uint64_t key, uint32_t character) noexcept:
    cdef uint64_t mixed = (key ^ character) * 0x9E3779B97F4A7C15ULL
    return mixed ^ (mixed >> 32)


cdef inline uint64_t key_of(
    Characters characters, int kind, word, Py_ssize_t start, Py_ssize_t end
) noexcept:
    """Return the key of part of a word. In all kinds but 1, every digit counts as 0."""
    cdef uint64_t key = extend(0, kind + 1)
    cdef uint32_t c
    cdef Py_ssize_t at
    for at in range(max(start, 0), end):
        c = PyUnicode_READ_CHAR(word, at)
        key = extend(key, DIGIT if kind != 1 and characters.shape_of(c) == DIGIT else c)
    return key


def token_keys(list tokens not None, Characters characters not None, compose):
    """Return a row of keys for each token. `compose` normalises those that are not ASCII.

    They are the lower-cased word; the same with its own digits; the shape, with runs shortened to
    one; the shape of five characters; prefixes of 1 and 3; and suffixes of 1 to 4.
    """
    cdef tuple listed = tuple(tokens)
    cdef uint64_t[:, ::1] keys = np.empty((len(listed), KEYS), np.uint64)
    cdef Py_ssize_t row, at, size, n
    cdef uint32_t c, last
    cdef str token, word
    for row in range(len(listed)):
        token = str.__str__(listed[row])
        if not token.isascii():
            token = str.__str__(compose(token))
        word = characters.lower(token)
        size, last = len(word), 0
        keys[row, 0] = key_of(characters, 0, word, 0, size)
        keys[row, 1] = key_of(characters, 1, word, 0, size)
        keys[row, 2], keys[row, 3] = extend(0, 3), extend(0, 4)
        for at in range(len(token)):
            c = characters.shape_of(PyUnicode_READ_CHAR(token, at))
            if c != last:
                keys[row, 2] = extend(keys[row, 2], c)
            if at < 5:
                keys[row, 3] = extend(keys[row, 3], c)
            last = c
        keys[row, 4] = key_of(characters, 4, word, 0, min(size, 1))
        keys[row, 5] = key_of(characters, 5, word, 0, min(size, 3))
        for n in range(1, 5):
            keys[row, 5 + n] = key_of(characters, 5 + n, word, size - n, size)
    return np.asarray(keys)


def number_tokens(list sentences not None, Py_ssize_t first_sentence):
    """Return the distinct tokens, and which of those each token is, then one past the last."""
    cdef dict numbers = {}
    cdef int64_t[::1] kinds = np.empty(sum(map(len, sentences)) + 1, np.int64)
    cdef Py_ssize_t at = 0, row = first_sentence
    cdef list sentence
    for sentence in sentences:
        for token in sentence:
            if not isinstance(token, str):
                raise ValueError(f"sentence {row} has the token {token!r:.40}, not a string")
            if at + 1 == kinds.shape[0]:
                raise RuntimeError("the sentences changed while they were read")
            number = numbers.get(token)
            if number is None:
                number = numbers[token] = len(numbers)
            kinds[at] = number
            at += 1
        row += 1
    kinds[at] = len(numbers)
    return list(numbers), np.asarray(kinds)[:at + 1]
