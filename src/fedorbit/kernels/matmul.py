"""Matrix products whose every element is summed in index order, whatever the shapes."""

import functools

import numpy as np
from numba import types

from fedorbit.kernels.blocks import copy_block
from fedorbit.kernels.compiler import Kernel, compile_kernel, reads, writes
from fedorbit.kernels.memory import Floats, empty, zeroed
from fedorbit.kernels.tiles import (
    ACCUMULATORS,
    LANES,
    add_product,
    flat,
    load,
    spread,
    store,
    zeros,
)

_TILE_ROWS = 6
_TILE_VECTORS = ACCUMULATORS // _TILE_ROWS
_TILE_WIDTH = _TILE_VECTORS * LANES


def matmul(left: Floats, right: Floats) -> Floats:
    """`left @ right`. `left` may have any strides; `right` is C-contiguous."""
    result = empty(len(left), right.shape[1])
    panel = (zeroed if right.shape[1] < _TILE_WIDTH else empty)(len(right), _TILE_WIDTH)
    _kernel()(left, right, result, panel, empty(_TILE_ROWS, _TILE_WIDTH))
    return result


@functools.cache
def _kernel() -> Kernel:
    def multiply(left: Floats, right: Floats, result: Floats, panel: Floats, tile: Floats) -> None:
        rows, depth = left.shape
        columns = right.shape[1]
        row_step, depth_step = left.strides[0] // left.itemsize, left.strides[1] // left.itemsize
        packed = flat(panel), np.intp(0), np.intp(_TILE_WIDTH)
        finished = flat(tile), np.intp(0), np.intp(_TILE_WIDTH)
        for column in range(0, columns, _TILE_WIDTH):
            width = min(_TILE_WIDTH, columns - column)
            copy_block((flat(right), column, columns), packed, depth, width)
            for row in range(0, rows, _TILE_ROWS):
                height = min(_TILE_ROWS, rows - row)
                total = zeros(_TILE_ROWS, _TILE_VECTORS)
                for step in range(depth):
                    at = row * row_step + step * depth_step
                    factors = spread(flat(left), at, row_step, height - 1, _TILE_ROWS)
                    terms = load(flat(panel), step * _TILE_WIDTH, 0, 1, _TILE_VECTORS)
                    total = add_product(total, factors, terms)
                store(flat(tile), 0, _TILE_WIDTH, total)
                copy_block(finished, (flat(result), row * columns + column, columns), height, width)

    strided = types.Array(types.float32, 2, "A", readonly=True)
    return compile_kernel(multiply, strided, reads(2), writes(2), writes(2), writes(2))
