"""The simulator's calls to the nodes: events, with the news that each process has yet to hear."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial

from fedorbit.errors import InputError, NodeLostError, RefusedError, RunError
from fedorbit.transport import node_pb2 as wire
from fedorbit.transport.api import Parcel
from fedorbit.transport.snapshots import HasContent, blobs_in, next_parcel

from ..clusters.cluster import Cluster
from .checkpoint import Draft, NodeCheckpoint


class NodeCalls:
    """For one attempt. A node that has had no call since it was saved is not saved again."""

    def __init__(self, cluster: Cluster, draft: Draft) -> None:
        self._cluster, self.draft = cluster, draft
        self._in_force: dict[tuple[str, int], wire.Change] = {}
        self._news: dict[str, wire.News] = {}
        self._unsaved: set[str] = set()
        self._prefetches: dict[str, Future[wire.Empty]] = {}
        self._attempt, self._is_closed = cluster.attempt, False

    def close(self) -> None:
        """A simulator that is still playing stops at its next call."""
        self._is_closed = True

    def build(self, names: Sequence[str], bundles: Collection[str]) -> None:
        """Builds nodes, and gives each what it last saved. `bundles` are those under way."""
        self._check_open()
        self._cluster.brief(names)

        def restore(nodes: list[str]) -> None:
            saved = {name: self.draft.nodes[name] for name in nodes}
            keys = sorted({key for node in saved.values() for key in node.blobs})
            unsent: deque[tuple[int, HasContent]] = deque((k, self.draft.blob(k)) for k in keys)
            while unsent:
                parcel = next_parcel(wire.Snapshot(), unsent)
                if not (snapshot := parcel.header.snapshot).has_more:
                    snapshot.bundles.extend(bundles)
                    for name, node in saved.items():
                        snapshot.nodes[name].CopyFrom(wire.SavedNode(**node.model_dump()))
                self._cluster.process(nodes[0]).restore(parcel)

        self._cluster.each(self._by_process(n for n in names if n in self.draft.nodes), restore)

    def handle(self, event: wire.Event) -> wire.Actions:
        self._check_open()
        self._await_prefetch(event.transfer.bundle)
        self._unsaved.add(event.node)
        event.news.CopyFrom(self._take_news(event.node))
        try:
            return self._cluster.process(event.node).handle(event)
        except (InputError, RefusedError) as error:
            raise RunError(str(error)) from error

    def fetch(self, transfer: wire.Transfer) -> None:
        self.handle(wire.Event(node=transfer.dst, transfer=transfer))

    def prefetch(self, transfer: wire.Transfer) -> None:
        """Moves a bundle's bytes between two processes while the simulator goes on."""
        self._await_prefetch(transfer.bundle)
        call = partial(self._cluster.process(transfer.dst).prefetch, transfer)
        self._prefetches[transfer.bundle] = self._cluster.begin(call)

    def has_own_process(self, node: str) -> bool:
        return len(self._cluster.nodes_in(self._cluster.process_name(node))) == 1

    def release(self, node: str, bundle: str, dropped_for: str = "") -> None:
        self._await_prefetch(bundle)
        self._news_for(node).releases.add(node=node, bundle=bundle, dropped_for=dropped_for)
        self._unsaved.add(node)

    def announce(self, change: wire.Change) -> None:
        if change.is_over:
            del self._in_force[change.target, change.number]
        else:
            self._in_force[change.target, change.number] = change
        for news in self._news.values():
            news.changes.append(change)

    def crash(self, names: Sequence[str]) -> None:
        """Takes their state at this instant, and then kills them."""
        self.save(names)
        for process in self._cluster.crash(names):
            self._news.pop(process, None)

    def save(self, names: Iterable[str] | None = None) -> None:
        """Into the draft of the next checkpoint: these nodes, or all."""
        self._check_open()
        for bundle in list(self._prefetches):
            self._await_prefetch(bundle)
        chosen = self._unsaved.copy() if names is None else self._unsaved.intersection(names)
        self._unsaved -= chosen

        def save(nodes: list[str]) -> None:
            process, news = self._cluster.process(nodes[0]), self._take_news(nodes[0])
            wanted = wire.Snapshot(nodes=dict.fromkeys(nodes, wire.SavedNode()))
            reply = process.save(Parcel(wire.Header(snapshot=wanted, news=news)))
            for name, node in reply.header.snapshot.nodes.items():
                saved = NodeCheckpoint(
                    notes=node.notes, blobs=sorted(node.blobs), scored=node.scored
                )
                self.draft.nodes[name] = saved
            self.draft.store(blobs_in(reply))
            while reply.header.snapshot.has_more:
                self.draft.store(blobs_in(reply := process.save(Parcel())))

        self._cluster.each(self._by_process(sorted(chosen & self._cluster.briefed)), save)
        # If the attempt was given up meanwhile, some nodes were passed over.
        self._check_open()

    def _await_prefetch(self, bundle: str) -> None:
        """If it failed, the receiver fetches again, and that failure counts."""
        if prefetch := self._prefetches.pop(bundle, None):
            with suppress(CancelledError):
                prefetch.exception()

    def _check_open(self) -> None:
        if self._is_closed or self._cluster.attempt != self._attempt:
            raise NodeLostError("the attempt was given up")

    def _news_for(self, node: str) -> wire.News:
        process = self._cluster.process_name(node)
        if process not in self._news:
            self._news[process] = wire.News(changes=self._in_force.values())
        return self._news[process]

    def _take_news(self, node: str) -> wire.News:
        news = self._news_for(node)
        self._news[self._cluster.process_name(node)] = wire.News()
        return news

    def _by_process(self, names: Iterable[str]) -> list[list[str]]:
        groups = defaultdict(list)
        for name in names:
            groups[self._cluster.process_name(name)].append(name)
        return list(groups.values())
