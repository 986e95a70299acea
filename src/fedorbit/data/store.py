"""Writing a data set into the cache, and telling whether one there is still as written."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fedorbit.data import limits
from fedorbit.data.batches import Piece
from fedorbit.data.dataset import dataset_folder
from fedorbit.data.source import Contents
from fedorbit.data.staging import lock_for
from fedorbit.errors import InputError

_SEAL = "seal.txt"


def store_dataset(
    pieces: Iterator[Piece], contents: Contents, generated: bool, staging: Path
) -> str:
    """Write a data set under `staging`, move it into the cache whole, and return its digest."""
    folder = staging / "dataset"
    folder.mkdir()
    columns = _write_images(folder / "images.npy", pieces, contents)
    if "is_test" in columns and len(np.unique(columns["is_test"])) < 2:
        raise InputError("data: the source's own split needs both training and test images")
    for name, column in columns.items():
        np.save(folder / f"{name}.npy", column)
    about = {
        "class_names": [str(name) for name in contents.class_names],
        "generated": generated,
        "has_split": "is_test" in columns,
    }
    (folder / "about.json").write_text(json.dumps(about))
    digest = _flush_and_digest(folder)
    (folder / _SEAL).write_text(_describe_files(folder))
    # Another source may decode to the same content, and running nodes may have that mapped.
    with lock_for(digest):
        if not is_whole(digest):
            shutil.rmtree(dataset_folder(digest), ignore_errors=True)
            folder.rename(dataset_folder(digest))
    return digest


def is_whole(digest: str) -> bool:
    """Whether the cache holds this data set, with no file removed or written to since."""
    folder = dataset_folder(digest)
    try:
        return (folder / _SEAL).read_bytes() == _describe_files(folder).encode()
    except OSError:
        return False


def _content_files(folder: Path) -> list[Path]:
    return [folder / "about.json", *sorted(folder.glob("*.npy"))]


def _describe_files(folder: Path) -> str:
    statuses = {path.name: path.stat() for path in _content_files(folder)}
    return " ".join(f"{name}:{s.st_size}:{s.st_mtime_ns}" for name, s in statuses.items())


def _flush_and_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in _content_files(folder):
        with path.open("r+b") as file:
            # Or a power cut could leave the rename on disk without the data.
            os.fsync(file.fileno())
            # The moments follow from the images, and their last bit from the processor.
            if path.stem != "channel_moments":
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def _write_images(
    path: Path, pieces: Iterator[Piece], contents: Contents
) -> dict[str, NDArray[Any]]:
    """Stream the images to `path`, and return the arrays that have an entry for each."""
    first = next(pieces)
    model = first.images[0]
    limits.check_disk_space(path.parent, (contents.samples or 0) * model.nbytes)
    names = ["labels", "channel_moments", *([] if first.is_test is None else ["is_test"])]
    parts: dict[str, list[NDArray[Any]]] = {name: [] for name in names}
    samples = 0
    # Plain writes, because the dirty pages of a memory map would count as this process's memory.
    with path.open("wb") as file:
        header_bytes = _write_header(file, model, 0)
        for piece in chain([first], pieces):
            if contents.rows is None:
                file.write(piece.images.data)
            else:
                for row, image in zip(contents.rows[samples:], piece.images, strict=False):
                    file.seek(header_bytes + int(row) * model.nbytes)
                    file.write(image.data)
            samples += len(piece.images)
            for name in names:
                parts[name].append(getattr(piece, name))
        _write_header(file, model, samples)
    rows = np.arange(samples) if contents.rows is None else contents.rows
    if not np.array_equal(np.sort(rows), np.arange(samples)):
        raise InputError(f"data: the source's rows must hold each of 0 to {samples - 1} once")
    order = np.argsort(rows)
    return {name: np.concatenate(parts[name])[order] for name in names}


def _write_header(file: BinaryIO, model: NDArray[Any], samples: int) -> int:
    # numpy pads the header so that its length does not depend on the first dimension.
    file.seek(0)
    header = {"descr": model.dtype.str, "fortran_order": False, "shape": (samples, *model.shape)}
    np.lib.format.write_array_header_1_0(file, header)
    return file.tell()
