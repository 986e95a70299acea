"""What happened in a run, in a bounded number of bins however long it is."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedorbit.names import DOWNLINK, GROUND, ONBOARD, UPLINK
from fedorbit.scenario.schema import Scenario

from ..records.schema import FaultRow, RoundRecord, TransferRow
from ..records.staleness import client_indices, staleness_after
from ..records.tables import RoundReader
from ..records.totals import Totals, ground_bytes
from .chart import HOUR_S
from .rows import Rows

FAILED = "failed"
_MOST_BINS, _FEWEST_BINS, _MOST_CELLS = 400, 40, 4000


@dataclass(frozen=True)
class Scoring:
    hours: float
    ground_mb: float
    """Uplink, downlink and backhaul until then."""
    accuracy: dict[str, float | None]
    personal: dict[str, float]
    """By client."""


@dataclass(frozen=True)
class Bin:
    """Some rounds in a row, as far as they are committed."""

    hours: float
    """At its end."""
    total_bytes: dict[str, int]
    worst_staleness: NDArray[np.int64]
    """By row."""
    charge_percent: tuple[float, float] | None
    """The lowest of any satellite in the bin, and the fleet's mean at its end."""


@dataclass
class FaultHistory:
    """When one fault was in force on one target."""

    first_round: int
    last_round: int
    start_s: float
    end_s: float
    rounds: int = 1
    in_force_s: float = 0.0


class History:
    def __init__(
        self, folder: Path, summary: dict[str, Any], scenario: Scenario, rounds: int
    ) -> None:
        """`rounds` is how many the bins must cover."""
        self.scenario, self.rows, self.clients = scenario, Rows(scenario), scenario.clients
        self.client_noun = "orbit" if scenario.has_relays else "satellite"
        self.pacing: str | None = summary.get("pacing", "rounds")
        self.score_name: str = summary.get("score", "accuracy")
        bins = min(_MOST_BINS, max(_FEWEST_BINS, _MOST_CELLS // len(self.rows.names)))
        self.bin_rounds = max(1, math.ceil(rounds / bins))
        self.span_h = max(rounds, 1) * scenario.round_s / HOUR_S
        self.resolution_h = self.span_h / bins
        """Of transfers and faults, which have times of their own."""
        self.totals = Totals()
        self.failed_transfers = 0
        self.message_bytes: Counter[str] = Counter()
        """By kind of message, without the hop on board."""
        self.bins: dict[int, Bin] = {}
        self.scorings: dict[int, Scoring] = {}
        """The last in each bin."""
        self.losses: dict[int, tuple[float, float]] = {}
        """The last in each bin, after its hour."""
        self.transfers: dict[tuple[str, int, int], float] = {}
        """Uplink, downlink or failed; row; step of `resolution_h`: the hour of the first."""
        self.faulty_h: defaultdict[int, list[tuple[float, float]]] = defaultdict(list)
        """By row."""
        self.faults: dict[tuple[str, str, str, str], FaultHistory] = {}
        """By kind, target, origin and detail."""
        self._client_of, self._staleness = client_indices(scenario), [0] * len(self.clients)
        client_rows = [self.rows.of_node[client] for client in self.clients]
        self._first_clients = np.unique(client_rows, return_index=True)[1]
        self._reader = RoundReader(folder, summary, ("transfers", "merges", "faults", "power"))

    @property
    def rounds_done(self) -> int:
        return self.totals.rounds_done

    @property
    def hours(self) -> float:
        return self.rounds_done * self.scenario.round_s / HOUR_S

    @property
    def ground_mb(self) -> float:
        return ground_bytes(self.totals.link_bytes) / 1e6

    def client_name(self, index: int) -> str:
        return f"orbit {index}" if self.scenario.has_relays else self.clients[index]

    def advance(self, rounds_done: int) -> None:
        for record in self._reader.rounds(rounds_done):
            self._add_round(record)

    def _add_round(self, record: RoundRecord) -> None:
        place, line = record.round // self.bin_rounds, record.line
        self.totals = self.totals.after(record, self.scenario)
        for transfer in record.transfers:
            self._add_transfer(transfer)
        for fault in sorted(record.faults, key=lambda row: row.start_s or 0):
            self._add_fault(fault)

        self._staleness = staleness_after(record, self._staleness, self._client_of)
        staleness = np.maximum.reduceat(self._staleness, self._first_clients)
        charges = [100 * row.charge_ratio for row in record.power]
        charge = (min(charges), sum(charges) / len(charges)) if charges else None
        if earlier := self.bins.get(place):
            staleness = np.maximum(staleness, earlier.worst_staleness)
            if charge and earlier.charge_percent:
                charge = min(charge[0], earlier.charge_percent[0]), charge[1]
        self.bins[place] = Bin(self.hours, self.totals.link_bytes, staleness, charge)
        if line.get("loss") is not None:
            self.losses[place] = self.hours, line["loss"]
        if "accuracy" in line:
            personal = line["orbits"]["personal"]
            self.scorings[place] = Scoring(self.hours, self.ground_mb, line["accuracy"], personal)

    def _add_transfer(self, transfer: TransferRow) -> None:
        kind = transfer.link
        if kind != ONBOARD:
            self.message_bytes[transfer.payload] += transfer.bytes
        if transfer.outcome not in ("delivered", "partial"):
            kind = FAILED
            self.failed_transfers += 1
        if kind in (UPLINK, DOWNLINK, FAILED):
            row = self.rows.of_node[transfer.dst if transfer.src == GROUND else transfer.src]
            hour = transfer.start_s / HOUR_S
            self.transfers.setdefault((kind, row, int(hour / self.resolution_h)), hour)

    def _add_fault(self, fault: FaultRow) -> None:
        start_s, end_s = fault.span_s(self.scenario.round_s)
        start_h, end_h = start_s / HOUR_S, end_s / HOUR_S
        for row in self.rows.of_target(fault.target):
            spans = self.faulty_h[row]
            if spans and start_h <= spans[-1][1] + self.resolution_h:
                spans[-1] = spans[-1][0], max(end_h, spans[-1][1])
            else:
                spans.append((start_h, end_h))
        key = fault.kind, fault.target, fault.origin, fault.detail
        own = self.faults.setdefault(key, FaultHistory(fault.round, fault.round, start_s, start_s))
        own.rounds += fault.round > own.last_round
        own.in_force_s += max(0, end_s - max(start_s, own.end_s))
        own.last_round, own.end_s = fault.round, max(end_s, own.end_s)
