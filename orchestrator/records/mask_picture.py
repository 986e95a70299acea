"""`predictions.png`: some test tiles, above their masks and a model's predictions."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor
from PIL.PngImagePlugin import PngInfo

from fedorbit.state import Array

MODEL_KEY = "model"
# Okabe and Ito's, which most colour-blind readers tell apart, and then Tol's light ones.
_COLOURS = "#332288 #E69F00 #56B4E9 #F0E442 #009E73 #DDDDDD #D55E00 #CC79A7 #0072B2 #44BB99 #BBCC33"
IGNORED_COLOUR = "#000000"
_SIDE_PX, _GAP_PX = 128, 6


def class_colours(count: int) -> list[str]:
    colours = _COLOURS.split()
    return [colours[index % len(colours)] for index in range(count)]


def mask_picture(images: Array, masks: Sequence[Array], classes: int, model: str) -> bytes:
    """A tile shows its first three bands, stretched alike for all. -1 in a mask is ignored."""
    bands = images[..., [0, 1, 2] if images.shape[3] >= 3 else [0, 0, 0]].astype(np.float64)
    low, high = np.percentile(bands, [1, 99], axis=(0, 1, 2))
    tiles = (255 * ((bands - low) / np.maximum(high - low, 1e-12)).clip(0, 1)).astype(np.uint8)
    colours = [*class_colours(classes), IGNORED_COLOUR]
    palette = np.array(list(map(ImageColor.getrgb, colours)), np.uint8)
    rows, step_px = [tiles, *(palette[each] for each in masks)], _SIDE_PX + _GAP_PX
    size_px = len(tiles) * step_px - _GAP_PX, len(rows) * step_px - _GAP_PX
    picture, notes = Image.new("RGB", size_px, "white"), PngInfo()
    for row, column in np.ndindex(len(rows), len(tiles)):
        tile = Image.fromarray(rows[row][column]).resize((_SIDE_PX,) * 2, Image.Resampling.NEAREST)
        picture.paste(tile, (column * step_px, row * step_px))
    notes.add_text(MODEL_KEY, model)
    picture.save(file := io.BytesIO(), "PNG", pnginfo=notes)
    return file.getvalue()
