"""Keys for a token's word, shapes and affixes. Saved taggers hold them, so they never change.

Case and classes are Python's, so a character newer than its Unicode tables may get another key.
"""

import numpy as np

from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from "Python.h":
    bint Py_UNICODE_ISUPPER(uint32_t)
    bint Py_UNICODE_ISALPHA(uint32_t)
    bint Py_UNICODE_ISDIGIT(uint32_t)
    uint32_t PyUnicode_READ_CHAR(object, Py_ssize_t)


cdef enum:
    KEYS = 10
    CAPITAL = 88  # X
    LETTER = 120  # x
    DIGIT = 48  # 0

N_KEYS = KEYS


cdef inline uint64_t extend(uint64_t key, uint32_t character) noexcept:
    cdef uint64_t mixed = (key ^ character) * 0x9E3779B97F4A7C15ULL
    return mixed ^ (mixed >> 32)


cdef inline uint32_t class_of(uint32_t c) noexcept:
    if c < 128:
        return CAPITAL if 65 <= c <= 90 else LETTER if 97 <= c <= 122 else (
            DIGIT if 48 <= c <= 57 else c
        )
    return CAPITAL if Py_UNICODE_ISUPPER(c) else LETTER if Py_UNICODE_ISALPHA(c) else (
        DIGIT if Py_UNICODE_ISDIGIT(c) else c
    )


cdef inline uint64_t key_of(int kind, word, Py_ssize_t start, Py_ssize_t end) noexcept:
    """Return the key of part of a word. In all kinds but 1, every digit counts as 0."""
    cdef uint64_t key = extend(0, kind + 1)
    cdef uint32_t c
    cdef Py_ssize_t at
    for at in range(max(start, 0), end):
        c = PyUnicode_READ_CHAR(word, at)
        key = extend(key, DIGIT if kind != 1 and class_of(c) == DIGIT else c)
    return key


def token_keys(list tokens not None, compose):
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
        word = token.lower()
        size, last = len(word), 0
        keys[row, 0], keys[row, 1] = key_of(0, word, 0, size), key_of(1, word, 0, size)
        keys[row, 2], keys[row, 3] = extend(0, 3), extend(0, 4)
        for at in range(len(token)):
            c = class_of(PyUnicode_READ_CHAR(token, at))
            if c != last:
                keys[row, 2] = extend(keys[row, 2], c)
            if at < 5:
                keys[row, 3] = extend(keys[row, 3], c)
            last = c
        keys[row, 4] = key_of(4, word, 0, min(size, 1))
        keys[row, 5] = key_of(5, word, 0, min(size, 3))
        for n in range(1, 5):
            keys[row, 5 + n] = key_of(5 + n, word, size - n, size)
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
