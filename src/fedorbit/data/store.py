"""Writing a data set into the cache, and telling whether one there is still as written."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fedorbit.data import limits
from fedorbit.data.batches import Piece
from fedorbit.data.dataset import dataset_folder
from fedorbit.data.source import Contents, DataSource
from fedorbit.data.staging import lock_for
from fedorbit.data.targets import main_classes
from fedorbit.errors import InputError

_SEAL = "seal.txt"


def store_dataset(
    pieces: Iterator[Piece], contents: Contents, source: DataSource, staging: Path
) -> tuple[str, list[str] | None]:
    """Write a data set under `staging` and move it into the cache whole.

    Returns its digest, and the name of each row where the source gave names.
    """
    folder, form = staging / "dataset", source.settings.targets
    folder.mkdir()
    streamed = ["images"] if form == "class" else ["images", "targets"]
    columns = _write_pieces(folder, streamed, pieces, contents)
    names = columns.pop("names").tolist() if "names" in columns else None
    # Runs resume by the digest, so a data set holds nothing that its form does not need.
    if (columns["valid_shares"] == 1).all():
        del columns["valid_shares"]
    if form == "class":
        columns["labels"] = columns.pop("targets")
    else:
        columns["labels"] = main_classes(np.load(folder / "targets.npy", mmap_mode="r"), form)
    if "is_test" in columns and len(np.unique(columns["is_test"])) < 2:
        raise InputError("data: the source's own split needs both training and test images")
    for name, column in columns.items():
        np.save(folder / f"{name}.npy", column)
    about = {
        "class_names": [str(name) for name in contents.class_names],
        "generated": source.generated,
        "has_split": "is_test" in columns,
    } | ({} if form == "class" else {"targets": form})
    (folder / "about.json").write_text(json.dumps(about))
    digest = _flush_and_digest(folder)
    (folder / _SEAL).write_text(_describe_files(folder))
    # Another source may decode to the same content, and running nodes may have that mapped.
    with lock_for(digest):
        if not is_whole(digest):
            shutil.rmtree(dataset_folder(digest), ignore_errors=True)
            folder.rename(dataset_folder(digest))
    return digest, names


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


def _write_pieces(
    folder: Path, streamed: list[str], pieces: Iterator[Piece], contents: Contents
) -> dict[str, NDArray[Any]]:
    """Write the `streamed` fields to files as they come, and return the others, by row."""
    first = next(pieces)
    models = {name: getattr(first, name)[0] for name in streamed}
    sample_bytes = sum(model.nbytes for model in models.values())
    limits.check_disk_space(folder, (contents.samples or 0) * sample_bytes)
    parts: dict[str, list[NDArray[Any]]] = {
        name: [] for name, given in vars(first).items() if given is not None and name not in models
    }
    samples = 0
    # Plain writes, because the dirty pages of a memory map would count as this process's memory.
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.npy").open("wb")) for name in models}
        header_bytes = {name: _write_header(files[name], models[name], 0) for name in models}
        for piece in chain([first], pieces):
            for name, file in files.items():
                array = getattr(piece, name)
                if contents.rows is None:
                    file.write(array.data)
                    continue
                for row, sample in zip(contents.rows[samples:], array, strict=False):
                    file.seek(header_bytes[name] + int(row) * sample.nbytes)
                    file.write(sample.data)
            samples += len(piece.images)
            for name, part in parts.items():
                part.append(np.asarray(getattr(piece, name), object if name == "names" else None))
        for name, file in files.items():
            _write_header(file, models[name], samples)
    rows = np.arange(samples) if contents.rows is None else contents.rows
    if not np.array_equal(np.sort(rows), np.arange(samples)):
        raise InputError(f"data: the source's rows must hold each of 0 to {samples - 1} once")
    order = np.argsort(rows)
    return {name: np.concatenate(part)[order] for name, part in parts.items()}


def _write_header(file: BinaryIO, model: NDArray[Any], samples: int) -> int:
    # numpy pads the header so that its length does not depend on the first dimension.
    file.seek(0)
    header = {"descr": model.dtype.str, "fortran_order": False, "shape": (samples, *model.shape)}
    np.lib.format.write_array_header_1_0(file, header)
    return file.tell()
