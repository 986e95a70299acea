"""The metrics of simulated time. A run and `export` both count them from a round's rows."""

from itertools import pairwise
from typing import get_args

from fedorbit.faults.settings import Kind
from fedorbit.metrics import Tally
from fedorbit.names import spacecraft_of
from fedorbit.scenario.schema import Scenario

from ..records.schema import RoundRecord
from ..records.staleness import client_indices, staleness_after

_QUEUE_METRICS = {
    "queued_bytes": "queued_bytes",
    "oldest_bundle_age_seconds": "oldest_bundle_age_s",
}
"""Each with its key in `rounds.jsonl`."""


def tally_at_launch() -> Tally:
    tally = Tally()
    tally.set("round", to=-1)
    tally.set("sim_time_seconds", to=0)
    # Series that begin at zero let `increase` see the first fault.
    for kind in get_args(Kind):
        tally.set("faults_total", kind, to=0)
    return tally


class RoundCounter:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._nodes = scenario, scenario.nodes
        self._clients, self._client_of = range(len(scenario.clients)), client_indices(scenario)

    def add(self, tally: Tally, record: RoundRecord) -> None:
        tally.set("round", to=record.round)
        tally.set("sim_time_seconds", to=self._scenario.round_span_s(record.round)[1])
        _count_links(tally, record)
        _count_transfers(tally, record)
        self._count_updates(tally, record)
        self._count_nodes(tally, record)
        for scope, percent in record.line.get("accuracy", {}).items():
            if percent is not None:
                tally.set("accuracy_ratio", "all", scope, to=percent / 100)
        for scope, by_client in record.line.get("orbits", {}).items():
            for client, percent in by_client.items():
                tally.set("accuracy_ratio", client, scope, to=percent / 100)

    def _count_updates(self, tally: Tally, record: RoundRecord) -> None:
        before = [int(tally.get("staleness_rounds", client)) for client in self._clients]
        for client, rounds in enumerate(staleness_after(record, before, self._client_of)):
            tally.set("staleness_rounds", client, to=rounds)
        for row in record.merges:
            tally.add("updates_total", row.outcome)
        for event in record.events:
            if event.event == "training_ended":
                training_s = self._scenario.compute.training_s(event.value or 0)
                tally.add("compute_seconds_total", self._client_of[event.node], amount=training_s)

    def _count_nodes(self, tally: Tally, record: RoundRecord) -> None:
        for fault in record.faults:
            tally.add("faults_total", fault.kind)
        down = {fault.target for fault in record.faults if fault.kind in ("crash", "hang")}
        # In formats 1 and 2, whose rows have no times, a relay outlived its host.
        hosts = {f.target for f in record.faults if f.kind == "crash" and f.start_s is not None}
        for node in self._nodes:
            tally.set("node_up", node, to=node not in down and spacecraft_of(node) not in hosts)
        for name, key in _QUEUE_METRICS.items():
            # Formats 1 and 2 did not record queues, which is not to say that they were empty.
            for node in self._nodes if key in record.line else ():
                tally.set(name, node, to=record.line[key].get(node, 0))
        for reading in record.power:
            tally.set("battery_ratio", reading.satellite, to=reading.charge_ratio)
            tally.set("sunlit_ratio", reading.satellite, to=reading.sunlit_ratio)


def _count_links(tally: Tally, record: RoundRecord) -> None:
    tally.zero("link_up")
    counted_until_s: dict[tuple[str, str, str], float] = {}
    for row in sorted(record.links, key=lambda row: row.start_s):
        # Two stations that see one satellite at once open the same link.
        link = row.src, row.dst, row.link
        from_s = max(row.start_s, counted_until_s.get(link, 0))
        counted_until_s[link] = max(from_s, min(row.end_s, tally.values["sim_time_seconds"]))
        tally.add("link_open_seconds_total", *link, amount=counted_until_s[link] - from_s)
        tally.set("link_up", *link, to=1)


def _count_transfers(tally: Tally, record: RoundRecord) -> None:
    for row in record.transfers:
        tally.add("link_bytes_total", row.src, row.dst, row.link, amount=row.bytes)
        tally.add("transfers_total", row.link, row.outcome)
        tally.observe("transfer_duration_seconds", row.link, duration_s=row.end_s - row.start_s)
        for src, dst in pairwise(row.path.split(">")):
            tally.add("hop_bytes_total", src, dst, row.link, amount=row.bytes)
