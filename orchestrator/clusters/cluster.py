"""The nodes of a run, as the simulator sees them; and the cluster that lives in one process."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from fedorbit.cores import usable_memory_bytes
from fedorbit.errors import InputError
from fedorbit.metrics import Tally
from fedorbit.nodes.host import Host
from fedorbit.scenario.schema import Scenario
from fedorbit.transport.api import NodeApi
from fedorbit.transport.node_pb2 import Victim

from .placement import MOST_SATELLITES_APART

if TYPE_CHECKING:
    from ..engine.experiment import Experiment

Item = TypeVar("Item")
Reply = TypeVar("Reply")
# What a client and the ground hold for it; a satellite's training, where it has its own process.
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
        self.attempt = ""
        """New after each accident."""

    @abstractmethod
    def launch(self, experiment: "Experiment") -> None:
        """Called once, before all else."""

    @abstractmethod
    def brief(self, names: Sequence[str]) -> None:
        """Builds these nodes as they are at launch."""

    @abstractmethod
    def process(self, node: str) -> NodeApi:
        """The one that hosts a node."""

    @abstractmethod
    def crash(self, names: Sequence[str]) -> list[str]:
        """Destroys these nodes, and the process of each that has one to itself. Returns those."""

    @abstractmethod
    def close(self) -> None: ...

    def process_name(self, node: str) -> str:
        return ""

    def nodes_in(self, process: str) -> Sequence[str]:
        return ()

    def each(self, items: Sequence[Item], call: Callable[[Item], Reply]) -> list[Reply]:
        """Runs `call` for each of the items, side by side where they are other processes."""
        return list(map(call, items))

    def begin(self, call: Callable[[], Reply]) -> "Future[Reply]":
        """Runs a call to another process in the background."""
        raise NotImplementedError("all nodes are in this process")

    def watch(self) -> None:  # noqa: B027
        """Called several times a second, from another thread. Raises if a process is lost."""

    def start_processes(self, names: Collection[str], patience_s: float) -> dict[str, str]:
        """Gets these nodes' processes running. Returns those that stay away, with the reason."""
        return {}

    def take_restarts(self) -> list[str]:
        """The processes found to be new since the last call, though no fault ended the old."""
        return []

    def abandon_attempt(self) -> None:
        """Gives up every call in progress. All nodes must then be briefed again."""
        raise NotImplementedError("only a node in another process can be lost")

    def overhead_bytes(self, scenario: Scenario) -> int | None:
        """What the nodes take here beside their models, or None if they run elsewhere."""
        return None

    def check_fits(self, scenario: Scenario, model_bytes: int = 0) -> None:
        """Refuses a run that would exhaust this machine's memory."""
        if (overhead_bytes := self.overhead_bytes(scenario)) is None:
            return
        sizes = scenario.constellation.plane_sizes
        # Where satellites share processes, each one's update still waits for its merge.
        each_satellite = _MODEL_COPIES if sum(sizes) <= MOST_SATELLITES_APART else 1
        models = each_satellite * sum(sizes) + _MODEL_COPIES * len(scenario.clients)
        needed_bytes = overhead_bytes + models * model_bytes
        if needed_bytes > (present_bytes := usable_memory_bytes()):
            model = f" with a model of {model_bytes / 1e6:.1f} MB" if model_bytes else ""
            raise InputError(
                f"constellation: {sum(sizes):,} satellites{model} need about"
                f" {needed_bytes / 1e9:.1f} GB,"
                f" and this machine has {present_bytes / 1e9:.1f}; use fewer satellites or"
                " processes, a smaller model, or several hosts"
            )


class InProcessCluster(Cluster):
    """The same nodes, calling each other's methods. They open no port."""

    def __init__(self, cores: int | None = None) -> None:
        super().__init__()
        self._cores = cores or 0
        self._host: Host | None = None

    def overhead_bytes(self, scenario: Scenario) -> int:
        return 0

    def launch(self, experiment: "Experiment") -> None:
        self._experiment = experiment
        self._host = Host(self.process, watchdog=experiment.watchdog)
        if experiment.device != "cpu":
            self._cores = sum(experiment.plane_sizes)

    def brief(self, names: Sequence[str]) -> None:
        self.process("").configure(self._experiment.briefing(names, cores=self._cores))
        self.briefed.update(names)

    def process(self, node: str) -> NodeApi:
        assert self._host, "launch comes first"
        return self._host

    def crash(self, names: Sequence[str]) -> list[str]:
        self.briefed.difference_update(names)
        for name in names:
            self.process(name).crash(Victim(node=name))
        return []

    def close(self) -> None:
        if self._host:
            self._host.close()
