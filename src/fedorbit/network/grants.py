"""The link windows that each round grants."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from fedorbit.names import BACKHAUL, DOWNLINK, GROUND, ISL, UPLINK, relay_name
from fedorbit.network.antennas import Antennas, Claim
from fedorbit.network.contacts import ContactPlan
from fedorbit.network.rings import hop_count, open_hops
from fedorbit.orbits.constellation import Floats, positions_km
from fedorbit.orbits.fleet import left_out
from fedorbit.orbits.passes import Sites
from fedorbit.scenario.schema import DAY_S, Scenario
from fedorbit.transport.node_pb2 import Window

LIGHT_KM_S = 299_792.458
# Work in an orbit may run past its round, so a ring's windows are granted this far beyond it.
ISL_LOOKAHEAD_S = DAY_S
_NOTES_OF_A_KIND = 20


class LinkGrants:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self.contacts = ContactPlan(scenario)
        ground, fleet = scenario.ground, self.contacts.fleet
        self._sites = Sites(ground.stations)
        self._rings = [list(ring) for _, ring in groupby(fleet, lambda craft: craft.plane)]
        span_s = scenario.rounds * scenario.round_s + ISL_LOOKAHEAD_S
        self._open_hops = open_hops(scenario, self._rings, span_s)
        self._antennas: dict[int, Antennas] = {}
        self._next_round = math.inf
        """The round that the antennas' accounts are ready for."""

    def windows(self, round_index: int) -> list[list[Window]]:
        """For each plane, the windows of its ring, ground links and backhaul, each way."""
        start_s, end_s = self._scenario.round_span_s(round_index)
        places_km = positions_km(self.contacts.fleet, self._scenario.start, np.array([start_s]))
        places_km[:, self.contacts.lost_s <= start_s] = np.nan
        firsts = np.cumsum([len(ring) for ring in self._rings[:-1]], dtype=np.intp)
        granted = [
            list(self._ring(plane, ring_km, start_s, end_s))
            for plane, ring_km in enumerate(np.split(places_km[:, :, 0], firsts, axis=1))
        ]
        for station, claim in self._served(round_index):
            granted[claim.plane] += self._ground(station, claim)
        if self._scenario.links.backhaul:
            for plane, windows in enumerate(granted):
                always = {"start_s": start_s, "end_s": end_s, "rate_mbps": math.inf}
                windows += _both_ways(relay_name(plane), GROUND, link=BACKHAUL, **always)
        return granted

    def notes(self) -> list[str]:
        """What a user should hear before a run: who is left out, lost or cut off."""
        gaps = [
            f"Plane {plane}: {shut} of its {hop_count(ring)} hops never open, so satellites that"
            " are cut off from the relay sit out."
            for plane, (ring, spans) in enumerate(zip(self._rings, self._open_hops, strict=True))
            if (shut := hop_count(ring) - len(set(spans.pairs.tolist()))) > 1
            or (shut and len(ring) == 2)
        ]
        absent = [f"Left out: {each}" for each in left_out(self._scenario)]
        notes = []
        for lines in (absent, self.contacts.reentries(), gaps):
            notes += lines[:_NOTES_OF_A_KIND]
            if more := lines[_NOTES_OF_A_KIND:]:
                where = "" if lines is gaps else "; `fedorbit contacts` lists them all"
                notes.append(f"... and {len(more):,} more{where}.")
        return notes

    def _ring(
        self, plane: int, places_km: Floats, start_s: float, end_s: float
    ) -> Iterator[Window]:
        ring, horizon_s = self._rings[plane], end_s + ISL_LOOKAHEAD_S
        terms = {"link": ISL, "rate_mbps": self._scenario.links.isl.rate_mbps}
        # The relay holds slot 0's place in the ring, and reaches that satellite on board.
        stops = [relay_name(plane), *(craft.node for craft in ring[1:])]
        if not np.isnan(places_km[0, 0]):
            yield from _both_ways(stops[0], ring[0].node, start_s=start_s, end_s=horizon_s, **terms)

        ranges_km = np.linalg.norm(places_km - np.roll(places_km, -1, axis=1), axis=0)
        slots, opens_s, closes_s = self._open_hops[plane]
        now = (opens_s < end_s) & (closes_s > start_s) & ~np.isnan(ranges_km[slots])
        columns = slots[now], opens_s[now], closes_s[now], ranges_km[slots[now]]
        for slot, open_s, close_s, range_km in zip(*(x.tolist() for x in columns), strict=True):
            yield from _both_ways(
                stops[slot],
                stops[(slot + 1) % len(ring)],
                start_s=max(open_s, start_s),
                end_s=min(close_s, horizon_s),
                light_s=_light_s(range_km),
                **terms,
            )

    def _served(self, round_index: int) -> list[tuple[int, Claim]]:
        """Who has an antenna, and at which station. That depends on all earlier rounds."""
        ground = self._scenario.ground
        if round_index < self._next_round:
            counts = enumerate(map(ground.antennas_at, ground.stations))
            self._antennas = {station: Antennas(count) for station, count in counts if count}
            self._next_round = 0
        for earlier in range(int(self._next_round), round_index if self._antennas else 0):
            self._share(earlier)
        self._next_round = round_index + 1
        return self._share(round_index)

    def _share(self, round_index: int) -> list[tuple[int, Claim]]:
        served, contested = [], defaultdict(list)
        for contact in self.contacts.passes_in(round_index):
            start_s, end_s = self._scenario.round_span_s(round_index)
            if self._scenario.links.access == "windows":
                start_s, end_s = max(start_s, contact.start_s), min(end_s, contact.end_s)
            claim = Claim(start_s, end_s, contact.craft, self.contacts.fleet[contact.craft].plane)
            if contact.station in self._antennas:
                contested[contact.station].append(claim)
            else:
                served.append((contact.station, claim))
        for station in sorted(contested):
            granted = self._antennas[station].share(contested[station])
            served += [(station, claim) for claim in granted]
        return served

    def _ground(self, station: int, claim: Claim) -> list[Window]:
        scenario, links, craft = (
            self._scenario,
            self._scenario.links,
            self.contacts.fleet[claim.craft],
        )
        instants_s = claim[:2] if links.access == "windows" else claim[:1]
        places_km = positions_km([craft], scenario.start, np.array(instants_s))
        _, ranges_km = self._sites.height_and_range_km(np.array([station]), places_km[:, 0])
        up, down = _both_ways(
            GROUND,
            craft.node,
            start_s=claim.start_s,
            end_s=claim.end_s,
            light_s=_light_s(float(np.nan_to_num(ranges_km).max())),
            station=scenario.ground.stations[station].name,
        )
        up.link, up.rate_mbps = UPLINK, links.uplink_mbps
        down.link, down.rate_mbps = DOWNLINK, links.downlink_mbps
        return [up, down]


def _light_s(range_km: float) -> float:
    return round(range_km / LIGHT_KM_S, 6)


def _both_ways(one: str, other: str, **terms: Any) -> list[Window]:
    return [Window(src=one, dst=other, **terms), Window(src=other, dst=one, **terms)]
