"""The threads on which a process's satellites train. They change when, and never the result."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from fedorbit.metrics import Tally
from fedorbit.nodes.core_gate import priority
from fedorbit.transport.api import NodeApi
from fedorbit.transport.node_pb2 import CoreClaim
from fedorbit.watchdog import Background

# Enough to keep the cores busy while the simulator catches up; each result holds a model.
_UNCLAIMED_A_THREAD = 48
_STOP_TIMEOUT_S = 2


@dataclass(eq=False)
class Task:
    work: Callable[["Task"], Any]
    claim: CoreClaim
    is_brief: bool
    outcome: Future[Any] = field(default_factory=Future)
    is_begun: bool = False
    is_wanted: bool = True


class Trainers:
    def __init__(self, threads: int, gate: Callable[[], NodeApi] | None) -> None:
        """`gate` shares the machine's cores with other processes, if there is one."""
        self._most_threads, self._gate = threads, gate
        self._threads: list[Background[None]] = []
        self._queue: list[tuple[tuple[float, ...], int, Task]] = []
        self._numbers = itertools.count()
        self._unclaimed: set[Task] = set()
        self._awaited: Task | None = None
        self._is_closed = False
        self._changed = threading.Condition()
        self.local = threading.local()
        """For what a thread keeps from one training to the next."""
        self.tally = Tally()

    def submit(self, task: Task) -> None:
        with self._changed:
            heapq.heappush(self._queue, (priority(task.claim), next(self._numbers), task))
            if len(self._threads) < self._most_threads:
                self._threads.append(Background(self._work))
            self._changed.notify()

    def result(self, task: Task) -> Any:
        """Waits for it. If too many results lie unclaimed, it alone may still start."""
        with self._changed:
            self._awaited = task
            self._changed.notify()
        try:
            return task.outcome.result()
        finally:
            self._awaited = None

    def release(self, task: Task) -> None:
        """Its result has been used, or is no longer wanted."""
        with self._changed:
            task.is_wanted = False
            self._unclaimed.discard(task)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            for *_, task in self._queue:
                task.outcome.cancel()
            self._changed.notify_all()
        # A training that is not wanted stops at its next batch, unless it hangs.
        deadline_s = time.monotonic() + _STOP_TIMEOUT_S
        for thread in self._threads:
            thread.is_over_within(max(0, deadline_s - time.monotonic()))

    def _work(self) -> None:
        while task := self._next():
            try:
                with self._core(task):
                    result = task.work(task)
            except BaseException as error:
                task.outcome.set_exception(error)
            else:
                task.outcome.set_result(result)

    def _next(self) -> Task | None:
        with self._changed:
            while not self._is_closed:
                has_room = len(self._unclaimed) < _UNCLAIMED_A_THREAD * self._most_threads
                if has_room and self._queue:
                    task = heapq.heappop(self._queue)[-1]
                elif self._awaited and self._awaited.is_wanted and not self._awaited.is_begun:
                    task = self._awaited
                else:
                    self._changed.wait()
                    continue
                if task.is_wanted and not task.is_begun:
                    task.is_begun = task.outcome.set_running_or_notify_cancel()
                    self._unclaimed.add(task)
                    return task
            return None

    @contextmanager
    def _core(self, task: Task) -> Iterator[None]:
        if self._gate is None or task.is_brief:
            yield
            return
        self._gate().take_core(task.claim)
        try:
            yield
        finally:
            self._gate().return_core(task.claim)
