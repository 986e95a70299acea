"""Copying and transposing rectangular blocks of memory."""

import functools
from typing import Any

from fedorbit.kernels.compiler import Kernel, compile_kernel, reads, subroutine, writes
from fedorbit.kernels.memory import Floats, empty
from fedorbit.kernels.tiles import LANES, flat, load, store, transposed

Place = tuple[Any, int, int]
"""Where a block lies: a pointer, the index of its first element, and the stride of its rows."""


@subroutine
def copy_block(source: Place, target: Place, rows: int, columns: int) -> None:
    """Copy a block of floats."""
    read, read_at, read_stride = source
    write, write_at, write_stride = target
    whole = columns - columns % LANES
    for _ in range(rows):
        for column in range(0, whole, LANES):
            store(write, write_at + column, 0, load(read, read_at + column, 0, 1, 1))
        for column in range(whole, columns):
            write[write_at + column] = read[read_at + column]
        read_at += read_stride
        write_at += write_stride


@subroutine
def transpose_block(source: Place, target: Place, rows: int, columns: int) -> None:
    """Write the transpose of a block of `rows` by `columns` floats."""
    read, read_at, read_stride = source
    write, write_at, write_stride = target
    if rows < LANES or columns < LANES:
        for row in range(rows):
            for column in range(columns):
                value = read[read_at + row * read_stride + column]
                write[write_at + column * write_stride + row] = value
        return
    # The last square each way steps back to end at the edge, and does some elements again.
    for top in range(0, rows, LANES):
        row = min(top, rows - LANES)
        for left in range(0, columns, LANES):
            column = min(left, columns - LANES)
            square = load(read, read_at + row * read_stride + column, read_stride, LANES, 1)
            store(write, write_at + column * write_stride + row, write_stride, transposed(square))


def transpose(matrices: Floats) -> Floats:
    """A C-contiguous copy with the last two of three axes swapped."""
    count, rows, columns = matrices.shape
    result = empty(count, columns, rows)
    _transpose_kernel()(matrices, result)
    return result


@functools.cache
def _transpose_kernel() -> Kernel:
    def transpose_each(matrices: Floats, result: Floats) -> None:
        count, rows, columns = matrices.shape
        for index in range(count):
            at = index * rows * columns
            transpose_block((flat(matrices), at, columns), (flat(result), at, rows), rows, columns)

    return compile_kernel(transpose_each, reads(3), writes(3))
