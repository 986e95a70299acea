"""The nodes of a run, as the round loop sees them; and the cluster that lives in one process."""

import os
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from prometheus_client import CollectorRegistry

from fedorbit.cores import usable_cores
from fedorbit.errors import InputError, RefusedError, RunError
from fedorbit.names import ORCHESTRATOR
from fedorbit.node import node_class
from fedorbit.plugins import describe_error
from fedorbit.transport.api import NodeApi
from fedorbit.transport.client import RemotePeers
from fedorbit.transport.server import Server

from .core_gate import CoreGate

if TYPE_CHECKING:
    from .experiment import Experiment

Reply = TypeVar("Reply")
_MOST_CALLS_AT_ONCE = 128
# Weights, gradient and momentum, and the result in the relay's hands.
_MODEL_COPIES = 4


class Cluster(ABC):
    satellite_overhead_bytes: ClassVar[int]
    """What a satellite takes beside its models, at the least."""

    def __init__(self, cores: int | None = None) -> None:
        self.began_s = time.monotonic()
        self.registry = CollectorRegistry()
        """The orchestrator's own metrics."""
        self.directory: dict[str, dict[str, str | int | None]] = {}
        """What `nodes.json` says of each process."""
        self._gate = CoreGate(cores or usable_cores())
        self._calls = ThreadPoolExecutor(_MOST_CALLS_AT_ONCE)

    def check_fits(self, experiment: "Experiment") -> None:
        """Refuses a run that would surely exhaust this machine's memory."""
        satellites = sum(experiment.scenario.constellation.plane_sizes)
        each_bytes = self.satellite_overhead_bytes + _MODEL_COPIES * experiment.model_bytes
        present_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if satellites * each_bytes > present_bytes:
            raise InputError(
                f"constellation: {satellites:,} satellites need over"
                f" {satellites * each_bytes / 1e9:.0f} GB, and this machine has"
                f" {present_bytes / 1e9:.0f}; use fewer, or a smaller model"
                + (", or --in-process" if self.satellite_overhead_bytes else "")
            )

    @abstractmethod
    def launch(self, experiment: "Experiment") -> None:
        """Returns once every node is briefed."""

    @abstractmethod
    def node(self, name: str) -> NodeApi: ...

    def close(self) -> None:
        self._gate.close()
        self._calls.shutdown(wait=False, cancel_futures=True)

    def each(self, names: Sequence[str], call: Callable[[str], Reply]) -> list[Reply]:
        """Runs `call` for the nodes side by side, and stops waiting at the first failure."""
        calls = [self._calls.submit(call, name) for name in names]
        wait(calls, return_when=FIRST_EXCEPTION)
        for finished in calls:
            error = finished.exception() if finished.done() else None
            if isinstance(error, RunError | RefusedError):
                raise RunError(str(error)) from error
            if isinstance(error, Exception):
                raise RunError(describe_error(error)) from error
        return [finished.result() for finished in calls]


class InProcessCluster(Cluster):
    """The same nodes, calling each other's methods. They open no port."""

    satellite_overhead_bytes = 0

    def __init__(self, cores: int | None = None) -> None:
        super().__init__(cores)
        self._nodes: dict[str, NodeApi] = {}

    def launch(self, experiment: "Experiment") -> None:
        def build(name: str) -> NodeApi:
            return node_class(name)(experiment.briefing(name, {}), self.node, CollectorRegistry())

        # One at a time: numpy reads a file's header with `ast`, which threads can break in 3.11.
        self._nodes = {name: self.each([name], build)[0] for name in experiment.nodes}
        self._nodes[ORCHESTRATOR] = self._gate

    def node(self, name: str) -> NodeApi:
        return self._nodes[name]

    def close(self) -> None:
        super().close()
        # A relay that is still at work stops at its next call.
        self._nodes = {}


class GrpcCluster(Cluster):
    """Nodes that are reached by address."""

    satellite_overhead_bytes = 40_000_000

    def __init__(self, **where: Any) -> None:
        """`where` gives the host and ports of the orchestrator's own server."""
        super().__init__()
        self.secret = secrets.token_hex(32)
        self.server = Server(self._gate, lambda: self.secret, **where)
        self.server.metrics.registry = self.registry
        self._peers = RemotePeers({}, "")

    def connect(self, experiment: "Experiment", timeout_s: float) -> None:
        """Briefs the nodes at the addresses in `directory`."""
        addresses = {name: str(entry["address"]) for name, entry in self.directory.items()}
        self._peers = RemotePeers(addresses, self.secret)

        def brief(name: str) -> None:
            self._peers(name).wait_until_healthy(timeout_s)
            self._peers(name).configure(experiment.briefing(name, addresses))

        self.each(experiment.nodes, brief)

    def node(self, name: str) -> NodeApi:
        return self._peers(name)

    def close(self) -> None:
        super().close()
        self._peers.close()
        self.server.stop()
