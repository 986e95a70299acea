"""A run's folder, read whole, with only its committed rounds."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from fedorbit.errors import InputError
from fedorbit.names import BACKHAUL, DOWNLINK, GROUND, ISL, UPLINK, plane_of, relay_name
from fedorbit.scenario.yaml_text import read_yaml_mapping

from ..records.reader import open_run, reading
from .records import Contact, Fault, Merge, Power, Shard, Transfer, Window, read_rows
from .terms import RoundLine, Terms, Totals

_Model = TypeVar("_Model", bound=BaseModel)
_Dated = TypeVar("_Dated", Transfer, Window, Merge, Fault, Power)


class Pass(NamedTuple):
    """A row of contacts.csv, in the run's seconds."""

    start_s: float
    end_s: float
    contact: Contact


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        # The summary first: whatever it calls committed is in the tables, even while they grow.
        opened = open_run(self.folder)
        self.totals = self._checked(Totals, opened.summary, "summary.json")
        self.rounds = [
            self._checked(RoundLine, line, f"rounds.jsonl, line {number}")
            for number, line in enumerate(opened.rounds, 1)
        ]
        scenario = read_yaml_mapping(self.folder / "scenario.yaml")
        self.terms = self._checked(Terms, scenario, "scenario.yaml")
        self.is_finished = self.totals.status == "finished"
        self.uncommitted: list[Transfer | Window | Merge | Fault | Power] = []
        with reading(self.folder):
            self._read_tables()

    def span_s(self, round_index: int) -> tuple[float, float]:
        return round_index * self.terms.round_s, (round_index + 1) * self.terms.round_s

    def ring_hops(self, plane: int) -> list[tuple[str, str]]:
        """The relay holds slot 0's place in the ring, and reaches that satellite on board."""
        relay, host, *others = self.planes[plane]
        hops = [(relay, host), *pairwise([relay, *others, relay] if others else [])]
        return [way for hop in hops for way in (hop, hop[::-1])]

    def possible_links(self) -> Iterator[tuple[str, str, str]]:
        """Each source and destination that a link of some kind could join, with that kind."""
        for plane, (relay, *satellites) in self.planes.items():
            yield from ((*hop, ISL) for hop in self.ring_hops(plane))
            yield from ((GROUND, relay, BACKHAUL), (relay, GROUND, BACKHAUL))
            for satellite in satellites:
                yield from ((GROUND, satellite, UPLINK), (satellite, GROUND, DOWNLINK))

    def _read_tables(self) -> None:
        self.transfers = self._committed(Transfer)
        self.windows = self._committed(Window)
        self.merges = self._committed(Merge)
        is_first_format = self.totals.format_version == 1
        self.faults = [] if is_first_format else self._committed(Fault)
        self.power = [] if is_first_format else self._committed(Power)

        self.passes: defaultdict[tuple[str, str], list[Pass]] = defaultdict(list)
        """By satellite and station, in order of time."""
        contacts = read_rows(self.folder, Contact, not self.is_finished)
        for row in sorted(contacts, key=lambda row: row.start):
            rise, fall = row.start - self.terms.start, row.end - self.terms.start
            found = Pass(rise.total_seconds(), fall.total_seconds(), row)
            self.passes[row.satellite, row.station].append(found)

        self.planes: dict[int, list[str]] = {}
        """Each plane's relay, and then its satellites."""
        shards = read_rows(self.folder, Shard, not self.is_finished)
        for satellite in dict.fromkeys(row.satellite for row in shards):
            plane = plane_of(satellite)
            self.planes.setdefault(plane, [relay_name(plane)]).append(satellite)
        self.groups = {
            node: [node] for nodes in [[GROUND], *self.planes.values()] for node in nodes
        }
        """The nodes behind the name of a node or of a plane."""
        self.groups |= {f"plane-{plane}": nodes for plane, nodes in self.planes.items()}

    def _committed(self, kind: type[_Dated]) -> list[_Dated]:
        rows: list[_Dated] = []
        for row in read_rows(self.folder, kind, not self.is_finished):
            if row.round < self.totals.rounds_done:
                rows.append(row)
            else:
                self.uncommitted.append(row)
        return rows

    def _checked(self, model: type[_Model], content: Any, place: str) -> _Model:
        try:
            return model.model_validate(content)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise InputError(f"{self.folder / place}: {key}: {first['msg'].lower()}") from None
