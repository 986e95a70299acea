"""Frames of the map: where the satellites are, which links are open, and who is down."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from fedorbit.names import DOWNLINK, GROUND, ISL, STATION, UPLINK, relay_name
from fedorbit.orbits.constellation import Floats

from ..records.schema import FaultRow, LinkRow
from .world import World


class Replay:
    def __init__(self, world: World, start_s: float, end_s: float, most_frames: int) -> None:
        self._world, self._start_s = world, start_s
        self._count = max(1, most_frames)
        self.step_s = (end_s - start_s) / self._count or 1.0
        self._index = {craft.node: at for at, craft in enumerate(world.fleet)}
        firsts = {craft.plane: at for at, craft in enumerate(world.fleet) if craft.slot == 0}
        self._index |= {relay_name(plane): at for plane, at in firsts.items()}
        sizes = world.scenario.constellation.plane_sizes
        self._ahead = [firsts[c.plane] + (c.slot + 1) % sizes[c.plane] for c in world.fleet]
        self._stations = {each.name: at for at, each in enumerate(world.stations, len(world.fleet))}
        self._hops = np.zeros((self._count, len(world.fleet)), np.uint8)
        self._links: list[set[tuple[int, int]]] = [set() for _ in range(self._count)]
        self._crossing: list[set[tuple[int, int]]] = [set() for _ in range(self._count)]
        self._down: list[set[int]] = [set() for _ in range(self._count)]

    def add_links(self, rows: Iterable[LinkRow]) -> None:
        for row in rows:
            frames = self._frames(row.round, row.start_s, row.end_s)
            if frames and row.link == ISL:
                one, other = self._index[row.src], self._index[row.dst]
                # Formats 1 and 2 called the hop on board an ISL.
                if one == other:
                    continue
                if self._ahead[one] == other:
                    self._hops[frames.start : frames.stop, one] = 1
                elif self._ahead[other] == one:
                    self._hops[frames.start : frames.stop, other] = 1
                elif one < other:
                    for crossing in self._crossing[frames.start : frames.stop]:
                        if len(crossing) < self._world.most_cross_links:
                            crossing.add((one, other))
            elif frames and row.link in (UPLINK, DOWNLINK):
                satellite = self._index[row.dst if row.src == GROUND else row.src]
                for frame in frames:
                    self._links[frame].add((satellite, self._stations[row.station]))

    def add_faults(self, rows: Iterable[FaultRow]) -> None:
        for row in rows:
            places = self._places(row.target) if row.kind in ("crash", "hang") else ()
            for frame in self._frames(row.round, *row.span_s(self._world.scenario.round_s)):
                self._down[frame].update(places)

    def as_json(self) -> dict[str, Any]:
        """Places are in tenths of a degree. Stations are numbered on from the last satellite."""
        world = self._world
        times_s = self._start_s + self.step_s * np.arange(self._count)
        lon, lat = (_tenths(degrees.T) for degrees in world.places_deg(times_s))
        frames = [
            {
                "time_s": round(time_s, 3),
                "lon": lon[at],
                "lat": lat[at],
                "hops": (self._hops[at] + ord("0")).tobytes().decode(),
                "links": sorted(self._links[at]),
                "crossing": sorted(self._crossing[at]),
                "down": sorted(self._down[at]),
            }
            for at, time_s in enumerate(times_s.tolist())
        ]
        return {
            "start_ms": 1000 * world.scenario.start.timestamp(),
            "step_s": self.step_s,
            "round_s": world.scenario.round_s,
            "stations": {"lon": world.station_lon_deg, "lat": world.station_lat_deg},
            "groups": world.groups,
            "ahead": self._ahead,
            "frames": frames,
        }

    def _places(self, target: str) -> list[int]:
        if target == GROUND:
            return list(self._stations.values())
        if target.startswith(STATION):
            return [self._stations[target.removeprefix(STATION)]]
        return [self._index[target]]

    def _frames(self, round_index: int, start_s: float, end_s: float) -> range:
        """A row speaks for its own round only, though in formats 1 and 2 it reaches beyond it."""
        opens_s, closes_s = self._world.scenario.round_span_s(round_index)
        first = math.ceil((max(start_s, opens_s) - self._start_s) / self.step_s - 1e-9)
        stop = math.ceil((min(end_s, closes_s) - self._start_s) / self.step_s - 1e-9)
        return range(max(first, 0), min(stop, self._count))


def _tenths(degrees: Floats) -> Any:
    tenths = np.rint(10 * np.nan_to_num(degrees)).astype(int).astype(object)
    tenths[np.isnan(degrees)] = None
    return tenths.tolist()
