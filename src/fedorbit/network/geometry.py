"""A scenario's contact plan, from its orbits and stations."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fedorbit.names import BACKHAUL, DOWNLINK, GROUND, ISL, LINKS, ONBOARD, UPLINK, relay_name
from fedorbit.network.passes import Passes
from fedorbit.network.plan import CONTACT_COLUMNS, NO_STATION, ContactPlan, ContactTable
from fedorbit.network.rings import Ring, hop_count, open_hops
from fedorbit.orbits.constellation import Floats, Spacecraft, positions_km
from fedorbit.orbits.fleet import left_out
from fedorbit.orbits.passes import PassTable, Sites, find_passes
from fedorbit.orbits.spans import Spans
from fedorbit.orbits.tracks import Indices
from fedorbit.scenario.schema import Scenario

LIGHT_KM_S = 299_792.458
# A pass's delay is that of the longer range: at its start, or at its end within this time.
_LONGEST_PASS_S = 1200.0
_NOTES_OF_A_KIND = 20


class Geometry:
    """The plan reaches a whole forecast past the run's end, so no route depends on `rounds`."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._links = scenario, scenario.links
        self.passes = Passes(scenario)
        self._fleet = self.passes.fleet
        self._indices = {name: index for index, name in enumerate(scenario.nodes)}
        self._span_s = scenario.rounds * scenario.round_s + self._links.forecast_s + _LONGEST_PASS_S
        self._all_passes, self._lost_s = find_passes(
            self._fleet, scenario.ground, scenario.start, self._span_s
        )
        self._rings: list[Ring] = []
        if self._links.isl.topology == "ring":
            self._rings = [list(ring) for _, ring in groupby(self._fleet, lambda each: each.plane)]
        self._open_hops = open_hops(scenario, self._rings, self._span_s)

    def plan(self, with_backhaul: bool) -> ContactPlan:
        scenario = self._scenario
        tables = [*self._over_stations(self._all_passes), *self._in_planes()]
        if with_backhaul:
            clients = [self._indices[name] for name in scenario.clients]
            always = {"end_s": self._span_s, "rate_mbps": math.inf}
            tables += _both_ways(clients, self._indices[GROUND], BACKHAUL, **always)
        table = np.concatenate(tables)
        stations = [station.name for station in scenario.ground.stations]
        return ContactPlan(scenario.nodes, stations, table[table["end_s"] > table["start_s"]])

    def notes(self) -> list[str]:
        """What a user should hear before a run: who is left out, lost or cut off."""
        gaps = [
            f"Plane {plane}: {shut} of its {hop_count(ring)} hops never open, so satellites that"
            " are cut off from the relay sit out."
            for plane, (ring, spans) in enumerate(zip(self._rings, self._open_hops, strict=True))
            if (shut := hop_count(ring) - len(set(spans.pairs.tolist()))) > 1
            or (shut and len(ring) == 2)
            if self._scenario.has_relays
        ]
        absent = [f"Left out: {each}" for each in left_out(self._scenario)]
        notes = []
        for lines in (absent, self.passes.reentries(), gaps):
            notes += lines[:_NOTES_OF_A_KIND]
            if more := lines[_NOTES_OF_A_KIND:]:
                where = "" if lines is gaps else "; `fedorbit contacts` lists them all"
                notes.append(f"... and {len(more):,} more{where}.")
        return notes

    def _over_stations(self, passes: PassTable) -> Iterator[ContactTable]:
        scenario, links = self._scenario, self._links
        crafts, stations = passes["craft"], passes["station"]
        starts_s, ends_s = passes["start_s"], passes["end_s"]
        sites = Sites(scenario.ground.stations)
        ranges_km = [
            sites.height_and_range_km(stations, self._places_km(self._fleet, crafts, at_s))[1]
            for at_s in (starts_s, np.minimum(ends_s, starts_s + _LONGEST_PASS_S))
        ]
        if links.access == "sampled":
            starts_s, ends_s = np.ceil(np.stack([starts_s, ends_s]) / scenario.round_s)
            starts_s, ends_s = starts_s * scenario.round_s, ends_s * scenario.round_s
        satellites = np.array([self._indices[craft.node] for craft in self._fleet])[crafts]
        terms = {"start_s": starts_s, "end_s": ends_s, "station": stations, "loss": links.loss}
        terms["delay_s"] = _light_s(np.fmax(*ranges_km))
        ground = self._indices[GROUND]
        yield _table(ground, satellites, UPLINK, rate_mbps=links.uplink_mbps, **terms)
        yield _table(satellites, ground, DOWNLINK, rate_mbps=links.downlink_mbps, **terms)

    def _in_planes(self) -> Iterator[ContactTable]:
        isl, first = self._links.isl, 0
        for ring, spans in zip(self._rings, self._open_hops, strict=True):
            lost_s, first = self._lost_s[first : first + len(ring)], first + len(ring)
            stops = np.array([self._indices[craft.node] for craft in ring])
            if self._scenario.has_relays:
                # The relay holds slot 0's place in the ring, and reaches that satellite on board.
                host, stops[0] = stops[0], self._indices[relay_name(ring[0].plane)]
                end_s = min(lost_s[0], self._span_s)
                yield from _both_ways(stops[0], host, ONBOARD, end_s=end_s, rate_mbps=isl.rate_mbps)
            yield from self._round_ring(
                ring, stops, spans.until(np.minimum(lost_s, np.roll(lost_s, -1)))
            )

    def _round_ring(self, ring: Ring, stops: Indices, spans: Spans) -> list[ContactTable]:
        slots, starts_s, ends_s = spans
        nexts, isl = (slots + 1) % len(ring), self._links.isl
        one_km, other_km = (self._places_km(ring, ends, starts_s) for ends in (slots, nexts))
        return _both_ways(
            stops[slots],
            stops[nexts],
            ISL,
            start_s=starts_s,
            end_s=ends_s,
            rate_mbps=isl.rate_mbps,
            delay_s=_light_s(np.linalg.norm(one_km - other_km, axis=0)),
            loss=isl.loss,
        )

    def _places_km(self, fleet: Sequence[Spacecraft], crafts: Indices, at_s: Floats) -> Floats:
        """Where each of `crafts` is at its own time, as (3, n)."""
        places_km, order = np.empty((3, len(crafts))), np.argsort(crafts, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(crafts[order])) + 1):
            if len(rows):
                craft = fleet[crafts[rows[0]]]
                places_km[:, rows] = positions_km([craft], self._scenario.start, at_s[rows])[:, 0]
        return places_km


def _light_s(range_km: Floats) -> Floats:
    return np.round(np.nan_to_num(range_km) / LIGHT_KM_S, 6)


def _table(src: ArrayLike, dst: ArrayLike, link: str, **terms: Any) -> ContactTable:
    table = np.zeros(np.broadcast(src, dst).size, CONTACT_COLUMNS)
    columns = {"src": src, "dst": dst, "link": LINKS.index(link), "station": NO_STATION} | terms
    for name, column in columns.items():
        table[name] = column
    return table


def _both_ways(one: ArrayLike, other: ArrayLike, link: str, **terms: Any) -> list[ContactTable]:
    return [_table(one, other, link, **terms), _table(other, one, link, **terms)]
