"""TIFF files as their two usual writers make them."""

import io

import numpy as np
import rasterio
import tifffile
from rasterio.io import MemoryFile


def tiff(pixels, **options):
    tifffile.imwrite(buffer := io.BytesIO(), pixels, **options)
    return buffer.getvalue()


def geotiff(pixels, mask=None, palette=None, **options):
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    form = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    form |= {"driver": "GTiff", "dtype": bands.dtype, "transform": rasterio.Affine.scale(10, -10)}
    with MemoryFile() as memory:
        with memory.open(**form | options) as file:
            if palette:
                file.write_colormap(1, palette)
            file.write(bands)
            if mask is not None:
                file.write_mask(mask)
        return memory.read()
