"""Convolution, ReLU and 2 × 2 max-pooling in one pass, with a sample in each vector lane."""

import functools

import numpy as np
from numba import types
from numpy.typing import NDArray

from fedorbit.kernels.blocks import transpose_block
from fedorbit.kernels.compiler import Kernel, compile_kernel, reads, writes
from fedorbit.kernels.memory import Floats, empty, zeroed
from fedorbit.kernels.tiles import (
    LANES,
    REGISTERS,
    add_product,
    cover,
    flat,
    load,
    pool,
    spread,
    store,
)

Winners = NDArray[np.uint8]
"""For each pooled value, its corner of the 2 × 2 cell in reading order, or `CUT_OFF`."""


def convolve_and_pool(images: Floats, weight: Floats, bias: Floats) -> tuple[Floats, Winners]:
    """Channels-last pooled maps, and their winners, from channels-last images."""
    count, height, width, channels = images.shape
    filters, _, kernel_height, kernel_width = weight.shape
    shape = count, (height - kernel_height + 1) // 2, (width - kernel_width + 1) // 2, filters
    pooled, winners = empty(*shape), empty(*shape, dtype=np.uint8)
    # Zeroed, because lanes with no sample are computed too, and stray denormals are slow.
    ring = zeroed(kernel_height + 1, width * channels, LANES)
    strips = empty(2, shape[2] * filters, LANES)
    _kernel(*weight.shape)(images, weight, bias, pooled, winners, ring, strips)
    return pooled, winners


@functools.cache
def _kernel(filters: int, channels: int, kernel_height: int, kernel_width: int) -> Kernel:
    # Four sums for each filter of a block, leaving room for the pixels that taps share.
    block, _, _ = cover(filters, 4 * LANES, REGISTERS // 2)
    taps = channels * kernel_height * kernel_width
    ring_rows = kernel_height + 1
    pixel = channels * LANES

    def conv_forward(
        images: Floats,
        weight: Floats,
        bias: Floats,
        pooled: Floats,
        winners: Winners,
        ring: Floats,
        strips: Floats,
    ) -> None:
        count, height, width, _ = images.shape
        _, cells_down, cells_across, _ = pooled.shape
        row_in, row_out = width * channels, cells_across * filters
        size_in, size_out = height * row_in, cells_down * row_out
        inputs, outputs, weights = flat(ring), flat(strips), flat(weight)
        samples = min(count, LANES)
        for group in range(0, count, LANES):
            first = min(group, count - samples)
            rows_in_ring = 0
            for cell_y in range(cells_down):
                # The ring holds the image rows under this row of cells, as (x, channel, sample).
                while rows_in_ring < 2 * cell_y + ring_rows:
                    source = flat(images), first * size_in + rows_in_ring * row_in, size_in
                    slot = inputs, rows_in_ring % ring_rows * row_in * LANES, np.intp(LANES)
                    transpose_block(source, slot, samples, row_in)
                    rows_in_ring += 1
                for cell_x in range(cells_across):
                    for first_filter in range(0, filters, block):
                        nw = ne = sw = se = spread(flat(bias), first_filter, 1, block, block)
                        slot_y = 2 * cell_y % ring_rows
                        for y in range(kernel_height):
                            north = slot_y * row_in * LANES + 2 * cell_x * pixel
                            slot_y = slot_y + 1 if slot_y < kernel_height else 0
                            south = slot_y * row_in * LANES + 2 * cell_x * pixel
                            for channel in range(channels):
                                tap = (channel * kernel_height + y) * kernel_width
                                tap += first_filter * taps
                                for x in range(kernel_width):
                                    w = spread(weights, tap + x, taps, block, block)
                                    west = x * pixel + channel * LANES
                                    east = west + pixel
                                    nw = add_product(nw, w, load(inputs, north + west, 0, 1, 1))
                                    ne = add_product(ne, w, load(inputs, north + east, 0, 1, 1))
                                    sw = add_product(sw, w, load(inputs, south + west, 0, 1, 1))
                                    se = add_product(se, w, load(inputs, south + east, 0, 1, 1))
                        values, corners = pool((nw, ne, sw, se))
                        at = (cell_x * filters + first_filter) * LANES
                        store(outputs, at, LANES, values)
                        store(outputs, at + row_out * LANES, LANES, corners)
                at = first * size_out + cell_y * row_out
                strip = outputs, np.intp(0), np.intp(LANES)
                transpose_block(strip, (flat(pooled), at, size_out), row_out, samples)
                strip = outputs, row_out * LANES, np.intp(LANES)
                transpose_block(strip, (flat(winners), at, size_out), row_out, samples)

    arrays_in = reads(4), reads(4), reads(1)
    arrays_out = writes(4), writes(4, types.uint8), writes(3), writes(3)
    return compile_kernel(conv_forward, *arrays_in, *arrays_out)
