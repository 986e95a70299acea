"""Resizing an image of any depth and any number of channels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def resize_nearest(grid: NDArray[Any], height_px: int, width_px: int) -> NDArray[Any]:
    """Stretch an array whose first axes are height and width, picking pixels as Pillow does."""
    if grid.shape[:2] == (height_px, width_px):
        return grid
    return np.asarray(grid[_picks(grid.shape[0], height_px)][:, _picks(grid.shape[1], width_px)])


def _picks(length_px: int, new_length_px: int) -> NDArray[np.int32]:
    places = Image.fromarray(np.arange(length_px, dtype=np.int32)[None])
    return np.asarray(places.resize((new_length_px, 1), Image.Resampling.NEAREST)).ravel()


def resize(pixels: NDArray[Any], height_px: int, width_px: int) -> NDArray[Any]:
    """Stretch (height, width, channels) of uint8 or float32: bilinear, with antialiasing."""
    if pixels.shape[:2] == (height_px, width_px):
        return pixels
    # Pillow takes RGB whole; it would read a fourth band as alpha, and has no float colour.
    is_rgb = pixels.dtype == np.uint8 and pixels.shape[2] == 3
    parts = [pixels] if is_rgb else list(np.moveaxis(pixels, 2, 0))
    size = (width_px, height_px)
    return np.dstack(
        [
            np.asarray(Image.fromarray(part).resize(size, Image.Resampling.BILINEAR))
            for part in parts
        ]
    )
