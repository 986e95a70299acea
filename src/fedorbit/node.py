"""What every node does: hold a link table, check and record what arrives, and report its round."""

import functools
import threading
from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from itertools import compress
from typing import NamedTuple

from prometheus_client import CollectorRegistry

from fedorbit.errors import RefusedError
from fedorbit.links.table import LinkTable
from fedorbit.metrics import LinkMetrics
from fedorbit.mission import Mission
from fedorbit.names import role_of
from fedorbit.scenario.loading import with_sources
from fedorbit.scenario.schema import Scenario
from fedorbit.state import State, decode_arrays
from fedorbit.strategies.registry import build_strategy
from fedorbit.transport.api import NodeApi, Parcel, Peers
from fedorbit.transport.node_pb2 import Empty, Grant, MergeInput, Record, Transfer


class Arrival(NamedTuple):
    """An input to a merge."""

    source: str
    """The satellite or relay that made it."""
    transfer: Transfer
    """Its last part."""
    state: State


class Node(NodeApi):
    def __init__(self, briefing: Parcel, peers: Peers, registry: CollectorRegistry) -> None:
        """`briefing` is what `Configure` carries: the setup, with the first weights."""
        setup = briefing.header.setup
        self.name = setup.node
        self.peers = peers
        scenario = Scenario.model_validate_json(setup.scenario_json)
        self.scenario = with_sources(scenario, setup.plugin_files)
        self.launch_arrays = decode_arrays(setup.arrays)
        mission = Mission(
            self.launch_arrays["orbit_class_counts"],
            frozenset(setup.features),
            frozenset(setup.class_rows),
            frozenset(setup.buffers),
            self.scenario.seed,
        )
        self.strategy = build_strategy(self.scenario.strategy, mission)
        self.link_metrics = LinkMetrics(registry)
        self.round = 0
        self.links = LinkTable()
        self.record = Record()
        self._closed_links = LinkTable()
        self._merges = 0
        self._record_lock = threading.Lock()

    def open_round(self, grant: Grant) -> Empty:
        self.round, self.links = grant.round, LinkTable(grant.windows)
        self.record, self._merges = Record(), 0
        return Empty()

    def close_round(self, request: Empty) -> Record:
        self._closed_links, self.links = self.links, LinkTable()
        return self.record

    def commit(self, request: Empty) -> Empty:
        inbound = [window for window in self._closed_links.windows if window.dst == self.name]
        _, end_s = self.scenario.round_span_s(self.round)
        self.link_metrics.commit(inbound, self.record.received, end_s)
        return Empty()

    def check_link(self, transfer: Transfer) -> None:
        if transfer.round != self.round:
            raise RefusedError(f"transfer {transfer.id} is not of round {self.round}")
        self.links.check(transfer)

    def check_arrival(self, transfer: Transfer, payload: bytes) -> None:
        """Refuses bytes that did not come to this node over an open link."""
        if transfer.dst != self.name or transfer.bytes != len(payload):
            raise RefusedError(f"transfer {transfer.id} is not {len(payload)} bytes to {self.name}")
        self.check_link(transfer)

    def receive(self, transfer: Transfer, payload: bytes) -> None:
        """The only way in for a model: checks its transfer and enters it in the ledger."""
        self.check_arrival(transfer, payload)
        self.enter(transfer)

    def enter(self, transfer: Transfer) -> None:
        with self._record_lock:
            self.record.received.append(transfer)

    def merge(
        self,
        before: State,
        arrivals: Sequence[Arrival],
        time_s: float,
        rule: Callable[[list[Arrival]], State],
    ) -> tuple[State, list[Arrival]]:
        """Applies `rule` to the finite arrivals, and records the merge.

        Returns the new state with what went into it, or `before` alone if it is not finite.
        """
        are_finite = [arrival.state.is_finite() for arrival in arrivals]
        finite = list(compress(arrivals, are_finite))
        after = rule(finite) if finite else before
        succeeded = after.is_finite()
        for (source, transfer, _), is_finite in zip(arrivals, are_finite, strict=True):
            outcome = "merged" if succeeded else "merge_not_finite"
            self.record.merged.append(
                MergeInput(
                    merge=self._merges,
                    time_s=time_s,
                    source=source,
                    transfer_id=transfer.id,
                    trained_round=transfer.trained_round,
                    outcome=outcome if is_finite else "input_not_finite",
                )
            )
        self._merges += 1
        return (after, finite) if succeeded else (before, [])


def node_class(name: str) -> type[Node]:
    """The class that plays a node, from the entry point of its role."""
    return _class_of_role(role_of(name))


@functools.cache
def _class_of_role(role: str) -> type[Node]:
    found: type[Node] = entry_points(group="fedorbit.nodes")[role].load()
    return found
