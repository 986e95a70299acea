"""Where downloads, decoded data sets and compiled kernels are kept between runs."""

import os
from pathlib import Path

import platformdirs

from fedorbit.errors import InputError


def cache_folder(purpose: str) -> Path:
    """A folder under `FEDORBIT_CACHE`, or under the user's cache folder; created if missing."""
    root = os.environ.get("FEDORBIT_CACHE") or platformdirs.user_cache_dir("fedorbit")
    folder = Path(root).absolute() / purpose
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create {folder}: {error.strerror}; set FEDORBIT_CACHE to a writable folder"
        ) from error
    return folder
