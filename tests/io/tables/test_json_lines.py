"""The compiled reader of JSON Lines, against Python's json."""

import json
import random
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastmlp._native import json_lines as native
from fastmlp.io._files.source import Layout, Source
from fastmlp.io._tables.json.lines import JsonLines
from tests.support.json_lines import check_block

KEYS = st.sampled_from(["text", "a", "b", "Label", "é", "", "\U0001f600", "\ud800"])
CHARACTERS = st.characters(categories=["L", "Z", "Cc", "Cs"]) | st.sampled_from('"\\/ \n\x85u')
TEXTS = st.lists(CHARACTERS, max_size=20).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
FIELDS = st.lists(st.lists(KEYS, min_size=1, max_size=2), min_size=1, max_size=3)
PIECES = [
    *(b"{", b"}", b"[", b"]", b'"', b":", b",", b"\\", b" ", b"\t", b"\r", b"\n", b"\0", b"\x7f"),
    *(b"0", b"1", b"-", b"+", b".", b"e", b"E", b"null", b"true", b"NaN", b"Infinity", b"\x1f"),
    *(b"\\u", b"\\ud83d", b"\\ude00", b"\\u0074", b"\\u00A0", b"\\n", b"\\x", b'"text":', b'"a":{'),
    *(b"\xc2", b"\xa0", b"\xc0", b"\xe0", b"\xed", b"\x9f", b"\x80", b"\xf0", b"\xf4", b"\x90"),
    *(b"\xef\xbb\xbf", b"\xe3\x80\x80", b"\xf5", b"\xbf", b"}{"),
]
ROWS = [
    b'{"text": " long enough for two words\\n\\ud83d\\ude00 \xc3\xa9\xe2\x82\xac", "n": -10.5e+3}',
    b'{"a": {"b": "\xf0\x9f\x98\x80", "b": "y"}, "t\\u0065xt": null, "x": [true, false, {}, []]}',
    b'{"text": "first", "a": {"b": "gone"}, "a": {}, "text": "last", "LABEL": 0}',
    b"{ }",
]


@settings(max_examples=100)
@given(st.lists(st.dictionaries(KEYS, TEXTS | VALUES), max_size=4), FIELDS, st.booleans())
def test_any_rows_are_read_as_python_reads_them(rows, fields, is_ascii):
    lines = "".join(json.dumps(row, ensure_ascii=is_ascii) + "\n" for row in rows) + "\n"
    check_block(lines.encode(errors="backslashreplace"), fields, ["label"])


def test_damaged_rows_are_judged_as_python_judges_them():
    rng, lines = random.Random(0), []
    for _ in range(20_000):
        line = rng.choice(ROWS)
        for _ in range(rng.randint(1, 2)):
            at = rng.randint(0, len(line))
            added = b"".join(rng.choices(PIECES, k=rng.randint(0, 3)))
            line = line[:at] + added + line[at + rng.choice([0, 0, 1, 2, 99]) :]
        lines.append(line + b"\n")
    check_block(block := b"".join(lines), [["text"], ["a", "b"]], ["label"])
    assert len(set(native.Rows(block, native.Query([["text"]], ["label"])).states)) == 5


def test_every_start_of_a_character_is_judged_as_python_judges_it():
    pairs = (
        bytes([a, b]) for a in range(0x80, 0x100) for b in (0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0)
    )
    lines = (b'{"text": "%s"}\n' % (pair + b"\xbf" * n) for pair in pairs for n in range(3))
    check_block(b"".join(lines), [["text"]], [])


def test_the_spaces_are_pythons():
    characters = [chr(code) for code in range(0x3100)]
    assert not any(map(str.isspace, map(chr, range(0x3100, sys.maxunicode + 1))))
    lines = (json.dumps({"text": f"{own}{own}a{own}"}) + "\n" for own in characters)
    check_block("".join(lines).encode(), [["text"]], [])


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
def test_nesting_has_a_limit(opening):
    def state(depth):
        closing = b"]" if opening == b"[" else b"}"
        line = b'{"text": "", "a": %s0%s}\n' % (opening * depth, closing * depth)
        return native.Rows(line, native.Query([["text"]], [])).states.tolist()

    assert state(native.DEEPEST - 1) == [native.GOOD]
    assert state(native.DEEPEST) == state(1_000_000) == [native.INVALID]


def test_misuse_is_refused():
    query = native.Query([["text"]], [])
    rows = native.Rows(b"{}\n?\n", query)
    for call in (
        lambda: native.Rows(b"{}", query),
        lambda: native.Query([], []),
        lambda: native.Query([[]], []),
        lambda: native.Query([["a"]] * 65, []),
        lambda: rows.copied([1], b"\n"),
        lambda: rows.copied([0, 0], b"\n"),
        lambda: rows.copied([-1], b"\n"),
        lambda: rows.written(2),
    ):
        with pytest.raises((ValueError, IndexError)):
            call()
    check_block(b'{"a": "x"}\n', [["a"]] * 64, [])


@given(st.lists(st.integers(0, 130), max_size=8), st.booleans())
def test_blocks_hold_every_line_that_is_not_too_long(write, tiny_chunks, monkeypatch, sizes, ends):
    monkeypatch.setattr("fastmlp.io._tables.json.lines._BLOCK_BYTES", 150)
    monkeypatch.setattr("fastmlp.io._tables.json.lines.MAX_RUN_BYTES", 100)
    lines = [b"%d" % n + b"x" * size for n, size in enumerate(sizes)]
    source = Source(write(b"\n".join(lines) + b"\n" * ends), Layout())
    found = {
        number: line
        for first, data in JsonLines(source, [["text"]], None, [], {}).blocks()
        for number, line in enumerate([None] if data is None else data.split(b"\n"), first)
        if line != b""
    }
    assert found == {n: line if len(line) <= 100 else None for n, line in enumerate(lines, 1)}
