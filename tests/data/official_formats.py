"""Files laid out like the published data sets, with made-up pixels that show their class."""

import io
import zipfile
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from fedorbit.data.published import EuroSat, Resisc45


def write_files(path, files):
    """Write {name: bytes} as a zip if `path` ends in .zip, and otherwise as a folder."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    else:
        for name, data in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
    return path


def encoded(pixels, kind="PNG", **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def _jpegs(root, class_names, per_class, size_px, digits):
    draws = np.random.default_rng(0)
    files = {}
    for name in class_names.split():
        colour = draws.integers(30, 226, 3)
        for number in range(1, per_class + 1):
            coarse = (colour + draws.integers(-30, 30, (8, 8, 3))).astype(np.uint8)
            image = Image.fromarray(coarse).resize((size_px, size_px), Image.Resampling.NEAREST)
            files[f"{root}/{name}/{name}_{number:0{digits}}.jpg"] = encoded(image, "JPEG")
    return files


def write_eurosat(path, per_class, root="EuroSAT_RGB"):
    """`<root>/<Class>/<Class>_1.jpg`, 64 x 64, in a .zip or a folder. Returns `path`."""
    return write_files(path, _jpegs(root, EuroSat.class_names, per_class, 64, digits=1))


def write_resisc45(path, per_class):
    """`NWPU-RESISC45/<class>/<class>_001.jpg`, 256 x 256, in a .zip or a folder. Returns `path`.

    A test split needs `per_class` of 3 or more.
    """
    return write_files(path, _jpegs("NWPU-RESISC45", Resisc45.class_names, per_class, 256, 3))


def write_so2sat(folder, train_rows, test_rows):
    """training.h5, validation.h5 and testing.h5; row `i` is of class `i % 17`. Returns `folder`."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    draws = np.random.default_rng(0)
    spectra = draws.uniform(0.05, 0.3, (17, 1, 1, 10))
    for name, rows in {"training": train_rows, "validation": 2, "testing": test_rows}.items():
        labels = np.arange(rows) % 17
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file["label"] = np.eye(17)[labels]
            file.create_dataset("sen1", (rows, 32, 32, 8), np.float64)
            sen2 = file.create_dataset("sen2", (rows, 32, 32, 10), np.float64)
            for start in range(0, rows, 256):
                block = spectra[labels[start : start + 256]]
                sen2[start : start + 256] = block + 0.1 * draws.random((len(block), 32, 32, 10))
    return folder
