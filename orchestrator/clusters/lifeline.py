"""Leaving no process behind, however its parent ends."""

import multiprocessing
import os
from typing import NoReturn


def exit_with_parent() -> NoReturn:
    """Blocks until the parent of this multiprocessing child is gone, then ends the process."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
