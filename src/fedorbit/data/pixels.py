"""Decoding one image file to an array, with all of its depth and its bands but no alpha."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageMode

# Told by content, not by extension. Some of Pillow's other formats run outside programs.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF")
_TIFF_SIGNATURES = (b"II", b"MM")
_MAX_DECODED_BYTES = 2 << 30


@dataclass(frozen=True, slots=True)
class Form:
    """The shape and type of a decoded image."""

    height_px: int
    width_px: int
    channels: int
    dtype: np.dtype[Any]


def open_image(data: bytes) -> tuple[Form, Callable[[], NDArray[Any]]]:
    """An image's form, from its header alone, and a call that decodes it to that form."""
    if data.startswith(_TIFF_SIGNATURES) and (opened := _open_scientific_tiff(data)):
        return opened
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    width_px, height_px = image.size
    if (packing := _packing(image)).startswith(("RGB;16", "RGBA;16", "LA;16")) and (
        image.format != "BMP"  # whose 16 bits are for a whole pixel
    ):
        form = Form(height_px, width_px, 1 if packing[0] == "L" else 3, np.dtype(np.uint16))
        return form, lambda: _decode_16_bit(data, packing)
    mode = ImageMode.getmode(image.mode)
    if np.dtype(mode.typestr).itemsize > 1:
        form = Form(height_px, width_px, 1, np.dtype(mode.typestr))
        return form, lambda: np.asarray(image)[..., None]
    target = "L" if mode.basemode == "L" else "RGB"
    form = Form(height_px, width_px, len(target), np.dtype(np.uint8))
    return form, lambda: _decode_8_bit(image, target)


def _decode_8_bit(image: Image.Image, mode: str) -> NDArray[np.uint8]:
    if image.mode != mode:
        # Through RGBA, or Pillow warns about a palette's transparency.
        image = image.convert("RGBA").convert(mode)
    return np.atleast_3d(np.asarray(image))


def _packing(image: ImageFile.ImageFile) -> str:
    """Pillow's raw mode: how the file lays out a pixel."""
    arguments = image.tile[0].args if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _decode_16_bit(data: bytes, packing: str) -> NDArray[np.uint16]:
    """Pillow keeps only the high byte of 16-bit colour; the other byte order yields the low one."""

    def unpacked_as(packing: str) -> NDArray[np.uint16]:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        image.tile = [
            tile._replace(args=(packing, *tile.args[1:]) if type(tile.args) is tuple else packing)
            for tile in image.tile
        ]
        return np.asarray(image).astype(np.uint16)

    if packing.startswith("LA"):
        high, low, _, _ = np.dsplit(unpacked_as("RGBA"), 4)
    else:
        swapped = packing[:-1] + ("L" if packing.endswith("B") else "B")
        high, low = unpacked_as(packing)[..., :3], unpacked_as(swapped)[..., :3]
    return np.asarray(high * 256 + low, np.uint16)


def _open_scientific_tiff(data: bytes) -> tuple[Form, Callable[[], NDArray[Any]]] | None:
    """A TIFF with more bands or bits than a photograph, of which Pillow would drop some."""
    import tifffile  # Only here: it is slow to import, and most data sets have no TIFF.

    series = tifffile.TiffFile(io.BytesIO(data)).series[0]
    page, dtype = series.keyframe, series.dtype
    if series.axes not in ("YX", "YXS", "SYX"):
        raise ValueError(f"a stack of pages of shape {series.shape}, not one image with bands")
    extras = page.extrasamples
    has_alpha = bool(extras) and extras[-1] != tifffile.EXTRASAMPLE.UNSPECIFIED
    channels = page.samplesperpixel - has_alpha
    has_extra_bands = len(extras) > has_alpha
    if dtype.kind in "bu" and dtype.itemsize == 1 and not has_extra_bands:
        return None
    if page.compression not in tifffile.TIFF.DECOMPRESSORS or page.predictor > 2:
        # Pillow brings LZW with it, and reads these forms without loss if little-endian.
        is_grey = series.axes == "YX" and dtype in (np.uint16, np.int16, np.float32)
        is_colour = series.axes == "YXS" and dtype == np.uint16 and not has_extra_bands
        if (is_grey or (is_colour and channels == 3)) and data.startswith(b"II"):
            return None
    if series.nbytes > _MAX_DECODED_BYTES:
        raise ValueError("over 2 GiB when decoded")

    def decode() -> NDArray[Any]:
        pixels = series.asarray(maxworkers=1)
        pixels = np.moveaxis(pixels, 0, 2) if series.axes == "SYX" else np.atleast_3d(pixels)
        return pixels[..., :channels]

    return Form(page.imagelength, page.imagewidth, channels, dtype), decode
