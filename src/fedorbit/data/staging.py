"""Work on the cache that other processes must not see, or repeat, until it is whole."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fedorbit.cache import cache_folder

# FEDORBIT_CACHE may name a folder that has a `staging` of the user's own.
_SUFFIX = ".fedorbit-draft"


def lock_for(name: str) -> FileLock:
    return FileLock(cache_folder("locks") / f"{name}.lock")


@contextmanager
def staging_folder(name: str, say: Callable[[str], None]) -> Iterator[Path]:
    """An empty folder on the cache's disk, held by one process at a time and removed after."""
    _remove_abandoned()
    lock = lock_for(name)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say("Waiting for another run that is preparing the same data")
        lock.acquire()
    folder = cache_folder("staging") / f"{name}{_SUFFIX}"
    try:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()


def _remove_abandoned() -> None:
    # A killed process leaves its folder behind, but not its lock.
    for folder in cache_folder("staging").glob(f"*{_SUFFIX}"):
        with suppress(Timeout), lock_for(folder.stem).acquire(blocking=False):
            shutil.rmtree(folder, ignore_errors=True)
