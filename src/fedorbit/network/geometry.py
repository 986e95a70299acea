"""The contacts of satellites with stations and with each other, from their orbits."""

import functools
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from fedorbit.errors import InputError
from fedorbit.names import DOWNLINK, ISL, UPLINK
from fedorbit.network.plan import MAX_CONTACTS, ContactTable, both_ways, contact_table
from fedorbit.network.radios import LIGHT_KM_S, Radio
from fedorbit.network.rings import ring_pairs, rings_of
from fedorbit.orbits.constellation import Floats, Spacecraft, each_at_km
from fedorbit.orbits.nearby import Nearby
from fedorbit.orbits.neighbours import cross_links
from fedorbit.orbits.passes import PassTable, Sites, find_passes
from fedorbit.orbits.range_steps import cut_at_ranges
from fedorbit.orbits.sightlines import Pairs, Sight
from fedorbit.orbits.spans import Curves, Spans
from fedorbit.orbits.tracks import Indices, Tracks, grid_s, groups_of
from fedorbit.scenario.schema import Scenario

_FURTHEST_KM = 100_000
_MOST_NEAR_POINTS = 60_000_000


class _Window(NamedTuple):
    """A contact's delay is that of its longest range at so many instants of its first seconds."""

    length_s: float
    instants: int


_AT_START, _PASS, _HALF_AN_ORBIT = _Window(0, 1), _Window(1200, 2), _Window(3000, 7)


class Geometry:
    """Node 0 is the ground, and the satellites follow in the fleet's order."""

    def __init__(self, scenario: Scenario, fleet: Sequence[Spacecraft], horizon_s: float) -> None:
        self._scenario, self._links, self._fleet = scenario, scenario.links, fleet
        # So that no delay within the horizon depends on where the plan ends.
        is_mesh = self._links.isl.topology in ("grid", "in_sight")
        self._cut_window = _HALF_AN_ORBIT if is_mesh else _PASS
        self.span_s = horizon_s + self._cut_window.length_s
        self._passes, self.lost_s = find_passes(fleet, scenario.ground, scenario.start, self.span_s)

    def table(self) -> ContactTable:
        tables, count = [contact_table([], [], ISL)], 0
        for tables_of_a_kind in (self._over_stations(), self._between_satellites()):
            for table in tables_of_a_kind:
                tables.append(table)
                if (count := count + len(table)) > MAX_CONTACTS:
                    raise self._too_large()
        return np.concatenate(tables)

    def _too_large(self) -> InputError:
        links, ways = self._links, ["lower links.forecast_s or rounds"]
        if links.isl.topology == "in_sight":
            ways.append("set or lower links.isl.max_range_km, or take links.isl.topology: grid")
        if links.range_step_km:
            ways.append("raise links.range_step_km")
        return InputError(
            f"links: the plan is too large, with a limit of {MAX_CONTACTS:,} contacts, over"
            f" {self.span_s / 3600:,.1f} h of run and forecast; {', or '.join(ways)}"
        )

    def _over_stations(self) -> Iterator[ContactTable]:
        sites, passes = Sites(self._scenario.ground.stations), self._passes
        for first, fleet in groups_of(self._fleet, self.span_s):
            own = passes[(passes["craft"] >= first) & (passes["craft"] < first + len(fleet))]
            yield from self._passes_of(first, fleet, own, sites) if len(own) else ()

    def _passes_of(
        self, first: int, fleet: Sequence[Spacecraft], passes: PassTable, sites: Sites
    ) -> Iterator[ContactTable]:
        links, start = self._links, self._scenario.start
        crafts, stations = passes["craft"] - first, passes["station"]
        tracks = functools.cache(lambda: Tracks(fleet, start, self.span_s))

        def range_km(rows: Indices, at_s: Floats) -> Floats:
            return sites.height_and_range_km(stations[rows], tracks().at_km(crafts[rows], at_s))[1]

        def exact_range_km(rows: Indices, at_s: Floats) -> Floats:
            places_km = each_at_km(fleet, start, crafts[rows], at_s)
            return sites.height_and_range_km(stations[rows], places_km)[1]

        spans = Spans(np.arange(len(passes)), passes["start_s"], passes["end_s"])
        delays_s = _delays_s(spans, exact_range_km, _PASS)
        for link, radio, rate_mbps in (
            (UPLINK, links.uplink_radio, links.uplink_mbps),
            (DOWNLINK, links.downlink_radio, links.downlink_mbps),
        ):
            for rows, terms in self._pieces(spans, delays_s, range_km, radio, rate_mbps, _PASS):
                numbers, ground = 1 + first + crafts[rows], np.zeros(1, np.intp)
                src, dst = (numbers, ground) if link == DOWNLINK else (ground, numbers)
                yield contact_table(src, dst, link, station=stations[rows], **terms)

    def _between_satellites(self) -> Iterator[ContactTable]:
        isl, start = self._links.isl, self._scenario.start
        if isl.topology == "none":
            return
        is_checked = isl.model == "line_of_sight" or isl.topology == "in_sight"
        in_plane = Sight(is_checked, isl.max_range_km if is_checked else None)
        across = in_plane._replace(max_latitude_deg=isl.max_latitude_deg)
        if isl.topology == "in_sight":
            yield from self._in_sight(across)
            return
        rings = rings_of(self._fleet)
        firsts = [0, *accumulate(map(len, rings))]
        grid = cross_links(self._scenario, rings) if isl.topology == "grid" else ()
        eastward = {each.plane: each for each in grid}
        # Neighbours mostly follow each other, and so share their tracks.
        tracks = functools.lru_cache(2)(lambda plane: Tracks(rings[plane], start, self.span_s))
        for plane, ring in enumerate(rings):
            pairs = ring_pairs(tracks(plane))
            spans = pairs.sightlines(in_plane, self.span_s)
            delays_s = _delays_s(spans, functools.partial(self._hop_km, ring), _AT_START)
            yield from self._isls(pairs, spans, delays_s, firsts[plane], firsts[plane])
            if each := eastward.get(plane):
                pairs = Pairs(tracks(plane), each.slots, tracks(each.other_plane), each.other_slots)
                spans = pairs.sightlines(across, self.span_s)
                delays_s = _delays_s(spans, pairs.range_km, _HALF_AN_ORBIT)
                yield from self._isls(
                    pairs, spans, delays_s, firsts[plane], firsts[each.other_plane]
                )

    def _in_sight(self, sight: Sight) -> Iterator[ContactTable]:
        nearby = Nearby(Tracks(self._fleet, self._scenario.start, self.span_s), sight.max_range_km)
        if nearby.likely_points() > _MOST_NEAR_POINTS:
            raise self._too_large()
        for pairs, points in nearby.batches():
            spans = pairs.sightlines(sight, self.span_s, points)
            yield from self._isls(pairs, spans, _delays_s(spans, pairs.range_km, _HALF_AN_ORBIT))

    def _isls(
        self, pairs: Pairs, spans: Spans, delays_s: Floats, one_first: int = 0, other_first: int = 0
    ) -> Iterator[ContactTable]:
        """Each group begins at its `first` in the fleet."""
        isl, window = self._links.isl, self._cut_window
        pieces = self._pieces(spans, delays_s, pairs.range_km, isl.radio, isl.rate_mbps, window)
        for rows, terms in pieces:
            ends = 1 + one_first + pairs.ones[rows], 1 + other_first + pairs.others[rows]
            yield from both_ways(*ends, ISL, **terms)

    def _pieces(
        self,
        spans: Spans,
        delays_s: Floats,
        range_km: Curves,
        radio: Radio | None,
        rate_mbps: float,
        window: _Window,
    ) -> Iterator[tuple[Indices, dict[str, Floats]]]:
        """Contacts by their pairs and columns: one for each span, or for each step of its range."""
        step_km = self._links.range_step_km
        levels_km = np.union1d(
            radio.modes()[0] if radio else [],
            np.arange(step_km, _FURTHEST_KM, step_km) if step_km else [],
        )
        is_cut = len(levels_km) and len(spans.pairs)
        batches = cut_at_ranges(spans, range_km, levels_km, grid_s(self.span_s))
        for pieces in batches if is_cut else [spans]:
            pairs, starts_s, ends_s = pieces
            terms = {"start_s": starts_s, "end_s": ends_s}
            terms["delay_s"] = _delays_s(pieces, range_km, window) if is_cut else delays_s
            terms["rate_mbps"] = np.full(len(pairs), rate_mbps)
            if radio:
                terms["rate_mbps"] = radio.rates_mbps(range_km(pairs, (starts_s + ends_s) / 2))
            kept = terms["rate_mbps"] > 0
            yield pairs[kept], {name: column[kept] for name, column in terms.items()}

    def _hop_km(self, ring: Sequence[Spacecraft], slots: Indices, at_s: Floats) -> Floats:
        ends = np.concatenate([slots, (slots + 1) % len(ring)])
        ends_km = each_at_km(ring, self._scenario.start, ends, np.tile(at_s, 2))
        range_km: Floats = np.linalg.norm(np.subtract(*np.split(ends_km, 2, axis=1)), axis=0)
        return range_km


def _delays_s(spans: Spans, range_km: Curves, window: _Window) -> Floats:
    pairs, starts_s, ends_s = spans
    at_s = np.linspace(starts_s, np.minimum(ends_s, starts_s + window.length_s), window.instants)
    ranges_km = range_km(np.tile(pairs, window.instants), at_s.ravel()).reshape(at_s.shape)
    longest_km: Floats = np.nan_to_num(np.fmax.reduce(ranges_km))
    return np.round(longest_km / LIGHT_KM_S, 6)
