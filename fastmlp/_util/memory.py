"""Memory for weights."""

import contextlib
import ctypes
import math
import mmap
import os
import sys
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastmlp._util.cores import group_settings

_CGROUP_V1_LIMIT = "memory.limit_in_bytes"
_CACHE_LINE_BYTES = 64
_HUGE_PAGE_BYTES = 1 << 21
# Smaller allocations than this are not checked, since finding the limit reads several files.
_UNCHECKED_BYTES = 1 << 27
# The arrays that `extended` returned and has not yet lengthened. Each has spare rows behind it.
_with_room: WeakValueDictionary[int, NDArray[Any]] = WeakValueDictionary()


def aligned_zeros(
    shape: tuple[int, ...], dtype: DTypeLike = np.float32, *, huge_pages: bool = True
) -> NDArray[Any]:
    """Return an array of zeros that begins on a cache line.

    A large array uses huge pages, because training visits its rows at random, and small pages would
    mostly miss the TLB. Turn `huge_pages` off for an array that will stay nearly all zero, since
    only the pages that are written take memory.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _HUGE_PAGE_BYTES:
        block = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
        start = -block.ctypes.data % _CACHE_LINE_BYTES
        return block[start : start + size].view(dtype).reshape(shape)
    try:
        memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except (OSError, OverflowError):
        raise MemoryError(f"no memory for weights of shape {shape} ({size / 1e9:.1f} GB)") from None
    if huge_pages:
        with contextlib.suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, dtype).reshape(shape)


def aligned_copy(array: NDArray[Any]) -> NDArray[Any]:
    """Return a copy laid out as `aligned_zeros` does."""
    copy = aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy


def extended(array: NDArray[Any], length: int) -> NDArray[Any]:
    """Return an array of this length that begins with the one given, and is zero after it.

    It has spare room, so lengthening it again and again costs only the rows that are added.
    """
    if length == len(array):
        return array
    room = array.base if _with_room.pop(id(array), None) is array else None
    if room is None or len(room) < length:
        room = np.zeros((max(length, len(array) * 9 // 8), *array.shape[1:]), array.dtype)
        room[: len(array)] = array
    longer = room[:length]
    _with_room[id(longer)] = longer
    return longer


def _physical_memory() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # a MEMORYSTATUSEX, which begins with its own size
        if not ctypes.windll.kernel32.GlobalMemoryStatusEx(status):
            raise ctypes.WinError()
        return status[1]
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def memory_limit() -> float:
    """Return the most bytes that the machine, container or process may have."""
    limits = [math.inf]
    with contextlib.suppress(ValueError, OSError):
        limits.append(_physical_memory())
    limits += [most for most, *_ in group_settings("memory.max", _CGROUP_V1_LIMIT)]
    with contextlib.suppress(ImportError):
        import resource

        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
            limits.append(cap)
    return min(limits)


def check_memory(size: int, what: str, remedy: str) -> None:
    """Refuse more bytes than `memory_limit`, before using them."""
    if size > _UNCHECKED_BYTES and size > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs {size / 1e9:,.1f} GB, and there are {limit / 1e9:.1f} GB; {remedy}"
        )
