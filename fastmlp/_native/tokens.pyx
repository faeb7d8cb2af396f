"""Keys for a token's word, shapes and affixes. Saved taggers hold them, so they never change."""

import numpy as np

from libc.stdint cimport uint64_t

cdef enum:
    KEYS = 10

N_KEYS = KEYS


cdef inline uint64_t extend(uint64_t key, Py_UCS4 character) noexcept:
    cdef uint64_t mixed = (key ^ <uint64_t>character) * 0x9E3779B97F4A7C15ULL
    return mixed ^ (mixed >> 32)


cdef inline Py_UCS4 class_of(Py_UCS4 c) noexcept:
    """Return "X", "x" or "0" for a capital, another letter or a digit, or else the character."""
    if c < 128:
        return u"X" if u"A" <= c <= u"Z" else u"x" if u"a" <= c <= u"z" else (
            u"0" if u"0" <= c <= u"9" else c
        )
    return u"X" if c.isupper() else u"x" if c.isalpha() else u"0" if c.isdigit() else c


cdef uint64_t key_of(int kind, str word, Py_ssize_t start, Py_ssize_t end) noexcept:
    """Return the key of part of a word, with every digit as 0."""
    cdef uint64_t key = extend(0, kind + 1)
    cdef Py_UCS4 character
    cdef Py_ssize_t at
    for at in range(max(start, 0), min(end, len(word))):
        character = word[at]
        key = extend(key, u"0" if kind != 1 and class_of(character) == u"0" else character)
    return key


def token_keys(list tokens not None, list words not None):
    """Return a row of keys for each token, given also its folded form in `words`.

    They are the word; the word with its own digits; the shape, with runs shortened to one; the
    shape of five characters; prefixes of 1 and 3; and suffixes of 1 to 4.
    """
    cdef uint64_t[:, ::1] keys = np.empty((len(tokens), KEYS), np.uint64)
    cdef Py_ssize_t row = 0, at, size, n
    cdef Py_UCS4 c, last
    cdef str token, word
    for token, word in zip(tokens, words, strict=True):
        if token is None or word is None:
            raise TypeError("a token is None")
        size, last, at = len(word), 0, 0
        keys[row, 0], keys[row, 1] = key_of(0, word, 0, size), key_of(1, word, 0, size)
        keys[row, 2], keys[row, 3] = extend(0, 3), extend(0, 4)
        for c in token:
            c = class_of(c)
            if c != last:
                keys[row, 2] = extend(keys[row, 2], c)
            if at < 5:
                keys[row, 3] = extend(keys[row, 3], c)
            last, at = c, at + 1
        keys[row, 4], keys[row, 5] = key_of(4, word, 0, 1), key_of(5, word, 0, 3)
        for n in range(1, 5):
            keys[row, 5 + n] = key_of(5 + n, word, size - n, size)
        row += 1
    return np.asarray(keys)
