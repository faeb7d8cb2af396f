"""Counts pairs of words, takes counted pairs apart again, and joins phrases in a sentence."""

import numpy as np

from cpython.dict cimport PyDict_GetItemWithError
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from .words cimport FM_NO_WORD, WordTable, fm_tokens, fm_word, fm_words, fm_words_find


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)
    void *PyUnicode_DATA(object text)
    object PyUnicode_New(Py_ssize_t length, Py_UCS4 largest)


cdef extern from "text/pairs.h" nogil:
    enum:
        FM_MAX_PHRASE_BYTES
    ctypedef struct fm_pair_rule:
        const fm_words *words
        const uint8_t *is_connector
        const uint8_t *delimiter
        size_t delimiter_size
    int fm_count_pairs(fm_words *pairs, const fm_pair_rule *, const uint32_t *ids, size_t count)


MAX_PHRASE_BYTES = FM_MAX_PHRASE_BYTES


def count_pairs(
    WordTable pairs not None,
    WordTable words not None,
    const uint8_t[::1] is_connector not None,
    bytes delimiter not None,
    const uint32_t[::1] ids not None,
):
    """Add to `pairs` those of an encoded text (see csrc/text/pairs.h)."""
    if pairs is words or len(is_connector) != len(words) or len(delimiter) > FM_MAX_PHRASE_BYTES:
        raise ValueError("the tables, connectors and delimiter do not fit")
    # Adding one wraps the sentence marker round to zero.
    if ids.shape[0] >> 20 or np.max(np.asarray(ids) + np.uint32(1), initial=0) > len(words):
        raise ValueError("there are too many ids, or one has no word")
    cdef fm_pair_rule rule = fm_pair_rule(&words.table, &is_connector[0], delimiter, len(delimiter))
    cdef int failed
    with nogil:
        failed = fm_count_pairs(&pairs.table, &rule, &ids[0], ids.shape[0])
    if failed:
        raise MemoryError


def split_pairs(WordTable table not None, bytes delimiter not None, uint64_t least, bint gaps):
    """List the ways in which entries counted `least` times are two others joined.

    Return an array of (entry, first, last) ids. With `gaps`, anything may lie between the two.
    """
    cdef const uint8_t *mark = delimiter
    cdef const uint8_t *entry
    cdef size_t width = len(delimiter), length, at, n, i, j, pair
    cdef uint32_t[4 * (FM_MAX_PHRASE_BYTES + 1)] edges
    cdef uint32_t[2 * (FM_MAX_PHRASE_BYTES + 1)] parts
    cdef fm_tokens tokens
    found = []
    for pair in range(table.table.n_words):
        if (<uint64_t *>table.table.counts.data)[pair] < least:
            continue
        entry, n = fm_word(&table.table, pair, &length), 0
        if not width < length <= FM_MAX_PHRASE_BYTES:
            continue
        for at in range(1, length - width):
            if not width or entry[at] == mark[0] and not memcmp(entry + at, mark, width):
                edges[4 * n], edges[4 * n + 1] = 0, at
                edges[4 * n + 2], edges[4 * n + 3] = at + width, length
                n += 1
        tokens = fm_tokens(entry, length, &edges[0], 2 * n)  # Cython would copy a bare array
        fm_words_find(parts, &table.table, &tokens)
        for i in range(n):
            for j in range(i, n if gaps else i + 1):
                if parts[2 * i] != FM_NO_WORD and parts[2 * j + 1] != FM_NO_WORD:
                    found += pair, parts[2 * i], parts[2 * j + 1]
    return np.array(found, np.uint32).reshape(-1, 3)


def join_phrases(
    list tokens not None,
    dict scores not None,
    dict splits not None,
    frozenset connectors not None,
    str delimiter not None,
    double threshold,
    list found=None,
):
    """Return the tokens with each phrase as one, taking phrases from left to right.

    A phrase that is in `splits` counts only between the (first, last) words that are listed there.
    `found` gets each phrase's position in the result, and its score.
    """
    cdef list joined = []
    cdef Py_ssize_t start = -1
    cdef bint any_connectors = len(connectors) > 0
    cdef PyObject *hit
    for token in tokens:
        if not isinstance(token, str):
            raise TypeError(f"phrases are made of str tokens, not {token!r:.60}")
        joined.append(token)
        if any_connectors and token in connectors:
            continue
        if start >= 0:
            if start == len(joined) - 2:
                phrase = concatenate(joined[start], delimiter, token)
            else:
                phrase = delimiter.join(joined[start:])
            hit = PyDict_GetItemWithError(scores, phrase)
            if hit:
                score = <object>hit
                if phrase in splits:
                    score = splits[phrase].get((joined[start], token))
                if score is not None and score > threshold:
                    del joined[start + 1:]
                    joined[start] = phrase
                    if found is not None:
                        found.append((start, score))
                    start = -1
                    continue
        start = len(joined) - 1
    return joined


cdef inline str concatenate(first, str delimiter, last):
    cdef Py_ssize_t a = PyUnicode_GET_LENGTH(first), b = len(delimiter)
    cdef Py_ssize_t c = PyUnicode_GET_LENGTH(last)
    if not PyUnicode_IS_ASCII(first) & PyUnicode_IS_ASCII(last) & PyUnicode_IS_ASCII(delimiter):
        return delimiter.join((first, last))
    cdef str phrase = PyUnicode_New(a + b + c, 127)
    cdef char *text = <char *>PyUnicode_DATA(phrase)
    memcpy(text, PyUnicode_DATA(first), a)
    memcpy(text + a, PyUnicode_DATA(delimiter), b)
    memcpy(text + a + b, PyUnicode_DATA(last), c)
    return phrase
