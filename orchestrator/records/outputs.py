"""Files that a command draws from a run: whole or absent, and replaced only when asked."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fedorbit.errors import InputError


def refuse_existing(paths: Iterable[Path], option: str, force: bool) -> None:
    for path in paths:
        if os.path.lexists(path) and not path.is_file():
            raise InputError(f"{option}: {path} is not a plain file; name a file to write")
        if path.exists() and not force:
            raise InputError(f"{path} exists; choose another {option}, or replace it with --force")


@contextmanager
def new_output(path: Path, option: str) -> Iterator[BinaryIO]:
    draft = path.with_name(f".{path.name}.{secrets.token_hex(8)}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            yield file
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}; choose another {option}"
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()
