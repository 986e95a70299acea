"""Calls into a plug-in: whatever it raises is named, and so is a hang."""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from fedorbit.errors import InputError, NodeLostError, RefusedError, RunError
from fedorbit.plugins import abandon_locks, describe_error, describe_place

Result = TypeVar("Result")
_LOOK_EVERY_S = 0.25
# Compiling a kernel, waiting for another run's work or sitting at a debugger's prompt is no hang.
_PATIENT_CODE = {"numba", "triton", "filelock", "bdb.py", "pydevd.py"}


@dataclass(eq=False)
class _Call:
    thread: int
    progress: Callable[[], object]
    last_progress: object
    moved_s: float


class Background(Generic[Result]):
    """Work on a thread of its own that, unlike a pool's, cannot keep the program from ending."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._outcome: Future[Result] = Future()
        self._thread = threading.Thread(target=self._do, args=(work,), daemon=True)
        self._thread.start()

    def is_over_within(self, timeout_s: float | None) -> bool:
        # The thread itself, since one that is still in torch as Python exits aborts the program.
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def result(self) -> Result:
        self.is_over_within(None)
        return self._outcome.result()

    def _do(self, work: Callable[[], Result]) -> None:
        try:
            self._outcome.set_result(work())
        except BaseException as error:
            self._outcome.set_exception(error)


class Watchdog:
    def __init__(self, stall_s: float) -> None:
        self._stall_s = stall_s
        self._calls: set[_Call] = set()

    @contextmanager
    def guard(self, progress: Callable[[], object] = int) -> Iterator[None]:
        """`progress` gives something new for as long as the call is getting somewhere."""
        call = _Call(threading.get_ident(), progress, None, time.monotonic())
        self._calls.add(call)
        try:
            yield
        except (InputError, RunError, RefusedError, NodeLostError):
            raise
        except BaseException as error:
            # Guarded calls are never on the main thread, so this is no Ctrl-C.
            raise RunError(describe_error(error)) from error
        finally:
            self._calls.discard(call)

    def stall(self) -> str:
        """Where a guarded call has stood still for too long, or else an empty text."""
        now_s, stacks = time.monotonic(), dict[_Call, traceback.StackSummary]()
        for call in list(self._calls):
            # An import is progress too.
            if (progress := (call.progress(), len(sys.modules))) != call.last_progress:
                call.last_progress, call.moved_s = progress, now_s
            elif now_s - call.moved_s > self._stall_s / 4:
                frames = traceback.extract_stack(sys._current_frames().get(call.thread))
                if any(_PATIENT_CODE.intersection(Path(each.filename).parts) for each in frames):
                    call.moved_s = now_s
                elif call in self._calls:
                    stacks[call] = frames
        if not any(now_s - call.moved_s > self._stall_s for call in stacks):
            return ""
        return (
            f"{describe_place([*stacks.values()])} made no progress for {self._stall_s:g} s; mend"
            " it or, if it is only slow, raise recovery.stall_s"
        )

    def run(self, work: Callable[[], Result], watch: Callable[[], object] = int) -> Result:
        """Does `work` on another thread, which is left behind if a guarded call hangs.

        `watch` is called now and then meanwhile, and may raise.
        """
        outcome = Background(work)
        while not outcome.is_over_within(_LOOK_EVERY_S):
            if stall := self.stall():
                abandon_locks()
                raise RunError(stall)
            watch()
        return outcome.result()

    def before_launch(
        self, key: str, work: Callable[[], Result], progress: Callable[[], object] = int
    ) -> Result:
        """Guarded work whose failure is bad input, under a scenario's `key`."""

        def guarded() -> Result:
            with self.guard(progress):
                return work()

        try:
            return self.run(guarded)
        except RunError as error:
            raise InputError(f"{key}: {error}") from error.__cause__
