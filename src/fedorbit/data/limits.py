"""How large a data set may be. Past these, it is refused before the long work starts."""

import shutil
from pathlib import Path

from fedorbit.errors import InputError

MAX_SIDE_PX = 2048
MAX_CHANNELS = 512
MAX_CLASSES = 25_000
MAX_SAMPLES = 20_000_000
MAX_IMAGE_FILE_BYTES = 1 << 30
MAX_TABLE_BYTES = 1 << 28


def check_counts(samples: int, classes: int, form: str) -> None:
    fewest = 2 if form in ("class", "mask") else 1
    if not fewest <= classes <= MAX_CLASSES:
        raise InputError(
            f"data: a data set needs {fewest} to {MAX_CLASSES:,} classes, not {classes:,}"
        )
    if samples > MAX_SAMPLES:
        raise InputError(f"data: {samples:,} images are too many; use at most {MAX_SAMPLES:,}")


def check_image_shape(height_px: int, width_px: int, channels: int) -> None:
    if max(height_px, width_px) > MAX_SIDE_PX:
        raise InputError(
            f"data.image_size: images of {width_px} x {height_px} pixels are too large to keep;"
            f" set it to {MAX_SIDE_PX} or less, such as 64"
        )
    if channels > MAX_CHANNELS:
        raise InputError(f"data: {channels} channels are too many; use at most {MAX_CHANNELS}")


def check_disk_space(folder: Path, needed_bytes: int) -> None:
    free_bytes = shutil.disk_usage(folder).free
    if needed_bytes > free_bytes:
        raise InputError(
            f"data: the decoded images need {needed_bytes / 1e9:,.1f} GB and the cache has"
            f" {free_bytes / 1e9:,.1f} GB free; lower data.image_size, or set FEDORBIT_CACHE to a"
            " folder on a larger disk"
        )
