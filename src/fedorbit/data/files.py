"""Listing a data set's files, and noticing when they change."""

import os
from collections.abc import Iterator
from pathlib import Path


def is_stray(name: str) -> bool:
    """Whether a file or folder is hidden, or is what an archiver or a file server leaves behind."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def files_under(path: Path) -> Iterator[Path]:
    """`path` if it is a file, or else the files below it in order of name, strays left out."""
    return _walk(path, frozenset()) if path.is_dir() else iter([path])


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    # Links are followed, since subsets are often made of them, but not round in a circle.
    target = folder.resolve()
    if target in ancestors:
        return
    with os.scandir(folder) as listing:
        entries = sorted((entry.name, entry.is_dir()) for entry in listing)
    for name, is_folder in entries:
        if not is_stray(name):
            yield from _walk(folder / name, ancestors | {target}) if is_folder else [folder / name]


def change_stamp(path: Path) -> str:
    """Differs after any write. Copies can keep the size and mtime, but never the ctime."""
    status = path.stat()
    return f"{path.absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
