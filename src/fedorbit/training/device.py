"""Where satellites train and models are scored."""

import functools
import importlib.util
import os
from collections.abc import Callable
from typing import Protocol, TypeVar

import torch

from fedorbit.errors import InputError, suggest
from fedorbit.training.streams import STREAMS, next_stream

Result = TypeVar("Result")

DEVICES = ("cpu", "cuda")
# The kernels' products need tensor cores that take TF32.
_LEAST_CAPABILITY = (8, 0)


class DeviceContext(Protocol):
    def __call__(self, work: Callable[[], Result], /) -> Result: ...


def check_device(name: str) -> None:
    """Refuses a device that cannot be trained on here."""
    if name not in DEVICES:
        raise InputError(f"--device: unknown device {name!r}; {suggest(name, DEVICES)}")
    if name == "cuda":
        _start_cuda()


def device_context(device: str) -> DeviceContext:
    """Runs work for one satellite or scorer: in place on the CPU, and on a stream of a GPU."""
    check_device(device)
    if device == "cpu":
        return lambda work: work()
    stream = next_stream()
    return lambda work: stream.submit(work).result()


@functools.cache
def _start_cuda() -> None:
    """Sets the whole process to algorithms that repeat."""
    # CUDA reads both as it starts. With its default of 8 queues, streams wait for each other.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", str(STREAMS))
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    if lack := _what_cuda_lacks():
        raise InputError(f"--device cuda: {lack}, or leave --device out")
    torch.cuda.init()  # type: ignore[no-untyped-call]
    torch.set_deterministic_debug_mode("warn")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.benchmark = False


def _what_cuda_lacks() -> str | None:
    if torch.version.cuda is None:
        return f"torch {torch.__version__} was built without CUDA; install a CUDA build of torch"
    if not torch.cuda.is_available():
        return "torch finds no CUDA device; check nvidia-smi and CUDA_VISIBLE_DEVICES"
    if torch.cuda.get_device_capability(0) < _LEAST_CAPABILITY:
        return f"{torch.cuda.get_device_name(0)} is too old; use compute capability 8.0 or later"
    if importlib.util.find_spec("triton") is None:
        return "the GPU kernels need Triton; install the version that your torch asks for"
    return None
