"""Tables of 8 or 4 bits a weight, in the layout that csrc/kernels/network/network.h gives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.memory import aligned_zeros

# Each row starts with its scale as a bfloat16, which is the top half of a float32.
_SCALE_BYTES = 2
# Tables are quantised this many floats at a time, which stay in a core's cache.
_CACHED = 1 << 15


def row_bytes(width: int, bits: int) -> int:
    """Return the size of a quantised row."""
    return _SCALE_BYTES + (width * bits + 7) // 8


def _scales(scale_bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    return (scale_bits.astype(np.uint32) << 16).view(np.float32)


def _quantise_block(table: NDArray[np.float32], bits: int) -> NDArray[np.uint8]:
    middle = ((1 << bits) - 1) / 2
    # NumPy is slow to reduce short rows, and quick to compare long columns.
    largest = np.abs(table.T, order="C").max(axis=0)[:, None]
    steps = (largest / middle).astype(np.float32)
    scale_bits = ((steps.view(np.uint32) + 0x8000) >> 16).astype("<u2")
    levels = table / np.maximum(_scales(scale_bits), np.float32(1e-30))
    levels += middle + 0.5  # the cast rounds down
    codes = levels.clip(0, 2 * middle, out=levels).astype(np.uint8)
    if bits == 4:
        low, high = np.split(np.pad(codes, ((0, 0), (0, table.shape[1] % 2))), 2, axis=1)
        codes = (low | high << 4).astype(np.uint8)
    return np.hstack([scale_bits.view(np.uint8), codes])


def quantise(table: NDArray[np.float32], bits: int) -> NDArray[np.uint8]:
    """Return a float32 table quantised to `bits` bits for each weight."""
    result = aligned_zeros((len(table), row_bytes(table.shape[1], bits)), np.uint8)
    step = _CACHED // table.shape[1] + 1
    for at in range(0, len(table), step):
        result[at : at + step] = _quantise_block(table[at : at + step], bits)
    return result


def dequantise(table: NDArray[Any], width: int, bits: int) -> NDArray[np.float32]:
    """Return the weights that a table stands for. With 32 bits, that is the table itself."""
    if bits == 32:
        return table
    scale_bits = table[:, :_SCALE_BYTES].copy().view("<u2")
    codes = table[:, _SCALE_BYTES:]
    if bits == 4:
        codes = np.hstack([codes & 15, codes >> 4])[:, :width]
    return np.asarray((codes - np.float32(((1 << bits) - 1) / 2)) * _scales(scale_bits), np.float32)
