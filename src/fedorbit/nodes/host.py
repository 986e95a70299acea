"""The nodes that live in one process: one of them, many, or all."""

import functools
from importlib.metadata import entry_points
from pathlib import Path

from fedorbit.cores import usable_cores
from fedorbit.metrics import Tally
from fedorbit.names import ORCHESTRATOR, role_of
from fedorbit.nodes.core_gate import CoreGate
from fedorbit.nodes.launch import Launch
from fedorbit.nodes.node import Node
from fedorbit.state import decode_arrays
from fedorbit.transport.api import NodeApi, Parcel, Peers


class Host:
    def __init__(self, peers: Peers, data_path: Path | None = None) -> None:
        self._peers, self._data_path = peers, data_path
        self.nodes: dict[str, Node] = {}
        self._launch: Launch | None = None
        self._gate: CoreGate | None = None

    def configure(self, briefing: Parcel) -> None:
        """Builds the nodes that the setup names, beside those that are here already."""
        # Nodes that return from a crash share it with the rest.
        self._launch = launch = self._launch or Launch(briefing, self._data_path)
        setup = briefing.header.setup
        # Where the orchestrator has no address, the cores to share are this machine's alone.
        if self._gate is None and ORCHESTRATOR not in setup.addresses:
            self._gate = CoreGate(setup.cores or usable_cores())
        for name, arrays in setup.nodes.items():
            self.nodes[name] = node_class(name)(name, launch, decode_arrays(arrays), self._peer)

    def crash(self, name: str) -> None:
        """All that the node held is lost; its neighbours go on."""
        self.nodes.pop(name, None)

    def progress(self) -> int:
        return sum(node.progress() for node in list(self.nodes.values()))

    def tallies(self) -> list[Tally]:
        return [node.tally for node in list(self.nodes.values())]

    def close(self) -> None:
        """A relay that is still at work stops at its next call."""
        self.nodes.clear()
        if self._gate:
            self._gate.close()

    def _peer(self, name: str) -> NodeApi:
        return self._gate if self._gate and name == ORCHESTRATOR else self._peers(name)


def node_class(name: str) -> type[Node]:
    """The class that plays a node, from the entry point of its role."""
    return _class_of_role(role_of(name))


@functools.cache
def _class_of_role(role: str) -> type[Node]:
    found: type[Node] = entry_points(group="fedorbit.nodes")[role].load()
    return found
