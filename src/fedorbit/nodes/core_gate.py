"""Shares a machine's cores among satellites in processes of their own."""

import heapq
import itertools
import threading
from collections.abc import Collection

from fedorbit.errors import NodeLostError
from fedorbit.transport.api import NodeApi
from fedorbit.transport.node_pb2 import CoreClaim, Empty


def priority(claim: CoreClaim) -> tuple[float, ...]:
    """The simulator waits for the first to end. Of those due together, the longest is first."""
    return claim.due_s // 1, -claim.samples


class CoreGate(NodeApi):
    """Lets one satellite train on each core.

    Left to the system, twenty trainers evict each other's caches at every time slice, and the
    longest is still running alone when the rest are done.
    """

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._holders: set[str] = set()
        self._waiting: list[tuple[tuple[float, ...], int, str, threading.Event]] = []
        self._arrivals = itertools.count()
        self._dead: set[str] = set()
        self._is_closed = False
        self._lock = threading.Lock()

    def take_core(self, claim: CoreClaim) -> Empty:
        turn = threading.Event()
        with self._lock:
            heapq.heappush(self._waiting, (priority(claim), next(self._arrivals), claim.node, turn))
            self._admit()
        turn.wait()
        if self._is_closed:
            raise NodeLostError("the attempt was given up")
        return Empty()

    def return_core(self, claim: CoreClaim) -> Empty:
        with self._lock:
            self._holders.discard(claim.node)
            self._admit()
        return Empty()

    def set_dead(self, nodes: Collection[str], is_dead: bool) -> None:
        """A satellite that a fault has killed would never give its core back."""
        with self._lock:
            self._dead = self._dead | set(nodes) if is_dead else self._dead - set(nodes)
            self._holders -= set(nodes)
            self._admit()

    def close(self) -> None:
        """Turns away all who wait, now or later."""
        with self._lock:
            self._is_closed = True
            self._admit()

    def _admit(self) -> None:
        if self._dead:
            for *_, node, turn in self._waiting:
                if node in self._dead:
                    turn.set()
        while self._waiting and (len(self._holders) < self._cores or self._is_closed):
            *_, node, turn = heapq.heappop(self._waiting)
            if not turn.is_set():
                self._holders.add(node)
                turn.set()
