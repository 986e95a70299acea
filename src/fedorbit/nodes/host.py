"""The nodes that live in one process: one of them, many, or all."""

import functools
from collections import deque
from importlib.metadata import entry_points
from pathlib import Path

from fedorbit.cores import usable_cores
from fedorbit.errors import NodeLostError, RefusedError
from fedorbit.metrics import Tally
from fedorbit.names import ORCHESTRATOR, role_of
from fedorbit.network.hops import check_hops
from fedorbit.nodes import store
from fedorbit.nodes.blobs import Blob
from fedorbit.nodes.hosted import HostedNode
from fedorbit.nodes.launch import Launch
from fedorbit.nodes.memory import Memory
from fedorbit.nodes.trainers import Trainers
from fedorbit.state import decode_arrays
from fedorbit.transport.api import NodeApi, Parcel, Peers
from fedorbit.transport.node_pb2 import Actions, Empty, Event, News, Snapshot, Transfer, Victim
from fedorbit.transport.snapshots import HasContent, blobs_in, next_parcel
from fedorbit.watchdog import Watchdog


class Host(NodeApi):
    """The orchestrator makes one call at a time. Those that fetch may overlap it, and only read."""

    def __init__(
        self, peers: Peers, data_path: Path | None = None, watchdog: Watchdog | None = None
    ) -> None:
        self._peers, self._data_path, self._watchdog = peers, data_path, watchdog
        self._nodes: dict[str, HostedNode] = {}
        self._shared: tuple[Launch, Trainers] | None = None
        self._saved: dict[str, set[int]] = {}
        """The blobs that the orchestrator keeps for each node."""
        self._unsent: deque[tuple[int, HasContent]] = deque()
        self._restored: dict[int, Blob] = {}
        self._prefetched: dict[str, Blob] = {}
        """By bundle, so that `Launch.blobs` still has each when its hop ends."""

    def configure(self, parcel: Parcel) -> Parcel:
        """Builds the nodes that the setup names, beside those that are here already."""
        setup = parcel.header.setup
        if self._shared is None:
            # Where the orchestrator has no address, the cores to share are this process's alone.
            is_alone = ORCHESTRATOR not in setup.addresses
            gate = None if is_alone else functools.partial(self._peers, ORCHESTRATOR)
            launch = Launch(parcel, self._data_path, self._watchdog)
            model_bytes = sum(array.nbytes for _, array in launch.first_state.state.arrays())
            self._shared = launch, Trainers(setup.cores or usable_cores(), model_bytes, gate)
        launch, trainers = self._shared
        for name, arrays in setup.nodes.items():
            self._nodes[name] = node_class(name)(name, launch, decode_arrays(arrays), trainers)
        return Parcel()

    def handle(self, event: Event) -> Actions:
        node = self._node(event.node)
        self._hear(event.news)
        if not event.HasField("transfer"):
            return node.handle(event)
        if (transfer := event.transfer).dst != node.name:
            raise RefusedError(f"bundle {transfer.bundle} is bound for {transfer.dst}")
        before = node.memory.store.get(transfer.bundle, {})
        store.take(transfer, fragments := dict(before), node.launch, self._peer)
        node.memory.store[transfer.bundle] = fragments
        self._prefetched.pop(transfer.bundle, None)
        try:
            return node.handle(event)
        except RefusedError:
            node.memory.store[transfer.bundle] = before
            if not before:
                del node.memory.store[transfer.bundle]
            raise

    def prefetch(self, transfer: Transfer) -> Empty:
        """Outside any node's store: `handle` still checks the hops, once they have ended."""
        launch = self._node(transfer.dst).launch
        check_hops(transfer, launch.router.plan)
        self._prefetched[transfer.bundle] = store.fetched(transfer, launch, self._peer)
        return Empty()

    def fetch(self, parcel: Parcel) -> Parcel:
        node = self._node((transfer := parcel.header.transfer).src)
        return store.give(transfer, node.memory.store.get(transfer.bundle, {}), node.launch)

    def save(self, parcel: Parcel) -> Parcel:
        """The named nodes, with the blobs that are new. A call that names none gets more."""
        self._hear(parcel.header.news)
        self._prefetched.clear()
        snapshot, new = Snapshot(), dict[int, Blob]()
        known = set[int]().union(*self._saved.values())
        for name in parcel.header.snapshot.nodes:
            saved, blobs = self._node(name).memory.save()
            snapshot.nodes[name].CopyFrom(saved)
            new |= {key: blob for key, blob in blobs.items() if key not in known}
            self._saved[name] = set(blobs)
        self._unsent.extend(new.items())
        return next_parcel(snapshot, self._unsent)

    def restore(self, parcel: Parcel) -> Parcel:
        snapshot = parcel.header.snapshot
        for key, content in blobs_in(parcel):
            self._restored[key] = self._launch.blobs.of(content)
        if not snapshot.has_more:
            under_way = set(snapshot.bundles)
            for name, saved in snapshot.nodes.items():
                memory = Memory.load(saved.notes, self._restored)
                memory.store = {key: each for key, each in memory.store.items() if key in under_way}
                self._node(name).restore(memory)
                self._saved[name] = set(saved.blobs)
            self._restored = {}
        return Parcel()

    def crash(self, victim: Victim) -> Empty:
        """All that the node held is lost; its neighbours go on."""
        if node := self._nodes.pop(victim.node, None):
            node.close()
        return Empty()

    def stall(self) -> str:
        return self._shared[0].watchdog.stall() if self._shared else ""

    def tallies(self) -> list[Tally]:
        return [self._shared[1].tally] if self._shared else []

    def close(self) -> None:
        for name in list(self._nodes):
            self.crash(Victim(node=name))
        if self._shared:
            self._shared[1].close()

    @property
    def _launch(self) -> Launch:
        if self._shared is None:
            raise NodeLostError("the process was restarted")
        return self._shared[0]

    def _node(self, name: str) -> HostedNode:
        if (node := self._nodes.get(name)) is None:
            raise NodeLostError(f"{name} was restarted, or serves another run")
        return node

    def _peer(self, name: str) -> NodeApi:
        return self if name in self._nodes else self._peers(name)

    def _hear(self, news: News) -> None:
        for change in news.changes:
            self._launch.router.conditions.apply(change)
        for release in news.releases:
            if node := self._nodes.get(release.node):
                node.memory.store.pop(release.bundle, None)
                if channel := node.memory.channels.get(release.dropped_for):
                    channel.take_back(release.bundle)


def node_class(name: str) -> type[HostedNode]:
    """The class that plays a node, from the entry point of its role."""
    return _class_of_role(role_of(name))


@functools.cache
def _class_of_role(role: str) -> type[HostedNode]:
    found: type[HostedNode] = entry_points(group="fedorbit.nodes")[role].load()
    return found
