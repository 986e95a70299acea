"""Arrays for kernels to work in, and an allocator that does not hand them back each step."""

import ctypes
import functools
import math
import platform
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float32]

_CACHE_LINE_BYTES = 64
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_KEPT_BLOCK_BYTES = 32 << 20
_MOST_KEPT_FREE_BYTES = 64 << 20


def empty(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An array that starts on a cache line: a vector that straddles two loads at half speed."""
    size_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    block = np.empty(size_bytes + _CACHE_LINE_BYTES, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(block.data))
    return np.ndarray(shape, dtype, block, -address % _CACHE_LINE_BYTES)


def zeroed(*shape: int) -> Floats:
    """Like `empty`, but filled with zeros."""
    array = empty(*shape)
    array.fill(0)
    return array


@functools.cache
def keep_freed_memory() -> None:
    """Stop glibc from returning a step's arrays to the system, to fault them in at the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT_FREE_BYTES)
        # Otherwise each thread that ever serves a training call keeps its own copy of them.
        libc.mallopt(_M_ARENA_MAX, 1)
