"""The nodes of a run, as the round loop sees them; and the cluster that lives in one process."""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, TypeVar

from fedorbit.cores import usable_memory_bytes
from fedorbit.errors import InputError, NodeLostError, RefusedError, RunError
from fedorbit.metrics import Tally
from fedorbit.nodes.host import Host
from fedorbit.plugins import describe_error
from fedorbit.transport.api import NodeApi

from ..records.files import DiskError

if TYPE_CHECKING:
    from ..engine.experiment import Experiment

Item = TypeVar("Item")
Reply = TypeVar("Reply")
_MOST_CALLS_AT_ONCE = 32
_WATCH_EVERY_S = 3
# The state and its copies on the way out and back, for a satellite that is training.
_MODEL_COPIES = 4


class Cluster(ABC):
    start_timeout_s = 0.0
    """How long nodes may take to start, if that is more than the grace period."""

    def __init__(self) -> None:
        self.began_s = time.monotonic()
        self.tally = Tally()
        """The orchestrator's own metrics."""
        self.directory: dict[str, dict[str, Any]] = {}
        """What `nodes.json` says of each node's process."""
        self.briefed: set[str] = set()
        """The nodes that are built, in this attempt."""
        self._calls = ThreadPoolExecutor(_MOST_CALLS_AT_ONCE)

    @abstractmethod
    def launch(self, experiment: "Experiment") -> None:
        """Called once, before all else."""

    @abstractmethod
    def brief(self, names: Sequence[str]) -> None:
        """Builds these nodes as they are at launch."""

    @abstractmethod
    def node(self, name: str) -> NodeApi: ...

    @abstractmethod
    def crash(self, names: Sequence[str]) -> None:
        """Destroys these nodes, and the process of each that has one to itself."""

    def start_processes(self, names: Collection[str], patience_s: float) -> dict[str, str]:
        """Gets these nodes' processes running. Returns those that stay away, with the reason."""
        return {}

    def take_restarts(self) -> list[str]:
        """The processes found to be new since the last call, though no fault ended the old."""
        return []

    def abandon_attempt(self) -> None:
        """Gives up every call in progress. All nodes must then be briefed again."""
        raise NotImplementedError("only a node in another process can be lost")

    def overhead_bytes(self, experiment: "Experiment") -> int | None:
        """What the nodes take here beside their models, or None if they run elsewhere."""
        return None

    def check_fits(self, experiment: "Experiment") -> None:
        """Refuses a run that would exhaust this machine's memory."""
        if (overhead_bytes := self.overhead_bytes(experiment)) is None:
            return
        sizes = experiment.plane_sizes
        # Each orbit's state lies in its relay, on the ground and in the orchestrator.
        models = _MODEL_COPIES * (experiment.satellites_at_work + len(sizes))
        needed_bytes = overhead_bytes + models * experiment.model_bytes
        if needed_bytes > (present_bytes := usable_memory_bytes()):
            raise InputError(
                f"constellation: {sum(sizes):,} satellites with a model of"
                f" {experiment.model_bytes / 1e6:.1f} MB need about {needed_bytes / 1e9:.1f} GB,"
                f" and this machine has {present_bytes / 1e9:.1f}; use fewer satellites or"
                " processes, a smaller model, or several hosts"
            )

    def close(self) -> None:
        self._calls.shutdown(wait=False, cancel_futures=True)

    def each(
        self,
        items: Sequence[Item],
        call: Callable[[Item], Reply],
        is_watched: bool = True,
        at_once: int | None = None,
    ) -> list[Reply]:
        """Runs `call` for the items side by side, and stops waiting at the first failure."""
        calls: list[Future[Reply]] = []
        pending: set[Future[Reply]] = set()
        unstarted, most = iter(items), at_once or len(items)
        watch_at_s = time.monotonic() + _WATCH_EVERY_S
        try:
            while pending or len(calls) < len(items):
                for item in itertools.islice(unstarted, most - len(pending)):
                    calls.append(self._calls.submit(call, item))
                    pending.add(calls[-1])
                until = FIRST_COMPLETED if len(calls) < len(items) else FIRST_EXCEPTION
                done, pending = wait(pending, _WATCH_EVERY_S, until)
                for finished in (each for each in calls if each in done):
                    _raise_as_run_error(finished.exception())
                if is_watched and pending and time.monotonic() >= watch_at_s:
                    self._watch()
                    watch_at_s = time.monotonic() + _WATCH_EVERY_S
        finally:
            for abandoned in pending:
                abandoned.cancel()
        return [finished.result() for finished in calls]

    def _watch(self) -> None:  # noqa: B027
        """Called now and then while calls take long."""


def _raise_as_run_error(error: BaseException | None) -> None:
    if isinstance(error, NodeLostError | DiskError):
        raise error
    if isinstance(error, InputError | RunError | RefusedError):
        raise RunError(str(error)) from error
    if isinstance(error, Exception):
        raise RunError(describe_error(error)) from error


class InProcessCluster(Cluster):
    """The same nodes, calling each other's methods. They open no port."""

    def __init__(self, cores: int | None = None) -> None:
        super().__init__()
        self._cores = cores or 0
        self._host = Host(self.node)

    def overhead_bytes(self, experiment: "Experiment") -> int:
        return 0

    def launch(self, experiment: "Experiment") -> None:
        self._experiment = experiment
        if experiment.device != "cpu":
            self._cores = sum(experiment.plane_sizes)

    def brief(self, names: Sequence[str]) -> None:
        self.each([self._experiment.briefing(names, cores=self._cores)], self._host.configure)
        self.briefed.update(names)

    def node(self, name: str) -> NodeApi:
        return self._host.nodes[name]

    def crash(self, names: Sequence[str]) -> None:
        self.briefed.difference_update(names)
        for name in names:
            self._host.crash(name)

    def close(self) -> None:
        super().close()
        self._host.close()
