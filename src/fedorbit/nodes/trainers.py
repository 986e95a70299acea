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
_UNCLAIMED_BYTES_A_THREAD, _LEAST_UNCLAIMED_A_THREAD = 128 << 20, 8
_MOST_UNCLAIMED_A_THREAD = 256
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
    def __init__(self, threads: int, model_bytes: int, gate: Callable[[], NodeApi] | None) -> None:
        """`gate` shares the machine's cores with other processes, if there is one."""
        self._most_threads, self._gate = threads, gate
        each = max(_LEAST_UNCLAIMED_A_THREAD, _UNCLAIMED_BYTES_A_THREAD // model_bytes)
        self._most_unclaimed = min(each, _MOST_UNCLAIMED_A_THREAD) * threads
        self._threads: list[Background[None]] = []
        self._queue: list[tuple[float, int, Task]] = []
        """A heap, in the order in which the simulator should ask for them."""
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
            heapq.heappush(self._queue, (task.claim.due_s, next(self._numbers), task))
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
                if self._queue and self._has_room():
                    task = self._pop()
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

    def _has_room(self) -> bool:
        """Results that are due later than the next task must not hold it up."""
        due_s = self._queue[0][0]
        return sum(task.claim.due_s <= due_s for task in self._unclaimed) < self._most_unclaimed

    def _pop(self) -> Task:
        """By priority if all can start. Otherwise the simulator would ask for one that cannot."""
        if len(self._queue) + len(self._unclaimed) > self._most_unclaimed:
            return heapq.heappop(self._queue)[-1]
        self._queue.remove(first := min(self._queue, key=lambda each: priority(each[-1].claim)))
        heapq.heapify(self._queue)
        return first[-1]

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
