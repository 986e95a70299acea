"""Writing files so that a crash leaves the old content or the new, never half of it."""

import os
from pathlib import Path


class DiskError(OSError):
    """A run's own file could not be written, as opposed to one of a plug-in's."""


def write_durably(path: Path, content: bytes, mode: str = "wb") -> None:
    try:
        with path.open(mode) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise DiskError(error.errno, error.strerror, str(path)) from error


def replace_file(path: Path, content: str | bytes, is_durable: bool = False) -> None:
    """`is_durable` also survives a loss of power, at the cost of waiting for the disk."""
    draft = path.with_name(f".{path.name}.draft")
    write = write_durably if is_durable else Path.write_bytes
    try:
        write(draft, content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if is_durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
