"""How satellites share a GPU: each trains on a stream, and replays its steps as CUDA graphs."""

import functools
import gc
import itertools
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

# Torch hands out this many different streams, and then the same ones again.
STREAMS = 32
_tickets = itertools.count()
_this_thread = threading.local()
# A capture and a replay both touch torch's one generator of random numbers.
_GRAPH_LOCK = threading.Lock()


def next_stream() -> ThreadPoolExecutor:
    """A thread with a stream of its own. Beyond `STREAMS`, satellites take turns on them."""
    with _GRAPH_LOCK:
        return _stream_threads()[next(_tickets) % STREAMS]


@functools.cache
def _stream_threads() -> list[ThreadPoolExecutor]:
    streams = [torch.cuda.Stream() for _ in range(STREAMS)]  # type: ignore[no-untyped-call]
    return [ThreadPoolExecutor(1, "stream", _enter_stream, (stream,)) for stream in streams]


def _enter_stream(stream: torch.cuda.Stream) -> None:
    torch.cuda.set_device(stream.device)
    torch.cuda.set_stream(stream)
    torch.set_num_threads(1)
    # Otherwise one thread of autograd's would launch every satellite's backward pass.
    torch.autograd.set_multithreading_enabled(False)
    _this_thread.has_stream = True


class Replays:
    """Work that is launched from Python the first time, and as one graph after that.

    The work must leave its results in tensors that outlive it. With no stream, it is just run.
    """

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        self._pool: Any = None

    def run(self, name: Hashable, work: Callable[..., object], *inputs: Tensor) -> None:
        """`name` and the inputs' shapes must decide what `work` does with the inputs."""
        if not (self._enabled and hasattr(_this_thread, "has_stream")):
            work(*inputs)
            return
        key = (name, *((each.shape, each.dtype) for each in inputs))
        if key in self._graphs:
            graph, places = self._graphs[key]
            for place, given in zip(places, inputs, strict=True):
                place.copy_(given)
            with _GRAPH_LOCK:
                graph.replay()
            return
        graph, places = torch.cuda.CUDAGraph(), [each.clone() for each in inputs]
        with _GRAPH_LOCK:
            # Libraries set themselves up on first use, which a capture does not allow.
            work(*places)
            with self._capturing(graph):
                work(*places)
        self._graphs[key] = graph, places

    @contextmanager
    def _capturing(self, graph: torch.cuda.CUDAGraph) -> Iterator[None]:
        """`torch.cuda.graph` would wait for the whole device, and so for every other stream."""
        collects = gc.isenabled()
        # Freeing some earlier run's graph from this thread would end the capture.
        gc.disable()
        try:
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                yield
            finally:
                graph.capture_end()
        finally:
            if collects:
                gc.enable()
        # These graphs never run at once, so they can share their scratch memory.
        self._pool = graph.pool()
