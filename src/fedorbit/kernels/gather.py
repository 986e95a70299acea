"""Gathering stored images and standardising them, in one pass."""

import functools
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from fedorbit.kernels.compiler import Kernel, compile_kernel, reads, writes
from fedorbit.kernels.memory import Floats, empty


def gather(images: NDArray[Any], rows: NDArray[np.int64], mean: Floats, std: Floats) -> Floats:
    """`(images[rows] - mean) / std` for channels-last images."""
    if len(rows) and not 0 <= rows.min() <= rows.max() < len(images):
        raise IndexError(f"rows {rows.min()} to {rows.max()} are not all in {len(images)} images")
    if not images.flags.c_contiguous:
        images, rows = np.ascontiguousarray(images[rows]), np.arange(len(rows))
    _, height, width, channels = images.shape
    # Repeated along a line of pixels, so that the inner loop need not know about channels.
    shift, scale = empty(2, width, channels)
    shift[:], scale[:] = mean, 1 / std
    result = empty(len(rows), height, width, channels)
    lines = height, width * channels
    _kernel(images.dtype)(
        np.asarray(images).reshape(len(images), *lines),
        np.ascontiguousarray(rows, np.int64),
        shift.ravel(),
        scale.ravel(),
        result.reshape(len(rows), *lines),
    )
    return result


@functools.cache
def _kernel(stored: np.dtype[Any]) -> Kernel:
    def gather_rows(
        images: NDArray[Any], rows: NDArray[np.int64], shift: Floats, scale: Floats, result: Floats
    ) -> None:
        for index in range(len(rows)):
            image = images[rows[index]]
            for y in range(len(image)):
                for x in range(len(shift)):
                    result[index, y, x] = (np.float32(image[y, x]) - shift[x]) * scale[x]

    images = reads(3, numba.from_dtype(stored))
    return compile_kernel(gather_rows, images, reads(1, types.int64), reads(1), reads(1), writes(3))
