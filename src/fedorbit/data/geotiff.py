"""TIFF and GeoTIFF files, read and written by rasterio as bytes in memory."""

import json
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError
from rasterio.io import MemoryFile

from fedorbit.data.form import Form, OpenImage, Pixels
from fedorbit.data.limits import MAX_CHANNELS, MAX_SIDE_PX

_MAX_DECODED_BYTES = 2 << 30
_WARNINGS_LOCK = threading.Lock()


def open_tiff(data: bytes) -> tuple[OpenImage, bool]:
    """The bands as they are stored, and whether they are a picture's coded colours instead."""
    with _first_page(data) as page:
        dtype = np.dtype(page.dtypes[0].replace("complex_int16", "complex64"))
        if dtype.kind == "c":
            raise ValueError("its pixels are complex numbers, where amplitudes are needed")
        stack = _stack_shape(page)
        if math.prod(stack or (page.count, *page.shape)) * dtype.itemsize > _MAX_DECODED_BYTES:
            raise ValueError("over 2 GiB when decoded")
        if stack:
            # Arrays are saved with their bands first or last, and have fewer bands than rows.
            band_axis = 2 if _saved_shape(page) and stack[2] <= stack[0] else 0
            height_px, width_px = (size for axis, size in enumerate(stack) if axis != band_axis)
            form = Form(height_px, width_px, stack[band_axis], dtype)
            return OpenImage(form, lambda _: _decode_stack(data, stack[0], band_axis)), False
        has_alpha = page.count > 1 and page.colorinterp[-1] == ColorInterp.alpha
        form = Form(page.height, page.width, page.count - has_alpha, dtype, has_alpha)
        return OpenImage(form, partial(_decode, data, form)), dtype == np.uint8 and _is_coded(page)


def tiff_in_place_of(data: bytes, band: NDArray[Any], nodata: int) -> bytes:
    """One band as a TIFF that lies on the map where the TIFF in `data` does."""
    with _first_page(data, "INTERNAL") as page, _quiet():
        points, points_crs = page.gcps
        place = {"gcps": points} if points else {"transform": page.transform}
        place |= {"crs": page.crs or points_crs, "rpcs": page.rpcs, "nodata": nodata}
    form = {"height": band.shape[0], "width": band.shape[1], "count": 1, "dtype": band.dtype}
    with MemoryFile() as file:
        with _quiet(), file.open(driver="GTiff", compress="deflate", **form, **place) as page:
            page.write(band, 1)
        return bytes(file.read())


@contextmanager
def _quiet() -> Iterator[None]:
    """rasterio warns of each tile with no place on Earth. Warning filters are process-wide."""
    with _WARNINGS_LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield


@contextmanager
def _opened(name: str, georeference: str = "NONE") -> Iterator[Any]:
    # Other drivers, such as VRT, follow names in a file to other files and addresses.
    with _quiet():
        page = rasterio.open(name, driver="GTiff", GEOREF_SOURCES=georeference)
    with page:
        # So does this one, for overviews, as soon as it is asked for a mask.
        if page.tags(ns="OVERVIEWS"):
            raise ValueError("its metadata name another file, as OVERVIEW_FILE")
        yield page


@contextmanager
def _first_page(data: bytes, georeference: str = "NONE") -> Iterator[Any]:
    with MemoryFile(data, filename="TIFF") as file:
        try:
            with _opened(file.name, georeference) as page:
                yield page
        except RasterioError as error:
            reason = str(error.__cause__ or error).replace(file.name, "TIFF")
            raise ValueError(" ".join(reason.split())) from error


def _is_coded(page: Any) -> bool:
    structure = page.tags(ns="IMAGE_STRUCTURE") | page.tags(1, ns="IMAGE_STRUCTURE")
    if "SOURCE_COLOR_SPACE" in structure or page.colorinterp[0] == ColorInterp.palette:
        return True
    return page.count in (1, 3) and ("NBITS" in structure or structure.get("COMPRESSION") == "JPEG")


def _saved_shape(page: Any) -> list[int]:
    """That of the array which tifffile saved, where it says so, less any sizes of 1."""
    with suppress(ValueError, KeyError, TypeError):
        shape = json.loads(page.tags()["TIFFTAG_IMAGEDESCRIPTION"])["shape"]
        return [int(size) for size in shape if size != 1]
    return []


def _stack_shape(page: Any) -> tuple[int, int, int] | None:
    """(pages, rows, columns), if the image is spread over several pages."""
    listing = page.tags(ns="SUBDATASETS")
    # Each reads as `Page 1 (16P x 16L x 3B)`. Pages of other sizes are thumbnails.
    sizes = [text.partition("(")[2] for key, text in listing.items() if key.endswith("_DESC")]
    pages = sizes.count(f"{page.width}P x {page.height}L x {page.count}B)")
    saved = _saved_shape(page)
    if pages < 2 or (saved and math.prod(saved) == page.count * page.height * page.width):
        return None
    if page.count > 1 or len(saved) > 3 or pages < len(sizes):
        raise ValueError(f"a stack of {pages} images; save each as a file of its own")
    if pages > max(MAX_CHANNELS, MAX_SIDE_PX):
        raise ValueError(f"a stack of {pages:,} pages; save it as one page with bands")
    return pages, page.height, page.width


def _read(page: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The bands and their gaps, both as (bands, rows, columns)."""
    bands = page.read()
    gaps = np.zeros(bands.shape, np.bool_)
    for index, flags in enumerate(page.mask_flag_enums):
        if MaskFlags.all_valid not in flags and MaskFlags.alpha not in flags:
            with _quiet():
                gaps[index] = page.read_masks(index + 1) == 0
    return bands, gaps


def _decode(data: bytes, form: Form, keeps_alpha: bool) -> Pixels:
    with _first_page(data) as page:
        bands, gaps = _read(page)
    if form.has_alpha and not keeps_alpha:
        alpha, bands, gaps = bands[-1], bands[:-1], gaps[:-1]
        if alpha.any() and np.isin(alpha, (0, alpha.max())).all():
            gaps |= alpha == 0
    return _with_bands_last(bands, gaps, 0)


def _decode_stack(data: bytes, pages: int, band_axis: int) -> Pixels:
    parts = []
    with _first_page(data) as first:
        for number in range(1, pages + 1):
            with _opened(f"GTIFF_DIR:{number}:{first.name}") as page:
                parts.append(_read(page))
    bands, gaps = (np.concatenate(each) for each in zip(*parts, strict=True))
    return _with_bands_last(bands, gaps, band_axis)


def _with_bands_last(bands: NDArray[Any], gaps: NDArray[np.bool_], band_axis: int) -> Pixels:
    values = np.moveaxis(bands, band_axis, 2)
    return Pixels(values, np.moveaxis(gaps, band_axis, 2) if gaps.any() else None)
