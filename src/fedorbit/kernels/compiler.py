"""Compiling a kernel on first use, once for all the processes that share a cache folder."""

import functools
import hashlib
import inspect
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
import numba
from numba import types
from numba.core.registry import cpu_target

from fedorbit.cache import cache_folder
from fedorbit.errors import InputError

Kernel = Callable[..., None]

TARGET: tuple[str, str, str] = cpu_target.target_context.codegen().magic_tuple()
"""The platform, CPU name and CPU features that numba compiles for."""

# Kernels allocate nothing, so they need no reference counts (`_nrt`).
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_COMPILE_LOCK = threading.Lock()


def reads(dimensions: int, element: Any = types.float32) -> Any:
    """The type of a C-contiguous array that a kernel only reads."""
    return types.Array(element, dimensions, "C", readonly=True)


def writes(dimensions: int, element: Any = types.float32) -> Any:
    """The type of a C-contiguous array that a kernel writes."""
    return types.Array(element, dimensions, "C")


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that only kernels call."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    compiled: Callable[..., Any] = numba.njit(**options)(function)
    return compiled


def compile_kernel(function: Kernel, *arguments: Any, any_sum_order: bool = False) -> Kernel:
    """Machine code for `function` with these types of argument, from the cache if it is there.

    The numbers that `function` closes over become constants. `any_sum_order` lets the compiler
    choose the order of sums, once; it assumes nothing about NaN or infinity.
    """
    # Numba names symbols and files after the function, so two variants must not share a name.
    variant = repr((inspect.getclosurevars(function).nonlocals, arguments))
    function.__qualname__ = f"{function.__name__}_{_digest(variant.encode())}"
    fastmath = {"reassoc"} if any_sum_order else False
    folder = cache_folder("kernels") / _fingerprint()
    config: Any = numba.config
    with _COMPILE_LOCK:
        users_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            with filelock.FileLock(folder.with_suffix(".lock")):
                jit = numba.njit(types.void(*arguments), cache=True, fastmath=fastmath, **_OPTIONS)
                kernel: Kernel = jit(function)
        except OSError as error:
            raise InputError(
                f"cannot keep compiled kernels in {folder.parent}: {error.strerror};"
                " set FEDORBIT_CACHE to a writable folder"
            ) from error
        finally:
            config.CACHE_DIR = users_folder
    return kernel


@functools.cache
def _fingerprint() -> str:
    # Numba watches a kernel's own file, but not the files of what the kernel calls.
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return _digest(b"".join(sources) + repr((TARGET, numba.__version__, sys.version)).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
