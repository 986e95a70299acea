"""The gradients of `convolve_and_pool`.

Only one corner of each cell has a gradient, and only if ReLU let it through, so both kernels visit
those alone. In channels-last memory, a row of the window under a corner is a few whole vectors.
"""

import functools

import numpy as np
from numba import types
from numpy.typing import NDArray

from fedorbit.kernels.blocks import copy_block
from fedorbit.kernels.compiler import Kernel, compile_kernel, reads, writes
from fedorbit.kernels.conv_forward import Winners
from fedorbit.kernels.memory import Floats, empty, zeroed
from fedorbit.kernels.tiles import (
    CUT_OFF,
    LANES,
    add_product,
    add_to,
    cover,
    flat,
    load,
    spread,
    zeros,
)


def parameter_gradients(
    images: Floats, weight: Floats, winners: Winners, upstream: Floats
) -> tuple[Floats, Floats]:
    """The gradients of the weight and the bias, given that of the pooled maps."""
    _, height, width, channels = images.shape
    filters, _, kernel_height, kernel_width = weight.shape
    _, cells_down, cells_across, _ = upstream.shape
    _, _, padded = cover(kernel_height, kernel_width * channels)
    sums, bias_sums = zeroed(filters, kernel_height, padded), zeroed(filters)
    image = zeroed(height * width * channels + padded)
    slopes = empty(cells_down * cells_across)
    starts = _window_starts(cells_down, cells_across, width, channels)
    _parameter_kernel(*weight.shape)(
        images,
        winners,
        upstream,
        starts,
        sums,
        bias_sums,
        image,
        slopes,
        empty(len(slopes), dtype=np.int64),
    )
    rows = sums[:, :, : kernel_width * channels].reshape(filters, kernel_height, -1, channels)
    return np.ascontiguousarray(rows.transpose(0, 3, 1, 2)), bias_sums


@functools.cache
def _window_starts(cells_down, cells_across, width, channels):
    y, x, corner = np.ogrid[:cells_down, :cells_across, :4]
    return (
        (((2 * y + corner // 2) * width + 2 * x + corner % 2) * channels)
        .astype(np.int32)
        .reshape(-1, 4)
    )


def image_gradient(images: Floats, weight: Floats, winners: Winners, upstream: Floats) -> Floats:
    """The gradient of the images, given that of the pooled maps."""
    _, height, width, channels = images.shape
    filters, _, kernel_height, kernel_width = weight.shape
    _, _, padded = cover(kernel_height + 1, (kernel_width + 1) * channels)
    # Each filter as its cell's patch sees it, from the west and from the east. With a row of
    # zeros above and below, the south corners start at row 0 and the north corners at row 1.
    stamps = zeroed(filters, 2, kernel_height + 2, padded)
    rows = weight.transpose(0, 2, 3, 1).reshape(filters, kernel_height, -1)
    stamps[:, 0, 1:-1, : rows.shape[2]] = rows
    stamps[:, 1, 1:-1, channels : channels + rows.shape[2]] = rows
    result, image = empty(*images.shape), empty(height * width * channels + padded)
    _image_kernel(*weight.shape)(
        stamps, winners, upstream, result, image, empty(filters), empty(filters, dtype=np.int64)
    )
    return result


@functools.cache
def _parameter_kernel(filters: int, channels: int, kernel_height: int, kernel_width: int) -> Kernel:
    rows, vectors, padded = cover(kernel_height, kernel_width * channels)

    def conv_parameter_gradients(
        images: Floats,
        winners: Winners,
        upstream: Floats,
        window_starts,
        sums: Floats,
        bias_sums: Floats,
        image: Floats,
        slope_list: Floats,
        start_list: NDArray[np.int64],
    ) -> None:
        count, height, width, _ = images.shape
        cells = len(window_starts)
        row_in, size_in = width * channels, height * width * channels
        pixels, slopes, starts = flat(image), flat(slope_list), flat(start_list)
        for sample in range(count):
            # A padded copy, because the last vector of a window's row reads past its end.
            copy_block(
                (flat(images), sample * size_in, size_in),
                (pixels, np.intp(0), size_in),
                np.intp(1),
                size_in,
            )
            for index in range(filters):
                # List the corners that have a gradient, with no branch to mispredict.
                live = 0
                for cell in range(cells):
                    at = (sample * cells + cell) * filters + index
                    corner = flat(winners)[at]
                    slopes[live] = flat(upstream)[at]
                    starts[live] = flat(window_starts)[4 * cell + corner % 4]
                    live += corner != CUT_OFF
                for top in range(0, kernel_height, rows):
                    for left in range(0, padded, vectors * LANES):
                        total, slope_sum = zeros(rows, vectors), np.float32(0)
                        for entry in range(live):
                            at = starts[entry] + top * row_in + left
                            window = load(pixels, at, row_in, rows, vectors)
                            total = add_product(total, spread(slopes, entry, 0, 0, 1), window)
                            slope_sum += slopes[entry]
                        at = (index * kernel_height + top) * padded + left
                        add_to(flat(sums), at, padded, total)
                bias_sums[index] += slope_sum

    arrays_in = reads(4), reads(4, types.uint8), reads(4), reads(2, types.int32)
    arrays_out = writes(3), writes(1), writes(1), writes(1), writes(1, types.int64)
    return compile_kernel(conv_parameter_gradients, *arrays_in, *arrays_out)


@functools.cache
def _image_kernel(filters: int, channels: int, kernel_height: int, kernel_width: int) -> Kernel:
    rows, vectors, padded = cover(kernel_height + 1, (kernel_width + 1) * channels)
    stamp_size = (kernel_height + 2) * padded

    def conv_image_gradient(
        stamps: Floats,
        winners: Winners,
        upstream: Floats,
        result: Floats,
        image: Floats,
        slope_list,
        start_list,
    ) -> None:
        count, height, width, _ = result.shape
        _, cells_down, cells_across, _ = upstream.shape
        row_in, size_in = width * channels, height * width * channels
        pixels, slopes, starts = flat(image), flat(slope_list), flat(start_list)
        for sample in range(count):
            for at in range(len(image)):
                pixels[at] = 0
            for cell_y in range(cells_down):
                for cell_x in range(cells_across):
                    cell = ((sample * cells_down + cell_y) * cells_across + cell_x) * filters
                    live = 0
                    for index in range(filters):
                        corner = np.intp(flat(winners)[cell + index])
                        slopes[live] = flat(upstream)[cell + index]
                        starts[live] = (2 * index + (corner & 1)) * stamp_size + (
                            1 - (corner >> 1)
                        ) * padded
                        live += corner != CUT_OFF
                    for top in range(0, kernel_height + 1, rows):
                        for left in range(0, padded, vectors * LANES):
                            patch = zeros(rows, vectors)
                            for entry in range(live):
                                at = starts[entry] + top * padded + left
                                stamp = load(flat(stamps), at, padded, rows, vectors)
                                patch = add_product(patch, spread(slopes, entry, 0, 0, 1), stamp)
                            at = (2 * cell_y + top) * row_in + 2 * cell_x * channels + left
                            add_to(pixels, at, row_in, patch)
            copy_block(
                (pixels, np.intp(0), size_in),
                (flat(result), sample * size_in, size_in),
                np.intp(1),
                size_in,
            )

    arrays_in = reads(4), reads(4, types.uint8), reads(4)
    return compile_kernel(
        conv_image_gradient, *arrays_in, writes(4), writes(1), writes(1), writes(1, types.int64)
    )
