"""Gets input vectors back from the sums that `add_outputs` leaves in ``wv``.

Keeping the inputs too would take half as much memory again, so they are found by subtracting the
outputs. Users may meanwhile put their own vector in any row, by any route, and that is no sum. A
fingerprint of each sum tells the two apart.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._array_file import row_blocks

Fingerprints = NDArray[np.uint64]


def fingerprints_of(vectors: NDArray[Any]) -> Fingerprints:
    """Return a hash of each row's bits. Model files hold these, so it never changes."""
    factors = np.cumprod(np.full(vectors.shape[1], 0x9E3779B97F4A7C15, np.uint64))
    hashes = np.empty(len(vectors), np.uint64)
    for block in row_blocks(vectors):
        bits = np.asarray(vectors[block], np.float32).view(np.uint32)
        hashes[block] = np.einsum("ij,j->i", bits, factors)
    return hashes


def split_sums(
    vectors: NDArray[np.float32],
    outputs: NDArray[np.float32],
    sums: Fingerprints,
    moving: NDArray[np.bool_] | bool = True,
) -> None:
    """Turn `vectors` into input vectors, in place. Rows that are not `moving` stay as they are.

    A vector that the user has set gets a zero output vector, so it is both the input and the sum.
    """
    outputs[fingerprints_of(vectors) != sums] = 0
    np.subtract(vectors, outputs, out=vectors, where=np.reshape(moving, (-1, 1)))
