"""Decoding one image file to an array, with all of its depth and its bands.

Pixels come as they are stored: an orientation tag is applied in no format.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageMode, UnidentifiedImageError

from fedorbit.data.form import Form, OpenImage, Pixels
from fedorbit.errors import InputError

# Told by content, not by extension. Some of Pillow's other formats run outside programs.
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "GIF")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# By orientation tag: what takes back the turn that Pillow gives a TIFF.
_TURNS_BACK = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def is_tiff(data: bytes) -> bool:
    return data.startswith(_TIFF_SIGNATURES)


@contextmanager
def naming_broken(name: str, key: str = "") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"{key}cannot decode {name}: rasterio does not load ({error})") from error
    except Exception as error:  # Decoders raise nearly every kind on damaged input.
        is_unknown = isinstance(error, UnidentifiedImageError)
        reason = "not a JPEG, PNG, TIFF, BMP, WebP or GIF image" if is_unknown else error
        raise InputError(f"{key}cannot decode {name} ({reason}); replace or remove it") from error


def open_image(data: bytes) -> OpenImage:
    """An image's form, from its header alone, and a call that decodes it to that form."""
    if is_tiff(data):
        return _open_tiff(data)
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    width_px, height_px = image.size
    if (packing := _packing(image)).startswith(("RGB;16", "RGBA;16", "LA;16")) and (
        image.format != "BMP"  # whose 16 bits are for a whole pixel
    ):
        channels = 1 if packing[0] == "L" else 3
        form = Form(height_px, width_px, channels, np.dtype(np.uint16), "A;" in packing)
        return OpenImage(
            form, lambda alpha: Pixels(_decode_16_bit(data, packing)[..., : channels + alpha])
        )
    dtype = np.dtype(ImageMode.getmode(image.mode).typestr)
    if dtype.itemsize > 1:
        form = Form(height_px, width_px, 1, dtype)
        return OpenImage(form, lambda _: Pixels(np.asarray(image)[..., None]))
    mode = _plain_mode(image)
    form = Form(height_px, width_px, len(mode), np.dtype(np.uint8), image.mode == f"{mode}A")
    return OpenImage(form, lambda alpha: Pixels(_decode_8_bit(image, mode + "A" * alpha)))


def _open_tiff(data: bytes) -> OpenImage:
    # Only here: rasterio is slow to import, and most data sets have no TIFF.
    from fedorbit.data.geotiff import open_tiff

    stored, is_coded = open_tiff(data)
    if not is_coded:
        return stored
    # Palettes, CMYK and JPEG give the same colours as in any other format only through Pillow.
    try:
        picture = Image.open(io.BytesIO(data), formats=["TIFF"])
        mode = _plain_mode(picture)
    except UnidentifiedImageError:
        return stored
    if len(mode) < stored.form.channels:
        return stored
    turn_back = _TURNS_BACK.get(picture.getexif().get(ExifTags.Base.Orientation, 1))

    def decode(_: bool) -> Pixels:
        gaps = stored.decode(False).gaps
        values = _decode_8_bit(picture if turn_back is None else picture.transpose(turn_back), mode)
        if gaps is not None and gaps.shape != values.shape:
            gaps = np.broadcast_to(gaps[..., :1], values.shape)
        return Pixels(values, gaps)

    return OpenImage(replace(stored.form, channels=len(mode), has_alpha=False), decode)


def _plain_mode(image: Image.Image) -> str:
    return "L" if ImageMode.getmode(image.mode).basemode == "L" else "RGB"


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
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        image.tile = [
            tile._replace(args=(packing, *tile.args[1:]) if type(tile.args) is tuple else packing)
            for tile in image.tile
        ]
        return np.asarray(image).astype(np.uint16)

    if packing.startswith("LA"):
        in_turn = unpacked_as("RGBA")
        high, low = in_turn[..., 0::2], in_turn[..., 1::2]
    else:
        swapped = packing[:-1] + ("L" if packing.endswith("B") else "B")
        high, low = unpacked_as(packing), unpacked_as(swapped)
    return np.asarray(high * 256 + low, np.uint16)
