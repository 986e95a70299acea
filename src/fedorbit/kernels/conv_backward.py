"""The gradients of `convolve_and_pool`, from the one corner that won each cell.

Work goes down one column of cells at a time. The pixels under it are packed into a strip of shape
(image row, west or east, window row), so the window under any corner is a few aligned vectors. The
images' gradient gathers in a second strip of that shape.
"""

import functools
import math

import numpy as np
from numba import types

from fedorbit.kernels.blocks import copy_block
from fedorbit.kernels.compiler import Kernel, compile_kernel, reads, writes
from fedorbit.kernels.conv_forward import Winners
from fedorbit.kernels.memory import Floats, empty, zeroed
from fedorbit.kernels.tiles import (
    ACCUMULATORS,
    CUT_OFF,
    LANES,
    add_product,
    add_to,
    cover,
    flat,
    load,
    spread,
    store,
    trimmed,
    zeros,
)


def conv_gradients(
    images: Floats, weight: Floats, winners: Winners, upstream: Floats, of_images: bool
) -> tuple[Floats | None, Floats, Floats]:
    """The gradients of the images, if wanted, the weight and the bias, from the pooled maps'."""
    count, height, width, channels = images.shape
    filters, _, kernel_height, kernel_width = weight.shape
    span = kernel_width * channels
    kernel, padded = _kernel(*weight.shape, of_images)
    taps, tap_sums = zeroed(2, filters, kernel_height, padded)
    taps[:, :, :span] = weight.transpose(0, 2, 3, 1).reshape(filters, kernel_height, span)
    bias_sums = np.zeros(filters, np.float32)
    result = empty(count if of_images else 0, height, width, channels)
    # The last vector of a window's row reaches past its end, so the copies have room to spare.
    copies = zeroed(2, -(-(height * width * channels + padded) // LANES) * LANES)
    strips = zeroed(2, height, 2, padded)
    slopes = np.empty(math.prod(upstream.shape[1:]), np.float32)
    kernel(images, taps, winners, upstream, result, tap_sums, bias_sums, copies, strips, slopes)
    of_taps = tap_sums[:, :, :span].reshape(filters, kernel_height, kernel_width, channels)
    return result if of_images else None, of_taps.transpose(0, 3, 1, 2).copy(), bias_sums


@functools.cache
def _kernel(
    filters: int, channels: int, kernel_height: int, kernel_width: int, of_images: bool
) -> tuple[Kernel, int]:
    # For the images' gradient, a filter's taps stay in registers beside the sums of theirs.
    registers = ACCUMULATORS // 2 if of_images else ACCUMULATORS
    span = kernel_width * channels
    rows, vectors, padded = cover(kernel_height, span, registers)
    strip_row = 2 * padded

    def conv_backward(
        images: Floats,
        taps: Floats,
        winners: Winners,
        upstream: Floats,
        result: Floats,
        tap_sums: Floats,
        bias_sums: Floats,
        copies: Floats,
        strips: Floats,
        live_slopes: Floats,
    ) -> None:
        count, height, width, _ = images.shape
        _, cells_down, cells_across, _ = upstream.shape
        row_in, row_out = width * channels, cells_across * filters
        size_in, size_out = height * row_in, cells_down * row_out
        image, image_sums = flat(copies[0]), flat(copies[1])
        strip, strip_sums = flat(strips[0]), flat(strips[1])
        corners, slopes = flat(winners), flat(live_slopes)
        zero, one = np.intp(0), np.intp(1)
        for sample in range(count):
            first_in, first_out = sample * size_in, sample * size_out
            copy_block((flat(images), first_in, zero), (image, zero, zero), one, size_in)
            for at in range(size_out):
                slope = flat(upstream)[first_out + at]
                slopes[at] = np.float32(0) if corners[first_out + at] == CUT_OFF else slope
            for cell_x in range(cells_across):
                for side in range(2):
                    for left in range(0, padded, vectors * LANES):
                        for y in range(height):
                            at = y * row_in + (2 * cell_x + side) * channels + left
                            line = load(image, at, 0, 1, vectors)
                            store(strip, y * strip_row + side * padded + left, 0, line)
                for index in range(filters):
                    for top in range(0, kernel_height, rows):
                        for left in range(0, padded, vectors * LANES):
                            first_tap = (index * kernel_height + top) * padded + left
                            own_taps = load(flat(taps), first_tap, padded, rows, vectors)
                            total, slope_sum = zeros(rows, vectors), np.float32(0)
                            for cell_y in range(cells_down):
                                # A cut-off cell adds zeros, which is cheaper than a branch.
                                cell = cell_y * row_out + cell_x * filters + index
                                corner = corners[first_out + cell] % CUT_OFF
                                at = (2 * cell_y + top) * strip_row + corner * padded + left
                                slope_sum += slopes[cell]
                                factor = spread(slopes, cell, 0, 0, 1)
                                window = load(strip, at, strip_row, rows, vectors)
                                total = add_product(total, factor, window)
                                if of_images:
                                    sums = load(strip_sums, at, strip_row, rows, vectors)
                                    sums = add_product(sums, factor, own_taps)
                                    store(strip_sums, at, strip_row, sums)
                            add_to(flat(tap_sums), first_tap, padded, total)
                    flat(bias_sums)[index] += slope_sum
                if of_images:
                    for side in range(2):
                        for left in range(0, padded, vectors * LANES):
                            for y in range(height):
                                place = y * strip_row + side * padded + left
                                at = y * row_in + (2 * cell_x + side) * channels + left
                                line = load(strip_sums, place, 0, 1, vectors)
                                add_to(image_sums, at, 0, trimmed(line, span - left))
                                store(strip_sums, place, 0, zeros(1, vectors))
            if of_images:
                copy_block((image_sums, zero, zero), (flat(result), first_in, zero), one, size_in)
                for at in range(size_in):
                    image_sums[at] = 0

    inputs = reads(4), reads(3), reads(4, types.uint8), reads(4)
    outputs, scratch = (writes(4), writes(3), writes(1)), (writes(2), writes(4), writes(1))
    return compile_kernel(conv_backward, *inputs, *outputs, *scratch), padded
