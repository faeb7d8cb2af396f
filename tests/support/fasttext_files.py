"""Tiny fastText files, laid out field by field, for tests to damage."""

import struct

import numpy as np

# This stands for a column of 256 centroids, which would take up most of a fuzzer's changes.
COLUMN = b"<column>"


def expanded(data):
    return data.replace(COLUMN, np.linspace(-2, 2, 256, dtype="<f4").tobytes())


def _matrix(rows, dim, quantised):
    values = np.random.default_rng(rows).normal(size=(rows, dim))
    if not quantised:
        return struct.pack("<?2q", False, rows, dim) + values.astype("<f4").tobytes()
    codes = (values[:, ::2] * 50 % 256).astype(np.uint8)
    return b"".join([
        struct.pack("<2?2qi", True, True, rows, dim, codes.size), codes.tobytes(),
        struct.pack("<4i", dim, codes.shape[1], 2, 2 - dim % 2), COLUMN * dim,
        bytes(range(rows)), struct.pack("<4i", 1, 1, 1, 1), COLUMN,
    ])  # fmt: skip


def tiny(
    words=(b"</s>", b"a", b"\xc3\xa9"),
    counts=(5, 3, 2),
    *,
    version=12,
    dim=3,
    word_ngrams=2,
    loss=3,
    model=3,
    bucket=7,
    maxn=3,
    pairs=None,
    quantised=False,
):
    """Return a file with a label for each count. `pairs` are the kept buckets and their rows."""
    labels = [b"__label__%d" % n for n in range(len(counts))]
    settings = dim, 5, 5, 1, 5, word_ngrams, loss, model, bucket, 1, maxn, 100, 1e-4
    sizes = len(words) + len(labels), len(words), len(labels), 99
    return b"".join([
        struct.pack("<14id3iq", 793712314, version, *settings, *sizes),
        struct.pack("<q", -1 if pairs is None else len(pairs)),
        *(word + struct.pack("<xq?", 9, False) for word in words),
        *(label + struct.pack("<xq?", n, True) for label, n in zip(labels, counts, strict=True)),
        *(struct.pack("<2i", *pair) for pair in pairs or ()),
        _matrix(len(words) + (bucket if pairs is None else len(pairs)), dim, quantised),
        _matrix(len(labels if model == 3 else words), dim, quantised),
    ])  # fmt: skip


SEEDS = [
    tiny(),
    tiny(loss=1, counts=(4, 2, 2, 1, 1), quantised=True, pairs=[(6, 1), (2, 0), (3, 2)]),
    tiny(loss=4, dim=17, bucket=2),
    tiny(loss=2, bucket=0, quantised=True),
    tiny(model=2, counts=()),
]
