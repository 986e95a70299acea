"""The link windows that each round grants."""

import math
from collections.abc import Iterator

import numpy as np

from fedorbit.errors import InputError
from fedorbit.links.contacts import ContactPlan
from fedorbit.names import BACKHAUL, DOWNLINK, GROUND, ISL, UPLINK, relay_name, satellite_name
from fedorbit.orbits.constellation import MEAN_EARTH_RADIUS_KM, Floats, positions_km
from fedorbit.orbits.passes import Site
from fedorbit.orbits.sightlines import CLEARANCE_KM, ring_sightlines
from fedorbit.orbits.spans import Spans
from fedorbit.scenario.schema import DAY_S, Scenario
from fedorbit.transport.node_pb2 import Window

LIGHT_KM_S = 299_792.458
# Work in an orbit may run past its round, so a ring's windows are granted this far beyond it.
ISL_LOOKAHEAD_S = DAY_S


class LinkGrants:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self.contacts = ContactPlan(scenario)
        self._sites = [Site(station) for station in scenario.ground.stations]
        self._rings = [
            [craft for craft in self.contacts.fleet if craft.plane == plane]
            for plane in range(scenario.constellation.planes)
        ]
        self._sightlines = [self._find_sightlines(plane) for plane in range(len(self._rings))]

    def windows(self, round_index: int) -> list[list[Window]]:
        """For each plane, the windows of its ring, ground links and backhaul, each way."""
        start_s, end_s = self._scenario.round_span_s(round_index)
        granted = [list(self._ring(plane, start_s, end_s)) for plane in range(len(self._rings))]
        for plane, window in self._ground(round_index):
            granted[plane].append(window)
        if self._scenario.links.backhaul:
            for plane, windows in enumerate(granted):
                always = Window(link=BACKHAUL, start_s=start_s, end_s=end_s, rate_mbps=math.inf)
                windows += _both_ways(relay_name(plane), GROUND, always)
        return granted

    def _find_sightlines(self, plane: int) -> Spans:
        scenario, ring = self._scenario, self._rings[plane]
        span_s = scenario.rounds * scenario.round_s + ISL_LOOKAHEAD_S
        if scenario.links.isl.model == "assumed" or len(ring) == 1:
            return Spans(np.arange(len(ring)), np.zeros(len(ring)), np.full(len(ring), span_s))
        spans = ring_sightlines(ring, scenario.start, span_s)
        if len(spans.pairs) == 0:
            radius_km = MEAN_EARTH_RADIUS_KM + scenario.constellation.altitude_km
            half_gap_rad = math.acos((MEAN_EARTH_RADIUS_KM + CLEARANCE_KM) / radius_km)
            needed = max(math.ceil(math.pi / half_gap_rad), len(ring) + 1)
            raise InputError(
                f"links.isl.model: the Earth always stands between neighbours in plane {plane};"
                f" set constellation.per_plane to {needed} or more, or links.isl.model to assumed"
            )
        return spans

    def _ring(self, plane: int, start_s: float, end_s: float) -> Iterator[Window]:
        ring, rate_mbps = self._rings[plane], self._scenario.links.isl.rate_mbps
        horizon_s = end_s + ISL_LOOKAHEAD_S
        # The relay holds slot 0's place in the ring, and reaches that satellite on board.
        stops = [relay_name(plane), *(craft.node for craft in ring[1:])]
        on_board = Window(link=ISL, start_s=start_s, end_s=horizon_s, rate_mbps=rate_mbps)
        yield from _both_ways(stops[0], satellite_name(plane, 0), on_board)

        hop_count = len(ring) if len(ring) > 2 else len(ring) - 1
        places_km = positions_km(ring, self._scenario.start, np.array([start_s]))[:, :, 0]
        ranges_km = np.linalg.norm(places_km - np.roll(places_km, -1, axis=1), axis=0)
        slots, opens_s, closes_s = self._sightlines[plane]
        for index in np.flatnonzero((opens_s < end_s) & (closes_s > start_s) & (slots < hop_count)):
            slot = slots[index]
            window = Window(
                link=ISL,
                start_s=max(opens_s[index], start_s),
                end_s=min(closes_s[index], horizon_s),
                rate_mbps=rate_mbps,
                light_s=_light_s(ranges_km[slot]),
            )
            yield from _both_ways(stops[slot], stops[(slot + 1) % len(ring)], window)

    def _ground(self, round_index: int) -> Iterator[tuple[int, Window]]:
        scenario, links = self._scenario, self._scenario.links
        for contact in self.contacts.passes_in(round_index):
            craft = self.contacts.fleet[contact.craft]
            start_s, end_s = scenario.round_span_s(round_index)
            instants_s = [start_s]
            if links.access == "windows":
                start_s, end_s = instants_s = [
                    max(start_s, contact.start_s),
                    min(end_s, contact.end_s),
                ]
            places_km = positions_km([craft], scenario.start, np.array(instants_s))
            _, ranges_km = self._sites[contact.station].height_and_range_km(places_km)
            for src, dst, link, rate_mbps in (
                (GROUND, craft.node, UPLINK, links.uplink_mbps),
                (craft.node, GROUND, DOWNLINK, links.downlink_mbps),
            ):
                window = Window(src=src, dst=dst, link=link, start_s=start_s, end_s=end_s)
                window.rate_mbps, window.light_s = rate_mbps, _light_s(ranges_km)
                window.station = scenario.ground.stations[contact.station].name
                yield craft.plane, window


def _light_s(ranges_km: Floats) -> float:
    return round(float(np.max(ranges_km)) / LIGHT_KM_S, 6)


def _both_ways(one: str, other: str, terms: Window) -> list[Window]:
    windows = [Window(src=one, dst=other), Window(src=other, dst=one)]
    for window in windows:
        window.MergeFrom(terms)
    return windows
