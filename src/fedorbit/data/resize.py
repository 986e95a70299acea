"""Resizing an image of any depth and any number of channels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image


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
