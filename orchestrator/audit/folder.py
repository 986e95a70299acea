"""A run's folder, read whole, with only its committed rounds."""

import math
from array import array
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from fedorbit.errors import InputError
from fedorbit.names import GROUND, plane_of, relay_name

from ..records import schema
from ..records.reader import open_run, read_scenario_keys, reading
from ..records.tables import Table
from .findings import Place
from .spans import ROUNDING_S, Spans
from .terms import Claims, RoundLine, Terms
from .topology import Topology

_Model = TypeVar("_Model", bound=BaseModel)
_Row = TypeVar("_Row")


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        # The summary first: whatever it calls committed is in the tables, even while they grow.
        opened = open_run(self.folder)
        self._summary = opened.summary
        self.claims = claims = self._checked(Claims, opened.summary, "summary.json")
        self.rounds = [
            self._checked(RoundLine, line, f"rounds.jsonl, line {number}")
            for number, line in enumerate(opened.rounds, 1)
        ]
        scenario = read_scenario_keys(self.folder)
        self.terms = self._checked(Terms, scenario, "scenario.yaml")
        self.is_finished = claims.status == "finished"
        self.has_events = claims.format_version >= schema.FIRST_FORMATS["events"]
        self.first_timed_round = (claims.migrated_at_round or 0) if self.has_events else math.inf
        """Before it, formats 1 and 2 logged no events, and faults and rests took whole rounds."""
        self.pacing = self.terms.strategy.pacing if self.has_events else "rounds"
        """None for a method of agents, whose messages the audit cannot interpret."""
        self.has_relays = self.terms.strategy.clients == "planes"
        self.uncommitted: list[Place] = []
        self._read: dict[type, tuple[str, list[Any], array[int]]] = {}
        self._lines: dict[type, dict[int, int]] = {}
        with reading(self.folder):
            self._read_tables()
            self._read_fleet()

    def place(self, row: object) -> Place:
        file, rows, lines = self._read[kind := type(row)]
        # Made on demand, since a sound run cites no row.
        if kind not in self._lines:
            self._lines[kind] = dict(zip(map(id, rows), lines, strict=True))
        return Place(file, self._lines[kind][id(row)])

    def is_timed(self, round_index: int) -> bool:
        return round_index >= self.first_timed_round

    def span_s(self, round_index: int) -> tuple[float, float]:
        return round_index * self.terms.round_s, (round_index + 1) * self.terms.round_s

    def exposure_s(self, round_index: int, start_s: float, end_s: float) -> tuple[float, float]:
        """The span in which a fault or a rest bears on a deed of this round."""
        opens_s, closes_s = self.span_s(round_index)
        if round_index < self.first_timed_round:
            return opens_s, closes_s
        if start_s < end_s:
            return start_s, end_s
        # An instant on the edge between two rounds is on the side that its row says.
        instant_s = min(max(start_s, opens_s + 3 * ROUNDING_S), closes_s - 3 * ROUNDING_S)
        return instant_s, instant_s

    def client_of(self, node: str) -> str:
        return relay_name(plane_of(node)) if self.has_relays and node != GROUND else node

    @cached_property
    def topology(self) -> Topology:
        return Topology(self)

    def _read_tables(self) -> None:
        self.transfers = self._committed(schema.TransferRow)
        self.contacts = self._committed(schema.LinkRow)
        self.merges = self._committed(schema.MergeRow)
        self.faults = self._committed(schema.FaultRow)
        self.power = self._committed(schema.PowerRow)
        self.events = self._committed(schema.EventRow)
        passes = defaultdict(list)
        for row in self._committed(schema.PassRow):
            passes[row.satellite].append((*row.span_s(self.terms.start), row))
        self.passes: defaultdict[str, Spans[schema.PassRow]] = defaultdict(Spans)
        """By satellite."""
        self.passes.update({satellite: Spans(each) for satellite, each in passes.items()})

    def _read_fleet(self) -> None:
        shards = Table(self.folder, schema.ShardRow, self._summary).rows()
        satellites = list(dict.fromkeys(row.satellite for row in shards))
        self.planes: dict[int, list[str]] = {}
        for satellite in satellites:
            self.planes.setdefault(plane_of(satellite), []).append(satellite)
        self.clients = list(dict.fromkeys(map(self.client_of, satellites)))
        self.groups = {node: [node] for node in [GROUND, *self.clients, *satellites]}
        """The nodes behind the name of a node or of a plane."""
        for plane, members in self.planes.items():
            self.groups[f"plane-{plane}"] = [relay_name(plane)] * self.has_relays + members

    def _committed(self, kind: type[_Row]) -> list[_Row]:
        table, rounds_done = Table(self.folder, kind, self._summary), self.claims.rounds_done
        rows: list[_Row] = []
        lines = array("q")
        for line, row in table.numbered():
            if getattr(row, "round", -1) < rounds_done:
                rows.append(row)
                lines.append(line)
            else:
                self.uncommitted.append(Place(table.path.name, line))
        self._read[kind] = table.path.name, rows, lines
        return rows

    def _checked(self, model: type[_Model], content: Any, place: str) -> _Model:
        try:
            return model.model_validate(content)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise InputError(f"{self.folder / place}: {key}: {first['msg'].lower()}") from None
