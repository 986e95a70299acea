"""Nodes in other processes: reaching them, noticing that one is lost, and beginning again."""

import secrets
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from fedorbit.cores import usable_cores
from fedorbit.errors import NodeLostError, RefusedError, RunError, StallError
from fedorbit.names import ORCHESTRATOR
from fedorbit.nodes.core_gate import CoreGate
from fedorbit.transport.access import Access
from fedorbit.transport.api import NodeApi
from fedorbit.transport.client import RemotePeers
from fedorbit.transport.node_pb2 import Victim, Vitals
from fedorbit.transport.server import VERSION, Server

from .cluster import Cluster, Item, Reply
from .placement import Placement

if TYPE_CHECKING:
    from ..engine.experiment import Experiment

_MOST_CALLS_AT_ONCE = 32
_WATCH_EVERY_S = 3
_CRASH_TIMEOUT_S = 5
_GLANCE_S = 0.25
# Even a host on another continent answers in this time.
_ROUND_TRIP_S = 1


class GrpcCluster(Cluster):
    """A subclass's `launch` calls `connect`, and keeps `locate` told of each process."""

    def __init__(self, access: Access, **where: Any) -> None:
        """`where` gives the host and ports of the orchestrator's own server."""
        super().__init__()
        self.access = access
        self.server = Server(access, **where)
        self.server.metrics.tallies = lambda: [self.tally, self.server.refusals]
        self.directory[ORCHESTRATOR] = self.server.directory_entry()
        self.placement: Placement = {}
        self._process_of: dict[str, str] = {}
        self._instances: dict[str, str] = {}
        self._restarts: list[str] = []
        self._gate = CoreGate(1)
        self._addresses: dict[str, str] = {}
        self._peers = RemotePeers({}, access, "")
        self._calls = ThreadPoolExecutor(_MOST_CALLS_AT_ONCE)
        self._watch_at_s = 0.0
        self._changing = threading.Lock()
        """Held while a fault kills a process, which the watch must not take for an accident."""

    def connect(self, experiment: "Experiment", placement: Placement, one_machine: bool) -> None:
        # A deployment has places for relays, whether or not the method has any.
        wanted = set(experiment.nodes)
        places = {name: [n for n in nodes if n in wanted] for name, nodes in placement.items()}
        placement = {name: nodes for name, nodes in places.items() if nodes}
        self._experiment, self.placement = experiment, placement
        self._process_of = {node: name for name, nodes in placement.items() for node in nodes}
        is_apart = all(len(nodes) == 1 for nodes in placement.values())
        # Processes of many nodes number about as many as the cores, and each keeps to one.
        self._cores_each = int(one_machine)
        if one_machine and is_apart:
            self._addresses[ORCHESTRATOR] = self.directory[ORCHESTRATOR]["address"]
        self.abandon_attempt()

    def locate(self, process: str, entry: dict[str, Any]) -> None:
        known = self._addresses.get(self.placement[process][0], entry["address"])
        for node in self.placement[process]:
            self.directory[node], self._addresses[node] = entry, entry["address"]
        if known != entry["address"]:
            self.abandon_attempt()

    def abandon_attempt(self) -> None:
        self._peers.close()
        self._gate.close()
        self._gate = CoreGate(usable_cores())
        self.attempt = secrets.token_hex(8)
        self.server.serving = self.attempt, self._gate
        self._peers = RemotePeers(self._addresses, self.access, self.attempt)
        self.briefed.clear()

    def start_processes(self, names: Collection[str], patience_s: float) -> dict[str, str]:
        processes, reasons = self._processes_of(names), {}
        for process, answer in zip(processes, self._call_roll(processes, patience_s), strict=True):
            if isinstance(answer, str):
                reasons[process] = answer
            else:
                self._greet(process, answer)
        return {n: reasons[self._process_of[n]] for n in names if self._process_of[n] in reasons}

    def take_restarts(self) -> list[str]:
        restarts, self._restarts = self._restarts, []
        return restarts

    def brief(self, names: Sequence[str]) -> None:
        wanted, peers, attempt = set(names), self._peers, self.attempt

        def configure(process: str) -> None:
            nodes = [node for node in self.placement[process] if node in wanted]
            briefing = self._experiment.briefing(nodes, self._addresses, attempt, self._cores_each)
            try:
                peers(nodes[0]).configure(briefing)
            except NodeLostError:
                raise
            except RunError as error:
                raise RunError(f"{process}: {error}") from error

        self._gate.set_dead(names, False)
        # First, so that the watch sees a constructor that hangs.
        self.briefed.update(names)
        self.each(self._processes_of(names), configure)

    def process(self, node: str) -> NodeApi:
        return self._peers(node)

    def process_name(self, node: str) -> str:
        return self._process_of[node]

    def nodes_in(self, process: str) -> Sequence[str]:
        return self.placement[process]

    def each(self, items: Sequence[Item], call: Callable[[Item], Reply]) -> list[Reply]:
        """Stops waiting at the first failure."""
        calls = [self._calls.submit(call, item) for item in items]
        try:
            for finished in wait(calls, return_when=FIRST_EXCEPTION).done:
                finished.result()
        except RefusedError as error:
            raise RunError(str(error)) from error
        finally:
            for abandoned in calls:
                abandoned.cancel()
        return [finished.result() for finished in calls]

    def begin(self, call: Callable[[], Reply]) -> Future[Reply]:
        return self._calls.submit(call)

    def crash(self, names: Sequence[str]) -> list[str]:
        killed = []
        for name in names:
            process, was_built = self._process_of[name], name in self.briefed
            with self._changing:
                self.briefed.discard(name)
            if len(self.placement[process]) == 1:
                self._instances.pop(process, None)
                self._kill(process)
                killed.append(process)
            elif was_built:
                self.process(name).crash(Victim(node=name))
        self._gate.set_dead(names, True)
        return killed

    def watch(self) -> None:
        """A dead or stopped process fails its pulse, and one whose plug-in hangs says so."""
        stall_s = self._experiment.scenario.recovery.stall_s
        if time.monotonic() < self._watch_at_s:
            return
        with self._changing:
            for process in self._processes_of(list(self.briefed)):
                asked_s = time.monotonic()
                try:
                    vitals = self._vitals(process, stall_s)
                except NodeLostError:
                    if time.monotonic() - asked_s < stall_s:
                        raise
                    vitals = Vitals(stall=f"no answer for {stall_s:g} s (recovery.stall_s)")
                if vitals.stall:
                    self._kill(process)
                    raise StallError(f"{process}: {vitals.stall}")
                if vitals.instance != self._instances[process]:
                    raise NodeLostError(f"{process} was restarted")
        self._watch_at_s = time.monotonic() + min(_WATCH_EVERY_S, stall_s / 4)

    def close(self) -> None:
        self._calls.shutdown(wait=False, cancel_futures=True)
        self._gate.close()
        self._peers.close()
        self.server.stop()

    def _call_roll(self, processes: Sequence[str], patience_s: float) -> Sequence[Vitals | str]:
        """Each one's answer, or why there is none."""
        deadline_s = time.monotonic() + patience_s

        def ask(process: str) -> Vitals | str:
            while True:
                try:
                    return self._vitals(process, max(_ROUND_TRIP_S, deadline_s - time.monotonic()))
                except NodeLostError as loss:
                    self._peers.forget(self.placement[process][0])
                    # A certificate error is permanent, so do not retry.
                    if "certificate" in str(loss).lower():
                        return (
                            f"the certificate of {process} is from another authority, or has"
                            " expired; give every host a copy of the same --credentials folder"
                        )
                    if time.monotonic() > deadline_s:
                        return f"{process} gave no answer in {patience_s:g} s ({loss})"
                time.sleep(_GLANCE_S)

        return self.each(processes, ask)

    def _greet(self, process: str, vitals: Vitals) -> None:
        if vitals.version != VERSION:
            raise RunError(f"{process} runs fedorbit {vitals.version}; install {VERSION} there")
        if self._instances.get(process, vitals.instance) != vitals.instance:
            self._restarts.append(process)
            if not self.briefed.isdisjoint(self.placement[process]):
                self.abandon_attempt()
        self._instances[process] = vitals.instance
        entry = self.directory[self.placement[process][0]]
        url = f"http://{entry['address'].rpartition(':')[0]}:{vitals.metrics_port}/metrics"
        self.locate(process, entry | {"metrics_url": url})

    def _vitals(self, process: str, timeout_s: float) -> Vitals:
        return self._peers.connection(self.placement[process][0]).vitals(process, timeout_s)

    def _kill(self, process: str) -> None:
        with suppress(NodeLostError):
            self._peers.connection(self.placement[process][0]).kill(process, _CRASH_TIMEOUT_S)

    def _processes_of(self, names: Collection[str]) -> list[str]:
        return sorted({self._process_of[name] for name in names})
