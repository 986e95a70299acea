"""Shares the machine's cores among the satellites. It changes when they train, never the result."""

import heapq
import itertools
import threading

from fedorbit.errors import RunError
from fedorbit.transport.api import NodeApi
from fedorbit.transport.node_pb2 import CoreClaim, Empty


class CoreGate(NodeApi):
    """Lets one satellite train on each core, the one with the most work behind it first.

    Left to the system, twenty trainers evict each other's caches at every time slice, and the
    longest is still running alone when the rest are done.
    """

    def __init__(self, cores: int) -> None:
        self._free = cores
        self._waiting: list[tuple[int, int, threading.Event]] = []
        self._arrivals = itertools.count()
        self._is_closed = False
        self._lock = threading.Lock()

    def take_core(self, claim: CoreClaim) -> Empty:
        turn = threading.Event()
        with self._lock:
            heapq.heappush(self._waiting, (-claim.samples_ahead, next(self._arrivals), turn))
            self._admit()
        turn.wait()
        if self._is_closed:
            raise RunError("the run has stopped")
        return Empty()

    def return_core(self, request: Empty) -> Empty:
        with self._lock:
            self._free += 1
            self._admit()
        return Empty()

    def close(self) -> None:
        """Turns away all who wait, now or later."""
        with self._lock:
            self._is_closed = True
            self._admit()

    def _admit(self) -> None:
        while self._waiting and (self._free > 0 or self._is_closed):
            self._free -= 1
            heapq.heappop(self._waiting)[-1].set()
