"""So2Sat LCZ42, version 2: the ten Sentinel-2 bands, streamed from the official HDF5 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import h5py
import numpy as np
from numpy.typing import NDArray

from fedorbit.data.source import Batch, Contents, DataSource
from fedorbit.errors import InputError

# Local climate zones 1 to 10, which are the urban ones, then A to G.
_CLASS_NAMES = (
    "Compact high-rise",
    "Compact mid-rise",
    "Compact low-rise",
    "Open high-rise",
    "Open mid-rise",
    "Open low-rise",
    "Lightweight low-rise",
    "Large low-rise",
    "Sparsely built",
    "Heavy industry",
    "Dense trees",
    "Scattered trees",
    "Bush or scrub",
    "Low plants",
    "Bare rock or paved",
    "Bare soil or sand",
    "Water",
)
_URBAN_CLASSES = 10
_PATCH_SHAPE = (32, 32, 10)
_ROWS_PER_READ = 256
_MEND = (
    "fetch training.h5 and testing.h5 from https://dataserv.ub.tum.de/index.php/s/m1483140, and"
    " set data.path to their folder"
)


class So2Sat(DataSource):
    class Settings(DataSource.Settings):
        classes: Literal["urban", "all"] = "urban"
        """The ten urban classes, or all 17."""

    target_forms = ("class",)

    def files(self) -> list[Path]:
        if self.settings.path is None:
            raise InputError(f"data.path: So2Sat (52 GB) is not downloaded for you; {_MEND}")
        folder = self.path.parent if self.path.suffix == ".h5" else self.path
        files = [folder / "training.h5", folder / "testing.h5"]
        for file in files:
            if not file.is_file():
                raise InputError(f"data.path: {folder} has no {file.name}; {_MEND}")
        return files

    def read(self) -> Contents:
        names = _CLASS_NAMES[: _URBAN_CLASSES if self.options.classes == "urban" else None]
        labels = {path: _read_labels(path) for path in self.files()}
        kept = {path: int((labels[path] < len(names)).sum()) for path in labels}
        for path, count in kept.items():
            if count == 0:
                raise InputError(
                    f"data.path: {path} has no row of an urban class; set data.options.classes to"
                    " all"
                )
        batches = (batch for path in labels for batch in _batches(path, labels[path], len(names)))
        return Contents(names, batches, sum(kept.values()))


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        # Network and read-only file systems often cannot lock.
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"data.path: cannot read {path} ({reason}); {_MEND}") from error


def _read_labels(path: Path) -> NDArray[np.int64]:
    with _opened(path) as file:
        shapes = [getattr(file.get(name), "shape", None) for name in ("sen2", "label")]
        rows = shapes[0][0] if shapes[0] else 0
        if rows == 0 or shapes != [(rows, *_PATCH_SHAPE), (rows, len(_CLASS_NAMES))]:
            raise InputError(
                f"data.path: {path} is not So2Sat, which has sen2 of (N, 32, 32, 10) and label of"
                f" (N, 17), where this has {shapes[0]} and {shapes[1]}; {_MEND}"
            )
        one_hot = file["label"][:]
    is_one_hot = ((one_hot != 0).sum(axis=1) == 1) & (one_hot.max(axis=1) == 1)
    if not is_one_hot.all():
        raise InputError(
            f"data.path: label {is_one_hot.argmin()} of {path} is not one-hot; {_MEND}"
        )
    return np.asarray(one_hot.argmax(axis=1), np.int64)


def _batches(path: Path, labels: NDArray[np.int64], classes: int) -> Iterator[Batch]:
    with _opened(path) as file:
        # Whole blocks, filtered afterwards: HDF5 is slow at picking scattered rows.
        for start in range(0, len(labels), _ROWS_PER_READ):
            part = slice(start, start + _ROWS_PER_READ)
            wanted = labels[part] < classes
            if wanted.any():
                patches = file["sen2"][part].astype(np.float32)
                yield Batch(patches[wanted], labels[part][wanted], path.stem == "testing")
