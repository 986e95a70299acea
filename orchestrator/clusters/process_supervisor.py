"""Starting, watching and ending child processes, none of which outlives its parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Generic, Literal, NoReturn, TypeVar

import psutil

Name = TypeVar("Name", bound=Hashable)
Reply = TypeVar("Reply")


class ChildEndedError(Exception):
    """A child ended before it replied."""

    def __init__(self, status: int) -> None:
        super().__init__(f"its process ended with status {status}")
        self.status = status
        """Negative if a signal ended it."""


@dataclass(frozen=True)
class _Child:
    process: BaseProcess
    replies: Connection


class ProcessSupervisor(Generic[Name, Reply]):
    """Children by name. Each replies once, and ends when its work does or when it is killed."""

    def __init__(self, start_method: Literal["fork", "forkserver"]) -> None:
        self._context: Any = multiprocessing.get_context(start_method)
        self._children: dict[Name, _Child] = {}

    def __len__(self) -> int:
        return len(self._children)

    def start(self, name: Name, work: Callable[[Callable[[Reply], None]], object]) -> None:
        """Replaces any child of that name. `work` is given the function that sends its reply."""
        self.kill([name])
        replies, sender = self._context.Pipe(duplex=False)
        with sender:
            process = self._context.Process(target=_run_child, args=(work, sender), name=str(name))
            process.start()
        self._children[name] = _Child(process, replies)

    def is_running(self, name: Name) -> bool:
        """Started, and neither dead nor stopped."""
        if name not in self._children or not (process := self._children[name].process).is_alive():
            return False
        try:
            status = psutil.Process(process.pid).status()
        except psutil.NoSuchProcess:
            return False
        return status not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)

    def wait_for_any(self) -> Name:
        """A child that has replied or ended."""
        ready = wait([child.replies for child in self._children.values()])
        return next(name for name, child in self._children.items() if child.replies in ready)

    def wait_for_reply(self, name: Name) -> Reply:
        try:
            reply: Reply = self._children[name].replies.recv()
        except EOFError:
            raise ChildEndedError(self.wait_for_end(name)) from None
        return reply

    def wait_for_end(self, name: Name) -> int:
        """Its exit status, or the negative number of the signal that ended it."""
        (process := self._children[name].process).join()
        return process.exitcode or 0

    def kill(self, names: Iterable[Name]) -> None:
        children = [self._children.pop(name) for name in names if name in self._children]
        for child in children:
            child.process.kill()
        for child in children:
            child.process.join()
            child.process.close()
            child.replies.close()

    def close(self) -> None:
        self.kill(list(self._children))


def wait_until_killed() -> NoReturn:
    """For a child whose other threads do the work."""
    while True:
        signal.pause()


def _run_child(work: Callable[[Callable[[Any], None]], object], sender: Connection) -> None:
    # Ctrl-C reaches every process of the terminal, and is the parent's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    work(sender.send)


def _exit_with_parent() -> NoReturn:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
